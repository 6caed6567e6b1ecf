"""Calling sbatch, and telling from its reply whether Slurm has the job."""

import os
import re
from collections.abc import Mapping

from seml_like.model.settings import Options
from seml_like.model.time_limit import warning_lead
from seml_like.schedulers.base import Accepted, ArrayRequest, Refused, Unsure
from seml_like.schedulers.batch import option_words
from seml_like.schedulers.commands import CommandFailure, Finished

# These would change how the job is named, found, logged or started. Others, such as SBATCH_ACCOUNT, are site defaults.
_HARMFUL = re.compile(
    r"SBATCH_(WAIT|ARRAY_INX|JOB_NAME|EXPORT|GET_USER_ENV|CLUSTERS|OPEN_MODE|SIGNAL|(NO_)?REQUEUE|OUTPUT|ERROR|INPUT"
    r"|DEBUG)"
)
_SITE_DEFAULTS = ("SLURM_ACCOUNT", "SLURM_HINT", "SLURM_MPI_TYPE", "SLURM_TIME_FORMAT")
_PARENT_JOB = ("SRUN_DEBUG", "PMI_", "PMIX_", "CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL")
_JOB_ID = re.compile(r"^(?:([0-9]+)(?:;(\S+))?|Submitted batch job ([0-9]+)(?: on cluster (\S+))?)\r?\n", re.M)
# The request may have arrived, with only the answer lost.
_IN_TRANSIT = re.compile(
    r"timed out|zero bytes|(send|receive|shutdown) failure|communication|connection reset|broken pipe|protocol"
    r"|credential|message|I/O error|transport endpoint",
    re.IGNORECASE,
)
_QUOTA = re.compile(r"Submit\w*Limit|Submit\w*JobsPer|job queue full|temporarily un(able|available)|MaxJobCount")
_POLICY = "accounting/QOS policy"
_LIMIT_NAME = re.compile(r"\b((QOS|Assoc)(Max|Min|Grp|Usage|Job|Resource|Time)|Association[A-Z]|Max\w+Per[A-Z])")
# While the controller is at MaxJobCount, sbatch tries 15 more times, and sleeps 120 s in all.
_RETRYING = "sleeping and retrying"
_RETRY_SECONDS = 135
_REFUSAL = re.compile(
    r"invalid|unrecognized|is ambiguous|requires an argument|doesn't allow an argument|mutually exclusive"
    r"|violates|not available|not permitted|denied|too long|exceed|requested|required|specification|unspecified error"
    r"|unable to open file|does not look like a batch script|connect failure|standby mode|getcwd failed|disabled"
    r"|dependency problem|configuration (file|source)|no partition specified|cli_filter",
    re.IGNORECASE,
)


def arguments(request: ArrayRequest) -> list[str]:
    throttle = f"%{request.max_simultaneous}" if request.max_simultaneous else ""
    log = str(request.log_stem).replace("%", "%%") + "_%A_%a.out"
    return [
        *_options({**request.options, **_warning(request), **_dependency(request)}),
        "--parsable",
        f"--job-name={request.name}",
        f"--array=0-{request.tasks - 1}{throttle}",
        f"--output={log}",
        "--open-mode=append",
        os.path.abspath(request.script),
    ]


def objection(request: ArrayRequest) -> Refused | None:
    if "\\" in str(request.log_stem):
        return Refused(
            f"Slurm cannot number the output files in a path with a backslash: {request.log_stem}. "
            "Choose another seml.output_dir or seml.name."
        )
    return None


def environment(inherited: Mapping[str, str]) -> dict[str, str]:
    """The variables without a parent job's, which the new job and its srun would take for their own."""
    dropped = ("SLURM_", "SLURMD_", *(_PARENT_JOB if "SLURM_JOB_ID" in inherited else ()))
    kept = {
        name: value
        for name, value in inherited.items()
        if name in _SITE_DEFAULTS or not (name.startswith(dropped) or _HARMFUL.fullmatch(name))
    }
    token = os.environ.get("SLURM_JWT")
    return {**kept, "SLURM_JWT": token} if token else kept


def overtime(stderr: str) -> float:
    """The extra seconds for an sbatch that retries. Ending it would leave it open whether Slurm has the job."""
    return _RETRY_SECONDS if _RETRYING in stderr else 0


def read_reply(finished: Finished) -> Accepted | Refused | Unsure:
    if finished.failure is CommandFailure.NOT_STARTED:
        return Refused(finished.problem())
    ids = {(match[1] or match[3], match[2] or match[4]) for match in _JOB_ID.finditer(finished.stdout)}
    if finished.code == 0:
        return Accepted(*ids.pop()) if len(ids) == 1 else Unsure(finished.problem("no clear job id"))
    said = _last_word(finished.stderr)
    if ids or finished.code not in (1, 255) or _IN_TRANSIT.search(said):
        return Unsure(finished.problem())
    # Slurm words every policy the same, and names the limit on an earlier line, if at all.
    complaints = "\n".join(finished.complaints())
    if _QUOTA.search(said) or (_POLICY in said and (_QUOTA.search(complaints) or not _LIMIT_NAME.search(complaints))):
        return Refused(finished.problem(), quota=True)
    return Refused(finished.problem()) if _REFUSAL.search(said) else Unsure(finished.problem(), answered=True)


def _last_word(stderr: str) -> str:
    """The line that gives the outcome. Site plugins and notices print theirs before it."""
    lines = [line for line in stderr.splitlines() if re.match(r"\S*sbatch: ", line)]
    return next((line for line in reversed(lines) if "submission failed" in line), lines[-1] if lines else "")


def _warning(request: ArrayRequest) -> Options:
    """The user's own `signal` goes through the runner too: Slurm would send it to steps only, and there may be none."""
    lead = warning_lead(request.warn_seconds, request.options)
    if not lead:
        return {}
    # A warned job may requeue itself, which some sites forbid by default.
    requeue = {"requeue": True} if request.warn_seconds and not request.options.get("no-requeue") else {}
    return {**requeue, "signal": f"B:USR1@{min(lead, 65535)}"}


def _dependency(request: ArrayRequest) -> Options:
    own = str(request.options.get("dependency") or "")
    # Slurm cannot combine "any of" with "all of".
    if not request.after_job or "?" in own:
        return {}
    return {"dependency": ",".join(filter(None, (own, f"afterany:{request.after_job}")))}


def _options(options: Options) -> list[str]:
    words = []
    for name, value in option_words(options):
        if len(name) == 1:
            words.append(f"-{name}{value or ''}")
        else:
            words.append(f"--{name}" if value is None else f"--{name}={value}")
    return words
