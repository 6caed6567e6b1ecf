"""Experiment documents with their values decoded."""

import gc
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from seml_like.model.documents import BLOB_KEY, Document
from seml_like.model.errors import DatabaseError
from seml_like.model.selection import Selection
from seml_like.results.shapes import OddRecords, well_shaped
from seml_like.store.connection.connect import MongoCollection
from seml_like.store.reading import BLOB_FIELDS, Projection, document_batches, read_fields, resolve_blob
from seml_like.values import tags
from seml_like.values.decode import decode

_VALUE_FIELDS = ("config", "config_unresolved", "reschedule_config_update", "parent", *BLOB_FIELDS)
# A whole key, up to its NUL: the three bytes of the prefix alone turn up by chance among many floats.
_MARKERS = (tags.TAG_PREFIX + r"\w\w+\x00", tags.KEY_PREFIX, BLOB_KEY)


def load_documents(
    collection: MongoCollection, selection: Selection, fields: Projection, trusted: bool = False
) -> list[Document]:
    """The selected documents with their values decoded, in the order of their ids. Empty `fields` means all."""
    projection = dict(fields) if isinstance(fields, Mapping) else dict.fromkeys(fields or (), 1)
    inner = {field: _inner_paths(projection, field) for field in BLOB_FIELDS}
    projection.update({f"{field}.{BLOB_KEY}": 1 for field, paths in inner.items() if paths})
    projection.update({_with_integer_keys(path): wanted for path, wanted in projection.items()})
    documents = []
    with no_garbage_collection(), OddRecords() as odd_records:
        for batch, has_tags in document_batches(collection, selection, projection, _MARKERS):
            for document in batch if has_tags else ():
                for field in document.keys() & _VALUE_FIELDS:
                    try:
                        document[field] = _value(collection, document, field, inner.get(field, []), trusted)
                    except (DatabaseError, ValueError, TypeError, RecursionError) as error:
                        odd_records.add(document.get("_id"), f"its {field} stays as it is stored: {error}")
            documents += batch
    return documents


def load_well_shaped(collection: MongoCollection, selection: Selection, fields: Projection) -> list[Document]:
    """As `load_documents`, without whatever in them the analysis cannot work with."""
    with OddRecords() as odd_records:
        return list(well_shaped(load_documents(collection, selection, fields), odd_records))


def fields_to_read(fields: str | Projection) -> Projection:
    """What a user's `fields` argument stands for."""
    if fields is None:
        return ("config", "result")
    return [fields] if isinstance(fields, str) else fields


def _with_integer_keys(path: str) -> str:
    """How `result.top.1` is stored if the script's key was a number."""
    return re.sub(r"(?<=\.)(?=-?[0-9]+(\.|$))", tags.KEY_PREFIX, path)


def _inner_paths(projection: Document, field: str) -> list[list[str]]:
    return [path.split(".")[1:] for path, wanted in projection.items() if wanted and path.startswith(f"{field}.")]


def _value(collection: MongoCollection, document: Document, field: str, paths: list[list[str]], trusted: bool) -> Any:
    stored = document[field]
    if field == "parent" and isinstance(stored, dict):  # it holds copies of configs, each encoded by itself
        return {name: decode(value, trusted) for name, value in stored.items()}
    # A reference counts objects from the start of the whole value, so a part of it cannot be decoded alone.
    if paths and "_id" in document and _has_reference(stored):
        stored = next(read_fields(collection, Selection(where={"_id": document["_id"]}), [field]), document).get(field)
    whole = resolve_blob(collection.database, stored)
    value = decode(whole, trusted)
    return _pick(value, paths) if paths and whole is not document[field] else value


def _has_reference(stored: Any) -> bool:
    if isinstance(stored, dict):
        return tags.REFERENCE in stored or any(map(_has_reference, stored.values()))
    return isinstance(stored, list) and any(map(_has_reference, stored))


def _pick(value: Any, paths: list[list[str]]) -> Any:
    """What MongoDB's projection would have kept."""
    if [] in paths:
        return value
    if isinstance(value, list):
        return [_pick(item, paths) for item in value if isinstance(item, dict | list)]
    if not isinstance(value, dict):
        return {}
    below = {key: [path[1:] for path in paths if path[0] == str(key)] for key in value}
    return {key: _pick(item, below[key]) for key, item in value.items() if below[key]}


@contextmanager
def no_garbage_collection() -> Iterator[None]:
    """Pauses the collector. Documents hold no cycles, and looking for some takes as long as reading them."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def dotted(value: Any, name: str) -> Document:
    """The leaves of nested dicts by their dotted paths, which start with `name`."""
    leaves: Document = {}
    _add_leaves(leaves, name, value)
    return leaves


def table_columns(rows: list[Document], prefix: str = "") -> dict[str, list[Any]] | None:
    """The columns of `table_row`, built several times faster. None unless all rows have the same shape."""
    keys = list(rows[0]) if rows else []
    if not rows or any(list(row) != keys for row in rows):
        return None
    values = {key: [row[key] for row in rows] for key in keys}
    nested = {key for key in keys if any(issubclass(kind, dict) for kind in set(map(type, values[key])))}
    columns: dict[str, list[Any]] = {}
    for key in keys if prefix else sorted(keys, key=nested.__contains__):
        if key not in nested:
            columns[f"{prefix}{key}"] = values[key]
        elif set(map(type, values[key])) != {dict} or (inner := table_columns(values[key], f"{prefix}{key}.")) is None:
            return None
        else:
            columns |= inner
    return columns


def table_row(document: Document) -> Document:
    """Columns as `pandas.json_normalize` names and orders them, which seml's users rely on."""
    row = {key: value for key, value in document.items() if not isinstance(value, dict)}
    for key, value in document.items():
        if isinstance(value, dict):
            _add_leaves(row, key, value)
    return row


def _add_leaves(leaves: Document, name: str, value: Any) -> None:
    if not isinstance(value, dict):
        leaves[name] = value
        return
    for key, item in value.items():
        if isinstance(item, dict):
            _add_leaves(leaves, f"{name}.{key}", item)
        else:
            leaves[f"{name}.{key}"] = item
