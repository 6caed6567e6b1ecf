"""Submits the job of `doctor --job`, waits for its answer, and leaves nothing behind."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum, auto
from pathlib import Path
from tempfile import TemporaryDirectory

from seml_like.model.errors import SchedulerError, SemlLikeError
from seml_like.model.replies import Job, TaskReport
from seml_like.model.resources import alternative_from, with_options
from seml_like.model.settings import Options, Settings
from seml_like.operations.tools.doctor.survey import Survey
from seml_like.operations.tools.single_job import GONE, SingleJob, pauses_between_looks
from seml_like.runner.probe import EXIT_CODES, NodeAnswer, probe_script, read_answer
from seml_like.schedulers.base import Accepted, Refused, Unsure
from seml_like.schedulers.registry import backend
from seml_like.store.connection.connect import job_credentials

_TINY = {"time": "0-00:05", "mem": "500M"}
# How long a node waits to see the folder, and how long we wait for its files or for accounting once it has ended.
_FOLDER_LAG_SECONDS = 10
_ANSWER_LAG_SECONDS = 60


class Happened(Enum):
    SUBMITTED = auto()
    CANCELLED = auto()
    NOT_CANCELLED = auto()


@dataclass(frozen=True)
class JobEvent:
    """What the user must hear of at once, as a Ctrl-C may keep the probe from returning."""

    what: Happened
    job: str  # its id, or else its name
    error: str = ""


Listener = Callable[[JobEvent], None]


@dataclass(frozen=True)
class ProbeJob:
    """What became of the job."""

    job: Job
    credentials: str | SemlLikeError | None  # the file that it was to log in with, or why that cannot be written
    problem: str | None = None  # the scheduler's words about the submission, or about the last look
    refused: bool = False
    seen: TaskReport | None = None  # the scheduler's last word on it
    answer: NodeAnswer | None = None


def try_a_node(
    here: Survey, folder: Path, changes: Options, wait: float, tell: Listener = lambda event: None
) -> ProbeJob | SemlLikeError | OSError | None:
    """Runs the job. Returns the error if it cannot be prepared, and None if no scheduler answers."""
    if here.scheduler.description.site is None:
        return None
    credentials: str | SemlLikeError | None = None
    try:
        if here.database.state == "running" and not here.database.problem:
            credentials = job_credentials(here.settings)
    except SemlLikeError as error:
        credentials = error
    try:
        return _run_probe(here.settings, folder, _tiny_job(here.settings, changes), credentials, wait, tell)
    except (SemlLikeError, OSError) as error:
        return error


def _run_probe(
    settings: Settings,
    folder: Path,
    options: Options,
    credentials: str | SemlLikeError | None,
    wait: float,
    tell: Listener,
) -> ProbeJob:
    single = SingleJob.checked(settings, "seml-like-doctor", options)
    with TemporaryDirectory(prefix=".seml-like-doctor-", dir=folder, ignore_cleanup_errors=True) as made:
        answers, script = Path(made), Path(made, "job.sh")
        # The node may not see our folder. The script removes this output file.
        log_stem = Path("/tmp" if backend(settings.scheduler).needs_log_folder else answers, single.job.name)
        lag = max(1, int(min(_FOLDER_LAG_SECONDS, settings.liveness.grace_seconds)))
        login = credentials if isinstance(credentials, str) else None
        script.write_text(probe_script(answers, settings.setup_command, login, log_stem, lag))
        reply, answer = None, None
        try:
            reply = single.submit(settings, script, log_stem, options)
            if isinstance(reply, Refused):
                return ProbeJob(single.job, credentials, reply.message, refused=True)
            if isinstance(reply, Accepted):
                tell(JobEvent(Happened.SUBMITTED, reply.job_id))
            answer = _await_answer(single, answers, wait)
        finally:
            if not (isinstance(reply, Refused) or single.has_ended or answer):
                tell(_cancel(single))
    unconfirmed = reply.message if isinstance(reply, Unsure) and not single.seen else None
    return ProbeJob(single.job, credentials, " ".join(single.problems) or unconfirmed, seen=single.seen, answer=answer)


def _tiny_job(settings: Settings, changes: Options) -> Options:
    """The cluster's default options, with less time and memory. A site that asks for no memory may forbid it."""
    usual = replace(alternative_from({}, settings), experiments_per_job=1)
    less = {name: value for name, value in _TINY.items() if name in usual.options}
    return with_options(with_options(usual, less), changes).options


def _await_answer(single: SingleJob, answers: Path, seconds: float) -> NodeAnswer | None:
    deadline, waits, answer = time.monotonic() + seconds, pauses_between_looks(), None
    while True:
        single.look(ask_why=answer is None)
        answer = read_answer(answers)
        if single.seen and single.seen.exit_code in EXIT_CODES:
            answer = NodeAnswer(single.seen.exit_code, single.seen.node)
        if single.has_ended or answer:
            deadline = min(deadline, time.monotonic() + _ANSWER_LAG_SECONDS)
        if _is_settled(single, answer) or time.monotonic() >= deadline:
            return answer
        time.sleep(max(0, min(next(waits), deadline - time.monotonic())))


def _is_settled(single: SingleJob, answer: NodeAnswer | None) -> bool:
    """Whether waiting can bring no more news. The folder goes only after the job, which may still write there."""
    seen = single.seen
    if seen is None:
        return answer is not None
    if not seen.is_end:
        return seen.stuck
    # After a clean exit there are files that have yet to show.
    nobody_knows_why = not single.has_accounting and seen.exit_code is None and seen is not GONE
    return bool(answer) or single.is_end_explained or nobody_knows_why


def _cancel(single: SingleJob) -> JobEvent:
    try:
        single.cancel()
    except SchedulerError as error:
        return JobEvent(Happened.NOT_CANCELLED, single.job.id or single.job.name, str(error))
    return JobEvent(Happened.CANCELLED, str(single.job.id))
