"""The cells of a run, or of a config's runs. A filter or a sort works out a whole column, so they must be cheap."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from seml_like.dashboard.entries import Entry
from seml_like.dashboard.grouping import Config
from seml_like.dashboard.table import Cell, CellOf, cell_of, cell_of_each, measured_cell
from seml_like.model.states import UNSUCCESSFUL, State
from seml_like.results.groups import DOUBTS, Score, group_runs, remarks
from seml_like.results.runs import is_parameter
from seml_like.util.text import counted, id_ranges

Members = Sequence[Entry]  # the runs behind a row

_SEEDS_NAMED = 8
_CELLS_KEPT = 2000
_FACTS: Mapping[str, Callable[[Members], list[Any]]] = {
    "run.id": lambda members: [entry.run.id for entry in members],
    "run.state": lambda members: [entry.run.state for entry in members],
    "run.batch": lambda members: [entry.run.batch for entry in members if entry.run.batch is not None],
    "run.tag": lambda members: [tag for entry in members for tag in entry.run.tags],
    "run.cause": lambda members: [cause for entry in members for cause, _ in entry.attempts if cause],
    "run.node": lambda members: [node for entry in members for _, node in entry.attempts if node],
}


def cells_in(key: str, grouped: bool) -> CellOf[Members]:
    """How to make this column's cells. A mean comes without its spread and remark, which `explained` adds."""
    if key in _FACTS:
        return _listed(_FACTS[key])
    if is_parameter(key):
        return _listed(lambda members: [own[key] for entry in members if key in (own := entry.run.parameters)])
    return lambda members: _mean_cell(members, key) if grouped else _number_cell(members[0], key)


def _listed(values_of: Callable[[Members], list[Any]]) -> CellOf[Members]:
    # Entries share equal values, and outlive this. So the identity of the values is a cheap key.
    kept: dict[tuple[int, ...], Cell] = {}

    def cell(members: Members) -> Cell | None:
        if not (values := values_of(members)):
            return None
        identity = tuple(map(id, values))
        if identity not in kept:
            if len(kept) > _CELLS_KEPT:
                kept.clear()
            each = cell_of_each(values) if len(set(identity)) > 1 else None
            kept[identity] = each if each and len(each.choices) > 1 else cell_of(values[0])
        return kept[identity]

    return cell


def _number_cell(entry: Entry, metric: str) -> Cell | None:
    number = entry.run.numbers.get(metric)
    return None if number is None else measured_cell(number, provisional=entry.run.state != State.COMPLETED)


def _mean_cell(members: Members, metric: str) -> Cell | None:
    """The mean of the completed runs. Until there is one, that of the others stands in, marked as provisional."""
    if not (held := [(entry.run.state, own[metric]) for entry in members if metric in (own := entry.run.numbers)]):
        return None
    known = [(state, float(number)) for state, number in held if not math.isnan(number)]
    settled = [number for state, number in known if state == State.COMPLETED]
    mean = Score.of(settled or [number for _, number in known]).mean
    return measured_cell(mean, provisional=bool(known) and not settled)


def explained(mean: Cell, members: Members, metric: str, config: Config) -> Cell:
    """The mean's cell with the spread of the runs, and why it may mislead."""
    runs = [replace(entry.run, state=State.COMPLETED) if mean.provisional else entry.run for entry in members]
    if not (groups := group_runs(runs, metric, [], config.over, False)):
        return mean
    (group,) = groups
    missing = [] if mean.provisional else [*group.missing_seeds, *config.seeds_never_added]
    named = missing if len(missing) <= _SEEDS_NAMED else [*missing[:_SEEDS_NAMED], "…"]
    said = remarks(replace(group, missing_seeds=named), "seed")
    if diverged := [run.id for run in runs if math.isnan(run.numbers.get(metric, 0))]:
        said.append(f"NaN: #{id_ranges(diverged, most=4)}")
    if not mean.provisional and not missing and len(group.ids) < len(runs):
        said.append(f"{len(group.ids)} of {counted(len(runs), 'run')}")
    return replace(mean, spread=f"{group.std:.2g}" if len(group.ids) > 1 else "", remark="; ".join(said))


def remarks_on(members: Members, grouped: bool) -> list[str]:
    ids = defaultdict(list)
    for entry in members:
        if entry.run.state in UNSUCCESSFUL and entry.attempts and (cause := entry.attempts[-1][0]):
            ids[cause.replace("_", " ")].append(entry.run.id)
        # A mean has these flags in its own remark.
        for flag in DOUBTS:
            if getattr(entry.run, flag) and not grouped:
                ids[flag.replace("_", " ")].append(entry.run.id)
    return [f"{remark}: #{id_ranges(those, most=4)}" if grouped else remark for remark, those in ids.items()]
