"""The source of the dashboard and the report: MongoDB, and the schedulers."""

import time
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import contextmanager, suppress
from dataclasses import replace
from importlib.util import find_spec
from threading import Lock
from typing import Any, BinaryIO, TypeVar

from seml_like.dashboard import logged, records, stories
from seml_like.dashboard.catalog import Catalog
from seml_like.dashboard.source import TableQuery
from seml_like.dashboard.table import Page
from seml_like.dashboard.thinning import Points
from seml_like.model.errors import SchedulerUnavailableError, SemlLikeError, UsageError
from seml_like.model.problems import Problem
from seml_like.model.selection import EVERYTHING, Selection
from seml_like.model.settings import Settings
from seml_like.model.states import IN_FLIGHT, State
from seml_like.operations.context import Context
from seml_like.operations.inspect.overview import Overview, read_overview
from seml_like.operations.reconcile.look import Look, look_at_each
from seml_like.results.compare import compare
from seml_like.results.ranking import Goal
from seml_like.store.collections import collection_names, open_collection
from seml_like.store.connection.connect import MongoCollection, connect, database_errors
from seml_like.store.counts import count_by_state
from seml_like.store.ingest.journals import ingest_journals
from seml_like.store.reading import lenient
from seml_like.store.searches import load_searches
from seml_like.views.problems import problem_text

T = TypeVar("T")

GUESSED = Goal(None, False)
_MOST_EXPERIMENTS_KEPT = 110_000  # of all collections together; the one in view is kept whatever its size
_MOST_ANSWERS_KEPT = 20
_KEPT_FOR_TIMES_ITS_COST = 10


class DatabaseSource:
    """A `Source`. `selection` narrows every collection, and `goal` says what to rank by at first."""

    def __init__(self, settings: Settings, selection: Selection = EVERYTHING, goal: Goal = GUESSED) -> None:
        self._settings, self._selection, self._goal = settings, selection, goal
        self._catalogs: OrderedDict[str, Catalog] = OrderedDict()
        self._looks: dict[str, Look] = {}
        self._answers: OrderedDict[object, tuple[float, Any]] = OrderedDict()
        self._lock = Lock()

    def look(self, collection: str) -> Look:
        with self._open(collection) as context:
            return self._look_at_each([context])[0]

    def _look_at_each(self, contexts: Sequence[Context]) -> list[Look]:
        looks = [replace(seen, replies=None) for seen in look_at_each(contexts)]
        for context, seen in zip(contexts, looks, strict=True):
            self._looks[context.collection.name] = seen
            self.forget(context.collection.name, seen.ended)
        return looks

    def ask_scheduler(self, collections: Set[str]) -> None:
        with _outages():
            looks = self._look_at_each(list(_each_that_exists(collections, self._context)))
        failed = [seen for seen in looks if seen.scheduler_failed]
        if failed:
            raise SchedulerUnavailableError(" ".join(map(problem_text, failed[0].warnings)))

    def read_journals(self, collections: Set[str]) -> None:
        def ingest(collection: str) -> list[Problem]:
            with self._open(collection) as context:
                unread = ingest_journals(context.collection)
            return unread.problems if unread.ids or unread.folders else []

        if problems := [problem for some in _each_that_exists(collections, ingest) for problem in some]:
            raise SemlLikeError(problem_text(problems[0]))

    def forget(self, collection: str, ids: Iterable[int]) -> None:
        """Has the next answers show what was just done to these experiments."""
        with self._lock:
            self._answers.clear()
            if collection in self._catalogs:
                self._catalogs[collection].touch(ids)

    def catalog(self, collection: str) -> Catalog:
        @contextmanager
        def opened() -> Iterator[MongoCollection]:
            with self._open(collection) as context:
                yield context.collection

        with self._lock:
            catalog = self._catalogs.pop(collection, None) or Catalog(opened, self._selection, self._goal)
            while (
                self._catalogs
                and catalog.size + sum(each.size or 1000 for each in self._catalogs.values()) > _MOST_EXPERIMENTS_KEPT
            ):
                self._catalogs.popitem(last=False)
            self._catalogs[collection] = catalog
        return catalog

    def collections(self) -> Sequence[records.CollectionSummary]:
        def count() -> list[records.CollectionSummary]:
            with database_errors():
                database = connect(self._settings)
                names = collection_names(database)
                return [
                    records.CollectionSummary(name, count_by_state(lenient(database[name]), EVERYTHING))
                    for name in names
                ]

        return self._recent("collections", count)

    def overview(self, collection: str) -> records.Overview:
        # Opened even if the table is at hand, so that an outage shows at once.
        with self._open(collection) as context:
            has_search = self._recent(
                ("has search", collection), lambda: bool(load_searches(context.collection, self._selection))
            )
            return replace(self.catalog(collection).overview(), has_search=has_search and bool(find_spec("optuna")))

    def table(self, collection: str, query: TableQuery) -> Page:
        return self.catalog(collection).listing().page(query)

    def selections(self, collection: str, keys: Sequence[str]) -> Sequence[records.Selection]:
        return list(filter(None, map(self.catalog(collection).listing().selection, keys)))

    def series(self, collection: str, ids: Sequence[int]) -> Sequence[records.Series]:
        """The legend and then each plot ask for the same ones."""

        def load() -> list[records.Series]:
            with self._open(collection) as context:
                return list(logged.load_series(context.collection, ids))

        return self._recent(("series", collection, *ids), load)

    def points(self, collection: str, series: records.Series, start: int) -> Iterator[Points]:
        with database_errors():
            yield from logged.load_points(lenient(connect(self._settings)[collection]), series, start)

    def experiment(self, collection: str, run: int) -> records.Experiment:
        with self._open(collection) as context:
            return stories.load_experiment(context, run, self._overview(context))

    def output(self, collection: str, run: int, attempt: int, offset: int, most_bytes: int) -> records.Output:
        with self._open(collection) as context:
            return stories.read_output(context, run, attempt, offset, most_bytes)

    def artifact(self, collection: str, run: int, index: int) -> BinaryIO:
        with self._open(collection) as context:
            return stories.open_artifact(context.collection, run, index)

    def code_changes(self, collection: str, first: int, second: int) -> Mapping[str, str] | None:
        with self._open(collection) as context:
            return compare(context.collection, first, second).code

    def searches(self, collection: str) -> Sequence[records.Search]:
        if not self.overview(collection).has_search:
            return []
        from seml_like.dashboard.searches import draw_searches

        with self._open(collection) as context:
            return self._recent(("searches", collection), lambda: draw_searches(context, self._selection))

    def waiting(self, collection: str) -> Sequence[records.Waiting]:
        with self._open(collection) as context:
            return list(stories.list_waiting(self._overview(context)))

    def history(self, collection: str, most_attempts: int) -> records.History:
        entries = self.catalog(collection).listing().entries
        with self._open(collection) as context:
            return self._recent(("history", collection), lambda: stories.load_history(context, entries, most_attempts))

    def _overview(self, context: Context) -> Overview:
        name, unfinished = context.collection.name, self._selection.within(State.STAGED, *IN_FLIGHT)
        return self._recent(
            ("overview", name), lambda: read_overview(context, unfinished, self._looks.get(name, Look()))
        )

    def _recent(self, key: object, work_out: Callable[[], T]) -> T:
        """Keeps an answer for the longer the more it cost, so that polls take a small share of a login node."""
        began = time.monotonic()
        answer: T
        until, answer = self._answers.get(key, (began, None))
        if until <= began:
            answer = work_out()
            with self._lock:
                self._answers[key] = began + (time.monotonic() - began) * _KEPT_FOR_TIMES_ITS_COST, answer
                if len(self._answers) > _MOST_ANSWERS_KEPT:
                    self._answers.popitem(last=False)
        return answer

    @contextmanager
    def _open(self, collection: str) -> Iterator[Context]:
        with _outages():
            yield self._context(collection)

    def _context(self, collection: str) -> Context:
        return Context.of(lenient(open_collection(connect(self._settings), collection)), self._settings)


@contextmanager
def _outages() -> Iterator[None]:
    try:
        with database_errors():
            yield
    except OSError as error:
        raise SemlLikeError(str(error)) from error


def _each_that_exists(collections: Set[str], visit: Callable[[str], T]) -> Iterator[T]:
    """One may have been dropped since a tab asked for it."""
    for collection in sorted(collections):
        with suppress(UsageError):
            yield visit(collection)
