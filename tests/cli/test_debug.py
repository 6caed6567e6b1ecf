"""`--debug`, with a real pdb on a real terminal."""

import os
import re
import socket
import sys
from importlib.util import find_spec

import pexpect
import pytest

from tests.support import need
from tests.support.waiting import wait_for

SCRIPT = """
import os, seml_like
from sacred.observers import FileStorageObserver
ex = seml_like.Experiment()
ex.observers.append(FileStorageObserver("observed"))

@ex.automain
def main(_run, n):
    _run.log_scalar("loss", 1)
    ex.checkpoints.save(1, "state")
    where = [os.environ.get(name) for name in ("SLURM_JOB_PARTITION", "FROM_SETUP", "OMP_NUM_THREADS")]
    raise ValueError(f"experiment {n} is broken")
"""


def spawn(*words):
    return pexpect.spawn(sys.executable, ["-m", "seml_like", "sweep", *words], timeout=120, encoding="utf-8")


def is_interrupted(terminal):
    """Python misses a Ctrl-C that comes between its prompt and its read, so it may take another."""
    terminal.sendintr()
    return terminal.expect_exact([pexpect.TIMEOUT, "KeyboardInterrupt"], timeout=5)


@pytest.mark.parametrize(
    ("words", "seen"),
    [
        ("start --debug --local -wc 3", "[1, None, None, '3']"),
        ("launch-worker -d -wc 3", "[2, None, None, '3']"),
        ("start -d -id 2 --set partition=low", "[2, 'low', 'yes', '1']"),
    ],
)
def test_a_debug_run_opens_pdb_and_records_nothing(run, project, request, monkeypatch, words, seen):
    if "--set" in words:
        request.getfixturevalue("slurm")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    project.configure(SETUP_COMMAND="FROM_SETUP=yes")
    (project.folder / "train.py").write_text(SCRIPT)
    run("sweep", "add", project.write_sweep(2, requeue=True), "start", "-l", "-nw", "-id", 2)
    before = list(project.collection.find())

    with spawn(*words.split()) as terminal:
        terminal.expect_exact("(Pdb)")
        wait_for(lambda: is_interrupted(terminal))
        terminal.expect_exact("(Pdb)")
        terminal.sendline("p [n, *where]")
        terminal.expect_exact(f"{seen}\r\n(Pdb)")
        terminal.sendline("quit")
        terminal.expect(pexpect.EOF)

    assert (terminal.exitstatus, "(Pdb)" in terminal.before) == (1, False)
    project.look()
    assert list(project.collection.find()) == before
    assert project.collection.database["sweep.metrics"].count_documents({}) == 0
    left = [*project.folder.glob("logs/.seml-like/debug-*"), *project.folder.glob("observed/*")]
    assert left + list(project.folder.rglob("checkpoints")) == []


def test_the_debug_server_waits_on_loopback_before_the_script_runs(run, project):
    need(find_spec("debugpy"), "debugpy is not installed")
    run("sweep", "add", project.write_sweep(1))

    with spawn("start", "--local", "--debug-server") as terminal:
        terminal.expect(re.compile(r"to 127\.0\.0\.1:(\d+)\."))
        with socket.create_connection(("127.0.0.1", int(terminal.match[1])), timeout=60) as client:
            assert client.recv(14) == b"Content-Length"
        terminal.sendintr()
        terminal.expect(pexpect.EOF)

    assert (project.runs(1), project.document()["status"]) == ([], "STAGED")


def test_refusals(run, database, write_settings):
    database.c.insert_one({"_id": 1, "status": "COMPLETED"})
    assert "No experiment to debug" in run("c", "start", "-d", code=1).err

    write_settings({"SCHEDULER": "lsf", "LOGIN_NODE_NAMES": [os.uname().nodename]})
    assert "bsub -Is" in run("c", "start", "-d", code=2).err
    for words in ("start -l", "start -l -d", "launch-worker"):
        assert "LOGIN_NODE_NAMES" in run("c", *words.split(), code=2).err
    run("c", "start", "-l", "-nw")
