"""Warnings, time limits, preemption and stalls on a real Slurm."""

import runpy
import shutil

from tests.support import REPOSITORY, need
from tests.support.project import wait_until_drained
from tests.unattended.tools import add_trainers, causes, requests


def warn(project, slurm, *ids):
    slurm.run("scancel", "--batch", "--signal=USR1", *map(project.task, ids))


def test_a_real_time_limit_warns_then_kills_and_the_rule_gives_more_time(project, slurm):
    seml = {"reschedule_timeout": 1, "retry": {"time_limit": {"times": 1, "time_factor": 2}}}
    add_trainers(project, "warned go", "hang go", seml=seml, time=1)

    project.run("start", "watch", "--interval", "2")

    assert [causes(project, n) for n in (1, 2)] == [["time_limit", None]] * 2
    assert [project.document(n)["result"]["resumed_at"] for n in (1, 2)] == [2, 2]
    assert [requests(project, "time", n) for n in (1, 2)] == [[1, 1], [1, "0-00:02:00"]]


def test_the_hook_hands_its_update_on_and_requeues_are_capped(project, slurm):
    project.configure(MAX_REQUEUES=1)
    add_trainers(project, "hook go", "warned warned go", seml={"reschedule_timeout": 30})
    project.run("start")
    project.wait_for_runs(1, 2)

    warn(project, slurm, 1, 2)
    project.wait_for_runs(2, times=2)
    warn(project, slurm, 2)
    project.wait_for_counts(COMPLETED=1, KILLED=1)

    assert project.document(1)["result"]["handed_over"] == 2
    assert [attempt["state"] for attempt in project.document(2)["attempts"]] == ["REQUEUED", "KILLED"]
    assert project.document(2)["outcome"]["cause"] == "time_limit"


def test_only_a_script_that_asked_for_it_runs_again(project, slurm):
    add_trainers(project, "raise go", "reschedule go", "exit-75 go", slurm={"experiments_per_job": 2})

    project.run("start")
    project.wait_for_counts(COMPLETED=1, FAILED=2)
    wait_until_drained(slurm)

    assert [len(project.runs(n)) for n in (1, 2, 3)] == [1, 2, 1]


def test_an_exception_stays_the_cause_though_the_process_lingers(project):
    add_trainers(project, "linger", seml={"stall_timeout": 8})

    project.run("start", "--local")

    assert (causes(project), "a thread goes on" in "".join(project.document()["fail_trace"])) == (["error"], True)


def test_a_neighbours_lost_worker_is_not_the_cause_of_an_exception(project, slurm):
    need(slurm.limits_memory, "memory limits need the memory controller of cgroup v1")
    add_trainers(project, "hungry-worker", "gate-raise", slurm={"experiments_per_job": 2})

    project.run("start")

    project.wait_for_counts(COMPLETED=1, FAILED=1)


def test_a_preempted_script_resumes_whether_slurm_or_the_rule_brings_it_back(project, slurm):
    add_trainers(project, "warned go", "warned go", seml={"retry": {"preempted": 1}})
    project.run("start", "-id", "1", "--set", "partition=low", "start", "--set", "partition=low-cancel")
    project.wait_for_runs(1, 2)

    slurm.preempt()
    project.run("watch", "--interval", "0.5")

    assert [causes(project, n) for n in (1, 2)] == [["preempted", None]] * 2
    assert [len({attempt["launch"] for attempt in project.document(n)["attempts"]}) for n in (1, 2)] == [1, 2]
    assert [project.document(n)["result"]["resumed_at"] for n in (1, 2)] == [2, 2]


def test_a_hung_script_is_ended_with_its_stack_but_a_suspended_one_is_not(project, slurm):
    add_trainers(project, "gate", "hang go", seml={"stall_timeout": 8})
    project.run("start", "-id", "1")
    project.wait_for_runs(1)
    slurm.run("scontrol", "suspend", project.task(1))
    project.run("start")

    # The second began later, so by its end the first has been silent for longer than the limit.
    project.wait_for_counts(RUNNING=1, KILLED=1)
    suspended, hung = project.status("--each")["experiments"]
    project.open_gate()
    slurm.run("scontrol", "resume", project.task(1))

    assert (hung["cause"], hung["total"], hung["attempt"]) == ("stalled", 4, 1)
    assert 1 <= hung["step"] <= 3
    assert suspended["node"] in ("n1", "n2")
    assert suspended["heartbeat_age_seconds"] > 0
    assert "hang_for_ever" in project.run("why", "2").stdout
    project.run("reset", "-y", "start", "watch", "--interval", "0.5")
    assert causes(project, 1) == [None]
    assert project.document(2)["result"]["resumed_at"] == 0


def test_the_example_ends_as_an_undisturbed_run_does(project, slurm, monkeypatch):
    shutil.copytree(REPOSITORY / "examples/resumable", project.folder, dirs_exist_ok=True)
    project.configure(SETUP_COMMAND="mkdir warned-once && kill -USR1 $$")

    project.run("add", "sweep.yaml", "-o", "epochs=150", "start", "-n", "1", "watch", "-id", "1", "--interval", "1")

    monkeypatch.chdir(project.folder)
    script, document = runpy.run_path("train.py"), project.document()
    state, data = script["fresh_state"](document["config"]["seed"], 64), script["spirals"]()
    for _ in range(150):
        script["train_one_epoch"](state, *data, document["config"]["lr"])
    assert [attempt["state"] for attempt in document["attempts"]] == ["REQUEUED", "COMPLETED"]
    assert document["result"]["error"] == script["squared_error"](state, *data)
