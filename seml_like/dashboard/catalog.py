"""Keeps a collection's table up to date, reading again only the experiments that have changed."""

import time
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from threading import Lock

from seml_like.dashboard.entries import Entry, load_entries
from seml_like.dashboard.grouping import find_grouping
from seml_like.dashboard.listing import Listing
from seml_like.dashboard.records import Overview
from seml_like.dashboard.refresher import Refresher
from seml_like.model.selection import Selection
from seml_like.model.states import State
from seml_like.results.ranking import Goal, goal_of_searches
from seml_like.results.runs import has_metric
from seml_like.store.connection.connect import MongoCollection
from seml_like.store.counts import ids_by_state
from seml_like.store.outlines import read_outlines
from seml_like.util.chunks import chunks

# A collection of up to this size is read while the page waits. Of a larger one, only this many are at first.
AT_ONCE = 500
_FRESH_SECONDS = 1
# A reading takes the longer the larger the table is, and a login node is shared.
_FRESH_SECONDS_FOR_EACH_EXPERIMENT = 1e-4
_BACKGROUND_PAUSE_SECONDS = 3


@dataclass(frozen=True)
class _Reading:
    listing: Listing
    counts: dict[str, int]
    is_whole: bool
    time: float


class Catalog:
    def __init__(
        self, open_collection: Callable[[], AbstractContextManager[MongoCollection]], selection: Selection, goal: Goal
    ) -> None:
        self._open, self._selection, self._goal = open_collection, selection, goal
        self._reading: _Reading | None = None
        self._refreshing = Lock()
        self._background = Refresher(lambda _: self.refresh(), _BACKGROUND_PAUSE_SECONDS)
        self._touched: list[int] = []
        self._checked_up_to = -1
        self._is_frozen = False

    @property
    def size(self) -> int:
        return sum(self._reading.counts.values()) if self._reading else 0

    def listing(self) -> Listing:
        """The table's contents, as of the last `overview` or `refresh`."""
        return (self._reading or self._current()).listing

    def overview(self) -> Overview:
        reading = self._current()
        note = ""
        if problem := self._background.failure:
            note = f"The table may be stale. {problem}"
        elif not reading.is_whole:
            note = f"Still reading: the table holds only the latest {AT_ONCE} of {self.size:,} experiments so far."
        return replace(reading.listing.overview(reading.counts), note=note)

    def touch(self, ids: Iterable[int]) -> None:
        """Has the next refresh read these again, whatever their states."""
        self._touched += ids

    def freeze(self) -> None:
        """Reads all experiments now and never again, so that the parts of a report agree."""
        self.refresh()
        self._is_frozen = True

    def refresh(self) -> None:
        with self._refreshing:
            self._reading = self._read(only_latest=False)

    def _current(self) -> _Reading:
        if self._reading and self.size > AT_ONCE:
            if not self._is_fresh():
                self._background.request(["table"])
            return self._reading
        with self._refreshing:
            if self._reading is None or not self._is_fresh():
                self._reading = self._read(only_latest=True)
            return self._reading

    def _is_fresh(self) -> bool:
        if self._is_frozen:
            return True
        if self._reading is None or self._touched:
            return False
        lasts = _FRESH_SECONDS + len(self._reading.listing.entries) * _FRESH_SECONDS_FOR_EACH_EXPERIMENT
        return time.monotonic() - self._reading.time < lasts

    def _read(self, only_latest: bool) -> _Reading:
        before = self._reading.listing if self._reading else None
        known = before.entries if before else {}
        with self._open() as collection:
            groups = ids_by_state(collection, self._selection)
            states = {run: state for state, group in groups.items() for run in group.ids if isinstance(run, int)}
            ids = sorted(states)[-AT_ONCE:] if only_latest else sorted(states)
            suspects = {
                run
                for run in ids
                if run not in known or states[run] == State.RUNNING or states[run] != known[run].run.state
            }
            goal = self._goal
            if not goal.metric and (searched := goal_of_searches(collection, self._selection)):
                goal = searched
            changed: dict[int, Entry] = {}
            for chunk in chunks(sorted(suspects | self._next_in_turn(ids)), AT_ONCE):
                outlines = read_outlines(collection, chunk)
                outdated = [each for each in outlines if each.id not in known or each.stamp != known[each.id].stamp]
                changed |= {entry.run.id: entry for entry in load_entries(collection, outdated, goal.metric)}
        entries = {run: entry for run in ids if (entry := changed.get(run) or known.get(run))}
        counts = {state: len(group.ids) for state, group in groups.items()}
        return _Reading(
            self._listing(before, entries, changed, goal), counts, len(ids) == len(states), time.monotonic()
        )

    def _next_in_turn(self, ids: list[int]) -> set[int]:
        """Picks the experiments to check next. All get a turn, as a tag or a config can change at any time."""
        turn = [run for run in ids if run > self._checked_up_to][: 4 * AT_ONCE]
        self._checked_up_to = turn[-1] if turn and turn[-1] != ids[-1] else -1
        touched, self._touched = self._touched, []
        return {*turn, *touched}

    def _listing(
        self, before: Listing | None, entries: dict[int, Entry], changed: dict[int, Entry], goal: Goal
    ) -> Listing:
        runs = [entry.run for entry in entries.values()]
        # A name that the user gave must exist, unless there is nothing to rank. That of a search may be yet to come.
        if goal.metric and not (runs and (self._goal.metric or has_metric(goal.metric, runs))):
            goal = Goal(None, self._goal.minimize)
        if before and entries.keys() == before.entries.keys():
            if not changed:
                return before
            if all(
                run not in entries or new.config_stamp == before.entries[run].config_stamp
                for run, new in changed.items()
            ):
                return Listing(entries, before.grouping, goal)
        return Listing(entries, find_grouping(runs), goal)
