"""Finds experiments that have the same config, and changes an experiment's identity."""

from collections.abc import Container, Iterable, Iterator

from pymongo.errors import BulkWriteError

from seml_like.legacy.documents import WITH_BOOLEANS_AS_NUMBERS, WITHOUT_DEFAULTS
from seml_like.legacy.upgrade import (
    IDENTITY_FIELDS,
    booleans_as_numbers,
    identity_by_anyone,
    stored_identity,
    stored_parameters,
)
from seml_like.model.batch import NewExperiment
from seml_like.model.change import Change
from seml_like.model.documents import Document
from seml_like.model.errors import SemlLikeError
from seml_like.model.selection import Selection
from seml_like.store.collections import WITHOUT_IDENTITY
from seml_like.store.connection.connect import MongoCollection
from seml_like.store.connection.outages import duplicates_in
from seml_like.store.edits import apply_edits
from seml_like.store.experiments import find_ids
from seml_like.store.queries import as_filter, as_query
from seml_like.sweep.identity import config_hash
from seml_like.util.chunks import chunks


class Unindexed:
    """The configs that the unique index would let in again: forced duplicates, and what seml added.

    Each is compared in the form in which its release stored configs.
    """

    def __init__(self, collection: MongoCollection) -> None:
        self.identities = unindexed_identities(collection)
        self._with_numbers = {
            config_hash(booleans_as_numbers(stored_parameters(document)))
            for document in _with_a_config(collection, as_filter(Change(WITH_BOOLEANS_AS_NUMBERS)))
        }
        self._as_written = set(map(stored_identity, _with_a_config(collection, WITHOUT_DEFAULTS)))

    def __contains__(self, new: NewExperiment) -> bool:
        if new.identity in self.identities:
            return True
        if self._with_numbers and config_hash(booleans_as_numbers(new.config)) in self._with_numbers:
            return True
        return bool(self._as_written) and config_hash(new.config_unresolved) in self._as_written


def unindexed_identities(collection: MongoCollection, but_for: Container[int] = ()) -> set[str]:
    documents = _with_a_config(collection, WITHOUT_IDENTITY)
    return {identity_by_anyone(stored) for stored in documents if stored["_id"] not in but_for}


def _with_a_config(collection: MongoCollection, query: Document) -> Iterator[Document]:
    documents = collection.find(query, ("schema", *IDENTITY_FIELDS))
    return (document for document in documents if isinstance(document.get("config"), dict))


def known_identities(collection: MongoCollection, identities: Iterable[str]) -> set[str]:
    """Those of the identities that an experiment has. The index alone answers this."""
    return {
        document["identity"]
        for chunk in chunks(identities, 20_000)
        for document in collection.find({"identity": {"$in": chunk}}, {"identity": 1, "_id": 0})
    }


def holders_of(collection: MongoCollection, identities: Iterable[str]) -> dict[str, int]:
    """The id of the experiment that has each of these identities now."""
    return {
        document["identity"]: document["_id"]
        for chunk in chunks(identities)
        for document in collection.find({"identity": {"$in": chunk}}, {"identity": 1})
    }


def ids_without_identity(collection: MongoCollection) -> set[int]:
    return set(find_ids(collection, WITHOUT_IDENTITY))


def find_duplicates(collection: MongoCollection, selection: Selection) -> list[list[int]]:
    """The ids of each set of two or more selected experiments with one config."""
    groups: dict[str, list[int]] = {}
    for document in collection.find(as_query(selection, {"identity": {"$exists": True}}), {"identity": 1}):
        groups.setdefault(document["identity"], []).append(document["_id"])
    for document in _with_a_config(collection, as_query(selection, WITHOUT_IDENTITY)):
        groups.setdefault(identity_by_anyone(document), []).append(document["_id"])
    return sorted(sorted(ids) for ids in groups.values() if len(ids) > 1)


def apply_new_identities(collection: MongoCollection, changes: Iterable[Change]) -> list[int]:
    """As `apply_edits`, for changes whose identities were free a moment ago."""
    try:
        return apply_edits(collection, changes)
    except BulkWriteError as error:
        duplicates_in(error, index="identity")
        raise SemlLikeError(
            "Another command has just added one of the new configs, so only some experiments were changed. "
            "Run this again to see which is in the way."
        ) from None
