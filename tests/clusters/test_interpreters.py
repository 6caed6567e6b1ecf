"""Containers and other environments, through a real Slurm."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.clusters.steps import wait_for_outcomes
from tests.support import need, need_program
from tests.support.environments import make_environment
from tests.support.project import is_alive

COMPLETED = ("COMPLETED", None)
WHERE = """
import os, sys
from seml_like import Experiment

ex = Experiment()
ex.add_config(added_in=sys.prefix)

@ex.automain
def main(n):
    return [sys.prefix, os.environ.get("ACTIVATED")]
"""


@pytest.fixture
def container(project, bare_python, tmp_path):
    """An image file that holds one file of its own. This machine's Python is bound into it."""
    apptainer = need_program("apptainer")
    wanted = ("/usr", "/bin", "/lib", "/lib64", sys.base_prefix, sys.prefix)
    binds = [str(folder) for folder in (*wanted, Path(bare_python).parents[1]) if os.path.exists(folder)]
    root = tmp_path / "root"
    for folder in ("/dev", "/etc", "/proc", "/sys", "/tmp", "/var/tmp", *binds):
        (root / folder.lstrip("/")).mkdir(parents=True, exist_ok=True)
    (root / "inside-the-image").touch()
    subprocess.run([apptainer, "--silent", "build", project.folder / "env.sif", root], check=True, timeout=120)
    options = ["--userns", "--no-home", "--no-mount", "tmp,cwd", "--bind", ",".join(binds)]
    return {"image": "env.sif", "options": options, "python": bare_python}


def test_a_container_resolves_and_runs_the_script_and_a_kill_inside_gets_its_cause(project, slurm, container):
    need(slurm.limits_memory, "memory limits need the memory controller of cgroup v1")
    script = project.folder / "train.py"
    marked = "ex = Experiment()\nex.add_config(payload=os.path.exists('/inside-the-image'))"
    script.write_text(script.read_text().replace("ex = Experiment()", marked))
    configs = [{"wait": True}, {"act": "sigkill"}, {"act": "oom"}, {"wait": True}]

    project.run("add", project.write_sweep(configs, seml={"container": container}, mem="300M"), "start")
    project.wait_for_runs(1, 4)

    assert project.document(1)["config"]["payload"] is True
    assert Path(f"/proc/{project.runs(1)[0]}/root/inside-the-image").exists()
    project.run("cancel", "-id", "4", "-y")
    assert not is_alive(project.runs(4)[0])
    project.open_gate()
    killed = [("KILLED", "signal"), ("KILLED", "out_of_memory")]
    wait_for_outcomes(project, COMPLETED, *killed, ("INTERRUPTED", "cancelled"))
    assert project.document(2)["outcome"]["signal"] == signal.SIGKILL
    assert project.document(1)["result"] == {"n": 1, "payload": True}


def test_tasks_in_a_container_with_a_clean_environment_know_their_rank(project, slurm, container):
    container["options"].append("--cleanenv")

    project.run("add", project.write_sweep(1, seml={"container": container}, nodes=2, ntasks=2), "start")

    wait_for_outcomes(project, COMPLETED)
    assert (len(project.runs(1)), project.document()["outcome"]["exit_code"]) == (2, 0)


def test_another_python_and_a_conda_environment_serve_both_add_and_the_job(project, slurm, light, home):
    need_program("micromamba")
    plain, conda = Path(light["python"]).parents[1], home / "conda/envs/mine"
    make_environment(conda)
    for name, text in {"conda-meta/history": "", "etc/conda/activate.d/mark.sh": "export ACTIVATED=yes"}.items():
        (conda / name).parent.mkdir(parents=True)
        (conda / name).write_text(text)
    (project.folder / "train.py").write_text(WHERE)
    blocks = {"python.yaml": light, "conda.yaml": {"conda_environment": "mine"}}
    sweeps = [project.write_sweep(1, seml=block, name=name) for name, block in blocks.items()]

    # Only the shell of `add` knows where the environments are.
    project.run("add", *sweeps, env={"MAMBA_ROOT_PREFIX": home / "conda"})
    project.run("start")

    wait_for_outcomes(project, COMPLETED, COMPLETED)
    found = [[one["config"]["added_in"], *one["result"]] for one in map(project.document, (1, 2))]
    assert found == [[str(plain), str(plain), None], [str(conda), str(conda), "yes"]]
