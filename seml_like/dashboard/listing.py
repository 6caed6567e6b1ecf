"""A collection's table at one moment. Its configs, means and flags are those of `results`."""

from collections import OrderedDict
from collections.abc import Iterator, Mapping, Sequence
from threading import Lock

from seml_like.dashboard.cells import Members, cells_in, explained, remarks_on
from seml_like.dashboard.entries import Entry
from seml_like.dashboard.filters import rows_matching
from seml_like.dashboard.grouping import Grouping
from seml_like.dashboard.records import Overview, Selection
from seml_like.dashboard.source import TableQuery
from seml_like.dashboard.table import CellOf, Column, Page, Row, cell_of, sorted_rows
from seml_like.model.states import State
from seml_like.results.ranking import Goal, choose_goal
from seml_like.results.runs import SEED, lower_is_better, number_names, short_names

_MOST_NUMBERS = 100
_NUMBERS_SHOWN = 4
_PARAMETERS_SHOWN = 8
_ORDERS_KEPT = 12


class Listing:
    def __init__(self, entries: Mapping[int, Entry], grouping: Grouping, wanted: Goal) -> None:
        """Takes the `entries` in the order of their ids."""
        self.entries, self.grouping = entries, grouping
        runs = [entry.run for entry in entries.values()]
        completed = [run for run in runs if run.state == State.COMPLETED and run.numbers]
        self._goal = choose_goal(runs if wanted.metric else completed or runs, wanted.metric, wanted.minimize)
        numbers = sorted(number_names(runs), key=lambda name: (name != self._goal.metric, name.startswith("metrics.")))
        self._columns = list(self._find_columns(numbers[:_MOST_NUMBERS]))
        self._orders: OrderedDict[object, list[int]] = OrderedDict()
        self._lock = Lock()

    def overview(self, counts: Mapping[str, int]) -> Overview:
        has_seeds = len(self.grouping.configs) < len(self.entries)
        fixed = [(column.label, column.cell.text) for column in self._columns if column.cell]
        return Overview(counts, self._columns, self._goal.metric, fixed, has_seeds)

    def page(self, query: TableQuery) -> Page:
        order = self._order(query)
        rows = [self._row(first, query.grouped) for first in order[query.offset : query.offset + query.limit]]
        return Page(rows, len(order))

    def _row(self, first: int, grouped: bool) -> Row:
        members, cells = self._members(first, grouped), {}
        for column in self._columns:
            if not column.cell and (cell := cells_in(column.key, grouped)(members)):
                is_mean = grouped and column.kind in ("result", "logged")
                cells[column.key] = (
                    explained(cell, members, column.key, self.grouping.configs[first]) if is_mean else cell
                )
        return Row(f"g{first}" if grouped else str(first), cells, remarks_on(members, grouped))

    def _members(self, first: int, grouped: bool) -> Members:
        return [self.entries[run] for run in self.grouping.configs[first].ids] if grouped else (self.entries[first],)

    def selection(self, key: str) -> Selection | None:
        grouped, first = key.startswith("g"), int(key.removeprefix("g"))
        if first not in (self.grouping.configs if grouped else self.entries):
            return None
        runs = [entry.run for entry in self._members(first, grouped)]
        own, names = runs[0].parameters, self.grouping.by if grouped else self.grouping.varying
        parts = (f"{name.replace('config.', '', 1)}={cell_of(own[name]).text}" for name in names if name in own)
        return Selection(key, ", ".join(parts), {run.id: run.state for run in runs})

    def _order(self, query: TableQuery) -> list[int]:
        """Every poll asks again, so the last few orders are kept."""
        key = (query.grouped, tuple(query.conditions), query.sort, query.descending)
        with self._lock:
            if key not in self._orders:
                self._orders[key] = self._filter_and_sort(query)
                if len(self._orders) > _ORDERS_KEPT:
                    self._orders.popitem(last=False)
            self._orders.move_to_end(key)
            return self._orders[key]

    def _filter_and_sort(self, query: TableQuery) -> list[int]:
        def column(key: str) -> CellOf[int]:
            cell = cells_in(key, query.grouped)
            return lambda first: cell(self._members(first, query.grouped))

        firsts = self.grouping.configs if query.grouped else self.entries
        matching = rows_matching(firsts, query.conditions, self._columns, column)
        return sorted_rows(matching, column(query.sort), query.descending)

    def _find_columns(self, numbers: Sequence[str]) -> Iterator[Column]:
        varying, entries = self.grouping.varying, self.entries.values()
        labels = short_names([*varying, *(name for name in numbers if not name.startswith("metrics."))])
        yield from (Column("run.id", "id", "fact"), Column("run.state", "state", "fact"))
        for place, name in enumerate(varying):
            is_shown = place < _PARAMETERS_SHOWN or name == SEED
            yield Column(name, labels[name], "parameter", is_shown, averaged=name not in self.grouping.by)
        for place, name in enumerate(numbers):
            minimize = self._goal.minimize if name == self._goal.metric else lower_is_better(name)
            if name.startswith("metrics."):
                is_shown = place < _NUMBERS_SHOWN and numbers[0].startswith("metrics.")
                yield Column(name, f"{name.removeprefix('metrics.')} (last)", "logged", is_shown, minimize)
            else:
                yield Column(name, labels[name], "result", place < _NUMBERS_SHOWN, minimize)
        yield Column("run.tag", "tags", "fact", shown=any(entry.run.tags for entry in entries))
        yield from (Column(f"run.{name}", name, "fact", shown=False) for name in ("cause", "node", "batch"))
        for name, value in self.grouping.fixed.items():
            yield Column(name, name.replace("config.", "", 1), "fixed", shown=False, cell=cell_of(value))
