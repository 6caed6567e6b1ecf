"""Counts over a whole collection, made by the server."""

from dataclasses import dataclass, field
from typing import NamedTuple

from bson import Int64

from seml_like.model.documents import Document
from seml_like.model.request import After
from seml_like.model.selection import EVERYTHING, Selection
from seml_like.model.states import IN_FLIGHT, UNSUCCESSFUL, Deferral, State, read_state, stored_names
from seml_like.store.connection.connect import MongoCollection
from seml_like.store.experiments import group_ids
from seml_like.store.queries import all_of, as_query, check_field
from seml_like.store.records import SEARCHES
from seml_like.store.repairs import repair_matching
from seml_like.util.shapes import is_integer

_IDS_IN_A_REPLY = 500_000
_ID_TYPES = (int, Int64, float)  # a document that has another id is no experiment
# Spelt out, since the index on `status` cannot serve a negation as well.
_NOT_TEXT = ("number", "bool", "object", "date")
_WITHOUT_A_STATUS: Document = {"$or": [{"status": None}, *({"status": {"$type": kind}} for kind in _NOT_TEXT)]}


class StateGroup(NamedTuple):
    """The experiments in one state."""

    ids: list[int]  # in no order
    batches: set[int]


@dataclass(frozen=True)
class FailureGroup:
    """The experiments that ended in one state for one cause."""

    state: str
    cause: str  # "unknown" where seml recorded none
    ids_by_detail: dict[str, list[int]] = field(default_factory=dict)  # most frequent first; "" for no detail

    @property
    def ids(self) -> list[int]:
        return sorted(experiment_id for ids in self.ids_by_detail.values() for experiment_id in ids)

    @property
    def count(self) -> int:
        return sum(map(len, self.ids_by_detail.values()))


class HeldBack(NamedTuple):
    """STAGED experiments that someone has tried to start, and that were not submitted for the same reason."""

    ids: list[int]
    deferral: Deferral | None  # None if the scheduler has refused them for good
    refusal: str | None
    after: After | None  # only if that is what they wait for

    @classmethod
    def read(cls, stored: Document, ids: list[int]) -> "HeldBack":
        deferral = Deferral.read(stored["deferred"]) if "deferred" in stored else None
        after = After.read(stored["after"]) if deferral is Deferral.DEPENDENCY and stored.get("after") else None
        return cls(ids, deferral, stored.get("refusal"), after)


def count_in_flight(collection: MongoCollection) -> int:
    """How many experiments are queued or running. It reads only an index."""
    return collection.count_documents(as_query(EVERYTHING.within(*IN_FLIGHT)))


def count_by_state(collection: MongoCollection, selection: Selection) -> dict[str, int]:
    """How many of the selected experiments are in each state that occurs."""
    return {state: len(group.ids) for state, group in ids_by_state(collection, selection).items()}


def ids_by_state(collection: MongoCollection, selection: Selection) -> dict[str, StateGroup]:
    """The selected experiments in each state that occurs. A state that another tool made up keeps its name.

    Without a filter this reads only an index.
    """
    query = as_query(selection)
    if collection.find_one(_WITHOUT_A_STATUS, {"_id": 1}):
        repair_matching(collection, all_of(query, _WITHOUT_A_STATUS))
    made_up = [name for name in collection.distinct("status", query) if read_state(name) is None]
    # In the order of an experiment's life, so that one that moves on meanwhile is seen twice rather than never.
    states = {state.value: stored_names(state) for state in State} | {str(name): [name] for name in made_up}
    queries = {state: all_of(query, {"status": {"$in": names}}) for state, names in states.items()}
    seen_in = {state: _all_ids(collection, queries[state]) for state in states}
    seen_later: set[int] = set()
    groups = {}
    for state in reversed(states):
        if ids := [number for number in seen_in[state] if type(number) in _ID_TYPES and number not in seen_later]:
            batches = collection.distinct("batch_id", queries[state])
            groups[state] = StateGroup(ids, {batch for batch in batches if batch and is_integer(batch)})
            seen_later.update(ids)
    return dict(reversed(groups.items()))


def _all_ids(collection: MongoCollection, query: Document) -> list[int]:
    """The matching ids, fetched as arrays.

    The server builds one array twenty times faster than one for each group, and twice as fast as a cursor.
    """
    ids: list[int] = []
    while True:
        page: list[Document] = [{"$match": query}, {"$skip": len(ids)}, {"$limit": _IDS_IN_A_REPLY}]
        reply = collection.aggregate([*page, {"$group": {"_id": None, "ids": {"$push": "$_id"}}}])
        more: list[int] = next(reply, {"ids": []})["ids"]
        ids += more
        if len(more) < _IDS_IN_A_REPLY:
            return ids


def failure_groups(collection: MongoCollection, selection: Selection) -> list[FailureGroup]:
    """The selected experiments that ended without success, the largest group first."""
    query = as_query(selection.within(*UNSUCCESSFUL), {"_id": {"$type": "number"}})
    groups: dict[tuple[str, str], FailureGroup] = {}
    endings = group_ids(collection, query, ["$status", "$outcome.cause", "$outcome.detail"])
    for ending, ids in sorted(endings, key=lambda group: -len(group[1])):
        status, cause, detail = (part if isinstance(part, str) else "" for part in ending)
        key = (str(read_state(status)), cause or "unknown")
        groups.setdefault(key, FailureGroup(*key)).ids_by_detail.setdefault(detail, []).extend(ids)
    return sorted(groups.values(), key=lambda group: (-group.count, group.cause))


def has_searches(collection: MongoCollection) -> bool:
    """Whether the code for searches need be loaded."""
    return SEARCHES.beside(collection).find_one({"collection": collection.name}, {"_id": 1}) is not None


def completed_after_signal(collection: MongoCollection, selection: Selection) -> list[int]:
    """Those that returned a result after the scheduler had signalled them to stop."""
    flagged = collection.find(as_query(selection, {"outcome.after_signal": True}), ["status"])
    # The status is tested here, so that the server uses the sparse index on the flag.
    return sorted(stored["_id"] for stored in flagged if stored.get("status") == State.COMPLETED)


def held_back_groups(collection: MongoCollection, selection: Selection) -> list[HeldBack]:
    """The selected STAGED experiments that someone has already tried to start."""
    tried = {"status": State.STAGED.value, "$or": [{name: {"$exists": True}} for name in ("deferred", "refusal")]}
    reasons = {"deferred": "$deferred", "refusal": "$refusal", "after": "$seml.after"}
    return [HeldBack.read(*group) for group in group_ids(collection, as_query(selection, tried), reasons)]


def values_by_state(collection: MongoCollection, selection: Selection, name: str) -> dict[str, list[object]]:
    """The distinct values that a field takes in each state, in the order of the first experiment with each."""
    check_field(name)
    pipeline: list[Document] = [
        {"$match": as_query(selection, {name: {"$exists": True}})},
        {"$group": {"_id": {"status": "$status", "value": f"${name}"}, "first": {"$min": "$_id"}}},
        {"$sort": {"first": 1}},
    ]
    values: dict[str, list[object]] = {}
    for row in collection.aggregate(pipeline, allowDiskUse=True):
        values.setdefault(str(read_state(row["_id"].get("status"))), []).append(row["_id"].get("value"))
    return values


def all_descriptions(collection: MongoCollection) -> list[object]:
    return [text for text in collection.distinct("seml.description") if text]
