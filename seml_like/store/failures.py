"""What `retry` and `watch` read about experiments that did not succeed."""

from collections.abc import Iterator

from seml_like.model.documents import Document
from seml_like.model.experiment import EXPERIMENT_FIELDS
from seml_like.model.retry.failure import Failure
from seml_like.model.selection import Selection
from seml_like.model.states import DEAD, State, stored_names
from seml_like.store.connection.connect import MongoCollection
from seml_like.store.queries import as_query
from seml_like.store.repairs import checked, repair_matching

# These are read at every round of `watch`, so the output and the sources of each attempt are left out.
_ATTEMPT_FIELDS = (
    *("number", "token", "launch", "generation", "position", "lineage", "state", "runner_offset", "script_offset"),
    *("scheduler", "site", "cluster", "owner", "folder", "submit_time", "jobs", "job", "waits_for_worker", "node"),
    *("outcome.cause", "outcome.detail", "outcome.excuse", "stop_time", "checkpoint_step", "exit.time"),
)
_FIELDS = [
    *EXPERIMENT_FIELDS,
    *("schema", "slurm", "seml.retry", "announced"),
    *(f"attempts.{name}" for name in _ATTEMPT_FIELDS),
]


def load_failures(collection: MongoCollection, selection: Selection) -> list[Failure]:
    """The selected experiments with their histories, in the order of ids. The caller narrows the states."""
    return sorted(_find(collection, as_query(selection)), key=lambda failure: failure.id)


def load_batch_failures(collection: MongoCollection, batch_id: int) -> tuple[int, Iterator[Failure]]:
    """The size of a batch, and those of its experiments that have died and have not completed since."""
    size = collection.count_documents({"status": {"$in": stored_names(*State)}, "batch_id": batch_id})
    unfinished = stored_names(*(state for state in State if state is not State.COMPLETED))
    dead = stored_names(*DEAD)
    query = {"status": {"$in": unfinished}, "batch_id": batch_id, "attempts.state": {"$in": dead}}
    return size, _find(collection, query)


def _find(collection: MongoCollection, query: Document) -> Iterator[Failure]:
    for stored in collection.find(query, _FIELDS):
        result = checked(stored, whole=True)
        if result.flaws:
            repair_matching(collection, {"_id": stored["_id"]})
        yield Failure.read(result.document)
