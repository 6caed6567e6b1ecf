"""`start --set`, when the experiments do not go out at once."""

import shlex

from tests.unattended.tools import OVER_QUOTA, one_round, scancel


def memory_in_slurm(project, slurm, *ids):
    return [slurm.run("squeue", "-h", "-o", "%m", "-j", project.task(one)).strip() for one in ids]


def test_what_fits_a_quota_goes_now_and_the_rest_later_with_the_same_options(project, slurm, stand_ins):
    project.add(6, partition="closed")
    stand_ins.pipe("scontrol", "sed 's/^SchedulerParameters .*/&,max_array_tasks=4/'")
    stand_ins.script("sbatch", f'((call == 2)) && real "$@" && exit; printf %s {shlex.quote(OVER_QUOTA)} >&2; exit 1')

    project.run("start", "--set", "mem=700M")

    assert project.counts() == {"PENDING": 2, "STAGED": 4}
    stand_ins.remove("sbatch")
    one_round(project)
    assert memory_in_slurm(project, slurm, *range(1, 7)) == ["700M"] * 6


def test_they_wait_with_a_batch_for_its_dependency(project, slurm):
    project.add(1)
    project.add([{"n": 2}], seml={"after": {"batch": 1}}, partition="closed")

    project.run("start", "--set", "mem=700M")

    project.wait_for_counts(COMPLETED=1, STAGED=1)
    one_round(project)
    assert memory_in_slurm(project, slurm, 2) == ["700M"]


def test_those_that_slurm_refuses_are_not_kept(project, slurm):
    project.add(1)
    before = project.document()["slurm"]

    assert "Invalid partition" in project.run("start", "--set", "partition=none", check=1).stderr

    assert project.document()["slurm"] == before
    project.run("start", "--set", "hold=true", "no-requeue=false")
    assert slurm.run("squeue", "-h", "-o", "%r", "-j", project.task()).strip() == "JobHeldUser"


def test_nor_are_those_of_a_refused_retry(project, slurm):
    project.add(1, partition="closed")
    project.run("start")
    scancel(project, slurm, 1)

    project.run("retry", "--set", "partition=none", check=1)

    assert project.document()["slurm"][0]["sbatch_options"]["partition"] == "closed"
