"""Which outcomes `ON_END` has yet to get.

An experiment keeps the stamp of the last outcome that was delivered, so a later one is due without anyone saying so.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from seml_like.model.documents import Document
from seml_like.model.repairs import without_wrong_types
from seml_like.model.selection import Selection
from seml_like.model.states import ENDED, State, stored_names
from seml_like.store.connection.connect import MongoCollection
from seml_like.store.experiments import all_of
from seml_like.store.queries import as_query
from seml_like.store.reading import lenient

_STAMP = [
    {"$ifNull": ["$lineage", None]},
    {"$cond": [{"$isArray": "$attempts"}, {"$size": "$attempts"}, 0]},
    "$status",
    {"$ifNull": ["$outcome.cause", None]},
]
_CONTENT = (
    *("batch_id", "key", "config", "result", "stop_time"),
    *("outcome.detail", "seml.output_dir", "seml.output_file"),
)


class Stamp(NamedTuple):
    """Tells an outcome of an experiment from its earlier and later ones."""

    lineage: str | None
    attempts: int
    status: str
    cause: str | None


class Undelivered(NamedTuple):
    id: int
    stamp: Stamp
    refusal: str | None  # only if nothing will submit it again
    is_cancelled: bool


class Content(NamedTuple):
    """What an event tells of, besides the stamp."""

    batch_id: int | None
    key: object
    config: object  # as stored, and so is the result
    result: object
    stop_time: datetime | None
    detail: str | None
    output_dir: str | None
    output_file: str | None


def has_rerun_under_way(collection: MongoCollection, now: datetime) -> bool:
    return collection.find_one({"rerun_until": {"$gt": now}}, ["_id"]) is not None


def load_undelivered(
    collection: MongoCollection, selection: Selection, owner: str, also_ids: Sequence[int], now: datetime
) -> list[Undelivered]:
    """Those that have ended, were refused or cancelled, or are in `also_ids`. The ones tried least lately come first.

    Only what `owner` has started here counts, which leaves out what was imported and what seml ran.
    """
    left_staged = [{"refusal": {"$exists": True}, "deferred": None}, {"cancel_requested": True}]
    over = [
        {"status": {"$in": stored_names(*ENDED)}},
        {"status": State.STAGED.value, "$or": [*left_staged, {"_id": {"$in": list(also_ids)}}]},
    ]
    query = {"starter.owner": owner, "$or": over, "$expr": {"$ne": ["$on_end.delivered", _STAMP]}}
    query["rerun_until"] = {"$not": {"$gt": now}}
    pipeline: list[Document] = [
        {"$match": all_of(as_query(selection), query)},
        {"$project": {"stamp": _STAMP, "tried": "$on_end.tried", "refusal": 1, "deferred": 1, "cancel_requested": 1}},
        {"$sort": {"tried": 1, "_id": 1}},
    ]
    return [
        Undelivered(
            row["_id"],
            Stamp(*row["stamp"]),
            None if row.get("deferred") else row.get("refusal"),
            row.get("cancel_requested") is True,
        )
        for row in collection.aggregate(pipeline, allowDiskUse=True)
    ]


def load_content(collection: MongoCollection, experiment_id: int, stamp: Stamp) -> Content | None:
    """What the event tells of. None if the experiment has moved on, or another watcher has delivered it."""
    undelivered = {"$expr": {"$ne": ["$on_end.delivered", _STAMP]}}
    found = lenient(collection).find_one(all_of(_unchanged(experiment_id, stamp), undelivered), _CONTENT)
    if found is None:
        return None
    stored = without_wrong_types(found)
    return Content(
        batch_id=stored.get("batch_id"),
        key=stored.get("key"),
        config=stored.get("config"),
        result=stored.get("result"),
        stop_time=stored.get("stop_time"),
        detail=stored.get("outcome", {}).get("detail"),
        output_dir=stored.get("seml", {}).get("output_dir"),
        output_file=stored.get("seml", {}).get("output_file"),
    )


def note_delivered(collection: MongoCollection, experiment_id: int, stamp: Stamp) -> None:
    collection.update_one(_unchanged(experiment_id, stamp), {"$set": {"on_end": {"delivered": list(stamp)}}})


def note_tried(collection: MongoCollection, experiment_id: int, when: datetime) -> None:
    """Sends it to the back, so that an event which the receiver never takes keeps no other from it."""
    collection.update_one({"_id": experiment_id}, {"$set": {"on_end.tried": when}})


def _unchanged(experiment_id: int, stamp: Stamp) -> Document:
    return {"_id": experiment_id, "$expr": {"$eq": [_STAMP, {"$literal": list(stamp)}]}}
