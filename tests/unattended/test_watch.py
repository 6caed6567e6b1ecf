"""`watch`: what it submits, when it ends, and how it bears outages."""

import errno
import json
import os
import pty
import shlex
import shutil
import subprocess
import sys
from contextlib import suppress

import pytest

from seml_like.model.transitions import MOST_REFUSALS
from seml_like.views.problems import problem_text
from tests.support.project import Project
from tests.support.waiting import wait_for
from tests.unattended.tools import OVER_QUOTA, SECRET, chat_server, one_round, scancel, watching

NO_CONTROLLER = "sbatch: error: Batch job submission failed: Unable to contact slurm controller (connect failure)\n"


def test_it_submits_what_a_quota_held_back_and_bounds_refusals(project, slurm, stand_ins):
    project.add(3, partition="closed")
    stand_ins.reply("sbatch", stderr=OVER_QUOTA, code=1)
    project.run("start", "-id", "1-2", check=1)
    assert not one_round(project).ended

    stand_ins.reply("sbatch", stderr=NO_CONTROLLER, code=1)
    assert not one_round(project, {"_id": 1}).ended
    assert [one_round(project, {"_id": 2}).ended for _ in range(MOST_REFUSALS)] == [False, False, True]
    stand_ins.remove("sbatch")
    one_round(project)

    assert [project.document(n)["status"] for n in (1, 2, 3)] == ["PENDING", "STAGED", "STAGED"]
    scancel(project, slurm, 1)
    report = json.loads(project.run("watch", "--json", check=1).stdout)
    notes = [row["note"] for row in report["incomplete"]]
    assert (report["ended"], report["causes"]) == (True, {"cancelled": 1})
    assert (notes[0], notes[2]) == ("no retry rule", "not submitted; use `start`")
    assert "connect failure" in notes[1]


def test_a_quota_does_not_lift_the_limit_on_simultaneous_jobs(project, slurm, stand_ins):
    project.add(6, slurm={"max_simultaneous_jobs": 1}, partition="closed")
    stand_ins.script("sbatch", f'((call == 2)) && real "$@" && exit; printf %s {shlex.quote(OVER_QUOTA)} >&2; exit 1')
    project.run("start")
    stand_ins.remove("sbatch")

    assert (one_round(project).ended, project.counts()) == (False, {"PENDING": 3, "STAGED": 3})

    project.run("cancel", "-id", "1-3", "-y")
    one_round(project)
    assert project.counts() == {"INTERRUPTED": 3, "PENDING": 3}


def test_a_refusal_in_unknown_words_is_kept_and_bounded(project, slurm, stand_ins):
    project.add(1)
    stand_ins.reply("sbatch", stderr="sbatch: error: Your project has no core hours left\n", code=1)

    project.run("start", "watch", "--interval", "0.2", check=1)

    assert len(stand_ins.calls("sbatch")) == MOST_REFUSALS
    assert "no core hours left" in project.status()["waiting"][0]["reason"]
    assert "nothing to watch" in project.run("watch", "-b", "9", check=2).stderr


def test_time_outs_and_a_full_disk_are_no_refusals(project, slurm, stand_ins, monkeypatch):
    def no_room(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    project.add(1, partition="closed")
    stand_ins.reply("sbatch", stderr="sbatch: error: Batch job submission failed: Socket timed out\n", code=1)
    project.run("start", check=1)
    wait_for(lambda: one_round(project) and len(stand_ins.calls("sbatch")) > MOST_REFUSALS)
    project.wait_for_counts(STAGED=1)
    stand_ins.remove("sbatch")
    with monkeypatch.context() as patch:
        patch.setattr("seml_like.operations.launch.start.write_plan", no_room)
        assert all("No space left" in one_round(project).trouble[0] for _ in range(MOST_REFUSALS))

    one_round(project)

    assert project.counts() == {"PENDING": 1}


def test_a_batch_starts_after_another_and_one_that_never_can_does_not_keep_it_waiting(project, slurm):
    sweeps = [project.write_sweep(1, name="1.yaml", partition="closed")] + [
        project.write_sweep([{"n": n}], seml={"after": {"batch": n - 1}}, name=f"{n}.yaml") for n in (2, 3)
    ]
    said = project.run(*(word for sweep in sweeps for word in ("add", sweep)), "start").stderr
    assert "waiting for batch 1 to complete" in said
    assert not one_round(project).ended
    scancel(project, slurm, 1)

    output = project.run("watch", check=1).stdout

    assert "waits for batch 1, which cannot complete: experiment 1 is KILLED" in output
    assert [waiting["stuck"] for waiting in project.status()["waiting"]] == [True, True]
    project.run("retry", "--set", "partition=main", "watch", "--interval", "0.5")
    first, second, third = map(project.document, (1, 2, 3))
    assert first["stop_time"] <= second["start_time"] <= second["stop_time"] <= third["start_time"]


def test_it_gives_up_only_when_told_and_cancels_only_when_told(project, slurm, stand_ins):
    project.add(1, partition="closed")
    project.run("start", "watch", "--once")
    stand_ins.reply("squeue", stderr="slurm_load_jobs error: Unable to contact slurm controller")

    assert "Unable to contact" in project.run("watch", "--once", check=3).stderr
    assert project.run("watch", "-fd", '{"config.n": {"$nonsense": 1}}', check=False).returncode in (1, 2)
    assert "add --give-up-after" in project.run("watch", "--cancel-on-give-up", check=2).stderr
    done = project.run("watch", "--interval=0.1", "--give-up-after=0.5", "--json", check=3)
    assert json.loads(done.stdout)["counts"]["PENDING"] == 1
    assert "No job was cancelled" in done.stderr
    project.run("watch", "--interval=0.1", "--give-up-after=0.5", "--cancel-on-give-up", check=3)
    assert project.document()["status"] == "INTERRUPTED"


@pytest.fixture
def fragile_project(tmp_path, cli, write_settings, own_mongod):
    return Project(tmp_path / "project", cli, write_settings, own_mongod.database)


def test_it_rides_out_the_database_and_can_stop_jobs_without_it(fragile_project, own_mongod, slurm):
    project = fragile_project
    project.add(2, partition="closed")
    project.run("start")
    with (
        watching(project, "-id", "1", name="patient") as patient,
        watching(project, "-id", "2", "--give-up-after=1", "--cancel-on-give-up", name="hasty") as hasty,
    ):
        for experiment_id, watcher in enumerate((patient, hasty), 1):
            slurm.run("scontrol", "hold", project.task(experiment_id))
            watcher.wait_for_text(f"Experiment {experiment_id} PENDING: ")
        tasks = [project.task(1), project.task(2)]
        own_mongod.stop()
        assert hasty.finish() == 3
        assert "Told experiment 2 to stop." in hasty.output
        patient.wait_for_text("Warning: ")
        slurm.run("scontrol", "update", "PartitionName=closed", "State=UP")
        slurm.run("scontrol", "release", *tasks)
        own_mongod.start()
        assert patient.finish() == 0
    project.wait_for_counts(COMPLETED=1, INTERRUPTED=1)
    assert project.runs(2) == []


def test_a_failing_webhook_stops_nothing_and_its_message_is_sent_later(project, slurm):
    project.add(1, partition="closed")
    project.run("start")
    scancel(project, slurm, 1)
    with chat_server() as chat:
        project.configure(WEBHOOK_URL=chat.url + " with a space")
        invalid = one_round(project)
        project.configure(WEBHOOK_URL=chat.url)
        chat.status = 500
        refused = one_round(project)
        chat.status = 200
        one_round(project)
        one_round(project)

    assert invalid.ended
    assert "InvalidURL" in problem_text(invalid.warnings[0])
    assert "HTTP status 500" in problem_text(refused.warnings[0])
    assert SECRET not in str(invalid.warnings + refused.warnings)
    assert [("KILLED (cancelled)" in text, "has ended" in text) for text in chat.texts] == [
        (True, False),
        (False, True),
    ]


def test_a_missing_project_folder_is_a_refusal_and_not_the_end_of_the_watch(project, slurm):
    project.add(1, partition="closed")
    project.collection.update_one({}, {"$set": {"deferred": "quota"}})
    shutil.move(project.folder, project.folder.with_name("moved"))
    project.folder = project.folder.with_name("moved")

    rounds = [one_round(project) for _ in range(MOST_REFUSALS)]

    assert "is not here" in rounds[0].events[0]
    assert [found.ended for found in rounds] == [False, False, True]


def test_a_terminal_gets_the_live_view(project, slurm):
    project.add([{"wait": True}])
    project.run("start")
    ours, theirs = pty.openpty()
    os.set_blocking(ours, False)
    screen = bytearray()

    def shows(text):
        with suppress(OSError):
            screen.extend(os.read(ours, 2**16))
        return text.encode() in screen

    argv = [sys.executable, "-m", "seml_like", "sweep", "watch", "--interval=0.5"]
    with subprocess.Popen(argv, stdout=theirs, env=os.environ | {"TERM": "xterm"}) as process:
        try:
            wait_for(lambda: shows("10%") and shows("RUNNING"))
            project.open_gate()
            wait_for(lambda: shows("100%") and shows("1 experiment: 1 COMPLETED"))
            assert process.wait(60) == 0
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)
