"""All that the dashboard and the report need from the database and the scheduler."""

from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import BinaryIO, Protocol

from seml_like.dashboard.filters import Condition
from seml_like.dashboard.records import (
    CollectionSummary,
    Experiment,
    History,
    Output,
    Overview,
    Search,
    Selection,
    Series,
    Waiting,
)
from seml_like.dashboard.table import Page
from seml_like.dashboard.thinning import Points


@dataclass(frozen=True)
class TableQuery:
    grouped: bool  # a row for each config, with its means over all of its completed runs
    conditions: Sequence[Condition]
    sort: str
    descending: bool
    offset: int
    limit: int


class Source(Protocol):
    """Methods are called from several threads. They raise `UsageError` for what does not exist, and any other
    `SemlLikeError` in an outage. Only `ask_scheduler` may run a command of the scheduler.
    """

    def ask_scheduler(self, collections: Set[str]) -> None:
        """Brings the states of these collections up to date, with one question to the scheduler for all."""

    def read_journals(self, collections: Set[str]) -> None:
        """Stores what their jobs have so far written only to their journals."""

    def collections(self) -> Sequence[CollectionSummary]: ...

    def overview(self, collection: str) -> Overview:
        """The counts and the columns. Every poll asks, so they must not be worked out from all experiments."""

    def table(self, collection: str, query: TableQuery) -> Page: ...

    def selections(self, collection: str, keys: Sequence[str]) -> Sequence[Selection]:
        """Leaves out the keys of rows that no longer exist."""

    def series(self, collection: str, ids: Sequence[int]) -> Sequence[Series]: ...

    def points(self, collection: str, series: Series, start: int) -> Iterator[Points]:
        """The points from this index on, in pieces of bounded size. What is no number becomes NaN."""

    def experiment(self, collection: str, run: int) -> Experiment: ...

    def output(self, collection: str, run: int, attempt: int, offset: int, most_bytes: int) -> Output:
        """The output from `offset` on, or its last `most_bytes` if more follow. It ends on a whole character."""

    def artifact(self, collection: str, run: int, index: int) -> BinaryIO:
        """Opens an artifact, by its place in `Experiment.artifacts`. The caller closes it."""

    def code_changes(self, collection: str, first: int, second: int) -> Mapping[str, str] | None:
        """A unified diff for each file that differs, or None if either run stored no sources."""

    def searches(self, collection: str) -> Sequence[Search]: ...

    def waiting(self, collection: str) -> Sequence[Waiting]:
        """Who waits and why, as of the last `ask_scheduler`."""

    def history(self, collection: str, most_attempts: int) -> History: ...
