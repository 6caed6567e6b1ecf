"""The one list of the `seml_like.*` collections that hold records for each collection of experiments."""

from typing import NamedTuple

from seml_like.model.documents import Document
from seml_like.model.errors import DatabaseError
from seml_like.store.connection.connect import MongoCollection


class RecordKind(NamedTuple):
    name: str
    owner: str = "collection"  # the dotted field that names the collection of experiments
    has_owner_in_id: bool = False

    def beside(self, collection: MongoCollection) -> MongoCollection:
        """Where they are, for all collections of this one's database."""
        return collection.database[self.name]

    def of(self, collection: MongoCollection) -> Document:
        """The query for those of one collection."""
        return {self.owner: collection.name}

    def key(self, collection: MongoCollection, name: object) -> Document:
        """The query for one record of a kind that `has_owner_in_id`."""
        return {"_id": f"{collection.name}/{name}"}


BATCHES = RecordKind("seml_like.batches", has_owner_in_id=True)
IMPORTS = RecordKind("seml_like.imports", has_owner_in_id=True)
KEYS = RecordKind("seml_like.keys", has_owner_in_id=True)
MIRRORS = RecordKind("seml_like.mirrors", has_owner_in_id=True)
SEARCHES = RecordKind("seml_like.searches", has_owner_in_id=True)
WATCH_JOBS = RecordKind("seml_like.watch_jobs", has_owner_in_id=True)
MIRRORED = RecordKind("seml_like.mirrored")
LEFTOVERS = RecordKind("seml_like.leftovers")
COUNTERS = RecordKind("seml_like.counters", owner="_id")
# Kept apart, as a look leaves seml's documents as they are until their jobs have died.
ABSENCES = RecordKind("seml_like.doubts", owner="_id.collection")

ALL_RECORDS = (MIRRORS, MIRRORED, BATCHES, IMPORTS, KEYS, WATCH_JOBS, SEARCHES, COUNTERS, ABSENCES, LEFTOVERS)


def refuse_newer(stored: Document, known_format: int, what: str) -> None:
    if stored["format"] > known_format:
        raise DatabaseError(f"A newer seml-like has written {what} of '{stored['collection']}'. Upgrade to use it.")


def delete_records(collection: MongoCollection) -> None:
    for kind in ALL_RECORDS:
        kind.beside(collection).delete_many(kind.of(collection))
