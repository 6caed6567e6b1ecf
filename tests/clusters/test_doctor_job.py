"""`doctor --job`."""

import os
import signal
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from seml_like.operations.tools.doctor.probe_job import try_a_node
from seml_like.operations.tools.doctor.survey import survey
from seml_like.views.doctor.node import node_checks
from tests.clusters.doctoring import Report, make_python
from tests.support import REPOSITORY
from tests.support.project import QUICK, wait_until_drained
from tests.support.waiting import wait_for


@pytest.fixture
def folder(tmp_path, database, write_settings):
    """The one to test. It must be left as empty as it was found."""
    write_settings(QUICK)
    made = tmp_path / "it's $(mine) é"
    made.mkdir()
    logs = set(Path("/tmp").glob("seml-like-doctor_*"))
    yield made
    assert list(made.iterdir()) == []
    assert set(Path("/tmp").glob("seml-like-doctor_*")) <= logs


def on_node(folder, wait=120, **changes):
    """The job's checks alone, without the cost of two more processes."""
    here = survey(None)
    checks = node_checks(here, folder, wait, try_a_node(here, folder, changes, wait))
    assert all(check.remedy for check in checks if check.state != "ok")
    return {check.name: f"{check.state}: {check.detail} {check.remedy}" for check in checks}


def states(said):
    return [text.partition(":")[0] for text in said.values()]


@pytest.mark.parametrize("scheduler", ["slurm", "lsf"])
def test_a_node_that_sees_everything_says_so(cli, folder, write_settings, request, scheduler):
    request.getfixturevalue(scheduler)
    write_settings(QUICK | {"SCHEDULER": scheduler, "SETUP_COMMAND": "cd /usr"})

    report = Report(cli("doctor", "--job", "--json", cwd=folder).stdout)

    assert report.not_ok == {}
    assert list(report.states)[-5:] == ["job", "node folder", "node setup", "node interpreter", "node database"]
    assert str(folder) in report.says("node folder")
    assert ("ran on h1" if scheduler == "lsf" else "ran on n") in report.says("job")
    assert "reaches the database" in report.says("node database")


def test_a_node_that_sees_neither_the_folder_nor_the_interpreter_still_answers(neighbour, folder):
    hidden = neighbour.login_only
    python = make_python(hidden, REPOSITORY, sysconfig.get_path("purelib"))
    argv = [python, "-m", "seml_like", "doctor", "--job", "--json", "--folder", hidden]

    done = subprocess.run(argv, env=os.environ | {"SLURM_CONF": neighbour.conf}, capture_output=True)

    report = Report(done.stdout)
    assert report.not_ok == {"node folder": "broken", "node interpreter": "broken", "node database": "skipped"}
    assert (done.returncode, list(hidden.glob(".seml-like*"))) == (1, [])


def test_a_node_that_lacks_only_the_folder_is_not_blamed_for_more(neighbour, folder, monkeypatch):
    monkeypatch.setenv("SLURM_CONF", str(neighbour.conf))
    assert states(on_node(neighbour.login_only)) == ["ok", "broken", "ok", "ok"]


def test_a_closed_network_is_a_warning_and_a_missing_folder_shows_without_accounting(cli, island, folder):
    report = Report(cli("doctor", "--job", "--json", "--folder", folder).stdout)
    assert report.not_ok == {"accounting": "warning", "node database": "warning"}
    assert "ran on n" in report.says("job")
    assert "JOBS_USE_DATABASE" in report.says("node database")

    [(name, said)] = on_node(island.login_only).items()
    assert (name, "probably does not see that folder" in said) == ("node folder", True)


def test_an_lsf_host_that_does_not_see_the_job_script_is_told_by_the_exit_code(lsf, stand_ins, folder, write_settings):
    write_settings(QUICK | {"SCHEDULER": "lsf"})
    stand_ins.script("bsub", 'real "${@/job.sh/unseen.sh}"')
    [(name, said)] = on_node(folder).items()
    assert (name, "exit code 127" in said, "were not checked" in said) == ("node folder", True, True)


@pytest.mark.parametrize(
    ("setup", "expected", "words"),
    [
        ("no-module load cuda", ["ok", "ok", "warning", "ok", "ok"], "no-module: command not found"),
        ("echo no licence; exit 3", ["ok", "ok", "broken", "skipped", "skipped"], "ends the job: no licence"),
        ("PYTHONHOME=/no/such/folder", ["ok", "ok", "ok", "broken", "ok"], "cannot run seml-like"),
    ],
)
def test_a_faulty_setup_command_is_found(slurm, folder, write_settings, setup, expected, words):
    write_settings(QUICK | {"SETUP_COMMAND": setup, "JOBS_USE_DATABASE": False})
    said = on_node(folder)
    assert (states(said), words in " ".join(said.values())) == (expected, True)


@pytest.mark.parametrize(
    ("changes", "wait", "words"),
    [
        ({"partition": "absent"}, 120, "invalid partition"),
        ({"partition": "closed"}, 0.1, "gave no answer within"),
        ({"hold": True}, 120, "would never start: PENDING, JobHeldUser"),
    ],
)
def test_a_job_that_does_not_run_is_explained_and_leaves_the_queue(slurm, folder, changes, wait, words):
    said = on_node(folder, wait, **changes)
    assert (states(said), words in said["job"]) == (["broken"], True)
    wait_until_drained(slurm)


def test_a_job_whose_submission_got_no_reply_is_found_by_its_name_and_cancelled(slurm, stand_ins, folder):
    stand_ins.script("sbatch", 'real "$@" >/dev/null; echo "sbatch: error: Socket timed out" >&2; exit 1')
    assert "PENDING" in on_node(folder, 0.1, partition="closed")["job"]
    wait_until_drained(slurm)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_doctor_cancels_its_job(slurm, folder, number):
    argv = [sys.executable, "-m", "seml_like", "doctor", "--job", "--set", "partition=closed", "--set", "mem=77M"]
    with subprocess.Popen(
        argv, cwd=folder, stdout=subprocess.DEVNULL, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)
    ) as doctor:
        row = wait_for(lambda: slurm.run("squeue", "-h", "-o", "%P %m %l"))
        doctor.send_signal(number)
    assert (row, doctor.returncode) == ("closed 77M 5:00", 130)
    wait_until_drained(slurm)
