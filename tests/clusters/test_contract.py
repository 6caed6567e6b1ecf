"""What every back end promises, through the command line: Slurm (real), LSF (stand-ins) and local workers."""

import json
import signal

import pytest

from seml_like import get_metrics, get_results
from tests.clusters.steps import kill_runner, outcomes, wait_for_outcomes, wait_for_silence
from tests.support.project import COLLECTION, is_alive
from tests.support.waiting import wait_for

everywhere = pytest.mark.parametrize("back_end", ["slurm", "lsf", "local"], indirect=True)
with_a_queue = pytest.mark.parametrize("back_end", ["slurm", "lsf"], indirect=True)

WAITS = {"wait": True}
COMPLETED, RUNNING = ("COMPLETED", None), ("RUNNING", None)
# An LSF stand-in's minute is short, so this is no limit in practice.
LONG = "10:00:00"

RESUMING = """
import time
from pathlib import Path
from seml_like import Experiment

ex = Experiment()

@ex.automain
def main(n, resumed=False):
    Path("runs").mkdir(exist_ok=True)
    Path("runs", str(n)).write_text("0")
    while not resumed:
        if n == 2 and ex.warned():
            ex.reschedule({"resumed": True})
        time.sleep(0.1)
    return "resumed"
"""


@pytest.fixture
def start(back_end, project, light):
    def add_and_start(configs, **sweep):
        back_end.start(project.write_sweep(configs, seml=light, **{"time": LONG} | sweep))

    return add_and_start


@everywhere
def test_each_way_of_ending_gets_its_cause(back_end, project, start):
    start([{"payload": [1, "é"]}, {"act": "raise"}, {"act": "exit"}, {"act": "segfault"}])
    project.wait_for_runs(1, 2, 3, 4)
    back_end.wait_until_drained()

    status = project.status()

    assert (status["causes"], status["warnings"]) == ({"error": 2, "signal": 1}, [])
    assert outcomes(project) == [COMPLETED, ("FAILED", "error"), ("FAILED", "error"), ("KILLED", "signal")]
    assert [found["result"] for found in get_results(COLLECTION)] == [{"n": 1, "payload": [1, "é"]}]
    assert get_metrics(COLLECTION)[["id", "value"]].values.tolist() == [[n, 0.5] for n in (1, 2, 3, 4)]
    assert "ZeroDivisionError" in project.document(2)["fail_trace"][-1]
    assert project.document(3)["outcome"]["exit_code"] == 3
    assert project.document(4)["outcome"]["signal"] == signal.SIGSEGV
    assert [len(project.runs(n)) for n in (1, 2, 3, 4)] == [1, 1, 1, 1]
    assert not list(project.folder.rglob("runner.jsonl"))


@everywhere
def test_a_suspended_job_lives_and_cancel_spares_a_neighbour(back_end, project, start):
    start([WAITS, WAITS], slurm={"experiments_per_job": 2})
    project.wait_for_runs(1, 2)
    project.wait_for_state("RUNNING", 1, 2)
    assert project.counts() == {"RUNNING": 2}

    back_end.suspend(1)
    wait_for_silence(project, 1)
    status = project.status()
    assert (status["counts"]["RUNNING"], status["warnings"], project.look().unconfirmed) == (2, [], [])
    back_end.resume(1)

    project.run("cancel", "-id", "1", "-y")
    assert [is_alive(project.runs(n)[0]) for n in (1, 2)] == [False, True]
    project.open_gate()
    wait_for_outcomes(project, ("INTERRUPTED", "cancelled"), COMPLETED)


@everywhere
def test_a_killed_task_is_found_but_not_while_the_queue_fails(back_end, project, start, stand_ins):
    start([WAITS])
    project.wait_for_runs()
    project.wait_for_state("RUNNING")
    has_queue = back_end.name != "local"
    if has_queue:
        stand_ins.reply(back_end.queue_command, stderr=back_end.outage + "\n", code=1)
    kill_runner(project, 1)
    back_end.wait_until_drained()

    if has_queue:
        wait_for_silence(project, 1)
        [warning] = json.loads(project.run("detect-killed", "status", "--json", check=3).stdout)["warnings"]
        assert (back_end.outage in warning, outcomes(project)) == (True, [RUNNING])
        stand_ins.remove(back_end.queue_command)

    project.run("detect-killed")
    wait_for_outcomes(project, ("KILLED", "signal"))
    wait_for(lambda: not is_alive(project.runs()[0]))


@with_a_queue
def test_a_requeue_is_a_new_attempt_and_a_cancel_in_the_scheduler_is_named(back_end, project, start):
    start([WAITS, WAITS])
    project.wait_for_runs(1, 2)

    back_end.requeue(1)
    back_end.cancel(2)
    project.wait_for_runs(1, times=2)
    wait_for_outcomes(project, RUNNING, ("KILLED", "cancelled"))
    project.open_gate()

    wait_for_outcomes(project, COMPLETED, ("KILLED", "cancelled"))
    assert [attempt["state"] for attempt in project.document(1)["attempts"]] == ["REQUEUED", "COMPLETED"]


@with_a_queue
def test_the_time_limit_kills_one_job_and_a_warned_one_reschedules_itself(back_end, project, light):
    (project.folder / "train.py").write_text(RESUMING)
    warned = project.write_sweep(1, seml=light | {"reschedule_timeout": 99 * 60}, name="warned.yaml", time=102)
    warned.write_text(warned.read_text().replace("n: 1", "n: 2"))
    project.run("add", project.write_sweep(1, seml=light, time=4), warned, "start")
    project.wait_for_runs(1, 2)

    back_end.hasten(1, seconds_left=2)
    back_end.hasten(2, seconds_left=98 * 60)

    back_end.wait_until_drained()
    wait_for_outcomes(project, ("KILLED", "time_limit"), COMPLETED)
    resumed = project.document(2)
    assert (resumed["result"], [one["state"] for one in resumed["attempts"]]) == ("resumed", ["REQUEUED", "COMPLETED"])


@with_a_queue
def test_a_job_over_its_memory_completes_when_retried_with_more(back_end, project, start):
    back_end.need_memory_limits()
    start([{"act": "oom"}], mem="200M")
    back_end.wait_until_drained()
    wait_for_outcomes(project, ("KILLED", "out_of_memory"))

    project.run("retry", "--set", "mem=4G")

    back_end.wait_until_drained()
    wait_for_outcomes(project, COMPLETED)
    assert [attempt["jobs"][0]["options"]["mem"] for attempt in project.document()["attempts"]] == ["200M", "4G"]


@with_a_queue
def test_a_held_job_lives_and_runs_once_released(back_end, project, start):
    start([WAITS, {}], slurm={"max_simultaneous_jobs": 1})
    project.wait_for_runs(1)

    project.run("hold", "-id", "2")
    project.open_gate()
    project.wait_for_state("COMPLETED", 1)
    seen = project.look()
    assert (back_end.is_held(2), [(stuck, ids) for (_, stuck), ids in seen.waiting.items()]) == (True, [(True, [2])])

    project.run("release")
    project.wait_for_state("COMPLETED", 2)
