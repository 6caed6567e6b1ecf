"""Reads the points of a curve as arrays. Decoding a million of them one by one would take most of a second."""

import struct
from collections.abc import Iterator
from typing import Any, cast

import bson
import numpy as np
from numpy.typing import NDArray

from seml_like.store.collections import metrics_of
from seml_like.store.connection.connect import MongoCollection
from seml_like.store.curves import StoredSeries

Stored = NDArray[np.float64] | list[Any]  # a list, of values still encoded, unless all are numbers of one type

_ARRAY = 0x04
_NUMBERS = {0x01: np.dtype("<f8"), 0x10: np.dtype("<i4"), 0x12: np.dtype("<i8")}  # by BSON's type byte


def read_points(collection: MongoCollection, series: StoredSeries, start: int) -> Iterator[tuple[Stored, Stored]]:
    """The steps and values from this index on, a part at a time. A damaged part gives None for both."""
    for number, length in series.parts:
        if start < length:
            wanted = {"$slice": [start, length - start]} if start else 1
            query, projection = series.query() | {"part": number}, {"_id": 0, "steps": wanted, "values": wanted}
            with metrics_of(collection).find_raw_batches(query, projection, limit=1) as batches:
                raw = next(cast(Iterator[bytes], batches), b"") or bson.encode({})
            part = number_arrays(raw) or bson.decode(raw, collection.codec_options)
            steps, values = (_if_array(part.get(name)) for name in ("steps", "values"))
            if steps is None or values is None or len(steps) != len(values):
                steps = values = [None] * (length - start)
            yield steps[: length - start], values[: length - start]
        start = max(0, start - length)


def _if_array(stored: object) -> Stored | None:
    return stored if isinstance(stored, list | np.ndarray) else None


def number_arrays(document: bytes) -> dict[str, Any] | None:
    """The fields of a BSON document, if each is an array of numbers of one type."""
    arrays, offset = {}, 4
    while document[offset] == _ARRAY:
        start = document.index(0, offset) + 1
        (size,) = struct.unpack_from("<i", document, start)
        if (numbers := _numbers(memoryview(document)[start + 4 : start + size - 1])) is None:
            return None
        arrays[document[offset + 1 : start - 1].decode()], offset = numbers, start + size
    return arrays if offset == len(document) - 1 else None


def _numbers(elements: memoryview) -> NDArray[np.float64] | None:
    """Reads the array as tables. An element is a type byte, its index as text, a NUL and the number."""
    if not elements or elements[0] not in _NUMBERS:
        return None
    kind, tables, count, offset = elements[0], [], 0, 0
    while offset < len(elements):
        digits = len(str(count))
        row = np.dtype([("kind", "u1"), ("index", f"V{digits + 1}"), ("number", _NUMBERS[kind])])
        rows = min(10**digits - count, (len(elements) - offset) // row.itemsize)
        table = np.frombuffer(elements, row, rows, offset)
        if not rows or (table["kind"] != kind).any():
            return None
        tables.append(table["number"])
        count, offset = count + rows, offset + table.nbytes
    return np.concatenate(tables, dtype=np.float64)
