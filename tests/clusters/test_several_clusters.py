"""One collection and one settings file, used from several clusters. The two Slurms share a real slurmdbd."""

import sys

import pytest

from tests.clusters.steps import kill_runner, outcomes, wait_for_outcomes, wait_for_silence
from tests.support.project import COLLECTION, wait_until_drained

RUNNING = ("RUNNING", None)

SUBMITTER = f"""
import os, subprocess
from seml_like import Experiment

ex = Experiment()

@ex.automain
def main(n):
    if n == 1:
        start = [{sys.executable!r}, "-m", "seml_like", {COLLECTION!r}, "start", "--set", "mem=400M"]
        subprocess.run(start, check=True, env=os.environ | {{"CUDA_VISIBLE_DEVICES": "3"}})
    return {{name: os.environ.get(name) for name in ("SLURM_MEM_PER_CPU", "CUDA_VISIBLE_DEVICES")}}
"""


def test_one_sweep_runs_on_slurm_lsf_and_locally_with_the_defaults_of_where_it_starts(project, slurm, lsf, light):
    def site(partition, cpus, **more):
        templates = {"WIDE": {"cpus-per-task": cpus}}
        options = {"sbatch_options": {"partition": partition}}
        return {"SLURM_DEFAULT": options, "SBATCH_OPTIONS_TEMPLATES": templates, **more}

    project.configure(
        CLUSTERS={
            "lab": site("low", 2, SETUP_COMMAND='echo "$MODULEPATH $MINE" > on-lab'),
            "pond": site("gpu", 3, SETUP_COMMAND='echo "$MODULEPATH $MINE" > on-pond', SCHEDULER="lsf"),
        }
    )
    sweep = project.write_sweep(3, seml=light, slurm={"sbatch_options_template": "WIDE"})

    project.run("add", sweep, "start", "-id", "1", env={"MODULEPATH": "/lab", "MINE": "kept"})
    project.run("start", "-id", "2", "start", "--local", "--cluster", "pond", env={"MODULEPATH": "/pond"})
    project.wait_for_state("COMPLETED", 1, 2, 3)

    attempts = [project.document(n)["attempts"][-1] for n in (1, 2, 3)]
    assert [attempt["scheduler"] for attempt in attempts] == ["slurm", "lsf", "local"]
    assert slurm.run("squeue", "-h", "-t", "all", "-j", project.task(1), "-o", "%P %c %m") == "low 2 500M"
    [job] = lsf.jobs().values()
    assert [job["options"][name] for name in ("-q", "-n", "-M")] == [["gpu"], ["3"], ["500MB"]]
    assert [len(project.runs(n)) for n in (1, 2, 3)] == [1, 1, 1]
    # The shell of `add` describes the first cluster's software, which the second does not have.
    assert [(project.folder / name).read_text() for name in ("on-lab", "on-pond")] == ["/lab kept\n", "/pond kept\n"]


def test_each_experiment_is_judged_only_by_its_own_cluster(project, slurm, neighbour, light, monkeypatch):
    project.configure(LIVENESS={"HEARTBEAT_SECONDS": 1, "GRACE_SECONDS": 0})
    on_neighbour = {"SLURM_CONF": neighbour.conf}
    project.run("add", project.write_sweep([{"wait": True}] * 2, seml=light), "start", "-id", "1")
    project.run("start", env=on_neighbour)
    project.wait_for_runs(1, 2)
    project.wait_for_state("RUNNING", 1, 2)

    # Both fall silent, and only one is dead.
    slurm.run("scontrol", "suspend", project.task(1))
    kill_runner(project, 2)
    wait_until_drained(neighbour)
    wait_for_silence(project, 1)
    wait_for_silence(project, 2)

    [warning] = project.status()["warnings"]
    assert ("cluster neighbour@" in warning, outcomes(project)) == (True, [RUNNING, RUNNING])
    [warning] = project.status(env=on_neighbour)["warnings"]
    assert "cluster lab@" in warning
    monkeypatch.setenv("SLURM_CONF", str(neighbour.conf))
    wait_for_outcomes(project, RUNNING, ("KILLED", "signal"))
    assert (project.look().unconfirmed, outcomes(project)[0]) == ([], RUNNING)


def test_jobs_sent_to_another_cluster_are_asked_about_and_cancelled_there(project, slurm, neighbour, light):
    project.configure(LIVENESS={"HEARTBEAT_SECONDS": 1, "GRACE_SECONDS": 0})
    slurm_block = {"max_simultaneous_jobs": 1}
    sweep = project.write_sweep([{"wait": True}] * 2, seml=light, slurm=slurm_block, clusters="neighbour")

    project.run("add", sweep, "start")
    project.wait_for_runs(1)
    project.wait_for_state("RUNNING", 1)

    assert (slurm.run("squeue", "-h"), len(neighbour.run("squeue", "-h", "-r").splitlines())) == ("", 2)
    assert [project.counts(), project.counts(), project.look().warnings] == [{"RUNNING": 1, "PENDING": 1}] * 2 + [[]]
    project.run("cancel", "-id", "2", "-y")
    assert neighbour.run("squeue", "-h", "-o", "%i") == project.task(1)
    kill_runner(project, 1)
    wait_for_outcomes(project, ("KILLED", "signal"), ("INTERRUPTED", "cancelled"))


@pytest.mark.parametrize("back_end", ["slurm", "lsf"], indirect=True)
def test_an_experiment_submits_another_that_inherits_nothing_of_its_job(back_end, project, light):
    (project.folder / "train.py").write_text(SUBMITTER)
    sweep = project.write_sweep(2, seml=light, time="10:00:00", mem=None, **{"mem-per-cpu": "600M"})

    project.run("add", sweep, "start", "-id", "1")

    wait_for_outcomes(project, ("COMPLETED", None), ("COMPLETED", None))
    assert project.document(1)["result"]["SLURM_MEM_PER_CPU"] == ("600" if back_end.name == "slurm" else None)
    assert project.document(2)["result"] == {"SLURM_MEM_PER_CPU": None, "CUDA_VISIBLE_DEVICES": None}
    assert project.task(1) != project.task(2)
