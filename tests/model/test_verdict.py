"""The rules of docs/guarantee.md, one case each."""

import pytest

from seml_like.model import transitions, verdict
from seml_like.model.evidence import Phase, Sighting, Silence
from seml_like.model.exits import outcome_of_exit
from seml_like.model.outcome import ExitRecord
from seml_like.model.settings import Liveness
from seml_like.model.states import Cause, State
from seml_like.model.verdict import Evidence, Finding, judge

NOW, GRACE = 100_000, 300
GONE, SILENT = Silence.ABSENT, Silence.UNKNOWN
WAITING, RUNNING = Sighting(Phase.WAITING, "PENDING"), Sighting(Phase.ACTIVE, "RUNNING")
SIGNALLED = ExitRecord(signal=15, ended_by="scheduler")
LONG_AGO = {"doubt_since": NOW - GRACE}


def ended(cause=None, **fields):
    return Sighting(Phase.ENDED, "over", cause=cause, **{"ended_at": NOW - 5} | fields)


def finding(queue, accounting=SILENT, log=None, accepted=True, **facts):
    task = verdict.Testimony(queue, accounting, log, accepted=accepted)
    found = judge(Evidence(**{"started": True, "tasks": (task,), "now": NOW} | facts), Liveness(30, GRACE))
    return found.outcome.cause or found.outcome.state if found.finding is Finding.ENDED else found.finding


CASES = {
    "no reply, no verdict": (finding(SILENT, ended(Cause.TIME_LIMIT), **LONG_AGO), Finding.UNKNOWN),
    "the queue outranks accounting": (finding(RUNNING, ended(Cause.NODE_FAILURE)), Finding.ALIVE),
    "a fresh beat": (finding(GONE, heartbeat=NOW - 10, **LONG_AGO), Finding.ALIVE),
    "a beat after the recorded end": (finding(GONE, ended(Cause.CANCELLED), heartbeat=NOW), Finding.ALIVE),
    "a beat before the recorded end": (finding(ended(Cause.CANCELLED), heartbeat=NOW - 10), Cause.CANCELLED),
    "a cut-off node that still beats": (finding(ended(Cause.NODE_FAILURE), heartbeat=NOW - 10), Finding.ALIVE),
    "a cached PENDING row": (finding(WAITING, heartbeat=NOW - 10), Finding.ALIVE),
    "back in the queue": (finding(WAITING, exit=SIGNALLED, heartbeat=NOW), Finding.REQUEUED),
    "a journal that cannot be read": (finding(ended(Cause.SIGNAL), journal_readable=False), Finding.UNKNOWN),
    "stderr alone": (finding(GONE, log=ended(Cause.TIME_LIMIT, ended_at=None)), Cause.TIME_LIMIT),
    "the sharper witness": (finding(ended(Cause.CANCELLED), log=ended(Cause.OUT_OF_MEMORY)), Cause.OUT_OF_MEMORY),
    "a neighbour's out-of-memory": (
        finding(ended(Cause.CANCELLED), log=ended(Cause.OUT_OF_MEMORY), exit=SIGNALLED, shares_task=True),
        Cause.CANCELLED,
    ),
    "preempted, and waiting by accounting": (finding(GONE, WAITING, ended(Cause.PREEMPTED)), Finding.UNCONFIRMED),
    "the end of an earlier run": (
        finding(GONE, ended(Cause.PREEMPTED), started=False, requeued=True),
        Finding.UNCONFIRMED,
    ),
    "a gap in the array of a task that ran": (
        finding(GONE, ended(Cause.CANCELLED, ended_at=None)),
        Finding.UNCONFIRMED,
    ),
    "a clean exit whose record is late": (finding(ended(exit_code=0)), Finding.UNCONFIRMED),
    "a clean exit before the claim": (finding(ended(exit_code=0), started=False, **LONG_AGO), Cause.LAUNCH_FAILURE),
    "a result but no exit record": (finding(ended(Cause.TIME_LIMIT), last_word="completed"), State.COMPLETED),
    "a failure before the claim": (finding(ended(), started=False), Cause.LAUNCH_FAILURE),
    "a failure with no record": (finding(ended()), Cause.SIGNAL),
    "no witness yet": (finding(GONE, doubt_since=NOW - GRACE + 1), Finding.UNCONFIRMED),
    "no witness": (finding(GONE, **LONG_AGO), Cause.LOST),
    "a clock far ahead": (finding(GONE, heartbeat=NOW + 10**6, **LONG_AGO), Cause.LOST),
    "accounting calls it live": (finding(GONE, RUNNING, **LONG_AGO), Finding.UNCONFIRMED),
    "accounting is stale for good": (finding(GONE, RUNNING, doubt_since=NOW - 20 * GRACE), Cause.LOST),
    "sbatch still runs": (finding(GONE, accepted=False, started=False, submitting=True, **LONG_AGO), Finding.ALIVE),
    "sbatch never arrived": (finding(GONE, accepted=False, started=False, **LONG_AGO), Finding.NEVER_SUBMITTED),
}


@pytest.mark.parametrize(("found", "expected"), CASES.values(), ids=CASES)
def test_verdict(found, expected):
    assert found is expected


def test_one_live_alternative_is_enough():
    tasks = (verdict.Testimony(ended(Cause.CANCELLED)), verdict.Testimony(WAITING))

    assert judge(Evidence(False, tasks, NOW), Liveness()).finding is Finding.ALIVE


@pytest.mark.parametrize(
    ("record", "ending", "cause"),
    [
        (ExitRecord(exit_code=1, oom_killed=True), {"event": "failed"}, Cause.OUT_OF_MEMORY),
        (ExitRecord(signal=6, output="F: RESOURCE_EXHAUSTED: Out of memory\n"), None, Cause.GPU_OUT_OF_MEMORY),
        (ExitRecord(signal=9, output="caught CUDA out of memory, going on\n"), None, Cause.SIGNAL),
        (ExitRecord(signal=6, ended_by="stall"), None, Cause.STALLED),
        (ExitRecord(exit_code=127, output="apptainer: not found"), None, Cause.LAUNCH_FAILURE),
        (ExitRecord(exit_code=0), None, Cause.ERROR),
        (ExitRecord(signal=11), {"event": "completed"}, None),
    ],
)
def test_an_exit_record_gives_the_cause(record, ending, cause):
    assert outcome_of_exit(record, {"ending": ending}).cause is cause


def test_only_the_scheduler_can_explain_its_own_signal():
    assert outcome_of_exit(SIGNALLED, {"ending": {"event": "failed"}}) is None


def test_nothing_but_a_reset_takes_a_result_away():
    moves = [move for move, (sources, _) in transitions.TRANSITIONS.items() if State.COMPLETED in sources]

    assert moves == [transitions.Move.RESET]
    with pytest.raises(ValueError, match="COMPLETED"):
        transitions.retry({"_id": 1, "status": "COMPLETED"}, [])


def test_accounting_names_the_cause_of_a_requeue_that_left_no_line():
    task = verdict.Testimony(WAITING, ended(Cause.NODE_FAILURE))

    assert judge(Evidence(True, (task,), NOW), Liveness()).outcome.cause is Cause.NODE_FAILURE
