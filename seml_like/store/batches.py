"""The records of batches. One that seml or the first release added has none."""

from collections.abc import Iterable, Mapping

from seml_like.model.batch import FORMAT, Batch
from seml_like.model.request import Resources, stored_resources
from seml_like.store.connection.connect import MongoCollection
from seml_like.store.records import BATCHES, SEARCHES, refuse_newer


def save_batch(collection: MongoCollection, batch: Batch) -> None:
    record = {"collection": collection.name, **batch.stored()}
    BATCHES.beside(collection).replace_one(BATCHES.key(collection, batch.id), record, upsert=True)


def load_batch(collection: MongoCollection, batch_id: int) -> Batch | None:
    stored = BATCHES.beside(collection).find_one(BATCHES.key(collection, batch_id))
    if stored is None:
        return None
    refuse_newer(stored, FORMAT, f"batch {batch_id}")
    return Batch.read(stored)


def update_batches(collection: MongoCollection, batch_ids: Iterable[int | None], fields: Mapping[str, object]) -> None:
    """Sets fields, by their dotted names, in the records of those batches that have one."""
    chosen = BATCHES.of(collection) | {"batch_id": {"$in": list(batch_ids)}, "format": FORMAT}
    BATCHES.beside(collection).update_many(chosen, {"$set": fields})


def set_batch_resources(collection: MongoCollection, batch_id: int, resources: Resources) -> None:
    update_batches(collection, [batch_id], {"slurm": stored_resources(resources)})


def delete_empty_batches(collection: MongoCollection) -> None:
    """Deletes the records of the batches that have no experiment left, and those of their searches.

    An `add` that is under way is safe, because it saves its record after its experiments. That of a search saves it
    before them, and must be repeated if it loses it.
    """
    records = BATCHES.beside(collection)
    recorded = records.distinct("batch_id", {"collection": collection.name})
    if empty := set(recorded) - set(collection.distinct("batch_id", {"batch_id": {"$in": recorded}})):
        for kind in (SEARCHES, BATCHES):
            kind.beside(collection).delete_many(kind.of(collection) | {"batch_id": {"$in": list(empty)}})
