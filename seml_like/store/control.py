"""What `cancel`, `reset`, `delete` and `drop` read and remove."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, auto

from seml_like.model import transitions
from seml_like.model.documents import Document
from seml_like.model.experiment import Experiment
from seml_like.model.request import Resources, read_resources
from seml_like.model.selection import Selection
from seml_like.model.states import DEAD, IN_FLIGHT, State, read_state, stored_names
from seml_like.store.collections import metrics_of
from seml_like.store.connection.connect import MongoCollection
from seml_like.store.experiments import all_of, delete_all, find_ids, read_repaired
from seml_like.store.launches import DEFERRED, IN_FLIGHT_QUERY, STILL_QUEUED, TO_RECHECK
from seml_like.store.queries import as_filter, as_query
from seml_like.store.records import delete_records
from seml_like.util.chunks import chunks
from seml_like.util.shapes import having, is_path

_names_its_group = having({"group": is_path}, "group")
_HAS_TOKEN: Document = {"token": {"$exists": True}}
_IS_DEAD: Document = {"status": {"$in": stored_names(*DEAD)}}
# Another tool made its status up while the attempt was in flight.
_RELABELLED: Document = {**_HAS_TOKEN, "status": {"$nin": stored_names(*State)}, "attempts.state": {"$in": IN_FLIGHT}}


class Condition(Enum):
    """What may be asked about many experiments without reading them."""

    STAGED = auto()
    IN_FLIGHT = auto()
    COMPLETED = auto()
    INTERRUPTED = auto()
    DEAD = auto()  # FAILED or KILLED
    LAUNCHED = auto()  # in flight, whatever another tool has made of its status
    MAY_HAVE_CLAIM = auto()  # a task might still run it
    STILL_QUEUED = auto()  # cancelled, and the scheduler has yet to be told
    PROVISIONAL = auto()  # its verdict is still to be looked at again
    UNDER_WAY = auto()  # it goes on unaided, retries aside


_QUERIES: dict[Condition, Document] = {
    Condition.STAGED: {"status": {"$in": stored_names(State.STAGED)}},
    Condition.IN_FLIGHT: IN_FLIGHT_QUERY,
    Condition.COMPLETED: {"status": State.COMPLETED.value},
    Condition.INTERRUPTED: {"status": State.INTERRUPTED.value},
    Condition.DEAD: _IS_DEAD,
    Condition.LAUNCHED: {"$or": [IN_FLIGHT_QUERY, _RELABELLED]},
    Condition.MAY_HAVE_CLAIM: {**_HAS_TOKEN, "$or": [IN_FLIGHT_QUERY, _RELABELLED, _IS_DEAD]},
    Condition.STILL_QUEUED: STILL_QUEUED,
    Condition.PROVISIONAL: TO_RECHECK,
    Condition.UNDER_WAY: {"$or": [IN_FLIGHT_QUERY, _RELABELLED, DEFERRED, STILL_QUEUED]},
}


def ids_among(collection: MongoCollection, ids: Iterable[int], *conditions: Condition) -> list[int]:
    """Those of the experiments that meet any of the conditions, in order."""
    query = {"$or": [_QUERIES[condition] for condition in conditions]}
    matching = []
    for part in chunks(sorted(ids), 10_000):
        matching += find_ids(collection, all_of({"_id": {"$in": part}}, query))
    return matching


def under_way_or_dead(collection: MongoCollection, selection: Selection) -> dict[int, State | None]:
    """The states of those that go on unaided, and of the failures that nobody has cancelled.

    It is one pass in the order of ids, since `watch` may move an experiment from one kind to the other meanwhile.
    """
    uncancelled_failure = {**_IS_DEAD, "cancel_requested": {"$ne": True}}
    query = all_of(as_query(selection), {"$or": [_QUERIES[Condition.UNDER_WAY], uncancelled_failure]})
    return {
        stored["_id"]: read_state(stored.get("status")) for stored in collection.find(query, ["status"], hint="_id_")
    }


@dataclass(frozen=True)
class Clearable:
    """An experiment, with what else it takes to reset or delete it."""

    experiment: Experiment
    resources: Resources
    output_dir: str | None  # None if a damaged document does not say
    rung_group: str | None  # of early stopping


def load_clearables(collection: MongoCollection, ids: Iterable[int]) -> Iterator[Clearable]:
    for stored in read_repaired(collection, ids, "seml.output_dir", "seml.early_stopping.group", "slurm"):
        seml = stored.get("seml", {})
        group = seml["early_stopping"]["group"] if _names_its_group(seml.get("early_stopping")) else None
        yield Clearable(Experiment.read(stored), read_resources(stored.get("slurm")), seml.get("output_dir"), group)


def delete_unchanged(collection: MongoCollection, experiments: Iterable[Experiment]) -> None:
    """Deletes the documents that are still as they were read."""
    delete_all(collection, (as_filter(transitions.amend(experiment)) for experiment in experiments))


def holds_only_experiments(collection: MongoCollection) -> bool:
    """Whether every document has a status. Another program's collection may share the database."""
    return collection.find_one({"status": {"$exists": False}}, {"_id": 1}) is None


def drop_collection(collection: MongoCollection) -> None:
    """Drops its metrics and its bookkeeping, and last itself, so that this can be done again after a kill."""
    metrics_of(collection).drop()
    delete_records(collection)
    collection.drop()
