"""The records of batches. One that seml or the first release added has none."""

from collections.abc import Iterable, Mapping

from seml_like.model.batch import FORMAT, Batch
from seml_like.model.errors import DatabaseError
from seml_like.model.request import Resources, stored_resources
from seml_like.store.connection.connect import MongoCollection
from seml_like.store.counts import SEARCHES

BATCHES = "seml_like.batches"


def save_batch(collection: MongoCollection, batch: Batch) -> None:
    record = {"collection": collection.name, **batch.stored()}
    collection.database[BATCHES].replace_one({"_id": _key(collection, batch.id)}, record, upsert=True)


def load_batch(collection: MongoCollection, batch_id: int) -> Batch | None:
    stored = collection.database[BATCHES].find_one({"_id": _key(collection, batch_id)})
    if stored is None:
        return None
    if stored["format"] > FORMAT:
        raise DatabaseError(f"A newer seml-like has added batch {batch_id} of '{collection.name}'. Upgrade to use it.")
    return Batch.read(stored)


def update_batches(collection: MongoCollection, batch_ids: Iterable[int | None], fields: Mapping[str, object]) -> None:
    """Sets fields, by their dotted names, in the records of those batches that have one."""
    keys = [_key(collection, batch_id) for batch_id in batch_ids if batch_id is not None]
    collection.database[BATCHES].update_many({"_id": {"$in": keys}, "format": FORMAT}, {"$set": fields})


def set_batch_resources(collection: MongoCollection, batch_id: int, resources: Resources) -> None:
    update_batches(collection, [batch_id], {"slurm": stored_resources(resources)})


def delete_empty_batches(collection: MongoCollection) -> None:
    """Deletes the records of the batches that have no experiment left, and those of their searches.

    An `add` that is under way is safe, because it saves its record after its experiments. That of a search saves it
    before them, and must be repeated if it loses it.
    """
    records = collection.database[BATCHES]
    recorded = records.distinct("batch_id", {"collection": collection.name})
    if empty := set(recorded) - set(collection.distinct("batch_id", {"batch_id": {"$in": recorded}})):
        for name in (SEARCHES, BATCHES):
            collection.database[name].delete_many({"collection": collection.name, "batch_id": {"$in": list(empty)}})


def _key(collection: MongoCollection, batch_id: int) -> str:
    return f"{collection.name}/{batch_id}"
