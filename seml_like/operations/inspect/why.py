"""What happened in each attempt of an experiment, as data."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from seml_like.journal.folder import read_tail
from seml_like.model.attempt import Attempt
from seml_like.model.outcome import ExitRecord, Outcome, RankFailure, RankStack
from seml_like.model.resources import requested_memory, requested_seconds
from seml_like.model.states import State
from seml_like.operations.context import Context
from seml_like.operations.inspect.overview import Overview, Waiting
from seml_like.schedulers.registry import backend
from seml_like.store.inspection import History, load_history
from seml_like.store.provenance import Provenance, load_provenance

_EXAMPLES_OF_A_CAUSE = 3


@dataclass(frozen=True)
class AttemptReport:
    """The facts of one attempt, each from the best witness that has it."""

    number: int
    state: str
    cause: str | None
    detail: str | None
    scheduler: str
    job: str | None
    node: str | None
    start_time: datetime | None
    exit_code: int | None
    signal: int | None
    peak_memory_bytes: int | None
    requested_memory_bytes: int | None
    experiments_per_job: int
    seconds: float | None
    time_limit_seconds: float | None
    checkpoint_step: float | None
    evidence: dict[str, str]
    notes: Sequence[str]
    output_file: str | None
    output: str
    stack: str
    stacks: Sequence[RankStack]
    first_failure: RankFailure | None
    after_signal: bool


@dataclass(frozen=True)
class Story:
    history: History
    attempts: list[AttemptReport]
    waiting: Waiting | None
    unconfirmed: bool
    alike: list[int]  # the other experiments of which the same can be said
    provenance: Provenance

    @property
    def cause(self) -> str | None:
        outcome = self.history.outcome
        return outcome.cause.value if outcome and outcome.cause else None


def tell_of_each(context: Context, overview: Overview) -> list[Story]:
    """A story for every experiment of the overview."""
    ids = sorted(experiment_id for group in overview.states.values() for experiment_id in group.ids)
    return list(_stories(context, overview, [[experiment_id] for experiment_id in ids]))


def tell_of_troubles(context: Context, overview: Overview) -> list[Story]:
    """A story for each way in which experiments have failed, or are stuck."""
    groups = [
        sorted(ids) for group in overview.failures for ids in list(group.ids_by_detail.values())[:_EXAMPLES_OF_A_CAUSE]
    ]
    groups += [group.ids for group in overview.waiting if group.stuck]
    if overview.unconfirmed:
        groups.append(overview.unconfirmed)
    return list(_stories(context, overview, groups))


def _stories(context: Context, overview: Overview, groups: list[list[int]]) -> Iterator[Story]:
    waiting = {experiment_id: group for group in overview.waiting for experiment_id in group.ids}
    unconfirmed = set(overview.unconfirmed)
    for first, *alike in groups:
        history = load_history(context.collection, first) or History(first, "deleted", None, "", [])
        attempts, provenance = list(map(_report, history.attempts)), load_provenance(context.collection, first)
        yield Story(history, attempts, waiting.get(first), first in unconfirmed, alike, provenance)


def _report(attempt: Attempt) -> AttemptReport:
    array, record = attempt.array, attempt.exit or ExitRecord()
    outcome = attempt.outcome or Outcome(State.RUNNING, None, "")
    is_job = array.id is not None and backend(attempt.launch.scheduler).has_queue
    return AttemptReport(
        number=attempt.number,
        state=attempt.status,
        cause=outcome.cause.value if outcome.cause else None,
        detail=outcome.detail if attempt.outcome else None,
        scheduler=attempt.launch.scheduler,
        job=f"{array.id}_{array.task_of(attempt.position)}" if is_job else None,
        node=attempt.node or outcome.node,
        start_time=attempt.start_time,
        exit_code=record.exit_code if outcome.exit_code is None else outcome.exit_code,
        signal=outcome.signal or record.signal,
        peak_memory_bytes=outcome.peak_memory_bytes or record.peak_memory_bytes,
        requested_memory_bytes=requested_memory(array.options),
        experiments_per_job=array.places,
        seconds=record.seconds or _seconds_seen_running(attempt),
        time_limit_seconds=requested_seconds(array.options),
        checkpoint_step=attempt.checkpoint_step,
        evidence=outcome.evidence,
        notes=attempt.notes,
        output_file=attempt.output_file,
        output=_end_of_output(attempt),
        stack=record.stack,
        stacks=record.stacks,
        first_failure=record.failure,
        after_signal=outcome.after_signal,
    )


def _seconds_seen_running(attempt: Attempt) -> float | None:
    last_seen = attempt.stop_time or attempt.heartbeat
    if attempt.start_time is None or last_seen is None:
        return None
    return max(0.0, (last_seen - attempt.start_time).total_seconds())


def _end_of_output(attempt: Attempt) -> str:
    if attempt.exit:
        return attempt.exit.output
    return read_tail(Path(attempt.output_file)) if attempt.output_file else ""
