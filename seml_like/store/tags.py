"""Reads and writes tags. They are no part of an experiment's state, so a write needs no token."""

from collections.abc import Sequence

from seml_like.model.documents import Document
from seml_like.model.selection import Selection
from seml_like.model.tags import read_tags
from seml_like.store.connection.connect import MongoCollection
from seml_like.store.experiments import find_ids
from seml_like.store.queries import all_of, as_query
from seml_like.util.chunks import chunks

_IS_LIST: Document = {"tags": {"$type": "array"}}
_HAS_ROOM: Document = {"$or": [_IS_LIST, {"tags": {"$exists": False}}]}


def tags_by_id(collection: MongoCollection, selection: Selection) -> dict[int, list[str]]:
    """The tags of those selected experiments that have any."""
    found = collection.find(as_query(selection, _IS_LIST), ["tags"])
    return {stored["_id"]: tags for stored in found if (tags := read_tags(stored))}


def ids_with_odd_tags(collection: MongoCollection, selection: Selection) -> list[int]:
    """Those in which another tool keeps something other than a list under `tags`."""
    return _ids(collection, as_query(selection, {"$nor": [_HAS_ROOM]}))


def add_tags(collection: MongoCollection, selection: Selection, names: Sequence[str]) -> list[int]:
    """Returns the experiments that lacked any of them."""
    lacking = all_of(_HAS_ROOM, {"tags": {"$not": {"$all": list(names)}}})
    return _update(collection, selection, lacking, {"$addToSet": {"tags": {"$each": list(names)}}})


def remove_tags(collection: MongoCollection, selection: Selection, names: Sequence[str]) -> list[int]:
    """Returns the experiments that had any of them."""
    having = all_of(_IS_LIST, {"tags": {"$in": list(names)}})
    return _update(collection, selection, having, {"$pullAll": {"tags": list(names)}})


def _update(collection: MongoCollection, selection: Selection, condition: Document, update: Document) -> list[int]:
    ids = _ids(collection, as_query(selection, condition))
    for chunk in chunks(ids):
        collection.update_many(all_of({"_id": {"$in": chunk}}, condition), update)
    return ids


def _ids(collection: MongoCollection, query: Document) -> list[int]:
    return [number for number in find_ids(collection, query) if isinstance(number, int)]
