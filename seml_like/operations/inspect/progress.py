"""How far each experiment has got."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from seml_like.model.documents import to_seconds
from seml_like.model.experiment import Experiment, Progress
from seml_like.model.selection import Selection
from seml_like.model.states import State
from seml_like.operations.context import Context
from seml_like.schedulers.registry import backend
from seml_like.store.curves import latest_values
from seml_like.store.inspection import load_activity
from seml_like.store.tags import tags_by_id
from seml_like.util.chunks import chunks


class ExperimentRow(NamedTuple):
    id: int
    batch_id: int | None
    state: str
    cause: str | None
    after_signal: bool
    step: float | None
    total: float | None
    eta_seconds: float | None
    node: str | None
    job_id: str | None
    attempt: int | None
    heartbeat_age_seconds: float | None
    tags: list[str]
    metrics: dict[str, float]  # the last value of each


def read_rows(context: Context, selection: Selection) -> Iterator[ExperimentRow]:
    """One row for each selected experiment, by id."""
    now = context.now()
    tags = tags_by_id(context.collection, selection)
    activities = list(load_activity(context.collection, selection))
    metrics = latest_metrics(context, (activity.experiment for activity in activities))
    for experiment, heartbeat, hostname in activities:
        attempt, outcome, progress = experiment.attempt, experiment.outcome, experiment.progress
        is_running = experiment.state is State.RUNNING
        yield ExperimentRow(
            id=experiment.id,
            batch_id=experiment.batch_id,
            state=str(experiment.state or experiment.status),
            cause=outcome.cause.value if outcome and outcome.cause else None,
            after_signal=bool(outcome and outcome.after_signal),
            step=progress.step if progress else None,
            total=progress.total if progress else None,
            eta_seconds=seconds_left(progress, now) if is_running else None,
            node=(attempt.node if attempt else None) or hostname,
            job_id=attempt.array.id if attempt and backend(attempt.launch.scheduler).has_queue else None,
            attempt=experiment.attempt_count or None,
            heartbeat_age_seconds=max(0.0, now - to_seconds(heartbeat)) if heartbeat and is_running else None,
            tags=tags.get(experiment.id, []),
            metrics=metrics.get(experiment.id, {}),
        )


def seconds_left(progress: Progress | None, now: float) -> float | None:
    """How long an attempt still needs at its pace so far. None until it has reported two steps and a total."""
    if progress is None or not progress.total or progress.step <= progress.first_step:
        return None
    seconds_per_step = (progress.time - progress.first_time).total_seconds() / (progress.step - progress.first_step)
    since_report = max(0.0, now - to_seconds(progress.time))
    return max(0.0, seconds_per_step * (progress.total - progress.step) - since_report)


def latest_metrics(context: Context, experiments: Iterable[Experiment]) -> dict[int, dict[str, float]]:
    """The last value of each metric, by id and name. One that is no number is left out."""
    latest: dict[int, dict[str, float]] = {}
    for chunk in chunks(experiment for experiment in experiments if experiment.attempt_count):
        lineages = {experiment.id: experiment.lineage for experiment in chunk}
        for run, name, value in latest_values(context.collection, lineages):
            if type(value) in (int, float):
                latest.setdefault(run, {})[name] = value
    return latest
