"""What a report holds: a source's answers, worked out beforehand and cut to a size that a browser handles with ease."""

import time
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from seml_like.dashboard.curves import CurveReader, Line
from seml_like.dashboard.questions import MOST_ATTEMPTS
from seml_like.dashboard.records import Experiment, History, Overview, Search, Selection, Series, Waiting
from seml_like.dashboard.source import Source, TableQuery
from seml_like.dashboard.table import Row, sort_key, tier
from seml_like.model import selection as chosen
from seml_like.util.text import counted

MOST_ROWS = 20_000
MOST_DETAILS = 300
MOST_ROWS_WITH_CURVES = 300
MOST_METRICS = 12
_BUCKETS_IN_ALL = 100_000
_BUCKETS_PER_CURVE = range(16, 301)


@dataclass(frozen=True)
class SavedTable:
    rows: Sequence[Row]
    # For each column, each row's tier and its place among the values. The page sorts by these, with no rule of its own.
    ranks: Mapping[str, Sequence[tuple[int, int]]]


@dataclass(frozen=True)
class Snapshot:
    collection: str
    written: float
    notes: Sequence[str]
    overview: Overview
    runs: SavedTable
    groups: SavedTable
    selections: Sequence[Selection]
    started: Sequence[int]
    lines: Sequence[tuple[str, Sequence[Line]]]  # by metric
    experiments: Sequence[Experiment]
    searches: Sequence[Search]
    waiting: Sequence[Waiting]
    history: History


def caveats(selection: chosen.Selection, count: int, total: int, scheduler_failed: bool) -> list[str]:
    """What a reader of the report must know before they trust it."""
    notes = []
    if count < total:
        ranges = {
            "id": selection.ids,
            "batch": selection.batches,
            "state": selection.states,
            "tag": selection.tags,
            "a query": selection.where,
        }
        by = " and ".join(name for name, given in ranges.items() if given) or "a filter"
        notes.append(f"This report is narrowed by {by}, to {count:,} of {counted(total, 'experiment')}.")
    if scheduler_failed:
        notes.append("The scheduler could not be asked, so what is shown as pending or running may have ended.")
    return notes


def take_snapshot(source: Source, collection: str, notes: Sequence[str] = ()) -> Snapshot:
    """All that a report shows. `notes` head the page, such as that the scheduler could not be asked."""
    overview = source.overview(collection)
    goal = next((column for column in overview.columns if column.key == overview.goal), None)
    query = TableQuery(False, [], goal.key if goal else "run.id", bool(goal and not goal.minimize), 0, MOST_ROWS)
    runs = source.table(collection, query)
    groups = source.table(collection, replace(query, grouped=True)).rows if overview.has_seeds else []
    drawn = [row.key for rows in (runs.rows, groups) for row in rows[:MOST_ROWS_WITH_CURVES]]
    selections = source.selections(collection, drawn)
    series = source.series(collection, sorted({run for each in selections for run in each.states}))
    metrics = [metric for metric, _ in Counter(each.metric for each in series).most_common()]
    history = source.history(collection, MOST_ATTEMPTS)
    failed = [attempt.run for failure in history.failures for attempt in failure.examples]
    detailed = dict.fromkeys([*failed, *(int(row.key) for row in runs.rows[:MOST_DETAILS])])
    limits = [
        (MOST_ROWS, runs.total, "the best {} of {}", "experiment"),
        (MOST_ROWS_WITH_CURVES, runs.total, "the curves of the best {} of {}", "run"),
        (MOST_METRICS, len(metrics), "{} of {}", "logged metric"),
    ]
    cuts = [text.format(f"{most:,}", counted(total, noun)) for most, total, text, noun in limits if total > most]
    return Snapshot(
        collection=collection,
        written=time.time(),
        notes=[*notes, *(f"This file holds {cut}." for cut in cuts)],
        overview=overview,
        runs=_saved(runs.rows, overview),
        groups=_saved(groups, overview),
        selections=selections,
        started=sorted({each.run for each in series}),
        lines=_lines(
            source, collection, selections, [each for each in series if each.metric in metrics[:MOST_METRICS]]
        ),
        experiments=[source.experiment(collection, run) for run in detailed],
        searches=source.searches(collection),
        waiting=source.waiting(collection),
        history=history,
    )


def _saved(rows: Sequence[Row], overview: Overview) -> SavedTable:
    rows = sorted(rows, key=lambda row: int(row.key.removeprefix("g")))
    return SavedTable(rows, {column.key: _ranks(rows, column.key) for column in overview.columns if not column.cell})


def _ranks(rows: Sequence[Row], column: str) -> list[tuple[int, int]]:
    cells = [row.cells.get(column) for row in rows]
    keys = list(map(sort_key, cells))
    ties = groupby(sorted(range(len(rows)), key=keys.__getitem__), keys.__getitem__)
    places = {index: place for place, (_, indices) in enumerate(ties) for index in indices}
    return [(tier(cell), places[index]) for index, cell in enumerate(cells)]


def _lines(
    source: Source, collection: str, selections: Sequence[Selection], series: Sequence[Series]
) -> list[tuple[str, Sequence[Line]]]:
    share = _BUCKETS_IN_ALL // (len(series) or 1)
    reader = CurveReader(source, max(_BUCKETS_PER_CURVE[0], min(share, _BUCKETS_PER_CURVE[-1])))
    by_metric = defaultdict(list)
    for each in series:
        by_metric[each.metric].append(each)
    return [(metric, [reader.line(collection, each, own) for each in selections]) for metric, own in by_metric.items()]
