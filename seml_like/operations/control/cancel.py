"""Ends attempts, and whatever would follow them unaided.

The request is stored first, so that nothing automatic undoes the rest. Revoking the claim is then what stops an
experiment; the scheduler is only told to free the task, unless the claim cannot be written.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from seml_like.legacy.cancel import SemlCancelled
from seml_like.model import transitions
from seml_like.model.change import Change
from seml_like.model.documents import to_date
from seml_like.model.experiment import Experiment
from seml_like.model.outcome import Outcome
from seml_like.model.retry.policy import may_be_retried
from seml_like.model.selection import Selection
from seml_like.model.states import DEAD, IN_FLIGHT, Cause, State
from seml_like.model.stopping import Obstacle, Unrevoked, hindrance_to_cancel
from seml_like.model.verdict.from_exit import CANCELLED_BY_USER, LATE_SUCCESS, SUCCESS
from seml_like.operations.context import Context
from seml_like.operations.control.revoke import revoke_all
from seml_like.operations.control.tasks import (
    FreedTasks,
    Task,
    TaskQueue,
    all_tasks,
    cancel_idle_tasks,
    is_queued_task,
    job_names,
    tasks_by_id,
    tasks_in_use,
)
from seml_like.operations.reconcile.seml_cancel import cancel_seml_runs
from seml_like.store.control import Condition, ids_among, under_way_or_dead
from seml_like.store.experiments import apply_to_each, commit_until_settled, load_experiments
from seml_like.store.failures import load_failures
from seml_like.store.ingest.journals import ingest_journals
from seml_like.util.backoff import polls
from seml_like.util.chunks import chunks

_OUTCOME = Outcome(State.INTERRUPTED, Cause.CANCELLED, CANCELLED_BY_USER)


@dataclass(frozen=True)
class Lingering:
    """Jobs that had not been seen to end when the wait was over."""

    ids: list[int]
    jobs: list[str]
    problems: list[str]  # in the scheduler's words


@dataclass(frozen=True)
class Stopped:
    """What became of the experiments whose claims could not be revoked."""

    ids: list[int] = field(default_factory=list)  # their tasks have left the queue
    unaccounted: list[int] = field(default_factory=list)  # their job had ended, and their folder cannot be seen
    left: dict[Obstacle, list[int]] = field(default_factory=dict)
    lingering: Lingering | None = None


@dataclass(frozen=True)
class Cancelled:
    ids: list[int]  # now INTERRUPTED
    not_submitted: list[int]  # they stay STAGED
    not_retried: list[int]  # they stay FAILED or KILLED
    completed: list[int]  # these got there first
    dequeued: list[int]  # cancelled earlier; only now could the scheduler be told
    untouched: list[int]  # they could not be stopped from here
    freed: FreedTasks
    unrevoked: Stopped
    by_seml: SemlCancelled
    unconfirmed: Lingering | None  # cancelled, but not seen to stop


def cancellable(context: Context, selection: Selection) -> list[int]:
    """Those of the selection that run, or would come to with nobody asking for it."""
    states = under_way_or_dead(context.collection, selection)
    dead = [experiment_id for experiment_id, state in states.items() if state in DEAD]
    not_due = [
        failure.id
        for ids in chunks(dead)
        for failure in load_failures(context.collection, Selection.of_ids(ids).within(*DEAD))
        if failure.experiment.recheck_until is None and not may_be_retried(failure, context.settings.retry)
    ]
    is_queued = _ask_if_queued(context, not_due)
    return [experiment_id for experiment_id in states if is_queued.get(experiment_id) is not False]


def _ask_if_queued(context: Context, ids: Iterable[int]) -> dict[int, bool | None]:
    """Whether the scheduler has a task that could run each of these failures again. None if it cannot tell."""
    tasks = tasks_by_id(load_experiments(context.collection, ids))
    queue = TaskQueue(context, filter(is_queued_task, all_tasks(tasks)))
    return {
        experiment_id: queue.is_any_live(filter(is_queued_task, its_tasks))
        for experiment_id, its_tasks in tasks.items()
    }


def cancel(context: Context, ids: Sequence[int], wait: bool = True) -> Cancelled:
    """Makes those in flight INTERRUPTED, and keeps `watch` from submitting or retrying the others.

    With `wait`, it returns when their processes have gone, or the time for that is up.
    """
    collection = context.collection
    apply_to_each(collection, ids, transitions.request_cancel())
    ingest_journals(collection)
    cancelled_earlier = ids_among(collection, ids, Condition.STILL_QUEUED)
    revoked = revoke_all(load_experiments(collection, ids_among(collection, ids, Condition.MAY_HAVE_CLAIM)))
    interrupted = _interrupt(context, revoked.ids, (*IN_FLIGHT, None))
    freed = _free_tasks(context, ids)
    unrevoked = _stop_through_scheduler(context, _that_may_run(context, revoked.failed))
    by_seml = cancel_seml_runs(context, set(ids), _OUTCOME)
    interrupted += unrevoked.ids + by_seml.ids
    left = [*unrevoked.left.values(), *by_seml.left.values()]
    untouched = sorted(experiment_id for some in left for experiment_id in some)
    apply_to_each(collection, untouched, transitions.lift_cancel())
    has_failed = freed.problems or untouched or unrevoked.lingering
    unconfirmed = _await_end(context, interrupted, freed.tasks) if wait and not has_failed else None
    completed = sorted({*revoked.completed, *ids_among(collection, ids, Condition.COMPLETED)})
    return Cancelled(
        ids=sorted(interrupted),
        not_submitted=ids_among(collection, ids, Condition.STAGED),
        not_retried=ids_among(collection, set(ids).difference(completed, untouched), Condition.DEAD),
        completed=completed,
        dequeued=[] if freed.problems else cancelled_earlier,
        untouched=untouched,
        freed=freed,
        unrevoked=unrevoked,
        by_seml=by_seml,
        unconfirmed=unconfirmed,
    )


def _interrupt(context: Context, ids: Sequence[int], states: Sequence[State | None]) -> list[int]:
    """Records the end of those that are in one of these states, and returns the ones that are INTERRUPTED."""
    now = to_date(context.now())
    if ids:
        ingest_journals(context.collection)  # a run may have begun, or got further, before it was stopped
    commit_until_settled(context.collection, ids, lambda experiment: _interruption(experiment, states, now))
    return ids_among(context.collection, ids, Condition.INTERRUPTED)


def _interruption(experiment: Experiment, states: Sequence[State | None], now: datetime) -> Change | None:
    # Without the request, a user has started it anew meanwhile.
    if experiment.state not in states or not experiment.cancel_requested:
        return None
    attempt = experiment.attempt
    if attempt and attempt.last_word and attempt.has_result:
        return transitions.end(experiment, LATE_SUCCESS if attempt.last_word.after_signal else SUCCESS, now)
    return transitions.interrupt(experiment, _OUTCOME, now)


def _free_tasks(context: Context, ids: Sequence[int]) -> FreedTasks:
    """Takes cancelled experiments out of the queue, and those with a provisional verdict, which may yet be alive."""
    queued = ids_among(context.collection, ids, Condition.STILL_QUEUED, Condition.PROVISIONAL)
    freed = cancel_idle_tasks(context, load_experiments(context.collection, queued))
    if not freed.problems:
        apply_to_each(context.collection, queued, transitions.note_dequeued())
    return freed


def _that_may_run(context: Context, errors: dict[int, OSError]) -> dict[int, OSError]:
    """Leaves out the failures whose tasks the scheduler will not run again."""
    is_queued = _ask_if_queued(context, ids_among(context.collection, errors, Condition.DEAD))
    requeued = [experiment_id for experiment_id, answer in is_queued.items() if answer]
    launched = ids_among(context.collection, errors, Condition.LAUNCHED)
    return {experiment_id: errors[experiment_id] for experiment_id in launched + requeued}


def _stop_through_scheduler(context: Context, errors: dict[int, OSError]) -> Stopped:
    """Ends the tasks of experiments with no revoked claim. They count as cancelled once those have left the queue."""
    if not errors:
        return Stopped()
    tasks = tasks_by_id(load_experiments(context.collection, errors))
    queue = TaskQueue(context, all_tasks(tasks))
    left, unaccounted = _find_obstacles(context, errors, tasks, queue)
    spared = set(unaccounted).union(*left.values())
    to_stop = {experiment_id: its_tasks for experiment_id, its_tasks in tasks.items() if experiment_id not in spared}
    live = set(filter(queue.is_live, all_tasks(to_stop)))
    problems = queue.cancel(live)
    for _ in polls(0 if problems else context.settings.cancel_timeout):
        queue = TaskQueue(context, live)
        live = {task for task in live if queue.is_live(task) is not False}
        if not live:
            break
    gone = [experiment_id for experiment_id, its_tasks in to_stop.items() if live.isdisjoint(its_tasks)]
    # Their runners, or another look, may have put the scheduler's signal down as a death.
    interrupted = _interrupt(context, gone, (*IN_FLIGHT, None, State.KILLED))
    apply_to_each(context.collection, gone, transitions.note_dequeued())
    lingering = Lingering(sorted(to_stop.keys() - gone), job_names(live), problems) if live else None
    return Stopped(interrupted, unaccounted, left, lingering)


def _find_obstacles(
    context: Context, errors: dict[int, OSError], tasks: dict[int, list[Task]], queue: TaskQueue
) -> tuple[dict[Obstacle, list[int]], list[int]]:
    """Those that the scheduler cannot stop, and those whose job has ended and may have left a result unseen."""
    in_use = tasks_in_use(context, all_tasks(tasks), but_for=errors)
    left: dict[Obstacle, list[int]] = {}
    unaccounted = []
    for experiment in load_experiments(context.collection, tasks):
        if experiment.attempt is None:
            continue
        its_tasks = tasks[experiment.id]
        live = list(filter(queue.is_live, its_tasks))
        is_live = None if None in map(queue.is_live, its_tasks) else bool(live)
        unrevoked = Unrevoked(experiment.attempt.launch, errors[experiment.id], is_live)
        in_worker = not all(map(is_queued_task, live))
        shares_task = any(task.key in in_use for task in live)
        if hindrance := hindrance_to_cancel(unrevoked, context.user, in_worker, shares_task):
            left.setdefault(unrevoked.obstacle(hindrance), []).append(experiment.id)
        elif unrevoked.is_folder_unseen and its_tasks and not live:
            unaccounted.append(experiment.id)
    return left, unaccounted


def _await_end(context: Context, ids: list[int], tasks: list[Task]) -> Lingering | None:
    """Waits until the tasks have left the queue, and the scripts of these experiments have stopped."""
    for _ in polls(context.settings.cancel_timeout):
        ingest_journals(context.collection)
        # In a task that goes on, the exit record is the only proof that a script has stopped.
        running = filter(_awaits_exit_record, load_experiments(context.collection, ids))
        scripts = tasks_by_id(running, with_twins=False)
        awaited = all_tasks(scripts).union(tasks)
        queue = TaskQueue(context, awaited)
        tasks = [task for task in tasks if queue.is_live(task) is not False]
        ids = [experiment_id for experiment_id in scripts if queue.is_any_live(scripts[experiment_id]) is not False]
        if not tasks and not ids:
            ingest_journals(context.collection)
            return None
    return Lingering(ids, job_names(awaited), queue.problems)


def _awaits_exit_record(experiment: Experiment) -> bool:
    attempt = experiment.last_attempt
    return attempt is not None and attempt.state is State.INTERRUPTED and attempt.has_started and not attempt.exit
