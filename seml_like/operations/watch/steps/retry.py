"""The step that applies the retry rules: it decides on each failure, and stages those that are to run again."""

from collections.abc import Iterator
from dataclasses import dataclass

from seml_like.model.replies import Job
from seml_like.model.retry.decisions import Delay, Retry
from seml_like.model.retry.failure import Failure
from seml_like.model.retry.policy import may_be_retried
from seml_like.model.selection import Selection
from seml_like.model.states import Cause
from seml_like.operations.context import Context
from seml_like.operations.ownership import Ownership
from seml_like.operations.reconcile.replies import SchedulerReplies
from seml_like.operations.retry.automatic import Decision, decide_each
from seml_like.operations.retry.restage import WhyNot, old_jobs, restage
from seml_like.operations.watch.step import Event, ExperimentEvent, LeftAlone, Report, Snapshot
from seml_like.store.failures import load_failures


@dataclass(frozen=True)
class Failed(ExperimentEvent):
    lasts = True
    attempt: int
    status: str
    cause: Cause | None
    node: str | None
    detail: str


@dataclass(frozen=True)
class StagedAgain(ExperimentEvent):
    retry: Retry


@dataclass(frozen=True)
class RetryDelayed(ExperimentEvent):
    lasts = True
    attempt: int
    delay: Delay


@dataclass(frozen=True)
class NotRetried(LeftAlone):
    attempt: int
    reason: WhyNot | Delay


def jobs_to_ask_about(context: Context, dead: Selection, ownership: Ownership) -> Iterator[tuple[str, Job]]:
    """The jobs of failures that may be retried. The look includes them in its question, which spares a second one."""
    failures = (each for each in load_failures(context.collection, dead) if not each.experiment.cancel_requested)
    return old_jobs((each.experiment for each in failures if may_be_retried(each, context.settings.retry)), ownership)


def retry_failures(snapshot: Snapshot, earlier: Report) -> Report:
    """Stages the failures that a rule wants retried. They are deferred, so the next step submits them."""
    if not snapshot.failures:
        return Report()
    decided = decide_each(snapshot.context, snapshot.failures, snapshot.ownership)
    decisions = {failure.id: decision for failure, decision in decided}
    resources = {number: retry.resources for number, retry in decisions.items() if isinstance(retry, Retry)}
    chosen = [failure.experiment for failure in snapshot.failures if failure.id in resources]
    replies = snapshot.look.replies or SchedulerReplies(snapshot.context)
    restaged = restage(snapshot.context, snapshot.ownership, replies, chosen, resources)
    for not_staged in resources.keys() - restaged.ids:
        del decisions[not_staged]
    decisions |= restaged.delayed
    decisions |= restaged.left

    events: list[Event] = [_failed(failure) for failure in snapshot.failures]
    events += [_decided(failure, decisions[failure.id]) for failure in snapshot.failures if failure.id in decisions]
    work_is_due = any(isinstance(event, StagedAgain | RetryDelayed) for event in events)
    return Report(events, work_is_due, trouble=restaged.problems)


def _failed(failure: Failure) -> Failed:
    experiment, outcome = failure.experiment, failure.experiment.outcome
    node, detail = (outcome.node, outcome.detail) if outcome else (None, "")
    return Failed(failure.id, experiment.attempt_count, experiment.status, failure.cause, node, detail)


def _decided(failure: Failure, decision: Decision) -> Event:
    if isinstance(decision, Retry):
        return StagedAgain(failure.id, decision)
    attempt = failure.experiment.attempt_count
    # Once a verdict is final, a result that has still not arrived is not worth waiting for.
    is_overdue = decision is Delay.RESULT_ON_THE_WAY and failure.experiment.recheck_until is None
    if isinstance(decision, Delay) and not is_overdue:
        return RetryDelayed(failure.id, attempt, decision)
    return NotRetried(failure.id, attempt, decision)
