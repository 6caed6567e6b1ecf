"""Calling bsub, and telling from its reply whether LSF has the job."""

import math
import os
import re
import shlex
from collections.abc import Mapping

from seml_like.schedulers.base import Accepted, ArrayRequest, Refused, Unsure
from seml_like.schedulers.commands import CommandFailure, Finished
from seml_like.schedulers.lsf.replies import lsf_name

# LSF signals every process of a job, and SIGUSR1 would kill those that do not expect it. So the warning is SIGURG,
# which they ignore, and a helper passes it on to the job script alone. The script takes this shell's place, since a
# shell that waits for it can lose its status when both are signalled at once.
_RELAY = (
    '(trap "" HUP INT TERM USR2; trap "kill -USR1 $$" URG; while kill -0 $$; do sleep 1 & wait; done) '
    '</dev/null >/dev/null 2>&1 & exec /bin/bash "$0"'
)
_SITE_DEFAULTS = ("LSB_DEFAULT", "LSB_SUB_MODIFY")
_JOB_ID = re.compile(r"Job <([0-9]+)> is submitted")
_IN_TRANSIT = re.compile(r"library call|timed? ?out|socket|connection|XDR|internal", re.IGNORECASE)


def arguments(request: ArrayRequest, translated: list[str]) -> list[str]:
    throttle = f"%{request.max_simultaneous}" if request.max_simultaneous else ""
    script = os.path.abspath(request.script)
    warning = ["-wa", "URG", "-wt", str(math.ceil(request.warn_seconds / 60))] if request.warn_seconds else []
    command = ["/bin/bash", "-c", _RELAY, script] if warning else ["/bin/bash", script]
    return [
        *translated,
        *warning,
        *(("-w", f"ended({request.after_job})") if request.after_job and "-w" not in translated else ()),
        *("-J", f"{lsf_name(request.name)}[1-{request.tasks}]{throttle}"),
        *("-o", f"{request.log_stem}_%J_%I.out"),
        # LSF hands the command to a shell.
        shlex.join(command),
    ]


def objection(request: ArrayRequest) -> Refused | None:
    if pattern := re.search(r"%[A-Z]", str(request.log_stem)):
        return Refused(
            f"LSF would replace '{pattern[0]}' in the path {request.log_stem}. "
            "Choose another seml.output_dir or seml.name."
        )
    return None


def environment(inherited: Mapping[str, str]) -> dict[str, str]:
    """The variables for bsub. Those of BSUB_ silence it or make it wait, and a parent job's describe another job."""
    dropped = ("BSUB_", *(("LSB_", "LS_JOBPID", "CUDA_VISIBLE_DEVICES") if "LSB_JOBID" in inherited else ()))
    kept = {
        name: value
        for name, value in inherited.items()
        if name.startswith(_SITE_DEFAULTS) or not name.startswith(dropped)
    }
    # At the limit on pending jobs, bsub would otherwise try for ever, and waits a minute before each try.
    return {**kept, "LSB_NTRIES": "1"}


def read_reply(finished: Finished) -> Accepted | Refused | Unsure:
    if finished.failure is CommandFailure.NOT_STARTED:
        return Refused(finished.problem())
    said = finished.stdout + finished.stderr
    ids = set(_JOB_ID.findall(said))
    if len(ids) == 1:
        return Accepted(ids.pop())
    problem = finished.problem(finished.stdout or ("no job id" if finished.code == 0 else ""))
    if ids or (finished.code or 0) <= 0 or "Job not submitted" not in said or _IN_TRANSIT.search(said):
        return Unsure(problem)
    return Refused(problem, quota="threshold reached" in said)
