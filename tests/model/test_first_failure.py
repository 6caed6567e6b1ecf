"""Which of an attempt's processes is to blame."""

import json
import signal
from dataclasses import asdict

import pytest

from seml_like.journal.folder import RunFolder
from seml_like.journal.plan import read_plan
from seml_like.model.attempt import LastWord as StoredLastWord
from seml_like.model.errors import SemlLikeError
from seml_like.model.outcome import EndedBy, ExitRecord
from seml_like.model.ranks import ProcessWord, RankEnd
from seml_like.model.time_limit import RequestedSignal, lead_problem, requested_signal
from seml_like.model.verdict.from_exit import outcome_of_exit
from seml_like.model.verdict.from_ranks import failure_of_worker, join_ranks
from seml_like.model.verdict.symptoms import cause_of_error
from seml_like.views.problems import problem_text
from tests.model.made_up import attempt

LOST_PEER = "RuntimeError: Connection closed by peer [127.0.0.1]:4242"
CHILD_FAILED = ProcessWord(
    "failed", 9, 0, "subprocess.CalledProcessError: Command 'x' returned non-zero exit status 1."
)


def trace(error, outermost="<module>"):
    return f'Traceback (most recent call last):\n  File "a.py", line 1, in {outermost}\n    step()\n{error}\n'


def raised(rank, error, time):
    return RankEnd(rank, f"n{rank}", time, ExitRecord(1), ProcessWord("failed", time, rank, error, trace(error)))


def joined(*ends, **step):
    return join_ranks(ExitRecord(0, **step), ends, memory_is_per_node=True)


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        ("MemoryError", "out_of_memory"),
        ("numpy._core._exceptions._ArrayMemoryError: Unable to allocate 7.28 TiB", "out_of_memory"),
        (
            "RuntimeError: [enforce fail at alloc_cpu.cpp:127] DefaultCPUAllocator: can't allocate memory",
            "out_of_memory",
        ),
        ("OSError: [Errno 12] Cannot allocate memory", "out_of_memory"),
        ("  what():  std::bad_alloc", "out_of_memory"),
        ("torch.OutOfMemoryError: CUDA out of memory.", "gpu_out_of_memory"),
        ("ImportError: libgomp.so.1: cannot allocate memory in static TLS block", "error"),
    ],
)
def test_memory_that_runs_out_with_no_kill(error, cause):
    assert cause_of_error(error) == cause


def test_a_lost_peer_is_not_the_first_failure_even_if_its_clock_says_so():
    record = joined(raised(0, LOST_PEER, 1), raised(1, "KeyError: 'later'", 3), raised(2, "ValueError: first", 2))
    stored = ExitRecord.read(json.loads(json.dumps(asdict(record))))
    outcome = outcome_of_exit(stored, attempt(last_word=StoredLastWord("failed", LOST_PEER)))
    assert (outcome.detail, outcome.failed_node) == ("rank 2 on n2: ValueError: first", "n2")


def test_a_signal_to_the_ranks_alone_leaves_the_cause_to_the_scheduler():
    preempted = RankEnd(1, "n1", 1, ExitRecord(None, signal.SIGTERM, EndedBy.SCHEDULER))
    assert outcome_of_exit(joined(raised(0, LOST_PEER, 2), preempted), attempt()) is None


def test_ranks_that_lose_a_rescheduling_peer_have_not_failed():
    leaving = RankEnd(0, "n0", 1, ExitRecord(75), ProcessWord("rescheduled", 1, 0))
    assert joined(leaving, raised(1, LOST_PEER, 2)).rescheduled
    assert not joined(leaving, raised(1, "OSError: the shard was not saved", 2)).rescheduled


def test_the_record_of_a_thousand_ranks_stays_small():
    ends = [
        RankEnd(rank, "n", 1, ExitRecord(None, 6, stack=f"{rank}" * 8000, output="x" * 8000)) for rank in range(1000)
    ]
    assert len(json.dumps(asdict(joined(*ends)))) < 32_000


@pytest.mark.parametrize(
    ("own", "output", "hung", "detail"),
    [
        (CHILD_FAILED, trace("KeyError: 1") + "more\n" * 50, False, "KeyError: 1"),
        (CHILD_FAILED, trace("KeyError: 1", "caught_here"), False, None),
        (ProcessWord("failed", 9, 0, "ValueError: my own"), trace("KeyError: 1"), False, None),
        (ProcessWord("completed", 9, 0), trace("KeyError: 1"), False, None),
        (None, trace("KeyError: 1", "_bootstrap"), True, "KeyError: 1"),
        (None, trace("KeyError: 1", "_bootstrap") + "epoch\n" * 50, True, None),
        (None, "CUDA out of memory; halving the batch\n", True, None),
    ],
)
def test_a_printed_error_counts_only_if_the_script_did_not_get_over_it(own, output, hung, detail):
    failure = failure_of_worker(own, [], output, hung)
    assert (failure and failure.detail) == detail


def test_the_signal_option_and_a_lead_that_leaves_no_time():
    assert requested_signal({"signal": "B:SIGUSR2@90"}) == RequestedSignal(signal.SIGUSR2, 90)
    assert requested_signal({"signal": 15}) == RequestedSignal(signal.SIGTERM, 60)
    assert "reschedule_timeout" in problem_text(lead_problem(300, {"time": "2"}, "line 1"))
    assert lead_problem(60, {"time": "2"}, "line 1") is None


def test_a_newer_plan_is_refused_before_its_fields_are_read(tmp_path):
    (tmp_path / "plan.json").write_text(json.dumps({"format": 99, "unheard_of": 1}))
    with pytest.raises(SemlLikeError, match="A newer seml-like"):
        read_plan(RunFolder(tmp_path))
