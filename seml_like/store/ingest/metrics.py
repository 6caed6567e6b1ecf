"""Appends the points of a journal to an experiment's metrics, each of them once."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import bson
from pymongo import InsertOne, UpdateOne
from pymongo.errors import BulkWriteError

from seml_like.journal.events import Slice
from seml_like.model.documents import Document, to_date
from seml_like.model.events import Point
from seml_like.model.experiment import Experiment
from seml_like.store.collections import metrics_of
from seml_like.store.connection.connect import MongoCollection
from seml_like.store.connection.outages import duplicates_in
from seml_like.util.chunks import chunks_of_bytes

Points = Sequence[Point]

# A series is stored in parts. Only what a part already holds makes it full, so two writers agree on where a point goes.
# One slice of a journal adds less than the rest up to 100,000 points and 16 MB.
_FULL_POINTS = 80_000
_FULL_BYTES = 6 * 2**20
_ARRAYS = ("steps", "values", "timestamps")


def store_points(collection: MongoCollection, experiment: Experiment, lines: Slice) -> list[Document] | None:
    """Appends the new points. Returns Sacred's link to each series, or None if another writer was first."""
    metrics = metrics_of(collection)
    number: float = experiment.current_attempt().number
    owner = {"run_id": experiment.id, "lineage": experiment.lineage}
    points = lines.points
    parts = _read_parts(metrics, owner, points)
    if later := [part for series in parts.values() for part in series if part["attempt"] > number]:
        if collection.find_one({"_id": experiment.id, "token": experiment.token}, {"_id": 1}):
            # No later attempt has begun, so another tool has taken some out of the document.
            metrics.update_many({"$or": [_as_read(part) for part in later]}, {"$set": {"attempt": number}})
        return None
    if lines.is_left_over:
        # They replace the steps of the attempts before, and give way to this one's.
        number -= 0.5
        parts = {name: series for name, series in parts.items() if _takes_unread_points(series)}
    if outdated := [name for name, series in parts.items() if _is_read_again(series, points[name], number)]:
        metrics.delete_many({**owner, "name": {"$in": outdated}, "provisional": True})
        parts = _read_parts(metrics, owner, parts)
    if earlier := {name: series for name, series in parts.items() if series and series[-1]["attempt"] < number}:
        _take_over(metrics, earlier, points, number)
        parts = _read_parts(metrics, owner, parts)

    writes: list[Any] = []
    for name, series in parts.items():
        if series and series[-1]["attempt"] > number:
            return None
        if series and series[-1]["attempt"] < number:
            continue  # it has logged only its baseline so far
        stored_up_to = series[-1]["offset"] if series else 0
        if new := [point for point in points[name] if point.offset > stored_up_to]:
            identity = {**owner, "name": name, "attempt": number, "harvested": name in lines.harvested}
            writes.append(_append(series, new, identity))
    if _write(metrics, writes) < len(writes):
        return None
    return [{"name": name, "id": str(series[0]["_id"])} for name, series in parts.items()]


def _takes_unread_points(series: list[Document]) -> bool:
    """A metric that the program logs to us itself has them already, and often more than its files had."""
    return not series or bool(series[-1].get("harvested"))


def _is_read_again(series: list[Document], points: Points, number: float) -> bool:
    """Whether the series ends in provisional points, and a runner has now come past the place where they begin."""
    if not (series and series[-1].get("provisional")):
        return False
    return bool((series[-1]["attempt"], series[-1]["offset"]) < (number, points[-1].offset))


def store_provisional(collection: MongoCollection, experiment: Experiment, points: Mapping[str, Points]) -> bool:
    """Appends points that are in no journal, as parts of their own. False if another writer was first."""
    metrics, number = metrics_of(collection), experiment.current_attempt().number
    owner = {"run_id": experiment.id, "lineage": experiment.lineage}
    parts = {
        name: series for name, series in _read_parts(metrics, owner, points).items() if _takes_unread_points(series)
    }
    if earlier := {name: series for name, series in parts.items() if series and series[-1]["attempt"] < number}:
        _take_over(metrics, earlier, points, number)
        parts = _read_parts(metrics, owner, parts)
    writes = []
    for name, series in parts.items():
        if series and series[-1]["attempt"] > number:
            return False
        # The runner may have died after it wrote points, and before it saved its position.
        last_step = _last_step(metrics, series)
        if new := [point for point in points[name] if not _is_repeated(last_step, point.step)]:
            place = {
                "name": name,
                "attempt": number,
                "part": len(series),
                "offset": series[-1]["offset"] if series else 0,
            }
            arrays = _arrays(new)
            writes.append(InsertOne(owner | place | {"harvested": True, "provisional": True} | _size(arrays) | arrays))
    return _write(metrics, writes) == len(writes)


def delete_provisional(collection: MongoCollection, experiment: Experiment) -> None:
    owner = {"run_id": experiment.id, "lineage": experiment.lineage, "attempt": experiment.current_attempt().number}
    metrics_of(collection).delete_many(owner | {"provisional": True})


def _last_step(metrics: MongoCollection, series: list[Document]) -> object:
    filled = [part["_id"] for part in series if part["count"]]
    last = metrics.find_one({"_id": filled[-1]}, {"_id": 1, "steps": {"$slice": -1}}) if filled else None
    return next(iter(last["steps"]), None) if last else None


def _as_read(part: Document) -> Document:
    return {"_id": part["_id"], "attempt": part["attempt"]}


def _read_parts(metrics: MongoCollection, owner: Document, names: Iterable[str]) -> dict[str, list[Document]]:
    """Each name's parts in order, without their points."""
    parts: dict[str, list[Document]] = {name: [] for name in names}
    stored = metrics.find({**owner, "name": {"$in": list(parts)}}, dict.fromkeys(_ARRAYS, 0))
    for part in sorted(stored, key=lambda part: part["part"]):
        parts[part["name"]].append(part)
    return parts


def _append(series: list[Document], new: Points, identity: Document) -> Any:
    """The write that adds the points to the last part, or to a new one, which `series` then gets."""
    arrays = _arrays(new)
    growth = _size(arrays)
    head = series[-1] if series else None
    if head is None or head["count"] >= _FULL_POINTS or head["bytes"] >= _FULL_BYTES:
        series.append({"_id": bson.ObjectId(), **identity, "part": len(series), "offset": new[-1].offset})
        return InsertOne(series[-1] | growth | arrays)
    return UpdateOne(
        {"_id": head["_id"], "attempt": head["attempt"], "offset": head["offset"]},
        {
            "$push": {name: {"$each": items} for name, items in arrays.items()},
            "$inc": growth,
            "$set": {"offset": new[-1].offset, "harvested": identity["harvested"]},
        },
    )


def _arrays(points: Points) -> dict[str, list[Any]]:
    return {
        "steps": [point.step for point in points],
        "values": [point.value for point in points],
        "timestamps": [to_date(point.time) for point in points],
    }


def _size(arrays: Mapping[str, list[Any]]) -> Document:
    return {"count": len(arrays["steps"]), "bytes": len(bson.encode(arrays))}


def _write(metrics: MongoCollection, writes: list[Any]) -> int:
    """Makes the writes, and returns how many held: none if another writer has inserted one of the parts."""
    if not writes:
        return 0
    try:
        result = metrics.bulk_write(writes, ordered=False)
    except BulkWriteError as error:
        duplicates_in(error)
        return 0
    return result.matched_count + result.inserted_count


def _take_over(
    metrics: MongoCollection, earlier: Mapping[str, list[Document]], points: Mapping[str, Points], number: float
) -> None:
    """Makes these series the new attempt's, with a few requests for all of them together."""
    baselines = _replace_baselines(metrics, earlier, points, number)
    remaining = {name: points[name][1:] if name in baselines else points[name] for name in earlier}
    resumed = {name: rest[0] for name, rest in remaining.items() if rest}
    # A series' last part goes last, as it marks the job done.
    sizes = [(part["_id"], part["bytes"]) for name in resumed for part in earlier[name]]
    for batch in chunks_of_bytes(sizes, _FULL_BYTES):
        stored = {part["_id"]: part for part in metrics.find({"_id": {"$in": batch}, "attempt": {"$lt": number}})}
        in_order = (stored[part_id] for part_id in batch if part_id in stored)
        if writes := [_drop_repeated_steps(part, resumed[part["name"]], number) for part in in_order]:
            metrics.bulk_write(writes)


def _replace_baselines(
    metrics: MongoCollection, earlier: Mapping[str, list[Document]], points: Mapping[str, Points], number: float
) -> set[str]:
    """Replaces each series' first point by a new one for the same step, and returns the names of those series.

    A script may log that step at every start, and then go on from its checkpoint. So it says nothing about the rest.
    A step with several points, as when each line names its epoch, is no such baseline.
    """

    def steps_at(end: int, count: int) -> dict[str, list[Any]]:
        ids = [series[end]["_id"] for series in earlier.values()]
        stored = metrics.find({"_id": {"$in": ids}}, {"name": 1, "steps": {"$slice": [end, count]}})
        return {part["name"]: part["steps"] for part in stored}

    first, last = steps_at(0, 2), steps_at(-1, 1)
    writes = {}
    for name, series in earlier.items():
        point = points[name][0]
        earliest = first.get(name, [])
        if earliest[:1] == [point.step] and point.step not in (*earliest[1:], *last.get(name, ())):
            replaced = {"values.0": point.value, "timestamps.0": to_date(point.time)}
            writes[name] = UpdateOne({"_id": series[0]["_id"], "attempt": {"$lt": number}}, {"$set": replaced})
    if writes:
        metrics.bulk_write(list(writes.values()), ordered=False)
    return set(writes)


def _drop_repeated_steps(part: Document, first: Point, number: float) -> UpdateOne:
    """Drops the points from the step of `first` on: a resumed attempt repeats the steps after its checkpoint."""
    kept = [index for index, step in enumerate(part["steps"]) if not _is_repeated(step, first.step)]
    taken_over: Document = {"attempt": number, "offset": first.offset - 1}
    if len(kept) < part["count"]:
        arrays = {name: [part[name][index] for index in kept] for name in _ARRAYS}
        taken_over |= arrays | _size(arrays)
    return UpdateOne({"_id": part["_id"], "attempt": {"$lt": number}}, {"$set": taken_over})


def _is_repeated(step: object, first_step: object) -> bool:
    return isinstance(step, int | float) and isinstance(first_step, int | float) and not step < first_step


def delete_metrics(collection: MongoCollection, lineages: Mapping[int, str]) -> None:
    owners = {"run_id": {"$in": list(lineages)}, "lineage": {"$in": list(lineages.values())}}
    metrics_of(collection).delete_many(owners)
