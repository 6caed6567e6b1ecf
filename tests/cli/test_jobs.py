"""hold, release, queue and start-jupyter, on a real Slurm."""

import json
import sys

from seml_like.util.xdg import data_dir
from tests.support.seml_dump import restore


def states(run, *words):
    rows = run("queue", "--json", *words).json["jobs"]
    return {one: row["reason"] == "JobHeldUser" for row in rows for one in row["ids"]}


def test_hold_and_release_act_on_tasks_and_name_those_who_share_them(run, project, slurm, stand_ins):
    path = project.write_sweep(5, slurm={"experiments_per_job": 2}, partition="closed")
    run("sweep", "add", path, "start", "-n", 4, "start", "-l", "-nw")
    job = project.task(3).partition("_")[0]

    said = run("sweep", "hold", "-id", "3,5").err

    assert "Held 1 experiment (id 3)" in said
    assert "Experiment 4 is held too, as it shares a task" in said
    assert "Experiment 5 does not wait in a scheduler's queue" in said
    assert states(run) == {1: False, 2: False, 3: True, 4: True}
    assert run("queue", f"{job}_1").out.splitlines()[1].split()[:4] == ["sweep", job, "1", "3-4"]
    run("sweep", "release", "-b", 1)
    assert states(run, job) == dict.fromkeys(range(1, 5), False)
    assert states(run, "-s", "RUNNING") == states(run, int(job) + 1) == {}

    stand_ins.reply("squeue", stderr="slurm_load_jobs error: Socket timed out", code=1)
    assert "Socket timed out" in run("sweep", "hold", code=3).err
    project.collection.update_many({"_id": {"$lt": 5}}, {"$set": {"attempts.0.owner": "colleague"}})
    assert states(run) == {}
    (row,) = run("sweep", "queue", "--all", "--json", code=3).json["jobs"]
    assert (row["owner"], row["state"], row["ids"]) == ("colleague", "unknown", [1, 2, 3, 4])


def test_a_job_that_seml_submitted_can_be_held(run, project, slurm):
    job = slurm.run(
        "sbatch", "--parsable", "-p", "closed", "-J", "old", "--array=0-3", "-o", "/dev/null", "--wrap=true"
    )
    restore(project, job)

    assert "Held 1 experiment (id 4)" in run("sweep", "hold").err

    assert set(slurm.run("squeue", "-h", "-o", "%r").split()) == {"JobHeldUser"}
    assert states(run, "-s", "PENDING") == {4: True}


def test_the_scheduler_log_stands_in_for_a_task_that_never_reached_its_script(run, project, slurm):
    project.configure(SETUP_COMMAND="echo no such module >&2; exit 1")
    run("sweep", "add", project.write_sweep(1), "start")
    project.wait_for_counts(KILLED=1)

    assert run("sweep", "print-output").out == run("sweep", "print-output", "--slurm").out == "no such module\n"


def test_jupyter_runs_with_its_template_and_only_the_user_can_read_its_token(
    run, slurm, stand_ins, write_settings, tmp_path, monkeypatch
):
    # As in seml's own settings.
    template = {"job-name": "jupyter", "output": "jupyter-%j.out", "gres": None, "mem": "300M"}
    write_settings({"SBATCH_OPTIONS_TEMPLATES": {"JUPYTER": template}, "SETUP_COMMAND": "TOKEN=abc"})
    lines = (
        "See https://example.org/news",
        "[I ServerApp] Jupyter Server is running at:",
        "[I] http://n1:8889/$1?token=$TOKEN",
    )
    stand_ins.script(
        "jupyter", "touch started; " + "".join(f'echo "{line}" >&2; ' for line in lines) + "exec sleep 300"
    )
    monkeypatch.chdir(tmp_path)

    said = run("start-jupyter", "--lab", "-sb", '{"cpus-per-task": 3}', "--set", "time=7")

    assert said.out == "http://n1:8889/lab?token=abc\n"
    assert slurm.run("squeue", "-h", "-o", "%T %c %m %l") == "RUNNING 3 300M 7:00"
    assert (data_dir() / "jupyter").stat().st_mode & 0o077 == 0
    assert [path.name for path in tmp_path.iterdir()] == ["started"]

    stand_ins.script("jupyter", f"{sys.executable} -m no_notebook")
    assert "No module named no_notebook" in run("start-jupyter", code=1).err
    assert "Invalid partition" in run("start-jupyter", "--set", "partition=none", code=1).err


def test_the_same_commands_work_under_lsf(run, project, lsf, stand_ins):
    project.configure(SCHEDULER="lsf", SBATCH_OPTIONS_TEMPLATES={"JUPYTER": {"gres": None}})
    stand_ins.script("jupyter", "echo 'It is running at: http://n1:8888/tree'; exec sleep 300")

    run("sweep", "add", project.write_sweep(2, partition="closed"), "start", "hold", "-id", 2)

    assert [(row["ids"], row["state"]) for row in run("queue", "--json").json["jobs"]] == [
        ([1], "PEND"),
        ([2], "PSUSP"),
    ]
    assert [row["state"] for row in run("sweep", "release", "queue", "--json").json["jobs"]] == ["PEND"]
    assert json.loads(run("start-jupyter", "--json").out)["url"] == "http://n1:8888/tree"
