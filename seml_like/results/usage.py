"""Requested against used resources, and a request that would fit."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import mean, median

from seml_like.model.states import Cause, State
from seml_like.model.units import sbatch_memory, sbatch_time
from seml_like.results.attempts import AttemptRow

_MEMORY_MARGIN = 1.25
_TIME_MARGIN = 1.5
# A run that hit a limit shows only that it needs more.
_GROWTH_AFTER_LIMIT = 2
_LEAST_SECONDS = 300
# The runner shares the job's memory, and is not part of what it measures.
_RUNNER_BYTES = 64 * 2**20
# A job costs a cluster about a minute to schedule, start and account for. A longer wait counts up to the second bound.
_OVERHEAD_SECONDS = (60, 300)
_FEWEST_TO_PACK = 4
_PACKED_JOB_SECONDS = 1200
_MOST_IN_A_ROW = 1000


@dataclass(frozen=True)
class Resource:
    """`requested` is for a job. So are memory and CPUs in use: they count the experiments side by side."""

    requested: float | None
    median: float | None
    largest: float | None


@dataclass(frozen=True)
class BatchUsage:
    batch_id: int | None
    measured: int
    experiments_per_job: int
    memory_bytes: Resource
    seconds: Resource
    cpus: Resource
    out_of_memory: int
    time_limit: int
    suggested: dict[str, str | int]  # sbatch options
    experiments_in_a_row: int = 1
    # If the runs are short beside their overhead: the keys that would spare it, as `--set` takes them.
    packing: dict[str, str | int] = field(default_factory=dict)


def usage_by_batch(attempts: Iterable[AttemptRow]) -> list[BatchUsage]:
    """What runs have used. Only those that completed or hit a limit count: a crash says nothing of a whole run.

    Nor does a limit that others in the job may have reached for it.
    """
    batches = defaultdict(list)
    for attempt in attempts:
        hit_a_limit = attempt.cause in (Cause.OUT_OF_MEMORY, Cause.TIME_LIMIT) and not attempt.excuse
        if attempt.state == State.COMPLETED or hit_a_limit:
            batches[attempt.batch_id].append(attempt)
    return [_usage(batch, batches[batch]) for batch in sorted(batches, key=lambda batch: batch or 0)]


def _usage(batch: int | None, attempts: Sequence[AttemptRow]) -> BatchUsage:
    sharing = Counter(attempt.experiments_per_job for attempt in attempts).most_common(1)[0][0]
    in_a_row = Counter(attempt.experiments_in_a_row for attempt in attempts).most_common(1)[0][0]
    durations = [attempt.seconds for attempt in attempts if attempt.seconds is not None]
    memory = _resource(
        [attempt.requested_memory_bytes for attempt in attempts],
        [attempt.peak_memory_bytes * sharing for attempt in attempts if attempt.peak_memory_bytes],
    )
    seconds = _resource([attempt.requested_seconds for attempt in attempts], durations)
    cpus = _resource(
        [attempt.requested_cpus for attempt in attempts],
        [each.cpu_seconds / each.seconds * sharing for each in attempts if each.cpu_seconds and each.seconds],
    )
    starved = [attempt for attempt in attempts if attempt.cause == Cause.OUT_OF_MEMORY]
    cut_short = [attempt for attempt in attempts if attempt.cause == Cause.TIME_LIMIT]
    memory_limits = [(each.requested_memory_bytes or memory.largest, each.latest) for each in starved]
    time_limits = [(each.requested_seconds or seconds.largest, each.latest) for each in cut_short]
    suggested: dict[str, str | int] = {}
    if size := _need(memory.largest and memory.largest + _RUNNER_BYTES, memory_limits, _MEMORY_MARGIN):
        suggested["mem"] = sbatch_memory(_round_up(size, 2**27 if size < 2**31 else 2**30))
    if duration := _need(_seconds_of_a_job(durations, in_a_row), time_limits, _TIME_MARGIN):
        suggested["time"] = _time_limit(duration)
    if cpus.largest:
        # A tenth of a CPU above a whole number is noise from start-up and helper threads.
        suggested["cpus-per-task"] = max(1, math.ceil(cpus.largest - 0.1 * sharing))
    limits, packing = (len(starved), len(cut_short)), {} if cut_short else _packing(attempts, durations, in_a_row)
    return BatchUsage(batch, len(attempts), sharing, memory, seconds, cpus, *limits, suggested, in_a_row, packing)


def _packing(attempts: Sequence[AttemptRow], durations: Sequence[float], in_a_row: int) -> dict[str, str | int]:
    if len(durations) < _FEWEST_TO_PACK:
        return {}
    least, most = _OVERHEAD_SECONDS
    waits = [
        (each.start_time - each.submit_time).total_seconds()
        for each in attempts
        if each.start_time and each.submit_time
    ]
    keys: dict[str, str | int] = {}
    if in_a_row == 1 and mean(durations) < min(max(median(waits or [0]), least), most):
        count = min(_MOST_IN_A_ROW, int(_PACKED_JOB_SECONDS / max(mean(durations), 1)))
        count = round(count, 1 - len(str(count)))
        keys = {"experiments_in_a_row": count, "time": _time_limit(_seconds_of_a_job(durations, count) * _TIME_MARGIN)}
    if (keys or in_a_row > 1) and mean(durations) < least and attempts[-1].preload is False:
        keys["preload"] = True
    return keys


def _seconds_of_a_job(durations: Sequence[float], in_a_row: int) -> float:
    return max(durations) + (in_a_row - 1) * mean(durations) if durations else 0


def _time_limit(seconds: float) -> str:
    return sbatch_time(_round_up(seconds, _LEAST_SECONDS if seconds < 7200 else 1800))


def _resource(requests: Sequence[float | None], used: Sequence[float]) -> Resource:
    usual = Counter(requests).most_common(1)[0][0]
    return Resource(usual, median(used) if used else None, max(used, default=None))


def _need(largest: float | None, limits_hit: Sequence[tuple[float | None, bool]], margin: float) -> float:
    """What to ask for. `limits_hit` has each limit that ended a run, and whether that was the last attempt."""
    beyond = [limit * (_GROWTH_AFTER_LIMIT if is_last else margin) for limit, is_last in limits_hit if limit]
    return max([(largest or 0) * margin, *beyond])


def _round_up(amount: float, step: int) -> int:
    return math.ceil(amount / step) * step
