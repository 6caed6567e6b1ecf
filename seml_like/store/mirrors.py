"""What each mirror has been sent, who is sending to it now, and the reads that find what is new."""

import hashlib
import os
from collections.abc import Iterator
from typing import Any, NamedTuple

from pymongo import ReturnDocument

from seml_like.model.documents import NOWHERE, Document
from seml_like.model.launch import Process
from seml_like.model.mirror import Sent
from seml_like.model.repairs import without_wrong_types
from seml_like.model.selection import Selection
from seml_like.model.states import State, read_state
from seml_like.store.collections import metrics_of
from seml_like.store.connection.connect import MongoCollection
from seml_like.store.curves import StoredSeries
from seml_like.store.reading import WHOLE, read_fields
from seml_like.store.records import MIRRORED, MIRRORS, refuse_newer

_FORMAT = 1
# Whatever a mirror shows changes only together with one of these. Points are stored before the offset that covers them.
_MARKED = (
    *("status", "lineage", "heartbeat", "stop_time", "outcome.cause", "outcome.detail", "tags", "seml.description"),
    *("config_hash", "imported.id", "attempts.lineage", "attempts.start_time", "attempts.script_offset"),
    "attempts.folder",
)


class MirrorRecord(NamedTuple):
    """One for each collection and tool."""

    key: str
    name: str  # of the collection when it was first mirrored, so that its runs stay together through a `rename`
    holder: Process | None
    held_until: float


def load_mirror(collection: MongoCollection, tool: str) -> MirrorRecord:
    """Makes the record if there is none."""
    new = {"format": _FORMAT, "key": os.urandom(8).hex(), "name": collection.name, "holder": None, "held_until": 0}
    stored = MIRRORS.beside(collection).find_one_and_update(
        MIRRORS.key(collection, tool),
        {"$setOnInsert": new | MIRRORS.of(collection)},
        upsert=True,
        return_document=ReturnDocument.AFTER,
    )
    assert stored is not None
    refuse_newer(stored, _FORMAT, "a mirror")
    holder = Process(*stored["holder"]) if stored["holder"] else None
    return MirrorRecord(stored["key"], stored["name"], holder, stored["held_until"])


def change_holder(collection: MongoCollection, tool: str, old: MirrorRecord, new: MirrorRecord) -> bool:
    """Replaces the lease. Returns False if the record is no longer `old`."""

    def lease(record: MirrorRecord) -> Document:
        holder = record.holder and [record.holder.site, record.holder.id]
        return {"key": record.key, "holder": holder, "held_until": record.held_until}

    mirrors = MIRRORS.beside(collection)
    return mirrors.update_one(MIRRORS.key(collection, tool) | lease(old), {"$set": lease(new)}).matched_count == 1


class Ledger:
    """What one place of a mirror, such as a folder or a project, has been sent."""

    def __init__(self, collection: MongoCollection, mirror: MirrorRecord, place: str) -> None:
        self._records, self._owner = MIRRORED.beside(collection), MIRRORED.of(collection)
        self._prefix = digest_of(mirror.key, place)

    def marks(self) -> Iterator[tuple[int, str, int]]:
        """The id, `mark` and `tries` of each experiment."""
        for stored in self._records.find({"_id": {"$regex": f"^{self._prefix}/"}}, ["mark", "tries"]):
            yield int(stored["_id"].partition("/")[2]), stored["mark"], stored["tries"]

    def load(self, experiment_id: int) -> Sent | None:
        stored = self._records.find_one(self._query(experiment_id))
        return Sent.read(stored) if stored else None

    def save(self, experiment_id: int, sent: Sent) -> None:
        self._records.replace_one(self._query(experiment_id), self._owner | sent.stored(), upsert=True)

    def forget(self, experiment_id: int) -> None:
        self._records.delete_one(self._query(experiment_id))

    def _query(self, experiment_id: int) -> Document:
        return {"_id": f"{self._prefix}/{experiment_id}"}


class Marked(NamedTuple):
    """An experiment, in just enough detail to tell whether a mirror lacks anything of it."""

    id: int
    mark: str
    has_begun: bool  # it has started or ended since its last reset
    ran_elsewhere: bool  # it was imported, and has not been launched since


def read_marks(collection: MongoCollection, selection: Selection) -> Iterator[Marked]:
    for stored in map(without_wrong_types, read_fields(collection, selection, _MARKED)):
        if isinstance(stored["_id"], int):
            attempts = stored.get("attempts", ())
            waits = read_state(stored.get("status")) in (State.STAGED, State.PENDING)
            ran = any(each.get("lineage") == stored.get("lineage") and "start_time" in each for each in attempts)
            elsewhere = "imported" in stored and all(each.get("folder") == NOWHERE for each in attempts)
            yield Marked(stored["_id"], digest_of(stored), ran or not waits, elsewhere)


def digest_of(*values: object) -> str:
    return hashlib.blake2b(ascii(values).encode(), digest_size=8).hexdigest()


def read_timed_points(collection: MongoCollection, series: StoredSeries, start: int) -> Iterator[tuple[Any, ...]]:
    """The index, step, stored value and date of each point from `start` up to the length that `series` has."""
    first = 0
    for number, length in series.parts:
        skipped = max(0, start - first)
        if skipped < length:
            wanted = {name: {"$slice": [skipped, length - skipped]} for name in WHOLE}
            part = metrics_of(collection).find_one(series.query() | {"part": number}, {"_id": 1, **wanted}) or {}
            if all(isinstance(part.get(name), list) for name in WHOLE):
                yield from zip(range(first + skipped, first + length), *(part[name] for name in WHOLE), strict=False)
        first += length
