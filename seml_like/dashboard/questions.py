"""Answers what the live page asks. web/saved.js answers the same questions from a report's data."""

import math
import re
from collections.abc import Callable, Mapping, Sequence

from seml_like.dashboard.curves import WHOLE, CurveReader
from seml_like.dashboard.filters import parse_filter
from seml_like.dashboard.records import Selection
from seml_like.dashboard.refresher import Refresher
from seml_like.dashboard.source import Source, TableQuery
from seml_like.model.errors import UsageError

MOST_ROWS = 500
MOST_LINES = 40
MOST_SELECTED_RUNS = 1000
MOST_ATTEMPTS = 2000
_OUTPUT_BYTES = 256 * 2**10
_BUCKETS = 500
_JOURNAL_INTERVAL = 1


class Arguments:
    def __init__(self, given: Mapping[str, str]) -> None:
        self._given = given

    @property
    def collection(self) -> str:
        return self.text("collection")

    def text(self, name: str) -> str:
        return self._given.get(name, "")

    def flag(self, name: str) -> bool:
        return self.text(name) == "true"

    def integer(self, name: str) -> int:
        if not re.fullmatch("[0-9]{1,15}", self.text(name)):
            raise UsageError(f"'{name}' must be a whole number, not '{self.text(name)[:40]}'.")
        return int(self.text(name))

    def number(self, name: str, default: float) -> float:
        try:
            number = float(self.text(name) or default)
        except ValueError:
            raise UsageError(f"'{name}' must be a number.") from None
        return default if math.isnan(number) else number

    def row_keys(self) -> list[str]:
        return [key for key in self.text("keys").split(",") if re.fullmatch("g?[0-9]{1,15}", key)][:MOST_LINES]


class Questions:
    def __init__(self, source: Source, interval: float) -> None:
        self._source = source
        self._curves = CurveReader(source, _BUCKETS)
        # Apart, so that curves keep growing while the scheduler hangs.
        self._refreshers = {
            "scheduler": Refresher(source.ask_scheduler, interval),
            "journals": Refresher(source.read_journals, _JOURNAL_INTERVAL),
        }
        self.answers: Mapping[str, Callable[[Arguments], object]] = {
            "pulse": self._pulse,
            "collections": lambda _: source.collections(),
            "overview": lambda given: source.overview(given.collection),
            "table": self._table,
            "legend": self._legend,
            "lines": self._lines,
            "experiment": lambda given: source.experiment(given.collection, given.integer("run")),
            "output": lambda given: source.output(
                given.collection, given.integer("run"), given.integer("attempt"), given.integer("offset"), _OUTPUT_BYTES
            ),
            "code": lambda given: source.code_changes(given.collection, given.integer("run"), given.integer("other")),
            "searches": lambda given: source.searches(given.collection),
            "waiting": lambda given: source.waiting(given.collection),
            "history": lambda given: source.history(given.collection, MOST_ATTEMPTS),
        }

    def _pulse(self, given: Arguments) -> object:
        """Notes what a visible tab shows, and tells it how fresh that is."""
        if given.collection:
            # A name that does not exist fails here, and not in the round that all tabs share.
            self._source.overview(given.collection)
        names = [given.collection] if given.collection else [each.name for each in self._source.collections()]
        for refresher in self._refreshers.values():
            refresher.request(names)
        return {name: refresher.freshness(names) for name, refresher in self._refreshers.items()}

    def _table(self, given: Arguments) -> object:
        columns = self._source.overview(given.collection).columns
        sort = given.text("sort")
        query = TableQuery(
            grouped=given.flag("grouped"),
            conditions=parse_filter(given.text("filter"), columns),
            sort=sort if any(column.key == sort for column in columns) else "run.id",
            descending=given.flag("descending"),
            offset=given.integer("offset"),
            limit=max(1, min(given.integer("limit"), MOST_ROWS)),
        )
        return self._source.table(given.collection, query)

    def _selections(self, given: Arguments) -> Sequence[Selection]:
        """The runs of the chosen rows. Too many are refused, as a mean is of all of a config's runs or of none."""
        selections = self._source.selections(given.collection, given.row_keys())
        if sum(len(selection.states) for selection in selections) > MOST_SELECTED_RUNS:
            raise UsageError(f"The curves of more than {MOST_SELECTED_RUNS:,} runs cannot be drawn. Select fewer rows.")
        return selections

    def _legend(self, given: Arguments) -> object:
        """The selected rows, and for each metric a version that changes when its plot does."""
        selections = self._selections(given)
        series = self._source.series(given.collection, [run for each in selections for run in each.states])
        versions: dict[str, int] = {}
        for each in series:
            version = (versions.get(each.metric), each.run, each.count, each.revision, tuple(each.marks))
            versions[each.metric] = hash(version) % 2**53
        return {"selections": selections, "metrics": list(versions.items()), "started": sorted({s.run for s in series})}

    def _lines(self, given: Arguments) -> object:
        selections = self._selections(given)
        every = self._source.series(given.collection, [run for each in selections for run in each.states])
        series = [each for each in every if each.metric == given.text("metric")]
        window = given.number("from", WHOLE[0]), given.number("to", WHOLE[1])
        return [self._curves.line(given.collection, selection, series, window) for selection in selections]
