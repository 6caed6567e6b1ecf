"""Reads of an experiment's state, and the conditional writes that change it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from pymongo import DeleteOne, ReturnDocument, UpdateOne

from seml_like.model.change import Change
from seml_like.model.documents import Document, to_seconds
from seml_like.model.experiment import DEFINITION_FIELDS, EXPERIMENT_FIELDS, Definition, Experiment
from seml_like.model.repairs import ATTEMPT_COUNT
from seml_like.model.selection import Selection
from seml_like.store.connection.connect import MongoCollection
from seml_like.store.queries import all_of as all_of
from seml_like.store.queries import as_filter, as_query, as_update
from seml_like.store.repairs import repaired
from seml_like.util.chunks import chunks

T = TypeVar("T")

_WRITES_IN_A_PART = 250
_PARTS_AT_ONCE = 4

# All that `Experiment.read` needs. It leaves out the large fields, and all attempts but the last.
_EXPERIMENT_PROJECTION: Document = {
    **dict.fromkeys(EXPERIMENT_FIELDS, 1),
    "attempts": {"$slice": -1},
    ATTEMPT_COUNT: {"$cond": [{"$isArray": "$attempts"}, {"$size": "$attempts"}, 0]},
}


def find_ids(collection: MongoCollection, query: Document, limit: int = 0) -> list[int]:
    return [document["_id"] for document in collection.find(query, {"_id": 1}, sort=[("_id", 1)], limit=limit)]


def select_ids(collection: MongoCollection, selection: Selection, limit: int = 0) -> list[int]:
    return find_ids(collection, as_query(selection), limit)


def find_by_ids(
    collection: MongoCollection,
    ids: Iterable[object],
    fields: Sequence[str] | Document,
    condition: Document | None = None,
    at_once: int = 20_000,
) -> Iterator[Document]:
    """These fields of the documents that exist and meet the condition. One query has room for only so many ids."""
    for chunk in chunks(ids, at_once):
        yield from collection.find({"_id": {"$in": chunk}, **(condition or {})}, fields)


def group_ids(collection: MongoCollection, query: Document, key: object) -> list[tuple[Any, list[int]]]:
    """Each value that the expression `key` has among the matching documents, with their ids. Both are in id order."""
    pipeline: list[Document] = [{"$match": query}, {"$group": {"_id": key, "ids": {"$push": "$_id"}}}]
    groups = [(row["_id"], sorted(row["ids"])) for row in collection.aggregate(pipeline, allowDiskUse=True)]
    return sorted(groups, key=lambda group: group[1][0])


def read_repaired(collection: MongoCollection, ids: Iterable[int], *more_fields: str) -> Iterator[Document]:
    """For this package's readers: all that `Experiment.read` needs and the named fields, a chunk of ids at a time."""
    projection = _EXPERIMENT_PROJECTION | dict.fromkeys(more_fields, 1)
    for chunk in chunks(ids):
        for stored in collection.find({"_id": {"$in": chunk}}, projection, sort=[("_id", 1)]):
            yield repaired(collection, stored)


def load_experiments(collection: MongoCollection, ids: Iterable[int]) -> Iterator[Experiment]:
    """Those of the experiments that exist."""
    return map(Experiment.read, read_repaired(collection, ids))


def load_experiment(collection: MongoCollection, experiment_id: int) -> Experiment | None:
    return next(load_experiments(collection, [experiment_id]), None)


def load_definitions(collection: MongoCollection, ids: Iterable[int]) -> Iterator[Definition]:
    return map(Definition.read, read_repaired(collection, ids, *DEFINITION_FIELDS))


def commit(collection: MongoCollection, change: Change) -> Experiment | None:
    """Makes the change. Returns the experiment after it, or None if someone else changed the document first."""
    stored = collection.find_one_and_update(
        as_filter(change), as_update(change), _EXPERIMENT_PROJECTION, return_document=ReturnDocument.AFTER
    )
    return None if stored is None else Experiment.read(repaired(collection, stored))


def commit_until_settled(
    collection: MongoCollection, ids: Iterable[int], decide: Callable[[Experiment], Change | None]
) -> int:
    """Makes the change that `decide` wants of each experiment, and asks again whenever another writer was first.

    `decide` must return None for an experiment that it has already changed. Returns how many changes held.
    """
    changed = 0
    for chunk in chunks(ids):
        while True:
            changes = list(filter(None, map(decide, load_experiments(collection, chunk))))
            held = apply_all(collection, changes)
            changed += held
            if held == len(changes):
                break
    return changed


def apply_all(collection: MongoCollection, changes: Iterable[Change]) -> int:
    """Makes the changes, and returns how many of them held."""
    # The hint spares the server from weighing the index on `status` anew for each write.
    writes = (UpdateOne(as_filter(change), as_update(change), hint="_id_") for change in changes)
    return write_in_parts(lambda part: collection.bulk_write(part, ordered=False).matched_count, writes)


def apply_to_each(collection: MongoCollection, ids: Iterable[int], change: Change) -> int:
    """Makes one change to many documents, none of which need be read. Returns for how many it held."""

    def write(part: list[int]) -> int:
        query = all_of({"_id": {"$in": part}}, as_filter(change))
        return collection.update_many(query, as_update(change), hint="_id_").matched_count

    return write_in_parts(write, ids)


def write_in_parts(write: Callable[[list[T]], int], items: Iterable[T]) -> int:
    """Calls `write` on parts of the items, and sums what it returns. A request gets one core, so several go at once."""
    parts = list(chunks(items, _WRITES_IN_A_PART))
    if len(parts) < 2:
        return sum(map(write, parts))
    with ThreadPoolExecutor(_PARTS_AT_ONCE) as pool:
        return sum(pool.map(write, parts))


def delete_all(collection: MongoCollection, filters: Iterable[Document]) -> None:
    for chunk in chunks(map(DeleteOne, filters)):
        collection.bulk_write(chunk, ordered=False)


def server_time(collection: MongoCollection) -> float:
    """Seconds since the epoch by the database's clock, the only one that all login nodes share."""
    return to_seconds(collection.database.command("hello")["localTime"])
