"""Appends the points of a journal to an experiment's metrics, each of them once."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import bson
from pymongo import InsertOne, UpdateOne
from pymongo.errors import BulkWriteError

from seml_like.model.documents import Document, last_attempt, to_date
from seml_like.store.collections import metrics_of
from seml_like.store.connection import Collection

# A point is the end offset of its journal line, and its event.
Points = Sequence[tuple[int, Document]]

# A part is closed by what it holds, never by what is to come: two writers then agree on where the next point goes.
# One slice of a journal adds less than the rest up to 100,000 points and 16 MB.
_FULL_POINTS = 80_000
_FULL_BYTES = 6 * 2**20
_ARRAYS = ("steps", "values", "timestamps")
_DUPLICATE_KEY = 11000


def store_points(collection: Collection, document: Document, points: Mapping[str, Points]) -> list[Document] | None:
    """Sacred's `{name, id}` link to each series, or None if another writer got there first."""
    metrics, number = metrics_of(collection), last_attempt(document)["number"]
    owner = {"run_id": document["_id"], "lineage": document["lineage"]}
    parts: dict[str, list[Document]] = {name: [] for name in points}
    for part in metrics.find({**owner, "name": {"$in": list(points)}}, dict.fromkeys(_ARRAYS, 0), sort=[("part", 1)]):
        parts[part["name"]].append(part)

    writes: list[Any] = []
    for name, series in parts.items():
        if series and series[-1]["attempt"] > number:
            return None
        if series and series[-1]["attempt"] < number:
            resumed = points[name][_replace_baseline(metrics, series, points[name][0][1], number) :]
            if not resumed:
                continue
            _drop_steps_from(metrics, series, resumed[0], number)
            return None
        stored_up_to = series[-1]["offset"] if series else 0
        if new := [(offset, event) for offset, event in points[name] if offset > stored_up_to]:
            writes.append(_append(series, new, {**owner, "name": name, "attempt": number}))
    if not _all_hold(metrics, writes):
        return None
    return [{"name": name, "id": str(series[0]["_id"])} for name, series in parts.items()]


def _append(series: list[Document], new: Points, identity: Document) -> Any:
    arrays = {
        "steps": [event["step"] for _, event in new],
        "values": [event["value"] for _, event in new],
        "timestamps": [to_date(event["time"]) for _, event in new],
    }
    growth = {"count": len(new), "bytes": len(bson.encode(arrays))}
    head = series[-1] if series else None
    if head is None or head["count"] >= _FULL_POINTS or head["bytes"] >= _FULL_BYTES:
        series.append({"_id": bson.ObjectId(), **identity, "part": len(series), "offset": new[-1][0]})
        return InsertOne(series[-1] | growth | arrays)
    return UpdateOne(
        {"_id": head["_id"], "attempt": head["attempt"], "offset": head["offset"]},
        {
            "$push": {name: {"$each": items} for name, items in arrays.items()},
            "$inc": growth,
            "$set": {"offset": new[-1][0]},
        },
    )


def _all_hold(metrics: Collection, writes: list[Any]) -> bool:
    if not writes:
        return True
    try:
        result = metrics.bulk_write(writes, ordered=False)
    except BulkWriteError as error:
        if any(failure["code"] != _DUPLICATE_KEY for failure in error.details["writeErrors"]):
            raise
        return False
    return result.matched_count + result.inserted_count == len(writes)


def _replace_baseline(metrics: Collection, series: list[Document], point: Document, number: int) -> int:
    """1 if the point has taken the place of the series' first, else 0.

    A script may log that step at every start, and then go on from its checkpoint. So it says nothing about the rest.
    """
    ends = [(series[0], 1), (series[-1], -1)]
    found = (metrics.find_one(part["_id"], {"_id": 1, "part": 1, "steps": {"$slice": end}}) for part, end in ends)
    first, last = ((part or {}).get("steps") for part in found)
    if first != [point["step"]] or last == first:
        return 0
    replaced = {"values.0": point["value"], "timestamps.0": to_date(point["time"])}
    metrics.update_one({"_id": series[0]["_id"], "attempt": {"$lt": number}}, {"$set": replaced})
    return 1


def _drop_steps_from(metrics: Collection, series: list[Document], first: tuple[int, Document], number: int) -> None:
    """A resumed attempt repeats the steps after its checkpoint. The last part goes last, as it marks the job done."""
    offset, first_step = first[0], first[1]["step"]
    for part in series:
        earlier = {"_id": part["_id"], "attempt": {"$lt": number}}
        if (stored := metrics.find_one(earlier)) is None:
            continue
        kept = [index for index, step in enumerate(stored["steps"]) if not _is_repeated(step, first_step)]
        arrays = {name: [stored[name][index] for index in kept] for name in _ARRAYS}
        trimmed = arrays | {"count": len(kept), "bytes": len(bson.encode(arrays))}
        taken_over = {"attempt": number, "offset": offset - 1} | (trimmed if len(kept) < stored["count"] else {})
        metrics.update_one(earlier, {"$set": taken_over})


def _is_repeated(step: object, first_step: object) -> bool:
    return isinstance(step, Real) and isinstance(first_step, Real) and not step < first_step


def delete_metrics(collection: Collection, lineages: Mapping[int, str]) -> None:
    owners = {"run_id": {"$in": list(lineages)}, "lineage": {"$in": list(lineages.values())}}
    metrics_of(collection).delete_many(owners)
