"""`start-jupyter`: a Jupyter server as a job of one task."""

import os
import re
import shlex
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from seml_like.journal.folder import read_tail
from seml_like.model.errors import SchedulerError, SemlLikeError
from seml_like.model.resources import alternative_from
from seml_like.model.settings import Options, Settings
from seml_like.operations.tools.single_job import SingleJob, pauses_between_looks
from seml_like.runner.interpreter import conda_python
from seml_like.runner.shell import shell_setup
from seml_like.schedulers.base import Accepted
from seml_like.util.files import make_private_folder
from seml_like.util.xdg import data_dir

# seml's JUPYTER template sets these. The log holds the access token, so it must be where only the user can read it.
_OURS = dict.fromkeys(("job-name", "output", "error"))
_URL = re.compile(r"running at:.*?(https?://\S+)\s", re.DOTALL)


@dataclass(frozen=True)
class Server:
    single: SingleJob
    log: Path
    listed_by: float  # a new job can take a moment to appear in the queue


@dataclass(frozen=True)
class JobState:
    """The scheduler's words about a job whose server has yet to answer, or why it has none."""

    state: str = ""
    reason: str = ""
    problems: tuple[str, ...] = ()


def submit_server(settings: Settings, lab: bool, conda_environment: str | None, changes: Options) -> Server:
    requested = {"sbatch_options_template": "JUPYTER", "experiments_per_job": 1, "sbatch_options": {**changes, **_OURS}}
    options = alternative_from(requested, settings).options
    single, folder = SingleJob.checked(settings, "jupyter", options), data_dir() / "jupyter"
    make_private_folder(folder)
    script, log = folder / f"{single.job.name}.sh", folder / f"{single.job.name}.log"
    script.touch(0o700)
    script.write_bytes(os.fsencode(_script(settings, lab, conda_environment, log)))
    reply = single.submit(settings, script, folder / "jupyter", options)
    if not isinstance(reply, Accepted):
        raise SchedulerError(
            f"The scheduler did not confirm the job {single.job.name}: {reply.message}\n"
            "Change the request with --set KEY=VALUE, or JUPYTER under SBATCH_OPTIONS_TEMPLATES in the settings."
        )
    return Server(single, log, time.time() + settings.liveness.grace_seconds)


def _script(settings: Settings, lab: bool, conda_environment: str | None, log: Path) -> str:
    """The job script. It writes a log of its own, because a scheduler may hold the output back until the end."""
    program = ["jupyter"]
    if conda_environment:
        program = [*conda_python(conda_environment), "-m", "jupyter"]
    return f"""\
#!/bin/bash
exec >{shlex.quote(str(log))} 2>&1
{shell_setup(os.getcwd(), settings.setup_command)}
PATH=$PATH:{shlex.quote(os.path.dirname(sys.executable))}
exec {shlex.join([*program, "lab" if lab else "notebook", "--no-browser"])} --ip="$(hostname)"
"""


def wait_for_address(server: Server, tell: Callable[[JobState], None]) -> str:
    """Waits for the server's address, for as long as the job may be alive. `tell` hears of each change meanwhile."""
    single, last_waiting, waits = server.single, JobState(), pauses_between_looks()
    while True:
        single.look()
        output = read_tail(server.log, most_bytes=2**18)
        if single.has_ended or (single.is_absent and (output or time.time() >= server.listed_by)):
            ending = "\n".join(output.splitlines()[-15:]) or "(empty)"
            raise SemlLikeError(
                f"Job {single.job.id} has ended. Is Jupyter installed? The end of {server.log}:\n{ending}"
            )
        if match := _URL.search(output):
            return match[1]
        seen = None if single.problems else single.seen
        waiting = JobState(seen.state, seen.reason) if seen else JobState(problems=tuple(single.problems))
        if waiting != last_waiting:
            tell(waiting)
            last_waiting = waiting
        time.sleep(next(waits))
