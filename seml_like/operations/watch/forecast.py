"""How far a sweep has got, and when it may end."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mean

from seml_like.model.documents import to_seconds
from seml_like.model.experiment import Progress
from seml_like.model.states import ENDED, State
from seml_like.operations.context import Context
from seml_like.operations.inspect.overview import Overview
from seml_like.operations.inspect.progress import seconds_left
from seml_like.store.run_times import RunTimes, load_run_times

_COMPLETED_RUNS_TO_TIME = 50


@dataclass(frozen=True)
class Forecast:
    progress: float  # from 0 to 1
    eta_seconds: float | None


def forecast(context: Context, overview: Overview) -> Forecast:
    running = list(load_run_times(context.collection, overview.ids_in(State.RUNNING)))
    ended = sum(len(overview.ids_in(state)) for state in ENDED)
    done = ended + sum(_fraction_done(run.progress) for run in running)
    to_come = sum(search.experiments_to_come for search in overview.searches)
    progress = done / max(1, sum(overview.counts.values()) + to_come)
    if not running:
        return Forecast(progress, None)
    latest = sorted(overview.ids_in(State.COMPLETED))[-_COMPLETED_RUNS_TO_TIME:]
    completed = load_run_times(context.collection, latest)
    durations = [(run.stop - run.start).total_seconds() for run in completed if run.start and run.stop]
    waiting = len(overview.ids_in(State.PENDING)) + len(awaiting_submission(overview)) + to_come
    return Forecast(progress, seconds_to_go(running, waiting, durations, context.now()))


def awaiting_submission(overview: Overview) -> set[int]:
    """The STAGED experiments that some `watch` will submit in time."""
    groups = (group for group in overview.waiting if group.state is State.STAGED and not group.stuck)
    return {number for group in groups for number in group.ids}


def seconds_to_go(running: Sequence[RunTimes], waiting: int, durations: Sequence[float], now: float) -> float | None:
    """The time until all have ended, if as many go on running side by side. `durations` are of completed runs."""
    ages = [max(0.0, now - to_seconds(run.start)) if run.start else 0.0 for run in running]
    reported = [seconds_left(run.progress, now) for run in running]
    totals = [*durations, *(age + left for age, left in zip(ages, reported, strict=True) if left is not None)]
    if not totals:
        return None
    usual = mean(totals)
    remaining = [max(0.0, usual - age) if left is None else left for age, left in zip(ages, reported, strict=True)]
    next_to_start = min(remaining) + usual if waiting else 0.0
    return max(*remaining, next_to_start, (sum(remaining) + waiting * usual) / len(remaining))


def _fraction_done(progress: Progress | None) -> float:
    return min(1.0, max(0.0, progress.step / progress.total)) if progress and progress.total else 0.0
