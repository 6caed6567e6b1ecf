"""Experiment collections: their names, indexes and id counters."""

import re

from pymongo import IndexModel, ReturnDocument
from pymongo.errors import DuplicateKeyError

from seml_like.legacy.documents import ADDED_BY_SEML
from seml_like.model.documents import SCHEMA
from seml_like.model.errors import DatabaseError, UsageError, did_you_mean
from seml_like.store.connection.connect import Database, MongoCollection
from seml_like.store.records import COUNTERS

WITHOUT_IDENTITY = {"identity": None}
_NOT_EXPERIMENTS = re.compile(r"(fs|system|seml_like|omniboard)\..*|metrics|.*\.metrics")


def collection_names(database: Database) -> list[str]:
    return sorted(name for name in database.list_collection_names() if not _NOT_EXPERIMENTS.fullmatch(name))


def open_collection(database: Database, name: str) -> MongoCollection:
    names = collection_names(database)
    if name not in names:
        hint = did_you_mean(name, names) or " `seml-like list` shows them all, and `add` makes a new one."
        raise UsageError(f"There is no collection '{name}'.{hint}")
    counters = database[COUNTERS.name].find_one({"_id": name}) or {}
    if counters.get("schema", SCHEMA) > SCHEMA:
        raise DatabaseError(f"A newer seml-like has written to '{name}'. Upgrade to read it safely.")
    return database[name]


def check_name(name: str) -> None:
    if _NOT_EXPERIMENTS.fullmatch(name):
        raise UsageError(f"The collection name '{name}' is kept for metrics, files or bookkeeping; choose another.")
    if not name or len(name.encode()) > 120 or re.search(r"[$\x00-\x1f]|^\.|\.$|\.\.", name):
        raise UsageError(
            f"'{name}' cannot name a collection. Use 1 to 120 characters, with no '$' and dots only between words."
        )


def metrics_of(collection: MongoCollection) -> MongoCollection:
    return collection.database[f"{collection.name}.metrics"]


def prepare_collection(collection: MongoCollection) -> None:
    """Creates the indexes. Commands that add or launch call this; a look changes nothing."""
    collection.create_indexes(
        [
            IndexModel("identity", unique=True, sparse=True),
            IndexModel([("status", 1), ("batch_id", 1), ("_id", 1)]),
            IndexModel("folder", sparse=True),
            IndexModel("recheck_until", sparse=True),
            IndexModel("rerun_until", sparse=True),
            IndexModel("repairs.time", sparse=True),
            IndexModel("outcome.after_signal", sparse=True),
            # These two stay empty unless there are forced duplicates, or documents that seml added.
            IndexModel([("identity", 1), ("_id", 1)], partialFilterExpression=WITHOUT_IDENTITY),
            IndexModel("seml.environment_file", partialFilterExpression=ADDED_BY_SEML),
        ]
    )
    metrics_of(collection).create_index([("run_id", 1), ("name", 1), ("lineage", 1), ("part", 1)], unique=True)


def likely_next_batch(collection: MongoCollection) -> int:
    """The id that the next batch gets, unless another `add` is first or seml has added one."""
    counters = COUNTERS.beside(collection).find_one({"_id": collection.name}) or {}
    return int(counters.get("batch", 0)) + 1


def reserve_ids(collection: MongoCollection, counter: str, count: int) -> int:
    """Reserves `count` new ids of an "experiment" or a "batch", and returns the first."""
    field = {"experiment": "_id", "batch": "batch_id"}[counter]
    # seml takes the largest id plus one, and knows nothing of our counter.
    # Naming every status lets the index on status and batch answer.
    any_status = {"status": {"$in": [None, *collection.distinct("status")]}} if counter == "batch" else {}
    largest = collection.find_one({field: {"$type": "number"}, **any_status}, {field: 1}, sort=[(field, -1)])
    floor = {"$max": {counter: int(largest[field]) if largest else 0, "schema": SCHEMA}}
    counters = COUNTERS.beside(collection)
    try:
        counters.update_one({"_id": collection.name}, floor, upsert=True)
    except DuplicateKeyError:
        counters.update_one({"_id": collection.name}, floor)
    after = counters.find_one_and_update(
        {"_id": collection.name}, {"$inc": {counter: count}}, upsert=True, return_document=ReturnDocument.AFTER
    )
    assert after is not None
    return int(after[counter]) - count + 1
