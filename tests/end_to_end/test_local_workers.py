"""`start --local` and `launch-worker`."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import gridfs

from tests.support.environments import make_environment
from tests.support.project import COLLECTION, is_alive, wait_until_drained
from tests.support.waiting import wait_for


@contextmanager
def worker(project, *args):
    argv = [sys.executable, "-m", "seml_like", COLLECTION, "start", "--local", *args]
    with subprocess.Popen(argv, stderr=subprocess.PIPE, text=True, start_new_session=True) as process:
        try:
            yield process
        finally:
            process.kill()


def test_ctrl_c_leaves_nothing_running(project):
    project.add([{"wait": True}, {"wait": True, "stubborn": True}, {}])

    with worker(project, "--workers", "2") as process:
        project.wait_for_runs(1, 2)
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(60) == 130
        assert "Traceback" not in process.stderr.read()

    assert [found["status"] for found in project.collection.find()] == ["INTERRUPTED", "INTERRUPTED", "STAGED"]
    assert not is_alive(project.runs(2)[0])


def test_a_killed_worker_takes_its_script_along_and_the_next_one_goes_on(project):
    project.configure(LIVENESS={"HEARTBEAT_SECONDS": 600, "GRACE_SECONDS": 600})
    project.add([{"wait": True}, {}])
    with worker(project) as process:
        project.wait_for_runs(1)
        process.kill()
    wait_for(lambda: not is_alive(project.runs(1)[0]))

    status = project.status()
    project.run("launch-worker")

    assert status["causes"] == {"signal": 1}
    assert "launch-worker" in status["waiting"][0]["reason"]
    assert project.counts() == {"KILLED": 1, "COMPLETED": 1}


def test_two_workers_share_the_work(project):
    project.add(4)
    project.run("start", "--local", "--no-worker")

    with ThreadPoolExecutor() as pool:
        list(pool.map(project.run, ["launch-worker"] * 2))

    assert project.counts() == {"COMPLETED": 4}
    assert [len(project.runs(n)) for n in range(1, 5)] == [1] * 4
    assert project.run_folders() == []


def test_a_worker_steals_from_the_queue_and_frees_the_task(project, slurm):
    project.add(2, partition="closed")
    project.run("start")

    project.run("launch-worker", "--steal-slurm")

    assert project.counts() == {"COMPLETED": 2}
    wait_until_drained(slurm)


def test_a_run_is_stored_in_sacreds_shape_with_late_imports_frozen_and_data_in_reach(project):
    (project.folder / "late.py").write_text("VALUE = 'frozen'\n")
    (project.folder / "data.txt").write_text("data")
    (project.folder / "train.py").write_text(
        "import os, pathlib, seml_like\nex = seml_like.Experiment()\n"
        "@ex.automain\ndef main(n, _run):\n"
        "    import late\n"
        "    print('to the console')\n"
        "    _run.info['gpus'] = os.environ['CUDA_VISIBLE_DEVICES']\n"
        "    _run.log_scalar('loss', 0.25)\n"
        "    _run.add_artifact(pathlib.Path(__file__).with_name('data.txt'))\n"
        "    return late.VALUE\n"
    )
    project.add(1)
    (project.folder / "late.py").write_text("VALUE = 'edited'\n")

    assert "to the console" in project.run("start", "--local", "-o", "-wg", "3").stdout

    document, database = project.document(), project.collection.database
    assert (document["result"], document["info"]["gpus"]) == ("frozen", "3")
    assert document["start_time"] <= document["heartbeat"] == document["stop_time"]
    assert document["info"]["metrics"] == [{"name": "loss", "id": str(database["sweep.metrics"].find_one()["_id"])}]
    assert [name for name, _ in document["experiment"]["sources"]] == ["late.py", "train.py"]
    assert gridfs.GridFS(database).get(document["artifacts"][0]["file_id"]).read() == b"data"


EDITABLE_INSTALL = """
import importlib.util, sys
class Finder:
    def find_spec(name, path, target=None):
        return importlib.util.spec_from_file_location(name, {init!r}) if name == "tool" else None
sys.meta_path.append(Finder)
"""
LATE_IMPORTS = """
import sys, seml_like, tool
sys.path.append("lib")
ex = seml_like.Experiment()
@ex.automain
def main(n):
    import late, tool.part
    return [tool.VALUE, tool.part.VALUE, late.VALUE]
"""


def test_late_imports_from_added_folders_and_editable_installs_are_frozen(project, tmp_path):
    def write_modules(value):
        for name in ("libs/tool/__init__.py", "libs/tool/part.py", "lib/late.py"):
            (project.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (project.folder / name).write_text(f"VALUE = {value!r}")

    python = make_environment(tmp_path / "env")
    finder = EDITABLE_INSTALL.format(init=str(project.folder / "libs/tool/__init__.py"))
    site_packages = next(tmp_path.glob("env/lib/*/site-packages"))
    (site_packages / "editable_finder.py").write_text(finder)
    (site_packages / "editable.pth").write_text("import editable_finder\n")
    (project.folder / "train.py").write_text(LATE_IMPORTS)
    write_modules("frozen")
    project.add(1, seml={"python": python})
    write_modules("edited since")

    project.run("start", "--local")

    assert project.document()["result"] == ["frozen"] * 3


def test_a_filter_on_the_state_does_not_lose_what_it_launched(project):
    project.add(1)

    project.run("start", "--local", "-fd", '{"status": "STAGED"}')

    assert project.counts() == {"COMPLETED": 1}
