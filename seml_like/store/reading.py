"""Queries for analysis. Nothing here writes."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, cast

import bson
from bson.codec_options import DatetimeConversion

from seml_like.model.documents import BLOB_KEY, Document
from seml_like.model.selection import Selection
from seml_like.store.collections import collection_names, metrics_of
from seml_like.store.connection.connect import Database, MongoCollection
from seml_like.store.files import read_file
from seml_like.store.queries import as_query

Projection = Sequence[str] | Document | None

# The fields that a file may stand in for.
BLOB_FIELDS = ("result", "info")
# Quicker to decode than the default of 16 MB, and a marker in one document makes fewer of the others worth a walk.
_BATCH = 1000

# What to read of a metric's series.
WHOLE: Document = {"steps": 1, "values": 1, "timestamps": 1}
UNTIMED: Document = {"steps": 1, "values": 1}
LAST_VALUE: Document = {"values": {"$slice": -1}}


@dataclass
class Series:
    id: int
    name: str
    steps: list[Any] = field(default_factory=list)
    values: list[Any] = field(default_factory=list)
    times: list[datetime] = field(default_factory=list)


def lenient(collection: MongoCollection) -> MongoCollection:
    """Reads past a date that Python cannot hold and text that is not UTF-8, which would fail a whole batch."""
    options = collection.codec_options.with_options(
        datetime_conversion=DatetimeConversion.DATETIME_AUTO, unicode_decode_error_handler="replace"
    )
    return collection.database.with_options(options)[collection.name]


def with_status(names: Sequence[str]) -> Document:
    """The filter for these values of `status` as they are stored, which tells seml's QUEUED from STAGED."""
    return {"status": {"$in": list(names)}}


def read_fields(collection: MongoCollection, selection: Selection, projection: Projection) -> Iterator[Document]:
    """These fields of the selected experiments, by id."""
    with collection.find(as_query(selection), projection, sort=[("_id", 1)]) as documents:
        yield from documents


def document_batches(
    collection: MongoCollection, selection: Selection, projection: Projection, markers: Sequence[str]
) -> Iterator[tuple[list[Document], bool]]:
    """The documents by id, and for each batch whether any of the markers, regular expressions, occurs in it.

    Searching the raw bytes is far quicker than walking the documents.
    """
    query = as_query(selection)
    with collection.find_raw_batches(query, projection or None, sort=[("_id", 1)], batch_size=_BATCH) as batches:
        for raw in cast(Iterator[bytes], batches):
            is_marked = any(re.search(marker.encode(), raw) for marker in markers)
            yield bson.decode_all(raw, collection.codec_options), is_marked


def resolve_blob(database: Database, value: Any) -> Any:
    is_blob = isinstance(value, dict) and BLOB_KEY in value
    return json.loads(read_file(database, value[BLOB_KEY], "a large value")) if is_blob else value


def metric_parts(
    collection: MongoCollection, ids: Sequence[Any], names: Sequence[str] | None, arrays: Document
) -> Iterator[Document]:
    """The parts of each series, one after the other. `arrays` is the projection of steps, values and timestamps."""
    order = [("run_id", 1), ("name", 1), ("lineage", 1), ("part", 1)]
    projection = {"_id": 0, **dict(order), **arrays}
    with metrics_of(collection).find(_series_query(ids, names), projection, sort=order) as parts:
        yield from parts


def shared_series(collection: MongoCollection, ids: Sequence[Any], names: Sequence[str] | None) -> Iterator[Document]:
    """What seml logged under these ids, in any of the database's collections."""
    with collection.database["metrics"].find(_series_query(ids, names)) as series:
        yield from series


def namesakes(collection: MongoCollection, ids: Sequence[Any], projection: Projection) -> Iterator[Document]:
    """The experiments of other collections that seml or Sacred ran under the same ids."""
    query = {"_id": {"$in": list(ids)}, "start_time": {"$type": "date"}, "lineage": {"$exists": False}}
    for name in collection_names(collection.database):
        if name != collection.name:
            yield from collection.database[name].find(query, projection)


def _series_query(ids: Sequence[Any], names: Sequence[str] | None) -> Document:
    return {"run_id": {"$in": list(ids)}, **({} if names is None else {"name": {"$in": list(names)}})}
