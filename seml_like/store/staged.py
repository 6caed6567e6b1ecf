"""Finds the experiments that can be launched: STAGED ones, deferred ones, and those that wait for a local worker."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from seml_like.legacy.documents import is_by_seml
from seml_like.model.change import Change
from seml_like.model.documents import MOST_ATTEMPTS, NOWHERE, Document
from seml_like.model.experiment import OWN_FIELDS, Definition, Starter, read_program
from seml_like.model.request import After, Program, Resources, read_resources
from seml_like.model.selection import Selection
from seml_like.model.states import Deferral, State, stored_names
from seml_like.store.connection.connect import MongoCollection
from seml_like.store.experiments import all_of, find_by_ids, find_ids, group_ids, read_repaired
from seml_like.store.launches import BY_SEML, DEFERRED, IN_FLIGHT_QUERY
from seml_like.store.queries import as_filter, as_query
from seml_like.store.repairs import repair_matching

# What a document needs in order to be run. One of seml's gets the rest when it is upgraded.
NAMES_A_SCRIPT: Document = {
    "config": {"$type": "object"},
    **{f"seml.{name}": {"$type": "string"} for name in ("executable", "working_dir")},
}
_HAS_RESOURCES: Document = {
    "seml.output_dir": {"$type": "string"},
    "slurm": {"$elemMatch": {"sbatch_options": {"$type": "object"}, "experiments_per_job": {"$gte": 1}}},
}
RUNNABLE: Document = all_of(NAMES_A_SCRIPT, {"$or": [BY_SEML, _HAS_RESOURCES]}, {"seml.working_dir": {"$ne": NOWHERE}})
_LAUNCHABLE = all_of(RUNNABLE, {f"attempts.{MOST_ATTEMPTS - 1}": {"$exists": False}})

_STAGED: Document = {"status": {"$in": stored_names(State.STAGED)}}
_OVER_QUOTA: Document = {"status": State.STAGED.value, "deferred": Deferral.QUOTA.value}


class StagedGroup(NamedTuple):
    """STAGED experiments of one batch with the same code, interpreter and resources. They can share an array."""

    ids: list[int]
    batch_id: int
    program: Program
    resources: Resources
    commit: str | None


class DeferredGroup(NamedTuple):
    """Experiments of one batch that wait for the same `watch`."""

    ids: list[int]
    batch_id: int
    starter: Starter | None
    after: After | None


def runnable_ids(collection: MongoCollection, selection: Selection, limit: int = 0) -> list[int]:
    return find_ids(collection, as_query(selection, RUNNABLE), limit)


def damaged_ids(collection: MongoCollection, selection: Selection, *conditions: Document) -> list[int]:
    """Repairs what can be repaired, and returns the experiments that lack a script, config, resources or room."""
    damaged = as_query(selection, *conditions, {"$nor": [_LAUNCHABLE]})
    if not find_ids(collection, damaged, limit=1):
        return []
    repair_matching(collection, damaged)
    return find_ids(collection, damaged)


def load_staged_groups(
    collection: MongoCollection, selection: Selection, limit: int, only_deferred: bool
) -> tuple[list[StagedGroup], list[int]]:
    """The first `limit` STAGED experiments in groups, and the ids of the damaged ones. Upgrades seml's documents."""
    staged = DEFERRED if only_deferred else _STAGED
    damaged, runnable = damaged_ids(collection, selection, staged), as_query(selection, staged, _LAUNCHABLE)
    rows = _group_rows(collection, runnable, limit)
    if by_seml := [experiment_id for row in rows if is_by_seml(row) for experiment_id in row["ids"]]:
        from seml_like.store.upgrade import upgrade_documents  # slow to import, and seldom needed

        upgrade_documents(collection, Selection.of_ids(by_seml))
        rows = _group_rows(collection, all_of(runnable, {"$nor": [BY_SEML]}), limit)
    groups = []
    for row in rows:
        if program := read_program(row["seml"]):
            commit = (row.get("git") or {}).get("commit")
            groups.append(
                StagedGroup(row["ids"], row.get("batch_id", 0), program, read_resources(row["slurm"]), commit)
            )
        else:
            damaged += row["ids"]
    return groups, damaged


def _group_rows(collection: MongoCollection, query: Document, limit: int) -> list[Document]:
    """The fields that each group shares, with its `ids`, in the order of their first ids."""
    shared = ("schema", "batch_id", "git", "seml", "slurm")
    own = ("seml.description", "seml.output_file", "slurm.array_id")
    first: list[Document] = [{"$sort": {"_id": 1}}, {"$limit": limit}]
    pipeline: list[Document] = [
        {"$match": query},
        *(first if limit else []),
        {"$project": dict.fromkeys(shared, 1)},
        {"$project": dict.fromkeys(own, 0)},
        {"$group": {"_id": {name: f"${name}" for name in shared}, "ids": {"$push": "$_id"}}},
    ]
    rows = [row["_id"] | {"ids": sorted(row["ids"])} for row in collection.aggregate(pipeline, allowDiskUse=True)]
    return sorted(rows, key=lambda row: row["ids"][0])


def load_members(collection: MongoCollection, group: StagedGroup, ids: Iterable[int]) -> list[Definition]:
    """The definitions of these members of the group. What they share is not read again."""
    documents = read_repaired(collection, ids, *OWN_FIELDS)
    return [Definition.read_own(stored, group.program, group.resources, group.commit) for stored in documents]


def ids_meeting(collection: MongoCollection, ids: Sequence[int], change: Change) -> list[int]:
    """Those of the experiments for which the change would hold now."""
    return find_ids(collection, all_of({"_id": {"$in": list(ids)}}, as_filter(change)))


def cancelled_among(collection: MongoCollection, ids: Iterable[int]) -> list[int]:
    return [stored["_id"] for stored in find_by_ids(collection, ids, ["_id"], {"cancel_requested": True})]


def has_unstarted(collection: MongoCollection, batch_id: int) -> bool:
    """Whether the batch has a STAGED experiment that no `watch` will submit."""
    unstarted = {"batch_id": batch_id, "status": State.STAGED.value, "deferred": {"$exists": False}}
    return collection.find_one(unstarted, {"_id": 1}) is not None


def has_met_quota(collection: MongoCollection, ids: Sequence[int]) -> bool:
    """Whether a quota has held back any of these."""
    return collection.find_one({"_id": {"$in": list(ids)}, **_OVER_QUOTA}, {"_id": 1}) is not None


def load_deferred_groups(collection: MongoCollection, selection: Selection) -> list[DeferredGroup]:
    """The experiments that wait for `watch`, in the order of their ids."""
    shared = {"batch_id": "$batch_id", "starter": "$starter", "after": "$seml.after"}
    return [_deferred_group(*group) for group in group_ids(collection, as_query(selection, DEFERRED), shared)]


def _deferred_group(shared: Document, ids: list[int]) -> DeferredGroup:
    """Reads a group. Nobody has repaired its documents, so a field may have any shape."""
    starter, after = shared.get("starter"), shared.get("after")
    has_after = isinstance(after, dict) and isinstance(after.get("batches"), list)
    return DeferredGroup(
        ids=ids,
        batch_id=shared.get("batch_id", 0),
        starter=Starter(starter.get("owner", ""), starter.get("site")) if isinstance(starter, dict) else None,
        after=After.read(shared["after"]) if has_after else None,
    )


def waiting_their_turn(collection: MongoCollection, batch_id: int) -> set[int]:
    """Those that a quota held back, and whose array would run beside one that has used up `max_simultaneous_jobs`."""
    if collection.find_one({**IN_FLIGHT_QUERY, "batch_id": batch_id}, {"_id": 1}) is None:
        return set()
    limited = {**_OVER_QUOTA, "batch_id": batch_id, "slurm.max_simultaneous_jobs": {"$gt": 0}}
    return set(find_ids(collection, limited))


def refused_while_avoiding(collection: MongoCollection, selection: Selection) -> list[int]:
    """The retries that the scheduler refused while they excluded nodes."""
    refused = {"refusal": {"$exists": True}, "$nor": [_OVER_QUOTA], "slurm.avoided": {"$exists": True}}
    return find_ids(collection, as_query(selection, _STAGED, refused))


class WorkerQueue:
    """The PENDING experiments of one user that a local worker may take."""

    def __init__(self, collection: MongoCollection, selection: Selection, owner: str) -> None:
        self._collection = collection
        ours = {"owner": owner, "state": State.PENDING.value}
        pending = as_query(selection.within(State.PENDING), {"cancel_requested": {"$ne": True}}, RUNNABLE)
        self._waiting = all_of(pending, {"attempts": {"$elemMatch": ours | {"waits_for_worker": True}}})
        self._submitted = all_of(pending, {"attempts": {"$elemMatch": ours | {"waits_for_worker": {"$exists": False}}}})

    def count(self, submitted_too: bool) -> int:
        waiting = self._collection.count_documents(self._waiting)
        return waiting + self._collection.count_documents(self._submitted) if submitted_too else waiting

    def first_waiting(self, besides: Sequence[int]) -> int | None:
        """The next one that waits for a worker."""
        return self._first(self._waiting, besides, direction=1)

    def last_submitted(self, besides: Sequence[int]) -> int | None:
        """The one in a scheduler's queue that the scheduler would start last."""
        return self._first(self._submitted, besides, direction=-1)

    def _first(self, query: Document, besides: Sequence[int], direction: int) -> int | None:
        order = [("batch_id", direction), ("_id", direction)]
        document = self._collection.find_one(all_of(query, {"_id": {"$nin": list(besides)}}), {"_id": 1}, sort=order)
        return None if document is None else document["_id"]
