"""What the table needs of one experiment, small enough to keep 100,000 in memory."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar, cast

from seml_like.model.documents import Config
from seml_like.model.selection import Selection
from seml_like.results.runs import Run, load_runs
from seml_like.store.connection.connect import MongoCollection
from seml_like.store.outlines import Outline

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Entry:
    run: Run
    attempts: tuple[tuple[str | None, str | None], ...]  # the cause of each one's failure, and its node
    stamp: int
    config_stamp: int


class _Packed(Mapping[str, Any]):
    """A mapping that shares its names with others, and so costs a pointer for each value."""

    __slots__ = ("_places", "_values")

    def __init__(self, places: Mapping[str, int], values: tuple[Any, ...]) -> None:
        self._places, self._values = places, values

    def __getitem__(self, name: str) -> Any:
        return self._values[self._places[name]]

    def get(self, name: str, default: Any = None) -> Any:
        return self._values[self._places[name]] if name in self._places else default

    def __contains__(self, name: object) -> bool:
        return name in self._places

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)


class _Packer:
    """Lets the runs of one read share whatever they have in common."""

    def __init__(self) -> None:
        self._places: dict[tuple[str, ...], dict[str, int]] = {}
        self._shared: dict[str, Any] = {}

    def share(self, value: T) -> T:
        # By its text, since 1, 1.0 and True are equal. That of an array leaves out elements.
        is_plain = isinstance(value, str | int | float | list | tuple) and "..." not in (text := repr(value))
        return self._shared.setdefault(text, value) if is_plain else value

    def pack(self, values: Mapping[str, Any]) -> Config:
        names = tuple(values)
        if names not in self._places:
            self._places[names] = {name: place for place, name in enumerate(names)}
        return cast(Config, _Packed(self._places[names], tuple(map(self.share, values.values()))))


def load_entries(collection: MongoCollection, outlines: Sequence[Outline], metric: str | None) -> Iterator[Entry]:
    """The entries of these outlines, which must have been read first so that a change shows in the next one."""
    by_id, packer = {outline.id: outline for outline in outlines}, _Packer()
    for run in load_runs(collection, Selection.of_ids(by_id), metric, logged=True) if by_id else ():
        outline = by_id[run.id]
        packed = replace(
            run,
            state=packer.share(run.state),
            tags=packer.share(run.tags),
            code=packer.share(run.code),
            parameters=packer.pack(run.parameters),
            written=packer.pack(run.written),
            numbers=packer.pack(run.numbers),
        )
        attempts = tuple((attempt.cause, attempt.node) for attempt in outline.attempts)
        yield Entry(packed, packer.share(attempts), outline.stamp, outline.config_stamp)
