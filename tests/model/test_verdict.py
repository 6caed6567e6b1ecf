"""The rules of docs/guarantee.md, one case each."""

from dataclasses import replace

import pytest

from seml_like.model import transitions
from seml_like.model.attempt import LastWord
from seml_like.model.outcome import ExitRecord
from seml_like.model.replies import Phase, Silence, TaskReport
from seml_like.model.settings import Liveness
from seml_like.model.states import Cause, State
from seml_like.model.verdict.from_exit import outcome_of_exit
from seml_like.model.verdict.judge import Conclusion, Evidence, TaskEvidence, judge
from tests.model.made_up import attempt, experiment

NOW, GRACE = 100_000, 300
GONE, SILENT = Silence.ABSENT, Silence.UNKNOWN
WAITING, RUNNING = TaskReport(Phase.WAITING, "PENDING"), TaskReport(Phase.ACTIVE, "RUNNING")
SIGNALLED = ExitRecord(signal=15, ended_by="scheduler")
LONG_AGO = {"doubt_since": NOW - GRACE}


def ended(cause=None, **fields):
    return TaskReport(Phase.ENDED, "over", cause=cause, **{"ended_at": NOW - 5} | fields)


def given(queue, accounting=SILENT, log=None, accepted=True, **facts):
    task = TaskEvidence(queue, accounting, log, accepted=accepted)
    return Evidence(**{"started": True, "tasks": (task,), "now": NOW} | facts)


WAITING_ONES_CANCELLED = ended(Cause.CANCELLED, of_waiting_tasks=True)
CASES = {
    "no reply, no verdict": (given(SILENT, ended(Cause.TIME_LIMIT), **LONG_AGO), Conclusion.UNKNOWN),
    "the queue outranks accounting": (given(RUNNING, ended(Cause.NODE_FAILURE)), Conclusion.ALIVE),
    "a fresh beat": (given(GONE, heartbeat=NOW - 10, **LONG_AGO), Conclusion.ALIVE),
    "a beat after the recorded end": (given(GONE, ended(Cause.CANCELLED), heartbeat=NOW), Conclusion.ALIVE),
    "a beat before the recorded end": (given(ended(Cause.CANCELLED), heartbeat=NOW - 10), Cause.CANCELLED),
    "a cut-off node that still beats": (given(ended(Cause.NODE_FAILURE), heartbeat=NOW - 10), Conclusion.ALIVE),
    "a cached PENDING row": (given(WAITING, heartbeat=NOW - 10), Conclusion.ALIVE),
    "back in the queue": (given(WAITING, exit=SIGNALLED, heartbeat=NOW), Conclusion.REQUEUED),
    "a journal that cannot be read": (given(ended(Cause.SIGNAL), journal_readable=False), Conclusion.UNKNOWN),
    "stderr alone": (given(GONE, log=ended(Cause.TIME_LIMIT, ended_at=None)), Cause.TIME_LIMIT),
    "the sharper witness": (given(ended(Cause.CANCELLED), log=ended(Cause.OUT_OF_MEMORY)), Cause.OUT_OF_MEMORY),
    "a neighbour's out-of-memory": (
        given(ended(Cause.CANCELLED), log=ended(Cause.OUT_OF_MEMORY), exit=SIGNALLED, shares_task=True),
        Cause.CANCELLED,
    ),
    "preempted, and waiting by accounting": (given(GONE, WAITING, ended(Cause.PREEMPTED)), Conclusion.UNCONFIRMED),
    "the end of an earlier run": (
        given(GONE, ended(Cause.PREEMPTED), started=False, requeued=True),
        Conclusion.UNCONFIRMED,
    ),
    "a gap in the array of a task that ran": (
        given(GONE, WAITING_ONES_CANCELLED),
        Conclusion.UNCONFIRMED,
    ),
    "a gap in the array of a task that waited": (given(GONE, WAITING_ONES_CANCELLED, started=False), Cause.CANCELLED),
    "killed, and the rest of its array cancelled": (given(ended(), WAITING_ONES_CANCELLED), Cause.SIGNAL),
    "failed at launch, and the rest of its array cancelled": (
        given(ended(), WAITING_ONES_CANCELLED, started=False),
        Cause.LAUNCH_FAILURE,
    ),
    "a clean exit whose record is late": (given(ended(exit_code=0)), Conclusion.UNCONFIRMED),
    "a clean exit before the claim": (given(ended(exit_code=0), started=False, **LONG_AGO), Cause.LAUNCH_FAILURE),
    "a result but no exit record": (given(ended(Cause.TIME_LIMIT), last_word="completed"), State.COMPLETED),
    "a failure before the claim": (given(ended(), started=False), Cause.LAUNCH_FAILURE),
    "a failure with no record": (given(ended()), Cause.SIGNAL),
    "no witness yet": (given(GONE, doubt_since=NOW - GRACE + 1), Conclusion.UNCONFIRMED),
    "no witness": (given(GONE, **LONG_AGO), Cause.LOST),
    "a clock far ahead": (given(GONE, heartbeat=NOW + 10**6, **LONG_AGO), Cause.LOST),
    "accounting calls it live": (given(GONE, RUNNING, **LONG_AGO), Conclusion.UNCONFIRMED),
    "accounting is stale for good": (given(GONE, RUNNING, doubt_since=NOW - 20 * GRACE), Cause.LOST),
    "sbatch still runs": (
        given(GONE, accepted=False, started=False, submitting=True, **LONG_AGO),
        Conclusion.ALIVE,
    ),
    "sbatch never arrived": (given(GONE, accepted=False, started=False, **LONG_AGO), Conclusion.NEVER_SUBMITTED),
}


@pytest.mark.parametrize(("evidence", "expected"), CASES.values(), ids=CASES)
def test_verdict(evidence, expected):
    verdict = judge(evidence, Liveness(30, GRACE))

    if isinstance(expected, Conclusion):
        assert verdict.conclusion is expected
    else:
        assert verdict.conclusion is Conclusion.ENDED
        assert (verdict.outcome.cause or verdict.outcome.state) is expected


def test_one_live_alternative_is_enough():
    tasks = (TaskEvidence(ended(Cause.CANCELLED)), TaskEvidence(WAITING))

    assert judge(Evidence(False, tasks, NOW), Liveness()).conclusion is Conclusion.ALIVE


@pytest.mark.parametrize(
    ("record", "last_word", "cause"),
    [
        (ExitRecord(exit_code=1, oom_killed=True), LastWord("failed"), Cause.OUT_OF_MEMORY),
        (ExitRecord(signal=6, output="F: RESOURCE_EXHAUSTED: Out of memory\n"), None, Cause.GPU_OUT_OF_MEMORY),
        (ExitRecord(signal=9, output="caught CUDA out of memory, going on\n"), None, Cause.SIGNAL),
        (ExitRecord(signal=6, ended_by="stall"), None, Cause.STALLED),
        (ExitRecord(exit_code=127, output="apptainer: not found"), None, Cause.LAUNCH_FAILURE),
        (ExitRecord(exit_code=0), None, Cause.ERROR),
        (ExitRecord(signal=11), LastWord("completed"), None),
    ],
)
def test_an_exit_record_gives_the_cause(record, last_word, cause):
    assert outcome_of_exit(record, attempt(last_word=last_word)).cause is cause


def test_only_the_scheduler_can_explain_its_own_signal():
    assert outcome_of_exit(SIGNALLED, attempt(last_word=LastWord("failed"))) is None


def test_a_script_that_stops_to_continue_has_ended_only_where_nothing_requeues_it():
    record, queued = ExitRecord(exit_code=0), attempt(last_word=LastWord("rescheduled"))
    local = replace(queued, launch=replace(queued.launch, waits_for_worker=False))

    assert outcome_of_exit(record, queued) is None
    assert outcome_of_exit(record, local).cause is Cause.TIME_LIMIT


def test_nothing_but_a_reset_takes_a_result_away():
    moves = [move for move, (sources, _) in transitions.TRANSITIONS.items() if State.COMPLETED in sources]

    assert moves == [transitions.Move.RESET]
    with pytest.raises(ValueError, match="COMPLETED"):
        transitions.retry(experiment(State.COMPLETED), (), None)


def test_accounting_names_the_cause_of_a_requeue_that_left_no_line():
    task = TaskEvidence(WAITING, ended(Cause.NODE_FAILURE))

    assert judge(Evidence(True, (task,), NOW), Liveness()).outcome.cause is Cause.NODE_FAILURE
