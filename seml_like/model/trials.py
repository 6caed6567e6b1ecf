"""What the fate of each trial tells its search, and whether the search goes on."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from statistics import fmean
from typing import NamedTuple

from seml_like.model.early_stopping import EarlyStop
from seml_like.model.retry.circuit_breaker import LEAST_BATCH
from seml_like.model.search import Search, Trial
from seml_like.model.search_space import UsedPoints
from seml_like.model.states import UNSUCCESSFUL, Cause, State, TextEnum

# These follow from the config. Any other death is the cluster's doing or a person's.
_OF_THE_CONFIG = (
    *(Cause.OUT_OF_MEMORY, Cause.GPU_OUT_OF_MEMORY, Cause.TIME_LIMIT),
    *(Cause.ERROR, Cause.STALLED, Cause.SIGNAL),
)
NO_METRIC = "no metric"
# Each of those has run to its end for nothing, so fewer suffice than of errors.
_LEAST_WITHOUT_METRIC = 3


class TrialRun(NamedTuple):
    """One experiment of a trial."""

    state: State | None
    cause: Cause | None = None
    detail: str = ""
    stop_time: datetime | None = None
    early_stop: EarlyStop | None = None
    lower_is_better: bool = True  # of the metric that stopped it
    value: float | None = None  # of the search's metric, once it has completed
    awaits_retry: bool = False


class Fate(TextEnum):
    """In the order in which one experiment's fate decides that of its whole trial."""

    RUNNING = "running"
    BAD = "bad"
    STOPPED = "stopped"
    SILENT = "silent"  # it says nothing about its region
    MEASURED = "measured"


class Fault(NamedTuple):
    kind: str  # the same for all that have it: the type of an exception, or NO_METRIC
    detail: str


class TrialResult(NamedTuple):
    fate: Fate
    value: float | None = None  # if MEASURED; if STOPPED, the value at its rung, signed to rank like the objective
    step: float = 0  # at which it was STOPPED
    fault: Fault | None = None  # what may be wrong with the program, and not with the config


class SearchPhase(TextEnum):
    ACTIVE = "active"
    SPENT = "spent"
    EXHAUSTED = "exhausted"
    CANCELLED = "cancelled"
    BROKEN = "broken"


def result_of(trial: Trial, runs: Mapping[int, TrialRun], minimize: bool) -> TrialResult:
    """What the trial says. `runs` lacks the experiments that were deleted."""
    if trial.refusal is not None:
        return TrialResult(Fate.BAD, fault=Fault("refused", trial.refusal))
    if not trial.is_staged:
        return TrialResult(Fate.RUNNING)
    parts = [
        _result_of_run(runs[number], minimize) if number in runs else TrialResult(Fate.SILENT) for number in trial.ids
    ]
    if len(parts) == 1:
        return parts[0]
    if all(part.fate is Fate.MEASURED for part in parts):
        return TrialResult(Fate.MEASURED, fmean(part.value for part in parts if part.value is not None))
    return min(parts, key=lambda part: (list(Fate).index(part.fate), part.step, part.fault is None))


def _result_of_run(run: TrialRun, minimize: bool) -> TrialResult:
    if run.state is State.COMPLETED:
        if run.value is None:
            return TrialResult(Fate.SILENT, fault=Fault(NO_METRIC, ""))
        return TrialResult(Fate.MEASURED, run.value) if math.isfinite(run.value) else TrialResult(Fate.BAD)
    if run.state is not None and (run.state not in UNSUCCESSFUL or run.awaits_retry):
        return TrialResult(Fate.RUNNING)
    if run.cause is Cause.STOPPED_EARLY and (stop := run.early_stop):
        if stop.value is None:
            return TrialResult(Fate.BAD)
        return TrialResult(Fate.STOPPED, stop.value if run.lower_is_better == minimize else -stop.value, stop.step)
    is_error = run.cause in (Cause.ERROR, Cause.LAUNCH_FAILURE)
    fault = Fault(run.detail.partition(":")[0], run.detail) if is_error else None
    return TrialResult(Fate.BAD if run.cause in _OF_THE_CONFIG else Fate.SILENT, fault=fault)


@dataclass(frozen=True)
class SearchStatus:
    """A search, with what each of its trials says."""

    search: Search
    results: Sequence[TrialResult]
    runs: Mapping[int, TrialRun]

    @classmethod
    def of(cls, search: Search, runs: Mapping[int, TrialRun]) -> "SearchStatus":
        return cls(search, [result_of(trial, runs, search.goal.minimize) for trial in search.trials], runs)

    @cached_property
    def ids(self) -> set[int]:
        """The experiments of its trials."""
        return {number for trial in self.search.trials for number in trial.ids}

    @cached_property
    def running(self) -> int:
        """How many of its own trials have yet to end."""
        pairs = zip(self.search.trials, self.results, strict=True)
        return sum(result.fate is Fate.RUNNING and not trial.is_warm for trial, result in pairs)

    @cached_property
    def best(self) -> tuple[Trial, float] | None:
        pairs = zip(self.search.trials, self.results, strict=True)
        measured = [
            (trial, result.value)
            for trial, result in pairs
            if result.fate is Fate.MEASURED and result.value is not None
        ]
        pick = min if self.search.goal.minimize else max
        return pick(measured, key=lambda pair: pair[1]) if measured else None

    @cached_property
    def common_fault(self) -> tuple[Fault, int] | None:
        """The fault that most trials since the last `add` have, and how many have it.

        Those that still run count against it, because an error is quicker than a success.
        """
        since = self.results[self.search.trials_when_added :]
        faults = [result.fault for result in since if result.fault]
        for kind, count in Counter(fault.kind for fault in faults).most_common(1):
            least = _LEAST_WITHOUT_METRIC if kind == NO_METRIC else LEAST_BATCH
            if 2 * count > len(since) and (count >= least or not self._trials_left):
                return next(fault for fault in faults if fault.kind == kind), count
        return None

    @cached_property
    def phase(self) -> SearchPhase:
        if self.common_fault:
            return SearchPhase.BROKEN
        if not self._trials_left and not self.running:
            return SearchPhase.SPENT if self.search.handed_out >= self.search.request.budget else SearchPhase.EXHAUSTED
        return SearchPhase.CANCELLED if self.search.is_cancelled else SearchPhase.ACTIVE

    @property
    def is_done(self) -> bool:
        """Whether it has ended as it was meant to."""
        return self.phase in (SearchPhase.SPENT, SearchPhase.EXHAUSTED)

    @property
    def experiments_to_come(self) -> int:
        """How many it has yet to add, if its space lasts."""
        return self._trials_left * len(self.search.request.problem.variants) if self.phase is SearchPhase.ACTIVE else 0

    @property
    def free_slots(self) -> int:
        """How many trials it is to hand out now."""
        if self.phase is not SearchPhase.ACTIVE:
            return 0
        return max(0, min(self._trials_left, self.search.request.parallel - self.running))

    @cached_property
    def _trials_left(self) -> int:
        request = self.search.request
        left = max(0, request.budget - self.search.handed_out)
        if left and UsedPoints(request.problem.space, [trial.point for trial in self.search.trials]).are_all:
            return 0
        return left
