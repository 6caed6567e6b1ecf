"""A dead job is found, with its true cause."""

import json
import os
import re
import signal

import pytest

from tests.support import need
from tests.support.project import is_alive, parent_of, wait_until_drained
from tests.support.waiting import wait_for

PATIENT = {"HEARTBEAT_SECONDS": 30, "GRACE_SECONDS": 600}


def ending(project, experiment_id=1):
    document = project.document(experiment_id)
    return document["status"], document.get("outcome", {}).get("cause")


def kill_runner_and_script(project, n=1):
    script = project.runs(n)[-1]
    runner = parent_of(script)
    os.kill(runner, signal.SIGKILL)
    wait_for(lambda: not is_alive(runner) and not is_alive(script))


@pytest.fixture
def no_accounting(stand_ins):
    stand_ins.reply("sacct", stderr="Slurm accounting storage is disabled", code=1)


def test_each_script_in_a_shared_task_gets_its_own_cause(project, slurm, no_accounting):
    need(slurm.limits_memory, "the memory controller of cgroup v1 is not writable")
    acts = ["raise", "exit", "gpu", "segfault", "sigkill", "oom", "return"]
    project.configure(LIVENESS=PATIENT, JOBS_USE_DATABASE=False)
    configs = [{"act": act, "wait": act in ("sigkill", "oom", "return")} for act in acts]
    project.add(configs, slurm={"experiments_per_job": len(acts)}, mem="900M")
    project.run("start")
    project.wait_for_runs(5, 6, 7)
    project.open_gate(6)
    wait_for(lambda: not is_alive(project.runs(6)[0]))
    project.open_gate()
    wait_until_drained(slurm)

    status = project.status()

    assert status["causes"] == {"error": 2, "gpu_out_of_memory": 1, "signal": 2, "out_of_memory": 1}
    assert [ending(project, one) for one in range(1, 8)] == [
        *(("FAILED", "error"), ("FAILED", "error"), ("FAILED", "gpu_out_of_memory")),
        *(("KILLED", "signal"), ("KILLED", "signal"), ("KILLED", "out_of_memory"), ("COMPLETED", None)),
    ]
    assert "ZeroDivisionError" in "".join(project.document(1)["fail_trace"])
    assert project.document(2)["outcome"]["exit_code"] == 3
    assert project.document(4)["outcome"]["signal"] == signal.SIGSEGV
    why = project.run("why").stdout
    assert re.search(r"Segmentation fault\n.*Current thread.*\n.*string_at", why)
    assert "of 900 MiB requested, shared by 7" in why
    assert "retry -id 6 --set mem=1800M" in why
    (story,) = json.loads(project.run("why", "6", "--json").stdout)["experiments"]
    assert story["attempts"][0]["node"] in ("n1", "n2")


def test_accounting_sees_the_scripts_own_exit_status(project, slurm):
    project.add([{"act": "exit"}, {"act": "segfault"}])
    project.run("start")

    def accounted():
        return [slurm.run("sacct", "-nPX", "-j", project.task(one), "-o", "ExitCode") for one in (1, 2)]

    wait_for(lambda: accounted() == ["3:0", "0:11"])


def test_an_import_error_on_the_node_is_an_error_with_its_trace(project, slurm):
    script = project.folder / "train.py"
    script.write_text("import os\nif 'SLURM_JOB_ID' in os.environ: import not_installed\n" + script.read_text())
    project.add(1)

    project.run("start")

    project.wait_for_counts(FAILED=1)
    assert "No module named 'not_installed'" in project.document()["outcome"]["detail"]


def test_the_first_look_after_the_scheduler_ends_a_job_finds_why(project, slurm):
    project.configure(LIVENESS=PATIENT)
    project.add([{"wait": True}] * 4, **{"no-requeue": True})
    project.run("start", "-id", "1,2", "start", "-id", "3", "--set", "partition=closed")
    project.wait_for_runs(1, 2)
    slurm.run("scancel", project.task(1), project.task(3))
    kill_runner_and_script(project, 2)
    wait_until_drained(slurm)
    project.look()
    assert [ending(project, one) for one in (1, 2, 3)] == [
        ("KILLED", cause) for cause in ("cancelled", "signal", "cancelled")
    ]

    project.run("start", "--set", "partition=low-cancel")
    project.wait_for_runs(4)
    slurm.preempt()
    wait_until_drained(slurm)
    project.look()
    assert ending(project, 4) == ("KILLED", "preempted")


def test_a_cancelled_task_that_was_alone_in_its_array_needs_no_accounting(project, slurm, no_accounting):
    project.configure(LIVENESS=PATIENT)
    project.add(4, partition="closed")
    project.run("start", "-id", "1", "start")
    slurm.run("scontrol", "uhold", project.task(3))

    slurm.run("scancel", *map(project.task, (1, 2, 4)))

    project.look()
    assert (ending(project, 1), ending(project, 3)) == (("KILLED", "cancelled"), ("PENDING", None))


def test_one_pending_task_cancelled_out_of_an_array(project, slurm):
    project.configure(LIVENESS=PATIENT)
    project.add(3, partition="closed")
    project.run("start")

    slurm.run("scancel", project.task(2))

    project.wait_for_counts(PENDING=2, KILLED=1)
    assert ending(project, 2) == ("KILLED", "cancelled")


def test_a_time_limit_is_known_from_stderr_alone(project, slurm, stand_ins, no_accounting):
    project.configure(LIVENESS=PATIENT)
    project.add([{"wait": True}])
    project.run("start")
    project.wait_for_runs(1)
    slurm.run("scontrol", "update", f"JobId={project.task()}", "EndTime=now+1")
    wait_until_drained(slurm)
    stand_ins.reply("squeue")  # as after MinJobAge

    project.look()

    assert ending(project) == ("KILLED", "time_limit")
    assert "DUE TO TIME LIMIT" in project.run("why").stdout


def test_a_node_that_dies_with_everything_on_it(project, slurm):
    project.add([{"wait": True}], nodelist="n1", **{"no-requeue": True})
    project.run("start")
    project.wait_for_runs(1)
    step_daemon = parent_of(parent_of(project.runs()[0]))
    slurm.stop("n1", kill=True)
    os.kill(step_daemon, signal.SIGKILL)
    kill_runner_and_script(project)

    slurm.run("scontrol", "update", "NodeName=n1", "State=DOWN", "Reason=test")

    project.wait_for_counts(KILLED=1)
    assert ending(project) == ("KILLED", "node_failure")
    assert project.document()["outcome"]["node"] == "n1"


def test_a_job_that_never_reaches_its_script_is_a_launch_failure(project, slurm):
    project.configure(LIVENESS=PATIENT, SETUP_COMMAND="echo 'module: cuda/99 not found' >&2; exit 1")
    project.add(1)
    project.run("start")
    wait_until_drained(slurm)

    project.look()

    assert ending(project) == ("KILLED", "launch_failure")
    assert "cuda/99 not found" in project.document()["outcome"]["detail"]


def test_with_no_witness_it_is_lost_until_later_evidence_says_more(project, slurm, stand_ins):
    project.add([{"wait": True}] * 2)
    project.run("start")
    project.wait_for_runs(1, 2)
    sleeper = project.runs(2)[0]
    os.kill(parent_of(sleeper), signal.SIGSTOP)
    stand_ins.reply("squeue")
    stand_ins.reply("sacct", stderr="sacct: error: Connection refused", code=1)
    kill_runner_and_script(project, 1)

    wait_for(lambda: project.look().unconfirmed)
    project.wait_for_counts(KILLED=2)
    assert [ending(project, one) for one in (1, 2)] == [("KILLED", "lost")] * 2

    project.open_gate()
    os.kill(parent_of(sleeper), signal.SIGCONT)
    project.wait_for_counts(KILLED=1, COMPLETED=1)
    stand_ins.remove("sacct")
    wait_for(lambda: project.look() and ending(project) == ("KILLED", "signal"))
    assert "recheck_until" not in project.document()
