"""Which outcomes are final: those after which nothing more will happen unaided."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from seml_like.model.documents import to_date, to_seconds
from seml_like.model.experiment import Experiment
from seml_like.model.replies import Answer, Phase, TaskReport
from seml_like.model.retry.policy import may_be_retried
from seml_like.model.selection import Selection
from seml_like.model.states import DEAD, State, read_state
from seml_like.operations.inspect.overview import Overview
from seml_like.operations.launch.dependencies import Blocker, BlockReason
from seml_like.operations.ownership import OtherOwner
from seml_like.operations.reconcile.replies import SchedulerReplies
from seml_like.operations.retry.restage import FolderUnseen, old_jobs
from seml_like.operations.watch.delivery.event import Final
from seml_like.operations.watch.step import Report, Snapshot
from seml_like.operations.watch.steps.rerun import RerunUnderWay
from seml_like.operations.watch.steps.retry import NotRetried, StagedAgain
from seml_like.operations.watch.steps.submit import NotSubmitted, Unfit
from seml_like.store.failures import load_failures
from seml_like.store.outcomes import Undelivered, load_undelivered

# The causes of experiments that stay STAGED.
REFUSED, CANCELLED, BLOCKED = "refused", "cancelled", "blocked"
# What waits behind these will yet run, or get an outcome of its own.
_MAY_PASS = (BlockReason.UNFINISHED, BlockReason.NEVER_STARTED, BlockReason.LOCAL_SEARCH, BlockReason.STOPPED_EARLY)


class Due(NamedTuple):
    final: list[Final]
    unsettled: list[int]  # failures that no rule retries, and about which the scheduler may have more to say


def find_due(snapshot: Snapshot, report: Report, overview: Overview) -> Due:
    """The outcomes that have yet to be delivered."""
    given_up = {
        event.id for event in report.events_of(NotRetried) if not isinstance(event.reason, OtherOwner | FolderUnseen)
    }
    never_to_start = dict(_never_to_start(snapshot, report, overview, given_up))
    # A filter on the state or the outcome no longer matches a retry that was refused.
    selection = snapshot.selection.including(event.id for event in report.events_of(StagedAgain))
    context = snapshot.context
    undelivered = load_undelivered(
        context.collection, selection, context.user, list(never_to_start), to_date(context.now())
    )
    dead = given_up.intersection(each.id for each in undelivered)
    decided = {each.id: each.experiment for each in snapshot.failures if each.id in dead}
    unsettled = set(_unsettled(snapshot, list(decided.values())))
    final = []
    for each in undelivered:
        state = read_state(each.stamp.status)
        if state is State.STAGED:
            final.append(_left_staged(each, never_to_start))
        elif state not in DEAD or (each.id not in unsettled and _is_as_decided(each, decided.get(each.id))):
            final.append(Final(each.id, each.stamp, each.stamp.cause))
    return Due(final, sorted(unsettled))


def _is_as_decided(now: Undelivered, decided: Experiment | None) -> bool:
    """A failure that has come, or got another cause, since the rules were applied may yet be retried."""
    if decided is None:
        return False
    cause = decided.outcome.cause if decided.outcome else None
    is_same_cause = cause is None or now.stamp.cause == cause
    return is_same_cause and (now.stamp.lineage, now.stamp.attempts) == (decided.lineage, decided.attempt_count)


def _left_staged(staged: Undelivered, never_to_start: dict[int, tuple[str, str]]) -> Final:
    if staged.is_cancelled:
        return Final(staged.id, staged.stamp, CANCELLED, "it was cancelled while it waited to be submitted")
    return Final(staged.id, staged.stamp, *never_to_start.get(staged.id, (REFUSED, staged.refusal)))


def _never_to_start(
    snapshot: Snapshot, report: Report, overview: Overview, given_up: set[int]
) -> Iterator[tuple[int, tuple[str, str]]]:
    """The deferred experiments that no `watch` will submit, each with a cause and a detail."""
    for event in report.events_of(NotSubmitted):
        if event.reason is Unfit.NOT_RUNNABLE:
            yield event.id, (REFUSED, "its record lacks a script, a config or resources")
    for group in () if report.events_of(RerunUnderWay) else overview.waiting:
        if isinstance(group.reason, Blocker) and _is_for_good(snapshot, group.reason, given_up):
            detail = f"it comes after batch {group.reason.batch}, where what it waits for will not complete"
            yield from ((number, (BLOCKED, detail)) for number in group.ids)


def _is_for_good(snapshot: Snapshot, blocker: Blocker, given_up: set[int]) -> bool:
    elsewhere = blocker.collection
    while blocker.blocked_by:
        blocker = blocker.blocked_by
        elsewhere = blocker.collection or elsewhere
    if blocker.obstacle is not BlockReason.UNSUCCESSFUL or State.INTERRUPTED in blocker.unsuccessful:
        return blocker.obstacle not in _MAY_PASS
    context = snapshot.context.on(elsewhere) if elsewhere else snapshot.context
    dead = Selection.of_ids(number for ids in blocker.unsuccessful.values() for number in ids).within(*DEAD)
    settled_before = context.now() - context.settings.liveness.grace_seconds
    hopeless = [
        failure.experiment
        for failure in load_failures(context.collection, dead)
        if failure.experiment.cancel_requested
        or not may_be_retried(failure, context.settings.retry)
        or (not elsewhere and failure.id in given_up)
    ]
    # Followers whose parents have died are listed together, so the last parent decides for them all.
    enough = sum(map(len, blocker.unsuccessful.values())) if blocker.of_a_parent else 1
    return sum(not is_provisional(each, settled_before) for each in hopeless) >= enough


def _unsettled(snapshot: Snapshot, failures: Sequence[Experiment]) -> Iterator[int]:
    if not failures:
        return
    context, replies = snapshot.context, snapshot.look.replies or SchedulerReplies(snapshot.context)
    settled_before = context.now() - context.settings.liveness.grace_seconds
    replies.ask_queue(old_jobs(failures, snapshot.ownership))
    for failure in failures:
        if failure.cancel_requested or failure.attempt is None:
            continue
        scheduler, is_queued = failure.attempt.launch.scheduler, any(old_jobs([failure], snapshot.ownership))
        slots = failure.attempt.slots() if is_queued else []
        answers = ((replies.find(scheduler, slot.job, slot.task), slot.shared) for slot in slots)
        if is_provisional(failure, settled_before) or any(may_run_again(*answer) for answer in answers):
            yield failure.id


def is_provisional(failure: Experiment, settled_before: float) -> bool:
    """Whether the verdict is so recent that the job may yet turn up, or accounting name its cause."""
    return bool(failure.recheck_until and failure.stop_time and to_seconds(failure.stop_time) > settled_before)


def may_run_again(task: Answer, is_shared: bool) -> bool:
    """Whether the scheduler may requeue the task of a failure. One that goes on for others is no reason to wait."""
    if not isinstance(task, TaskReport) or task.stuck:
        return False
    return task.requeued or task.phase is Phase.WAITING or (task.phase is Phase.ACTIVE and not is_shared)
