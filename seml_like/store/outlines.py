"""A cheap outline of each experiment, by which a reader that keeps many in memory finds those that have changed."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any, BinaryIO, NamedTuple, cast

from gridfs import GridFS
from gridfs.errors import NoFile

from seml_like.model.documents import Document
from seml_like.model.errors import UsageError
from seml_like.model.selection import Selection
from seml_like.model.states import UNSUCCESSFUL, read_state
from seml_like.model.tags import read_tags
from seml_like.store.connection.connect import Database, MongoCollection
from seml_like.store.files import FileId
from seml_like.store.reading import read_fields

_OF_CONFIG = ("config", "config_unresolved", "seml", "batch_id")
_OF_ATTEMPTS = ("number", "state", "node", "lineage", "start_time", "script_offset", "outcome.cause", "outcome.node")
_FIELDS = (
    *("config", "config_unresolved", "seml.code", "batch_id", "status", "lineage", "heartbeat", "stop_time", "tags"),
    *("outcome.cause", "host.hostname", *(f"attempts.{name}" for name in _OF_ATTEMPTS)),
)


class AttemptOutline(NamedTuple):
    number: int
    state: str
    cause: str | None  # None unless it ended without success
    node: str | None
    lineage: str | None
    start_time: datetime | None


class Outline(NamedTuple):
    id: int
    lineage: str | None
    tags: list[str]
    attempts: tuple[AttemptOutline, ...]
    # Each changes when what it covers does. They can be compared only within one process.
    stamp: int  # of its config, its state and how much it has logged
    config_stamp: int


def cause_of(state: str, cause: object) -> str | None:
    """What to file an attempt's failure under. seml recorded no causes."""
    if isinstance(cause, str):
        return cause
    return f"{state.lower()}, cause not recorded" if read_state(state) in UNSUCCESSFUL else None


def read_outlines(collection: MongoCollection, ids: Iterable[int]) -> Iterator[Outline]:
    """The outlines of those that exist, by id. What another tool has put out of shape is left out."""
    for stored in read_fields(collection, Selection.of_ids(ids), _FIELDS):
        yield Outline(
            id=stored["_id"],
            lineage=_typed(stored, "lineage", str),
            tags=read_tags(stored),
            attempts=tuple(_attempts(stored)),
            stamp=hash(repr(stored)),
            config_stamp=hash(repr([stored.get(name) for name in _OF_CONFIG])),
        )


def _attempts(stored: Document) -> Iterator[AttemptOutline]:
    attempts = _typed(stored, "attempts", list)
    if not attempts and read_state(stored.get("status")) != "STAGED":
        node = _typed(stored.get("host"), "hostname", str)
        attempts = [{"state": stored.get("status"), "outcome": stored.get("outcome"), "node": node}]
    for number, attempt in enumerate(attempts or (), 1):
        state, outcome = str(_typed(attempt, "state", str)), _typed(attempt, "outcome", dict)
        yield AttemptOutline(
            number=number,
            state=state,
            cause=cause_of(state, _typed(outcome, "cause", str)),
            node=_typed(attempt, "node", str) or _typed(outcome, "node", str),
            lineage=_typed(attempt, "lineage", str),
            start_time=_typed(attempt, "start_time", datetime),
        )


def _typed(stored: object, name: str, kind: type) -> Any:
    value = stored.get(name) if isinstance(stored, dict) else None
    return value if isinstance(value, kind) else None


def file_sizes(database: Database, file_ids: Iterable[FileId]) -> dict[FileId, int]:
    files = database["fs.files"].find({"_id": {"$in": list(file_ids)}}, ["length"])
    return {file["_id"]: file["length"] for file in files}


def open_file(database: Database, file_id: FileId, name: str) -> BinaryIO:
    """Opens a stored file that may be too large to read at once."""
    try:
        return cast(BinaryIO, GridFS(database).get(file_id))
    except NoFile:
        raise UsageError(f"The stored copy of {name} is gone from the database.") from None
