"""Asking sacct for the limits that each run of a task had in the end."""

from collections.abc import Iterator, Sequence

from seml_like.model.replies import Job
from seml_like.model.settings import Options
from seml_like.model.units import parse_memory, parse_time
from seml_like.schedulers.batch import LONGEST_ARGUMENTS
from seml_like.schedulers.indices import in_groups
from seml_like.schedulers.slurm.replies import SEPARATOR, split_rows

_FIELDS = ("JobID", "Submit", "Timelimit", "ReqMem", "NNodes", "JobName")


def queries(jobs: Sequence[Job]) -> Iterator[list[str]]:
    for ids in in_groups(sorted({job.id for job in jobs if job.id}), LONGEST_ARGUMENTS):
        yield ["-a", "-n", "-p", "-D", "-X", f"--delimiter={SEPARATOR}", "-o", ",".join(_FIELDS), "-j", ",".join(ids)]


def parse(output: str, jobs: Sequence[Job]) -> dict[tuple[Job, int], list[Options]]:
    """The oldest run first. The name tells our job from another cluster's with the same id."""
    known = {(job.id, job.name): job for job in jobs}
    limits: dict[tuple[Job, int], list[Options]] = {}
    for label, _, time, memory, nodes, name in sorted(split_rows(output, len(_FIELDS))[0], key=lambda row: row[1]):
        job_id, _, task = label.partition("_")
        if task.isdecimal() and (job := known.get((job_id, name))):
            limits.setdefault((job, int(task)), []).append(_options(time, memory, nodes))
    return limits


def _options(time: str, memory: str, nodes: str) -> Options:
    """The limits as sbatch options. ReqMem is for all nodes; before 21.08 it ends in a letter, and is left out."""
    options: dict[str, object] = {"time": time} if parse_time(time) else {}
    if (total := parse_memory(memory)) and nodes.isdecimal() and int(nodes):
        options["mem"] = f"{total // int(nodes) // 2**20}M"
    return options
