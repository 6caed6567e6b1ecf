"""`update`, on the real Slurm."""

import pytest

from seml_like.api.answers import IncompleteError
from seml_like.schedulers.slurm.scontrol import job_fields


@pytest.fixture
def waiting(desk, slurm):
    def submit(per_job=1):
        desk.write("@ex.automain\ndef main(seed):\n    return seed\n")
        desk.runs.add(desk.sweep(seed=[1, 2, 3], sbatch={"partition": "closed"}, per_job=per_job))
        return desk.runs.start().jobs[0]

    return submit


def queue(slurm, fields):
    return sorted(slurm.run("squeue", "-h", "-r", "-o", fields).splitlines())


def test_add_names_the_update_that_a_changed_sweep_needs(desk):
    desk.write("@ex.automain\ndef main(seed):\n    return seed\n")
    desk.runs.add(desk.sweep(seed=[1, 2]))
    larger = desk.sweep(seed=[1, 2], sbatch={"mem": "2G"})

    assert "`update --set mem=2G`" in desk.runs.add(larger).warnings[0]
    assert desk.runs.update(set={"mem": "2G"}).ids == [1, 2]
    assert desk.runs.add(larger).warnings == []


def test_a_waiting_task_is_changed_in_place_and_why_tells_what_it_had(desk, slurm, waiting):
    job = waiting()

    updated = desk.runs.update(ids=[1, 3], set={"mem": "300M", "time": "0:04:00"})

    assert (updated.ids, updated.resubmitted) == ([1, 3], [])
    assert queue(slurm, "%i %m %l") == [f"{job}_0 300M 4:00", f"{job}_1 200M 5:00", f"{job}_2 300M 4:00"]
    desk.runs.update(set={"partition": slurm.run("sinfo", "-h", "-o", "%P").partition("*")[0].split()[-1]})
    assert desk.runs.wait(interval=0.5, timeout=100).counts["COMPLETED"] == 3
    assert "of 300 MiB requested" in repr(desk.runs.why(1))
    assert "of 4 min allowed" in repr(desk.runs.why(1))
    assert "of 200 MiB requested" in repr(desk.runs.why(2))
    with pytest.raises(IncompleteError, match="only STAGED and PENDING"):
        desk.runs.update(ids=1, set={"mem": "1G"})


def test_what_cannot_be_changed_in_place_gets_a_new_job_and_no_second_attempt(desk, slurm, waiting):
    job = waiting(per_job=2)

    shares_its_task = desk.runs.update(ids=1, set={"mem": "300M"})
    needs_cpus = desk.runs.update(ids=3, set={"cpus-per-task": 2})

    assert (shares_its_task.resubmitted, needs_cpus.resubmitted) == ([1], [3])
    assert queue(slurm, "%m %c") == ["200M 1", "200M 2", "300M 1"]
    assert f"{job}_0" in queue(slurm, "%i")
    assert [(len(each["attempts"]), each["status"]) for each in desk.collection.find()] == [(1, "PENDING")] * 3


def test_refused_options_leave_the_experiments_queued_as_they_were(desk, slurm, waiting):
    waiting()

    with pytest.raises(IncompleteError, match="the earlier ones hold") as raised:
        desk.runs.update(set={"partition": "nowhere"})

    assert (raised.value.result.ids, raised.value.result.left) == ([], [1, 2, 3])
    assert queue(slurm, "%P") == ["closed"] * 3
    assert desk.runs.status().counts["PENDING"] == 3


def test_no_update_lifts_a_hold(desk, slurm, waiting):
    job = waiting()
    desk.runs.hold(ids=[1, 2])

    assert desk.runs.update(ids=1, set={"mem": "300M"}).ids == [1]
    with pytest.raises(IncompleteError, match="the job is held") as raised:
        desk.runs.update(set={"cpus-per-task": 2})

    assert (raised.value.result.resubmitted, raised.value.result.left) == ([3], [1, 2])
    assert [row for row in queue(slurm, "%i %r") if "Held" in row] == [f"{job}_0 JobHeldUser", f"{job}_1 JobHeldUser"]


def test_an_update_takes_away_the_refusal_of_the_old_request(desk, slurm):
    desk.write("@ex.automain\ndef main(seed):\n    return seed\n")
    desk.runs.add(desk.sweep(seed=[1], sbatch={"partition": "nowhere"}))
    with pytest.raises(IncompleteError):
        desk.runs.start()
    assert "refused" in repr(desk.runs.status())

    desk.runs.update(set={"partition": "closed"})

    assert "refused" not in repr(desk.runs.status())


@pytest.mark.parametrize("changes", [{"gres": "gpu:1"}, {"mem": None}, {"nice": True}, {"time": "+5"}])
def test_scontrol_gets_only_what_means_the_same_to_it(changes):
    assert job_fields({"mem": "2G"}) == ["MinMemoryNode=2048"]
    assert job_fields({"qos": "long"} | changes) is None


def test_a_packed_job_gets_a_new_plan_with_its_new_time(desk, slurm):
    desk.write("@ex.automain\ndef main(seed):\n    return seed\n")
    desk.runs.add(desk.sweep(seed=[1, 2], sbatch={"partition": "closed"}))
    desk.runs.start(set={"experiments_in_a_row": 2})
    assert desk.runs.update(set={"mem": "300M"}).resubmitted == []
    assert desk.runs.update(set={"time": "9"}).resubmitted == [1, 2]
