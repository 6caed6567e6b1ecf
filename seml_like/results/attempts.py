"""One flat record for each launch of an experiment."""

import os.path
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from seml_like.legacy.attempts import last_run_as_attempt
from seml_like.model.documents import Document
from seml_like.model.errors import SemlLikeError
from seml_like.model.outcome import OutputPart
from seml_like.model.request import Alternative, read_resources
from seml_like.model.resources import layer_options, requested_cpus, requested_memory, requested_seconds
from seml_like.model.selection import Selection
from seml_like.model.states import State, read_state
from seml_like.results.shapes import OddRecords, well_shaped
from seml_like.schedulers.registry import backend
from seml_like.store.connection.connect import MongoCollection
from seml_like.store.reading import read_fields

_FIELDS = (
    *("batch_id", "status", "lineage", "attempts", "outcome", "slurm", "execution", "git.commit", "config.seed"),
    *("host.hostname", "seml.output_file", "start_time", "heartbeat", "stop_time", "stats"),
    *("seml.command", "seml.preload"),
)


@dataclass(frozen=True)
class AttemptRow:
    id: int
    attempt: int
    batch_id: int | None
    latest: bool  # it is the one that the experiment's state rests on
    state: str
    cause: str | None
    detail: str | None
    exit_code: int | None
    signal: int | None
    evidence: dict[str, Any]
    scheduler: str | None
    job_id: str | None
    node: str | None
    submit_time: datetime | None
    start_time: datetime | None
    heartbeat: datetime | None
    stop_time: datetime | None
    seconds: float | None
    cpu_seconds: float | None
    peak_memory_bytes: int | None
    # What the job asked for. `experiments_per_job` experiments share its memory and CPUs.
    requested_seconds: int | None
    requested_cpus: int
    requested_memory_bytes: int | None
    experiments_per_job: int
    code: str | None
    commit: str | None
    seed: int | None
    output_file: str | None
    # The bytes of that file that are its own. Both are None if all are.
    output_start: int | None = None
    output_end: int | None = None
    experiments_in_a_row: int = 1
    excuse: str | None = None  # the others in its job may be why it reached a limit
    preload: bool | None = None  # as the experiment asks for now; None for a command, which cannot

    @property
    def output_part(self) -> OutputPart | None:
        if self.output_file is None or self.output_start is None or self.output_end is None:
            return None
        return OutputPart(os.path.basename(self.output_file), self.output_start, self.output_end)


def load_attempts(collection: MongoCollection, selection: Selection) -> list[AttemptRow]:
    attempts = []
    with OddRecords() as odd_records:
        for document in well_shaped(read_fields(collection, selection, _FIELDS), odd_records):
            try:
                attempts += attempts_of(document)
            except (SemlLikeError, LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
                odd_records.add(document["_id"], f"its attempts are left out: {error!r}")
    return attempts


def attempts_of(document: Document) -> list[AttemptRow]:
    is_staged = read_state(document.get("status")) is State.STAGED
    stored = document.get("attempts") or ([] if is_staged else [last_run_as_attempt(document)])
    return [_flatten(document, attempt, latest=attempt is stored[-1] and not is_staged) for attempt in stored]


def _asks_to_preload(document: Document) -> bool | None:
    seml, override = (
        document.get("seml") or {},
        next(iter(read_resources(document.get("slurm"))), Alternative({})).preload,
    )
    if isinstance(seml.get("command"), list):
        return None
    return bool(seml.get("preload") if override is None else override)


def _flatten(document: Document, attempt: Document, latest: bool) -> AttemptRow:
    outcome, exit_record = attempt.get("outcome") or {}, attempt.get("exit") or {}
    job = (attempt.get("jobs") or [{}])[attempt.get("job") or 0]
    in_a_row = job.get("in_a_row") or 1
    # A local run asks for nothing, but is often a trial of the request in the sweep file.
    if job.get("options"):
        asked = Alternative(job["options"], (job.get("per_job") or 1) // in_a_row)
    else:
        asked = next(iter(read_resources(document.get("slurm"))), Alternative({}))
    options = layer_options(asked.options)
    part = exit_record.get("output_part") or {}
    start, stop = attempt.get("start_time"), attempt.get("stop_time")
    return AttemptRow(
        id=document["_id"],
        attempt=attempt["number"],
        batch_id=document.get("batch_id"),
        latest=latest,
        state=str(read_state(attempt.get("state")) or attempt.get("state")),
        cause=outcome.get("cause"),
        detail=outcome.get("detail"),
        exit_code=outcome.get("exit_code"),
        signal=outcome.get("signal"),
        evidence=outcome.get("evidence") or {},
        job_id=job.get("id") if backend(attempt.get("scheduler", "")).has_queue else None,
        seconds=exit_record.get("seconds", (stop - start).total_seconds() if start and stop else None),
        cpu_seconds=exit_record.get("cpu_seconds"),
        peak_memory_bytes=outcome.get("peak_memory_bytes") or exit_record.get("peak_memory_bytes"),
        requested_seconds=requested_seconds(options),
        requested_cpus=requested_cpus(options),
        requested_memory_bytes=requested_memory(options),
        experiments_per_job=asked.experiments_per_job,
        node=attempt.get("node") or outcome.get("node"),
        submit_time=attempt.get("submit_time"),
        start_time=start,
        heartbeat=attempt.get("heartbeat"),
        stop_time=stop,
        scheduler=attempt.get("scheduler"),
        code=attempt.get("code"),
        commit=attempt.get("commit"),
        seed=attempt.get("seed"),
        output_file=attempt.get("output_file"),
        output_start=part.get("start"),
        output_end=part.get("end"),
        experiments_in_a_row=in_a_row,
        excuse=outcome.get("excuse"),
        preload=_asks_to_preload(document),
    )
