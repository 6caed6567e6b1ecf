"""The experiments in flight that seml launched, and since when the queue has missed them."""

from collections.abc import Iterable
from typing import NamedTuple

from seml_like.legacy.jobs import SEML_RUN_FIELDS, SemlRun
from seml_like.model.selection import EVERYTHING, Selection
from seml_like.model.states import IN_FLIGHT
from seml_like.store.connection.connect import MongoCollection
from seml_like.store.experiments import find_ids, read_repaired
from seml_like.store.queries import as_query
from seml_like.store.records import ABSENCES


class Absence(NamedTuple):
    since: float  # the first valid reply that missed the job
    signature: str  # of the run at that time; it no longer counts once that has changed


def load_seml_runs(collection: MongoCollection, selection: Selection = EVERYTHING) -> list[SemlRun]:
    """Reads those in flight with no launch of ours. seml can also start an experiment that we have added."""
    ids = find_ids(collection, as_query(selection.within(*IN_FLIGHT), {"token": {"$exists": False}}))
    runs = map(SemlRun.read, read_repaired(collection, ids, *SEML_RUN_FIELDS))
    # A launch of ours that had lost its token has it back by now.
    return [run for run in runs if run.experiment.launched_by_seml and run.experiment.state in IN_FLIGHT]


def load_absences(collection: MongoCollection) -> dict[int, Absence]:
    records = ABSENCES.beside(collection).find({"_id.collection": collection.name})
    return {record["_id"]["id"]: Absence(record["since"], record.get("about", "")) for record in records}


def record_absence(collection: MongoCollection, experiment_id: int, absence: Absence) -> None:
    key = {"_id": {"collection": collection.name, "id": experiment_id}}
    ABSENCES.beside(collection).replace_one(key, {"about": absence.signature, "since": absence.since}, upsert=True)


def forget_absences(collection: MongoCollection, but_for: Iterable[int] = ()) -> None:
    ABSENCES.beside(collection).delete_many({"_id.collection": collection.name, "_id.id": {"$nin": list(but_for)}})
