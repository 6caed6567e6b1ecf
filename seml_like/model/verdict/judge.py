"""The verdict on an attempt in flight: one pure function of the evidence (docs/guarantee.md)."""

import signal
from dataclasses import field, replace
from enum import IntEnum
from typing import TypeGuard

from seml_like.model.outcome import Excuse, ExitRecord, Outcome, describe_exit
from seml_like.model.packing import Turn, with_excuse
from seml_like.model.replies import Answer, Phase, Silence, TaskReport
from seml_like.model.settings import Liveness
from seml_like.model.states import Cause, State
from seml_like.model.verdict.from_exit import (
    CANCELLED_BY_USER,
    LATE_SUCCESS,
    OUT_OF_MEMORY,
    SUCCESS,
    failure_before_the_limit,
)
from seml_like.util.quick import dataclass
from seml_like.util.text import human_duration

_MISSED_BEATS = 3
# Accounting can call a job live for ever, so its word buys this many grace periods and no more.
_STALE_ACCOUNTING_GRACES = 20
# Schedulers round their times to the second, and a last beat can fall between the signal and the kill.
_END_MARGIN_SECONDS = 2

# Most specific first: a job over its limit is "cancelled" too, and every kill is a signal.
_DETAILS = {
    Cause.TIME_LIMIT: "it reached its time limit",
    Cause.PREEMPTED: "a job of higher priority took its place",
    Cause.NODE_FAILURE: "its node failed",
    Cause.OUT_OF_MEMORY: OUT_OF_MEMORY,
    Cause.LAUNCH_FAILURE: "the scheduler could not start the job",
    Cause.CANCELLED: "someone cancelled the job in the scheduler",
    Cause.SIGNAL: "its processes were killed from outside",
}
_OFTEN_REQUEUED = (Cause.PREEMPTED, Cause.NODE_FAILURE)
_IN_A_ROW = TaskReport(Phase.WAITING, "PENDING", reason="InARow")


@dataclass(frozen=True)
class TaskEvidence:
    """What the scheduler says about one task that may hold the experiment."""

    queue: Answer
    accounting: Answer = Silence.UNKNOWN
    log: TaskReport | None = None  # its own lines in the job's stderr
    last_log_line: str = ""
    accepted: bool = True  # it is known to have taken the job
    is_packed: bool = False
    has_begun_others: bool = False  # it is packed, and has given some experiment its turn


@dataclass(frozen=True)
class Evidence:
    """All that a verdict rests on. The first two fields held both before and after the scheduler was asked."""

    started: bool  # a runner has claimed the experiment, and its task has not been seen back in the queue
    tasks: tuple[TaskEvidence, ...]  # one for each alternative, until one of them has claimed it
    now: float = 0
    requeued: bool = False
    heartbeat: float | None = None
    exit: ExitRecord | None = None  # one that does not settle the outcome by itself
    last_word: str | None = None  # the script's: "completed", "failed", "rescheduled"...
    after_signal: bool = False  # that word came after the scheduler's signal
    shares_task: bool = False
    revoked: bool = False
    journal_readable: bool = True
    has_accounting: bool = True
    submitting: bool = False  # the `start` that recorded the intent may still be at work
    doubt_since: float | None = None  # the first of the valid replies that have missed it, with no sign of life since
    unclaimed: bool = False  # it waits for its turn in a packed task, neither claimed nor revoked
    turn: Turn = field(default_factory=Turn)
    requeued_as: Outcome | None = None  # how its last run ended, if it waits for another


class Conclusion(IntEnum):
    """From the most alive to the least."""

    ALIVE = 1
    REQUEUED = 2
    UNKNOWN = 3
    UNCONFIRMED = 4
    RETURNED = 5  # its packed job has ended before its turn
    ENDED = 6
    NEVER_SUBMITTED = 7


@dataclass(frozen=True)
class Verdict:
    conclusion: Conclusion
    waiting: TaskReport | None = None  # the queue's row, if the task waits there
    outcome: Outcome | None = None
    ended_at: float | None = None
    provisional: bool = False  # the scheduler may yet name the cause, or show the task again


def judge(evidence: Evidence, liveness: Liveness) -> Verdict:
    """Decides whether an attempt lives, and if not, how it ended. It is as alive as the most alive of its tasks."""
    tasks = (_about_itself(evidence, task) for task in evidence.tasks)
    verdicts = (_judge_task(evidence, task, liveness) for task in tasks)
    return min(verdicts, key=lambda verdict: (verdict.conclusion, bool(verdict.waiting and verdict.waiting.stuck)))


def _about_itself(evidence: Evidence, task: TaskEvidence) -> TaskEvidence:
    """Leaves out the end of the array's waiting tasks, if this task has run or the queue has its own word on it."""
    of_others = isinstance(task.accounting, TaskReport) and task.accounting.of_waiting_tasks
    has_left_them = evidence.started or (isinstance(task.queue, TaskReport) and task.queue.cause is not Cause.CANCELLED)
    return replace(task, accounting=Silence.UNKNOWN) if of_others and has_left_them else task


def _judge_task(evidence: Evidence, task: TaskEvidence, liveness: Liveness) -> Verdict:
    queue = task.queue
    beating = _is_beating(evidence, liveness)
    if isinstance(queue, TaskReport) and not queue.is_end:
        if queue.phase is Phase.ACTIVE and task.is_packed and not evidence.started:
            return Verdict(Conclusion.ALIVE, waiting=_IN_A_ROW)
        if queue.phase is Phase.ACTIVE or beating:
            return Verdict(Conclusion.ALIVE)
        if not evidence.started:
            return Verdict(Conclusion.ALIVE, waiting=queue)
        if evidence.last_word == "completed":
            return _completed(evidence, task)
        outcome = requeue_outcome(_report_of_requeue(task), evidence.last_word, evidence.exit)
        return Verdict(Conclusion.REQUEUED, queue, outcome)
    if queue is Silence.UNKNOWN or not evidence.journal_readable:
        return Verdict(Conclusion.ALIVE if beating else Conclusion.UNKNOWN)

    # From here on, a valid reply shows the task as gone or terminal.
    witnesses = _witnesses_to_death(evidence, task)
    if beating and not any(_outlasts_heartbeat(witness, evidence) for witness in witnesses):
        return Verdict(Conclusion.ALIVE)
    if evidence.last_word == "completed":
        return _completed(evidence, task)
    if evidence.revoked and task.accepted:
        return _ended(evidence, task, State.INTERRUPTED, Cause.CANCELLED, CANCELLED_BY_USER)
    verdict = _witnessed_death(evidence, task, witnesses) or _unwitnessed(evidence, task, liveness)
    return _in_a_packed_task(evidence, task, witnesses, verdict) if task.is_packed else verdict


def _in_a_packed_task(evidence: Evidence, task: TaskEvidence, witnesses: list[TaskReport], verdict: Verdict) -> Verdict:
    """Spares an experiment the blame for the end of a job of which it has had only a part, or nothing."""
    outcome = verdict.outcome
    # A job that began no experiment would fail the same way each time, unless it was only unlucky.
    may_return = task.has_begun_others or (outcome is not None and outcome.cause in _OFTEN_REQUEUED)
    if evidence.unclaimed and may_return and (witnesses or outcome):
        return Verdict(Conclusion.RETURNED)
    if outcome is None:
        return verdict
    earlier = evidence.requeued_as
    if earlier and earlier.excuse is Excuse.SHARED_MEMORY and outcome.cause is not Cause.CANCELLED:
        return replace(verdict, outcome=earlier)  # its turn alone never came
    return replace(verdict, outcome=with_excuse(outcome, Turn(late=True) if earlier else evidence.turn))


def _report_of_requeue(task: TaskEvidence) -> TaskReport | None:
    """The report that best tells why a task is back in the queue.

    A dead node writes no line, but accounting shows how the run ended until the task is eligible again.
    """
    for answer in (task.log, task.accounting):
        if isinstance(answer, TaskReport) and answer.cause in _OFTEN_REQUEUED:
            return answer
    return task.log


def _is_beating(evidence: Evidence, liveness: Liveness) -> bool:
    if evidence.heartbeat is None or evidence.exit is not None or not evidence.started:
        return False
    # A node whose clock is far off gets no credit here, but each new beat still restarts the grace period.
    return abs(evidence.now - evidence.heartbeat) < _MISSED_BEATS * liveness.heartbeat_seconds


def _outlasts_heartbeat(witness: TaskReport, evidence: Evidence) -> bool:
    """Whether the witness saw the processes end, after the last beat."""
    if witness.cause is Cause.NODE_FAILURE or witness.ended_at is None or evidence.heartbeat is None:
        return False  # a node that has lost touch with the controller may well go on computing
    return evidence.heartbeat <= witness.ended_at + _END_MARGIN_SECONDS


def _is_end(answer: Answer | None) -> bool:
    return isinstance(answer, TaskReport) and answer.is_end


def _may_run_again(task: TaskEvidence) -> bool:
    """Whether another witness contradicts the queue's silence."""
    reports = [answer for answer in (task.accounting, task.log) if isinstance(answer, TaskReport)]
    is_queued = any(report.requeued or report.phase is Phase.WAITING for report in reports)
    return task.queue is Silence.ABSENT and is_queued


def _witnesses_to_death(evidence: Evidence, task: TaskEvidence) -> list[TaskReport]:
    """The reports that show the end of this very run."""
    witnesses = []
    for answer in (task.queue, task.accounting, task.log):
        if not (isinstance(answer, TaskReport) and answer.is_end):
            continue
        # Accounting and stderr go on showing the end of a run after the task is back in the queue.
        may_be_earlier_run = answer is not task.queue and answer.cause in _OFTEN_REQUEUED
        if may_be_earlier_run and (evidence.requeued or _may_run_again(task)):
            continue
        witnesses.append(answer)
    return witnesses


def _witnessed_death(evidence: Evidence, task: TaskEvidence, witnesses: list[TaskReport]) -> Verdict | None:
    """The death that the witnesses or the exit record attest. None if they attest none."""
    causes = {witness.cause for witness in witnesses}
    if evidence.exit and evidence.shares_task and Cause.CANCELLED in causes:
        causes.discard(Cause.OUT_OF_MEMORY)  # the runner saw no such kill of this script, so it was a neighbour's
    if evidence.last_word == "rescheduled" and evidence.exit and causes <= {None} and not _may_run_again(task):
        detail = "it stopped to continue in a new attempt, but the scheduler did not requeue it"
        return _ended(evidence, task, State.KILLED, Cause.TIME_LIMIT, detail, witnesses)
    if Cause.TIME_LIMIT in causes and (earlier := failure_before_the_limit(evidence.exit)):
        return _ended(evidence, task, *earlier, witnesses)  # a worker had died, and the script hung until the limit
    for cause, detail in _DETAILS.items():
        if cause in causes:
            verdict = _ended(evidence, task, State.KILLED, cause, detail, witnesses)
            # Only the queue's silence says that it was not requeued.
            return replace(verdict, provisional=cause in _OFTEN_REQUEUED and task.queue is Silence.ABSENT)

    # The scheduler names no cause: it only saw the job script exit, if it saw anything.
    if evidence.exit and evidence.started and not _may_run_again(task):
        detail = "the job was signalled from outside, and the scheduler does not say why"
        return _ended(evidence, task, State.KILLED, Cause.SIGNAL, detail, witnesses, provisional=True)
    failures = [witness for witness in witnesses if witness.exit_code != 0]
    if not failures:
        return None  # a clean exit means that there is a record, which the file system has yet to show
    failure = max(failures, key=lambda witness: bool(witness.exit_code or witness.signal))
    status = describe_exit(failure.exit_code, failure.signal) or failure.state
    if evidence.started and failure.exit_code:
        detail = f"the job ended with {status} and left no exit record; is the disk full?"
        return _ended(evidence, task, State.FAILED, Cause.ERROR, detail, witnesses)
    if evidence.started or failure.signal in (signal.SIGKILL, signal.SIGTERM):
        cause, detail = Cause.SIGNAL, f"the whole job ended at once ({status}), its runner too"
    else:
        cause = Cause.LAUNCH_FAILURE
        detail = f"the job ended ({status}) before the experiment began: {_last_log_line(task)}"
    return _ended(evidence, task, State.KILLED, cause, detail, witnesses, provisional=True)


def _unwitnessed(evidence: Evidence, task: TaskEvidence, liveness: Liveness) -> Verdict:
    """The verdict on a task that is gone with no witness to its end. It takes a grace period of silence."""
    if evidence.submitting and not task.accepted:
        return Verdict(Conclusion.ALIVE)
    accounted_live = isinstance(task.accounting, TaskReport) and not _is_end(task.accounting)
    grace_seconds = liveness.grace_seconds
    if accounted_live and not _is_end(task.queue):
        grace_seconds *= _STALE_ACCOUNTING_GRACES
    if evidence.doubt_since is None or evidence.now - evidence.doubt_since < grace_seconds:
        return Verdict(Conclusion.UNCONFIRMED)
    if not task.accepted:
        return Verdict(Conclusion.NEVER_SUBMITTED)
    if not evidence.started and (ends := list(filter(_is_clean_exit, (task.queue, task.accounting)))):
        detail = f"the job ended with exit code 0 before the experiment began: {_last_log_line(task)}"
        return _ended(evidence, task, State.KILLED, Cause.LAUNCH_FAILURE, detail, ends, provisional=True)
    silence = human_duration(evidence.now - evidence.doubt_since)
    detail = f"gone from the queue and silent for {silence}, and no witness saw how it ended"
    return _ended(evidence, task, State.KILLED, Cause.LOST, detail, provisional=True)


def _is_clean_exit(answer: Answer) -> TypeGuard[TaskReport]:
    return isinstance(answer, TaskReport) and answer.is_end and answer.exit_code == 0


def _last_log_line(task: TaskEvidence) -> str:
    return task.last_log_line or "it wrote no output; is output_dir full, or out of the node's reach?"


def requeue_outcome(log: TaskReport | None, last_word: str | None, record: ExitRecord | None) -> Outcome:
    """Why a run ended, given that the scheduler has queued its task again."""
    cause = log.cause if log and log.cause in _OFTEN_REQUEUED else None
    detail = f"{_DETAILS[cause]}, and the scheduler requeued it" if cause else "the scheduler requeued it"
    if last_word == "rescheduled" and cause is None and not (record and record.ended_by is not None):
        cause, detail = Cause.TIME_LIMIT, "it stopped before its time limit, to continue in a new attempt"
    record = record or ExitRecord()
    evidence = {"scheduler": log.state} if log else {}
    return Outcome(
        State.KILLED, cause, detail, record.exit_code, record.signal, None, record.peak_memory_bytes, evidence
    )


def _completed(evidence: Evidence, task: TaskEvidence) -> Verdict:
    success = LATE_SUCCESS if evidence.after_signal else SUCCESS
    verdict = _ended(evidence, task, State.COMPLETED, None, success.detail)
    assert verdict.outcome is not None
    return replace(verdict, outcome=replace(verdict.outcome, after_signal=success.after_signal))


def _ended(
    evidence: Evidence,
    task: TaskEvidence,
    state: State,
    cause: Cause | None,
    detail: str,
    witnesses: list[TaskReport] | None = None,
    provisional: bool = False,
) -> Verdict:
    record = evidence.exit if evidence.started else None
    reports = witnesses or []
    status = record or next((report for report in reports if report.exit_code or report.signal), ExitRecord())
    peaks = (source.peak_memory_bytes for source in (record, *reports) if source and source.peak_memory_bytes)
    outcome = Outcome(
        state=state,
        cause=cause,
        detail=detail,
        exit_code=status.exit_code,
        signal=status.signal,
        node=next((report.node for report in reports if report.node), None),
        peak_memory_bytes=next(peaks, None),
        evidence=_quoted_evidence(evidence, task, record),
    )
    ended_at = next((report.ended_at for report in reports if report.ended_at), None)
    all_is_said = _is_end(task.accounting if evidence.has_accounting else task.queue)
    return Verdict(Conclusion.ENDED, None, outcome, ended_at, provisional and not all_is_said)


def _quoted_evidence(evidence: Evidence, task: TaskEvidence, record: ExitRecord | None) -> dict[str, str]:
    def words(answer: Answer) -> str:
        if isinstance(answer, TaskReport):
            return ", ".join(filter(None, (answer.state, describe_exit(answer.exit_code or None, answer.signal))))
        return "not listed" if answer is Silence.ABSENT else "no answer"

    beat = evidence.heartbeat
    return {
        "queue": words(task.queue),
        "accounting": words(task.accounting),
        "exit record": record.describe() if record else "none",
        "heartbeat": "none" if beat is None else f"last one {human_duration(evidence.now - beat)} before this verdict",
        "stderr": task.log.state if task.log else task.last_log_line or "nothing from the scheduler",
    }
