"""Followers and their parents (`seml.after` with `each`)."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from seml_like.model.documents import Document
from seml_like.model.parent import Parent
from seml_like.model.provenance import ORIGIN_FIELDS, origin_of
from seml_like.model.states import Cause, State, read_state, stored_names
from seml_like.store.collections import collection_names
from seml_like.store.connection.connect import MongoCollection
from seml_like.store.experiments import find_by_ids

# Its collection, or None for the follower's own, and its id.
ParentName = tuple[str | None, int]


class ParentStatus(NamedTuple):
    """As much of a parent's state as its followers wait on."""

    batch_id: int
    state: State | None
    is_deferred: bool
    was_stopped_early: bool


class ParentResult(NamedTuple):
    """What a COMPLETED parent hands on."""

    parent: Parent
    result: object  # as stored
    output_dir: str | None


class Follower(NamedTuple):
    collection: str
    id: int
    state: State | None
    parent_id: int


def parents_in(collection: MongoCollection, batch_id: int) -> list[Parent]:
    """The experiments of the batch, but for those that were stopped early."""
    query = {"batch_id": batch_id, "outcome.cause": {"$ne": Cause.STOPPED_EARLY.value}}
    return list(map(_as_parent, collection.find(query, ["config", "config_unresolved"], sort=[("_id", 1)])))


def _as_parent(stored: Document) -> Parent:
    origin = origin_of(stored)
    return Parent(
        id=stored["_id"],
        config=stored.get("config") or {},
        config_unresolved=stored.get("config_unresolved") or {},
        lineage=stored.get("lineage"),
        batch_id=stored.get("batch_id"),
        code=origin.code,
        after_signal=origin.after_signal,
        resumed_other_code=origin.resumed_other_code,
    )


def lineages_of_parents(collection: MongoCollection, parents: Iterable[ParentName]) -> dict[ParentName, str | None]:
    """The present lineage of each of these that exists."""
    ids_by_collection: dict[str | None, set[int]] = {}
    for name, number in parents:
        ids_by_collection.setdefault(name, set()).add(number)
    return {
        (name, stored["_id"]): stored.get("lineage")
        for name, ids in ids_by_collection.items()
        for stored in find_by_ids(collection.database[name or collection.name], ids, ["lineage"])
    }


def parent_ids(collection: MongoCollection, ids: Iterable[int]) -> dict[int, int]:
    """The parent of each of these experiments that has one."""
    return {
        stored["_id"]: stored["parent"]["id"]
        for stored in find_by_ids(collection, ids, ["parent.id"], {"parent.id": {"$type": "number"}})
    }


def load_parent_statuses(collection: MongoCollection, ids: Iterable[int]) -> dict[int, ParentStatus]:
    return {
        stored["_id"]: ParentStatus(
            stored.get("batch_id", 0),
            read_state(stored.get("status")),
            "deferred" in stored,
            (stored.get("outcome") or {}).get("cause") == Cause.STOPPED_EARLY,
        )
        for stored in find_by_ids(collection, ids, ["batch_id", "status", "deferred", "outcome.cause"])
    }


def load_parent_results(collection: MongoCollection, ids: Iterable[int], with_results: bool) -> dict[int, ParentResult]:
    """What each of these hands on, if it is COMPLETED."""
    fields = ["config", "config_unresolved", "batch_id", "seml.output_dir", *ORIGIN_FIELDS]
    if with_results:
        fields.append("result")
    return {
        stored["_id"]: ParentResult(
            _as_parent(stored),
            stored.get("result"),
            stored.get("seml", {}).get("output_dir"),
        )
        for stored in find_by_ids(collection, ids, fields, {"status": State.COMPLETED.value})
    }


def followers_of(collection: MongoCollection, ids: Iterable[int], states: Iterable[State]) -> Iterator[Follower]:
    """The experiments of any collection that are in one of these states, and have one of these as their parent."""
    chosen, status = set(ids), {"$in": stored_names(*states)}
    for name in collection_names(collection.database) if chosen else ():
        names_ours = {"$in": [collection.name, None]} if name == collection.name else collection.name
        query = {"seml.after.each": True, "seml.after.collection": names_ours, "status": status}
        for stored in collection.database[name].find(query, ["status", "parent.id"], sort=[("_id", 1)]):
            if (parent := Parent.read(stored.get("parent"))) and parent.id in chosen:
                yield Follower(name, stored["_id"], read_state(stored.get("status")), parent.id)


def orphans_among(collection: MongoCollection, ids: Iterable[int]) -> list[int]:
    """The followers among these whose parent does not exist."""
    found = find_by_ids(collection, ids, ["parent.id", "seml.after.collection"], {"parent.id": {"$type": "number"}})
    parents = {stored["_id"]: parent_name(stored) for stored in found}
    existing = lineages_of_parents(collection, parents.values())
    return sorted(number for number, parent in parents.items() if parent not in existing)


def parent_name(follower: Document) -> ParentName:
    after = (follower.get("seml") or {}).get("after") or {}
    return after.get("collection"), follower["parent"]["id"]
