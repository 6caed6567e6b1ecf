"""Running a command on a node, attached to this terminal."""

import os
from collections.abc import Mapping

from seml_like.model.errors import SchedulerError
from seml_like.model.settings import Options, Settings
from seml_like.schedulers.batch import option_words
from seml_like.schedulers.installation import Installation
from seml_like.schedulers.slurm import sbatch
from seml_like.schedulers.slurm.scheduler import Slurm

# srun refuses these, or they make no sense for a job that someone is waiting for.
_BATCH_ONLY = (
    *("requeue", "no-requeue", "batch", "export-file", "get-user-env", "ignore-pbs", "kill-on-invalid-dep"),
    *("wait-all-nodes", "hold", "begin", "dependency", "input"),
)


def interactive_job(
    settings: Settings, name: str, options: Options, environment: Mapping[str, str], has_terminal: bool
) -> tuple[list[str], dict[str, str]]:
    """The words before the command, and the environment to start them in."""
    commands = Installation(Slurm.habits, settings)
    if not (srun := commands.find("srun")):
        raise SchedulerError("'srun' was not found. Put its folder on PATH or in SCHEDULER_PATH, or add --local.")
    chosen = [(option, value) for option, value in option_words(options) if option not in _BATCH_ONLY]
    words = [f"--{option}" if value is None else f"--{option}={value}" for option, value in chosen]
    inherited = {**sbatch.environment(environment), **commands.locators(), "TERM": os.environ.get("TERM", "dumb")}
    return [srun, *words, f"--job-name={name}", "--pty" if has_terminal else "--unbuffered"], inherited
