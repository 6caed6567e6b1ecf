"""A live job is never recorded as dead, whatever the scheduler's commands say."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from seml_like.store.experiments import server_time
from tests.support.project import wait_until_drained
from tests.support.slurm_lab import SlurmLab
from tests.support.waiting import wait_for

GRACE = 0.3
IMPATIENT = {"HEARTBEAT_SECONDS": 1, "GRACE_SECONDS": GRACE}
ALIVE = {"RUNNING": 1, "PENDING": 1}


@pytest.fixture
def live(project, slurm):
    """Experiment 1 runs, and 2 waits for it."""
    project.configure(LIVENESS=IMPATIENT)
    project.add([{"wait": True}, {}], slurm={"max_simultaneous_jobs": 1})
    project.run("start")
    project.wait_for_runs(1)
    return project


def looks_past_the_grace_period(project, expected=ALIVE):
    """Returns the last look."""
    seen = [project.look()]
    began = server_time(project.collection)

    def look_again():
        over = server_time(project.collection) - began > GRACE
        seen.append(project.look())
        return over

    wait_for(look_again)
    assert project.counts() == expected
    return seen[-1]


def finishes_with_one_run_each(project):
    project.open_gate()
    project.wait_for_counts(COMPLETED=2)
    assert [len(project.runs(n)) for n in (1, 2)] == [1, 1]


def test_a_queue_that_fails_or_lies_kills_nothing(live, stand_ins, slurm, monkeypatch):
    failures = {
        "error with exit 0": lambda: stand_ins.reply("squeue", stderr="squeue: error: Invalid job state specified: X"),
        "non-zero exit": lambda: stand_ins.reply("squeue", code=1),
        "cut": lambda: stand_ins.pipe("squeue", "head -c 30"),
        "crash": lambda: stand_ins.script("squeue", "kill -SEGV $$"),
    }
    stand_ins.reply("sacct", stderr="Slurm accounting storage is disabled", code=1)
    for name, fail in failures.items():
        fail()
        seen = looks_past_the_grace_period(live)
        assert (seen.scheduler_failed, len(seen.warnings), seen.unconfirmed) == (True, 1, []), name

    stand_ins.script("squeue", 'echo "Welcome to the cluster"; real "$@"; printf "\\xff quota 91%%\\n"')
    assert not looks_past_the_grace_period(live).unconfirmed

    stand_ins.remove("sacct")
    stand_ins.reply("squeue")
    live.configure(LIVENESS=IMPATIENT | {"GRACE_SECONDS": 60})
    assert live.look().unconfirmed == [2]
    stand_ins.remove("squeue")
    assert live.look().unconfirmed == []
    assert "doubt_since" not in live.document(2)["attempts"][-1]

    live.configure(LIVENESS=IMPATIENT, SCHEDULER_TIMEOUT=1)
    stand_ins.hang("squeue")
    assert looks_past_the_grace_period(live).scheduler_failed
    stand_ins.remove("squeue")

    live.configure(LIVENESS=IMPATIENT)
    with monkeypatch.context() as patch:
        patch.setenv("SQUEUE_PARTITION", "closed")
        patch.setenv("SQUEUE_STATES", "COMPLETED")
        seen = looks_past_the_grace_period(live)
        assert (seen.warnings, seen.unconfirmed) == ([], [])
    finishes_with_one_run_each(live)


def test_status_survives_a_dead_controller_with_one_warning(live, slurm):
    live.configure(LIVENESS=IMPATIENT, SCHEDULER_TIMEOUT=2)
    slurm.stop("slurmctld")

    status = live.run("status")

    assert "RUNNING" in status.stdout
    assert "PENDING" in status.stdout
    assert status.stderr.count("Warning") == 1
    assert "squeue" in status.stderr
    live.run("detect-killed", check=3)
    slurm.start("slurmctld")
    live.configure()
    finishes_with_one_run_each(live)


def test_the_warning_quotes_the_command_its_exit_code_and_its_stderr(project, slurm, stand_ins):
    project.add(1, partition="closed")
    project.run("start")
    stand_ins.reply("squeue", stderr="slurm_load_jobs error: Socket timed out", code=7)

    (warning,) = project.status()["warnings"]

    assert all(part in warning for part in ("squeue", "7", "Socket timed out"))


def test_another_cluster_and_a_colleague_judge_nothing(live, monkeypatch):
    with SlurmLab(["PrivateData=jobs"]) as other, monkeypatch.context() as patch:
        patch.setenv("SLURM_CONF", str(other.conf))
        assert looks_past_the_grace_period(live).scheduler_failed

    # To us, a colleague's job that PrivateData hides looks just like this.
    live.collection.update_many({}, {"$set": {"attempts.0.owner": "nobody"}})
    assert looks_past_the_grace_period(live).unconfirmed == []


def test_held_suspended_renamed_and_unknown_states_are_alive(live, slurm, stand_ins):
    slurm.run("scontrol", "hold", live.task(2))
    slurm.run("scontrol", "update", f"JobId={live.task(1)}", "JobName=renamed")
    slurm.run("scontrol", "update", f"JobId={live.task(2)}", "JobName=renamed", "Partition=hidden")
    slurm.run("scontrol", "suspend", live.task(1))

    assert looks_past_the_grace_period(live).unconfirmed == []
    assert "will never start unaided" in live.run("status").stdout

    stand_ins.pipe("squeue", "sed s/SUSPENDED/HIBERNATING/")
    assert looks_past_the_grace_period(live).unconfirmed == []

    stand_ins.remove("squeue")
    slurm.run("scontrol", "resume", live.task(1))
    slurm.run("scontrol", "update", f"JobId={live.task(2)}", "Partition=main")
    slurm.run("scontrol", "release", live.task(2))
    finishes_with_one_run_each(live)


def test_the_end_of_an_unrelated_job_with_the_same_id_is_no_witness(project, slurm):
    other = slurm.run("sbatch", "--parsable", "--array=0", "-o", os.devnull, "--wrap=exit 1")
    wait_until_drained(slurm)
    project.configure(LIVENESS=IMPATIENT | {"GRACE_SECONDS": 600})
    project.add(1, partition="closed")
    project.run("start")

    project.collection.update_one({}, {"$set": {"attempts.0.jobs.0.id": other}})

    assert project.counts() == {"PENDING": 1}


def test_a_requeued_job_runs_again_as_a_new_attempt(project, slurm):
    project.add([{"wait": True}] * 2 + [{}], slurm={"experiments_per_job": 3}, partition="low")
    project.run("start")
    project.wait_for_runs(1, 2)
    project.wait_for_state("COMPLETED", 3)

    def fail_node():
        node = project.document()["attempts"][-1]["node"]
        slurm.run("scontrol", "update", f"NodeName={node}", "State=DOWN", "Reason=test")

    for runs, requeue in enumerate(
        (lambda: slurm.run("scontrol", "requeue", project.task()), slurm.preempt, fail_node)
    ):
        requeue()

        def runs_again(times=runs + 2):
            assert set(project.counts()) <= {"PENDING", "RUNNING", "COMPLETED"}
            return len(project.runs(1)) == len(project.runs(2)) == times

        wait_for(runs_again, timeout=120)
    project.open_gate()
    project.wait_for_counts(COMPLETED=3)

    attempts = project.document()["attempts"]
    assert [attempt["state"] for attempt in attempts] == ["REQUEUED"] * 3 + ["COMPLETED"]
    assert attempts[1]["outcome"]["cause"] == "preempted"
    assert len({attempt["seed"] for attempt in attempts}) == 1
    assert len(project.runs(3)) == 1
    assert [part["steps"] for part in project.collection.database["sweep.metrics"].find({"run_id": 1})] == [[0]]


def test_requeueing_a_finished_task_repeats_a_failure_but_never_a_success(project, slurm):
    project.configure(JOBS_USE_DATABASE=False)
    project.add([{}, {"act": "raise"}], slurm={"experiments_per_job": 2})
    project.run("start")
    project.wait_for_counts(COMPLETED=1, FAILED=1)
    wait_until_drained(slurm)

    slurm.run("scontrol", "requeue", project.task(2))
    wait_for(lambda: project.counts() == {"COMPLETED": 1, "FAILED": 1} and len(project.document(2)["attempts"]) == 2)

    assert [len(project.runs(n)) for n in (1, 2)] == [1, 2]


def test_a_job_that_ends_while_the_queue_answers_keeps_its_result(project, slurm, stand_ins):
    project.configure(JOBS_USE_DATABASE=False, LIVENESS=IMPATIENT)
    project.add([{"wait": True}])
    project.run("start")
    project.wait_for_runs(1)
    stand_ins.script("squeue", f'touch "{project.folder}/gate"; while [ "$(real -h)" ]; do sleep 0.1; done; real "$@"')

    project.look()

    assert project.document()["status"] == "COMPLETED"


def test_looks_during_a_slow_submission_leave_it_alone(project, slurm, stand_ins):
    project.configure(LIVENESS=IMPATIENT, SCHEDULER_TIMEOUT=120)
    project.add(2)
    stand_ins.script("sbatch", f'until [ -e "{project.folder}/gate" ]; do sleep 0.1; done; real "$@"')

    with ThreadPoolExecutor() as pool:
        start = pool.submit(project.run, "start")
        wait_for(lambda: stand_ins.calls("sbatch"))
        looks_past_the_grace_period(project, {"PENDING": 2})
        project.open_gate()
        start.result()

    finishes_with_one_run_each(project)


def test_scheduler_calls_do_not_grow_and_are_none_when_nothing_is_in_flight(project, slurm, stand_ins):
    commands = ("squeue", "sacct", "scontrol", "scancel", "sbatch")
    project.configure(MAX_ARRAY_SIZE=5)
    project.add(40, partition="closed")

    def calls_of_a_look():
        stand_ins.watch(*commands)
        project.look()
        counts = {command: len(stand_ins.calls(command)) for command in commands}
        for command in commands:
            stand_ins.remove(command)
        return {command: count for command, count in counts.items() if count}

    assert calls_of_a_look() == {}
    project.run("start", "-n", "1")
    for_one = calls_of_a_look()
    project.run("start")
    assert calls_of_a_look() == for_one
    assert set(for_one) <= {"squeue", "scontrol"}
    project.run("cancel", "-y")
    assert calls_of_a_look() == {}
