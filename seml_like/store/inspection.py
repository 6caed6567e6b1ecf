"""What people ask to see of single experiments: their activity, history, output and traces."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from seml_like.legacy.documents import without_environment
from seml_like.model.attempt import Attempt
from seml_like.model.documents import Document
from seml_like.model.experiment import Experiment
from seml_like.model.outcome import Outcome
from seml_like.model.selection import Selection
from seml_like.model.states import read_state
from seml_like.store.connection.connect import MongoCollection
from seml_like.store.experiments import read_repaired, select_ids
from seml_like.store.queries import as_query, check_field
from seml_like.store.repairs import repaired
from seml_like.util.nesting import prefixes

_TRACE_FIELDS = ("status", "batch_id", "outcome", "fail_trace", "captured_out", "execution", "seml.description")
_LINES_OF_OUTPUT = 20


class Activity(NamedTuple):
    """An experiment, with the fields of Sacred's that seml's documents have too."""

    experiment: Experiment
    heartbeat: datetime | None
    hostname: str | None


class OutputFiles(NamedTuple):
    experiment: Experiment
    of_script: str | None
    of_scheduler: str | None


@dataclass(frozen=True)
class History:
    id: int
    state: str
    outcome: Outcome | None
    trace: str
    attempts: list[Attempt]


@dataclass(frozen=True)
class FailTrace:
    id: int
    state: str | None
    cause: str | None
    detail: str | None
    batch_id: int | None
    job: str | None
    node: str | None
    description: str | None
    values: dict[str, object]  # of the fields that were asked for
    trace: str  # or the end of its output, if it left none


def load_activity(collection: MongoCollection, selection: Selection) -> Iterator[Activity]:
    for stored in read_repaired(collection, select_ids(collection, selection), "heartbeat", "host.hostname"):
        yield Activity(Experiment.read(stored), stored.get("heartbeat"), (stored.get("host") or {}).get("hostname"))


def load_output_files(collection: MongoCollection, ids: Iterable[int]) -> Iterator[OutputFiles]:
    for stored in read_repaired(collection, ids, "seml.output_file", "execution.slurm_output_file"):
        of_script = stored.get("seml", {}).get("output_file")
        yield OutputFiles(Experiment.read(stored), of_script, stored.get("execution", {}).get("slurm_output_file"))


def load_captured_output(collection: MongoCollection, experiment_id: int) -> str:
    """The end of the output as the database has it, which outlives the file."""
    stored = collection.find_one({"_id": experiment_id}, ["captured_out"]) or {}
    return stored.get("captured_out") or ""


def load_history(collection: MongoCollection, experiment_id: int) -> History | None:
    """The experiment with all of its attempts, or None if it does not exist."""
    stored = collection.find_one({"_id": experiment_id}, ["status", "attempts", "outcome", "fail_trace"])
    if stored is None:
        return None
    stored = repaired(collection, stored)
    state = read_state(stored["status"])
    return History(
        id=experiment_id,
        state=str(state or stored["status"]),
        outcome=Outcome.read(stored["outcome"], state) if state and "outcome" in stored else None,
        trace=_trace(stored),
        attempts=[Attempt.read(attempt) for attempt in stored.get("attempts", ())],
    )


def load_fail_traces(collection: MongoCollection, selection: Selection, fields: Sequence[str]) -> Iterator[FailTrace]:
    for stored in read_documents(collection, selection, [*_TRACE_FIELDS, *fields]):
        outcome, job = stored.get("outcome") or {}, stored.get("execution") or {}
        last_lines = (stored.get("captured_out") or "").splitlines(keepends=True)[-_LINES_OF_OUTPUT:]
        yield FailTrace(
            id=stored["_id"],
            state=stored.get("status"),
            cause=outcome.get("cause"),
            detail=outcome.get("detail"),
            batch_id=stored.get("batch_id"),
            job=f"{job['array_id']}_{job.get('task_id')}" if "array_id" in job else None,
            node=outcome.get("node"),
            description=stored.get("seml", {}).get("description"),
            values={field: _value_at(stored, field) for field in fields},
            trace=_trace(stored) or "".join(last_lines),
        )


def read_documents(collection: MongoCollection, selection: Selection, fields: Sequence[str]) -> Iterator[Document]:
    """The documents as they are stored, whole or with only these fields.

    seml kept the user's environment, with its secrets, in `seml.env`. That is left out unless it is named.
    """
    for name in fields:
        check_field(name)
    # MongoDB refuses a field together with one inside it.
    outermost = [name for name in fields if not any(outer in fields for outer in prefixes(name))]
    shows_secrets = any(f"{name}.".startswith("seml.env.") for name in fields)
    with collection.find(as_query(selection), outermost or None, sort=[("_id", 1)]) as documents:
        for stored in documents:
            if not shows_secrets and isinstance(stored.get("seml"), dict):
                stored["seml"] = without_environment(stored["seml"])
            yield stored


def _trace(stored: Document) -> str:
    """The traceback as one text. Sacred stores a list of lines, and seml a string."""
    return "".join(stored.get("fail_trace") or "")


def _value_at(value: object, field: str) -> object:
    for key in field.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value
