"""Inserts new experiments. A unique index, not a look beforehand, is what stops duplicates."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import count

import bson
from bson.errors import BSONError
from pymongo.errors import BulkWriteError

from seml_like.model.batch import Batch, NewExperiment
from seml_like.model.documents import SCHEMA, Document, new_lineage
from seml_like.model.states import State
from seml_like.store.collections import reserve_ids
from seml_like.store.connection.connect import MongoCollection
from seml_like.store.connection.outages import duplicates_in
from seml_like.util.chunks import chunks

_INSERTED_AT_ONCE = 2000


def stored_size(value: Document) -> int | None:
    """Its size in bytes as BSON. None if BSON cannot hold it."""
    try:
        return len(bson.encode(value))
    except (BSONError, OverflowError, UnicodeError):
        return None


def insert_experiments(
    collection: MongoCollection,
    batch: Batch,
    experiments: Sequence[NewExperiment],
    add_time: datetime,
    *,
    force: bool,
    reserved_ids: Sequence[int] | None = None,
) -> Iterator[list[int]]:
    """Stages the experiments in the batch, and yields their ids a chunk at a time.

    One that another `add` has just inserted is left out. With `force` they get no identity, so none is.
    With `reserved_ids`, so is one whose id is taken, which makes the call safe to repeat.
    """
    shared = {"schema": SCHEMA, **batch.shared_fields(), "status": State.STAGED.value, "add_time": add_time}
    shared |= {"info": {}, "artifacts": [], "attempts": []}

    def document(experiment_id: int, new: NewExperiment) -> Document:
        stored = {
            "_id": experiment_id,
            **shared,
            "config": new.config,
            "config_unresolved": new.config_unresolved,
            "config_hash": new.identity,
            "lineage": new_lineage(),
        }
        if new.description is not None:
            stored["seml"] = shared["seml"] | {"description": new.description}
        if new.parent:
            stored["parent"] = new.parent.stored()
        if not force:
            stored["identity"] = new.identity
        return stored

    ids = count(reserve_ids(collection, "experiment", len(experiments))) if reserved_ids is None else reserved_ids
    for chunk in chunks(map(document, ids, experiments), _INSERTED_AT_ONCE):
        yield _insert(collection, chunk, may_repeat=reserved_ids is not None)


def _insert(collection: MongoCollection, documents: list[Document], may_repeat: bool) -> list[int]:
    refused: set[int] = set()
    try:
        collection.insert_many(documents, ordered=False)
    except BulkWriteError as error:
        refused = duplicates_in(error, index="" if may_repeat else "identity")
    return [document["_id"] for index, document in enumerate(documents) if index not in refused]
