"""What only LSF has, end to end on its stand-ins."""

import os
import signal
from pathlib import Path

import pytest

from tests.clusters.steps import wait_for_outcomes, wait_for_silence
from tests.support.project import parent_of
from tests.support.waiting import wait_for

pytestmark = pytest.mark.parametrize("back_end", ["lsf"], indirect=True)


def test_a_silent_job_lives_in_every_state_short_of_its_end(back_end, project, light):
    fake = back_end.fake
    back_end.start(project.write_sweep([{"wait": True}], seml=light, time="10:00:00", hold=True))
    element = back_end.element(1)

    def assert_alive(stat, state):
        looks = [project.look(), project.look()]
        assert (fake.stat(*element), project.document()["status"]) == (stat, state)
        assert [seen.warnings + seen.unconfirmed for seen in looks] == [[], []]

    assert_alive("PSUSP", "PENDING")
    back_end.resume(1)
    project.wait_for_runs()
    project.wait_for_state("RUNNING")
    back_end.suspend(1)
    wait_for_silence(project, 1)
    assert_alive("USUSP", "RUNNING")
    # The stand-in's host lets a job go on in UNKWN, so it has to stay as silent as a host that is cut off.
    host = parent_of(parent_of(parent_of(project.runs()[0])))
    assert b"fake_lsf/host.py" in Path(f"/proc/{host}/cmdline").read_bytes()
    os.kill(host, signal.SIGSTOP)
    try:
        for stat in ("SSUSP", "UNKWN", "ZOMBI"):
            fake.set_stat(*element, stat)
            assert_alive(stat, "RUNNING")
        fake.terminate(*element, "TERM_ZOMBIE")
    finally:
        os.kill(host, signal.SIGCONT)

    wait_for(lambda: fake.stat(*element) == "EXIT")
    # By now bjobs has forgotten the job, and only an older event file has it.
    fake.forget_finished()
    wait_for_outcomes(project, ("KILLED", "node_failure"))
    assert project.status()["causes"] == {"node_failure": 1}


def test_an_option_with_no_translation_is_named_before_anything_is_recorded(back_end, project, light):
    fine = project.write_sweep(1, seml=light, name="fine.yaml")
    slurm = {"bsub_options": {"G": "vision"}}
    odd = project.write_sweep([{"payload": 1}], seml=light, slurm=slurm, qos="high", gres="gpu:2", partition="closed")

    done = project.run("add", fine, odd, "start", check=2)

    assert "qos=high" in done.stderr
    assert [(one["status"], one["attempts"]) for one in project.collection.find()] == [("STAGED", [])] * 2
    assert (back_end.fake.jobs(), project.run_folders()) == ({}, [])

    project.run("start", "-id", "2", "--set", "qos=")
    [job] = back_end.fake.jobs().values()
    assert [job["options"][name] for name in ("-q", "-M", "-W", "-G")] == [["closed"], ["500MB"], ["10"], ["vision"]]
    assert job["options"]["-gpu"][0].startswith("num=2")
