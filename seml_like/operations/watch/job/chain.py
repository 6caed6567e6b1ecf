"""The jobs of a chain in the scheduler's queue, and their files.

Jobs take turns in two names. Only a job and its successor are ever in the queue, so anyone can find both by name,
without the database and whatever became of the answer to a submission.
"""

import json
import os
import shutil
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from shlex import quote
from typing import Any, NamedTuple

from seml_like.journal.folder import read_tail
from seml_like.journal.ranks import refresh
from seml_like.model.documents import Json
from seml_like.model.errors import SchedulerUnavailableError, SemlLikeError
from seml_like.model.replies import Job, Silence, TaskReport
from seml_like.model.settings import Settings
from seml_like.operations.stage.environment import for_a_node
from seml_like.runner.shell import shell_setup
from seml_like.schedulers.base import Accepted, ArrayRequest, Refused, Scheduler, Unsure
from seml_like.store.connection.address import URI_VARIABLE
from seml_like.store.watch_jobs import Chain
from seml_like.util.files import write_private

FORMAT = 1
NO_SUCCESSOR_YET = "The next job has yet to be submitted."  # the one problem that is expected to pass
_TURNS = (0, 1)


@dataclass(frozen=True)
class Order:
    """All that one job needs to know."""

    chain: Chain
    collection: str
    options: Mapping[str, Any]  # for sbatch
    interval: float
    give_up_after: float | None
    cancel_on_give_up: bool
    number: int = 1
    worked: int = 0  # as in the chain's record, which an outage may keep the job from reading

    @classmethod
    def read(cls, stored: Json) -> "Order":
        return cls(
            chain=Chain.read(stored["chain"]),
            collection=stored["collection"],
            options=stored["options"],
            interval=stored["interval"],
            give_up_after=stored["give_up_after"],
            cancel_on_give_up=stored["cancel_on_give_up"],
            number=stored["number"],
            worked=stored["worked"],
        )

    def stored(self) -> Json:
        return {
            "format": FORMAT,
            "chain": self.chain.stored(),
            "collection": self.collection,
            "options": dict(self.options),
            "interval": self.interval,
            "give_up_after": self.give_up_after,
            "cancel_on_give_up": self.cancel_on_give_up,
            "number": self.number,
            "worked": self.worked,
        }


class LiveJob(NamedTuple):
    job: Job  # with its id
    report: TaskReport


def write_scripts(chain: Chain, variables: Mapping[str, str], setup_command: str) -> None:
    """Writes the job scripts. As an experiment's, they set up in this folder and leave it before Python starts."""
    exports = " ".join(f"{name}={quote(value)}" for name, value in variables.items())
    for turn in _TURNS:
        script = f"""\
#!/bin/bash
exec >>{quote(chain.log)} 2>&1
rm -f {quote(chain.folder)}/*.out
{shell_setup(os.getcwd(), setup_command)}
export {exports}
cd /
exec {quote(sys.executable)} -m seml_like.cli.watch_job {quote(str(_file(chain, turn, "json")))}
"""
        write_private(_file(chain, turn, "sh"), script)


def submit(order: Order, scheduler: Scheduler, settings: Settings, after: str | None) -> Accepted | Refused | Unsure:
    """Submits one job. `after` is the id of the job that must end first, in whatever way."""
    chain, job = order.chain, job_of(order.chain, order.number)
    write_private(_file(chain, order.number, "json"), json.dumps(order.stored()))
    environment = for_a_node(os.environ, settings)
    environment.pop(URI_VARIABLE, None)  # the script names an owner-only file instead
    stem = Path(chain.folder, "job")
    request = ArrayRequest(job.name, Path(job.script), 1, stem, order.options, environment)
    return scheduler.submit(replace(request, after_job=after))


def read_order(path: Path) -> Order | None:
    """The job's order. None if the chain has ended, which removes its files."""
    refresh(path.parent)
    try:
        stored = json.loads(path.read_bytes())
    except FileNotFoundError:
        return None
    if stored["format"] > FORMAT:
        raise SemlLikeError(f"{path} was written by a newer seml-like.")
    return Order.read(stored)


def job_of(chain: Chain, number: int) -> Job:
    name, script = f"{chain.name}_{number % len(_TURNS)}", str(_file(chain, number, "sh"))
    return Job(name, None, chain.owner, chain.site, chain.submitted_at, script, chain.remote, single=True)


def live_jobs(chain: Chain, scheduler: Scheduler, *numbers: int) -> list[LiveJob]:
    """Those of these numbers that run or wait, by default any. Raises if the scheduler cannot tell."""
    jobs = [job_of(chain, number) for number in numbers or _TURNS]
    reply, live = scheduler.queue(jobs), []
    for job in jobs:
        answer = reply.find(job, scheduler.first_index)
        if answer is Silence.UNKNOWN:
            raise SchedulerUnavailableError(" ".join(reply.problems) or "The scheduler does not tell of the job.")
        if isinstance(answer, TaskReport) and not answer.is_end:
            live.append(LiveJob(replace(job, id=reply.ids[job]), answer))
    return live


def cancel_jobs(chain: Chain, scheduler: Scheduler, *numbers: int) -> list[LiveJob]:
    """Tells the scheduler to end those that `live_jobs` finds, and returns them."""
    if live := live_jobs(chain, scheduler, *numbers):
        scheduler.cancel({each.job: [scheduler.first_index] for each in live})
    return live


def leave_word(chain: Chain, problem: str) -> None:
    """Tells what is wrong with the chain, or with no text that all is well. A file, as it may be the database."""
    with suppress(OSError):
        if os.path.isdir(chain.folder):
            write_private(Path(chain.folder, "word"), problem)


def read_word(chain: Chain) -> str | None:
    """What `leave_word` has last said, or None until a job has left any."""
    path = Path(chain.folder, "word")
    refresh(path.parent)
    return read_tail(path) if os.path.exists(path) else None


def remove_files(chain: Chain) -> None:
    # Others may write to the record, so its folder is not taken on trust.
    if os.path.basename(chain.folder) == chain.name and os.path.exists(_file(chain, 0, "sh")):
        shutil.rmtree(chain.folder, ignore_errors=True)


def _file(chain: Chain, number: int, suffix: str) -> Path:
    return Path(chain.folder, f"job-{number % len(_TURNS)}.{suffix}")
