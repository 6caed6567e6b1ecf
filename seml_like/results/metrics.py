"""Logged metrics, from a collection's own store or from the one that seml shares between collections."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import groupby
from operator import itemgetter
from typing import Any

from seml_like.legacy.metrics import ATTRIBUTION_FIELDS, is_rising, own_points
from seml_like.model.documents import Document
from seml_like.model.selection import Selection
from seml_like.results.shapes import OddRecords, well_shaped
from seml_like.store.connection.connect import MongoCollection
from seml_like.store.reading import WHOLE, Series, metric_parts, namesakes, read_fields, shared_series
from seml_like.util.text import experiments
from seml_like.values.decode import decode

_log = logging.getLogger(__name__)


def read_series(
    collection: MongoCollection, selection: Selection, names: Sequence[str] | None = None, arrays: Document = WHOLE
) -> Iterator[Series]:
    """One series at a time, so that a caller that thins them needs little memory."""
    with OddRecords() as odd_records:
        documents = well_shaped(read_fields(collection, selection, ["lineage"]), odd_records)
        lineages = {document["_id"]: document.get("lineage") for document in documents}
        ours = {number: lineage for number, lineage in lineages.items() if lineage is not None}
        yield from _read_own(collection, ours, names, arrays, odd_records)
        if len(ours) < len(lineages):
            yield from _read_shared(collection, list(lineages.keys() - ours), names, odd_records)


def _read_own(
    collection: MongoCollection,
    lineages: dict[int, Any],
    names: Sequence[str] | None,
    arrays: Document,
    odd_records: OddRecords,
) -> Iterator[Series]:
    parts = metric_parts(collection, list(lineages), names, arrays)
    current = (part for part in parts if part.get("lineage") == lineages[part["run_id"]])
    for (number, name), group in groupby(_sound(current, arrays, odd_records), itemgetter("run_id", "name")):
        series = Series(number, name)
        for part in group:
            series.steps += part.get("steps", ())
            series.values += decode(part["values"])
            series.times += part.get("timestamps", ())
        if series.values:
            yield series


def _sound(parts: Iterable[Document], arrays: Document, odd_records: OddRecords) -> Iterator[Document]:
    for part in parts:
        if _is_sound(part, arrays):
            yield part
        else:
            odd_records.add(part["run_id"], f"odd points of the metric {part.get('name')!r} are left out")


def _is_sound(part: Document, arrays: Document) -> bool:
    columns = {name: part.get(name) for name in arrays}
    lengths = {len(column) if isinstance(column, list) else None for column in columns.values()}
    if not isinstance(part.get("name"), str) or None in lengths or len(lengths) > 1:
        return False
    return set(map(type, part.get("timestamps", ()))) <= {datetime}


def _read_shared(
    collection: MongoCollection, ids: list[int], names: Sequence[str] | None, odd_records: OddRecords
) -> Iterator[Series]:
    """The series of experiments that seml ran, with a warning where they may not be theirs alone."""
    launched = read_fields(collection, Selection.of_ids(ids), ATTRIBUTION_FIELDS)
    documents = {
        document["_id"]: document for document in well_shaped(launched, odd_records) if document.get("start_time")
    }
    rivals = defaultdict(list)
    for rival in namesakes(collection, list(documents), ATTRIBUTION_FIELDS):
        rivals[rival["_id"]].append(rival)
    left_out: set[int] = set()
    repeated: set[int] = set()
    for stored in _sound(shared_series(collection, list(documents), names), WHOLE, odd_records):
        number = stored["run_id"]
        kept = own_points(stored, documents[number], rivals[number])
        if kept is None:
            left_out.add(number)
        elif kept:
            series = Series(number, stored["name"], *([stored[name][index] for index in kept] for name in WHOLE))
            repeated.update(() if is_rising(series.steps) else [number])
            yield series
    if left_out:
        _log.warning(
            "Some metrics of %s are left out. Experiments of another collection ran under the same ids "
            "at the same time, and seml stored the points of both together, in the collection `metrics`.",
            experiments(left_out),
        )
    if repeated:
        _log.warning(
            "Steps repeat in the metrics of %s. If the script did not log them twice, seml has mixed in "
            "the points of a collection that has since been deleted.",
            experiments(repeated),
        )
