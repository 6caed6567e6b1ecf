"""The checks that take a job: what a compute node sees."""

import sys
from pathlib import Path

from seml_like.model.errors import SemlLikeError
from seml_like.model.outcome import describe_exit
from seml_like.operations.tools.doctor.probe_job import ProbeJob
from seml_like.operations.tools.doctor.survey import Survey
from seml_like.runner.probe import ALL_SEEN, NO_INTERPRETER, NodeAnswer
from seml_like.util.text import human_duration
from seml_like.views.doctor.checks import Check, broken, ok, skipped, warning

JOB, FOLDER, SETUP, INTERPRETER, DATABASE = "job", "node folder", "node setup", "node interpreter", "node database"
_OTHER_OPTIONS = "Give the job what this cluster wants with --set KEY=VALUE, and then put that in SLURM_DEFAULT."
_SHARED_FOLDER = "Keep projects and seml.output_dir on a file system that the nodes share; --folder tests another."
_JOURNALS = "Jobs write their journals, and your commands store those"


def node_checks(
    here: Survey, folder: Path, wait: float, probe: ProbeJob | SemlLikeError | OSError | None
) -> list[Check]:
    """The checks of the job. `probe` is what `try_a_node` has returned for this folder and this time to wait."""
    if probe is None:
        return [broken(JOB, "No job can be submitted.", "See to the scheduler first.")]
    if isinstance(probe, SemlLikeError):
        return [broken(JOB, str(probe), _OTHER_OPTIONS)]
    if isinstance(probe, OSError):
        return [broken(JOB, f"Cannot write in {folder}: {probe.strerror}.", "Name a folder of yours with --folder.")]
    if probe.answer is None:
        return [_unanswered(probe, folder, wait)]
    answer = probe.answer
    node = (probe.seen and probe.seen.node) or answer.node or "a node"
    checks = [ok(JOB, f"Job {probe.job.id or probe.job.name} ran on {node}"), _folder(answer, folder)]
    if here.settings.setup_command and answer.sees_folder:
        checks.append(_setup(answer))
    if answer.sees_folder and answer.setup_status is None:
        return [*checks, skipped(INTERPRETER, SETUP), skipped(DATABASE, SETUP)]
    return [*checks, _interpreter(answer), _untried(here, probe.credentials) or _database(answer)]


def _untried(here: Survey, credentials: str | SemlLikeError | None) -> Check | None:
    """Why the job did not try the database. None if it did."""
    if not here.settings.jobs_use_database:
        return ok(DATABASE, f"Not used, as JOBS_USE_DATABASE is False. {_JOURNALS}")
    if here.database.problem:
        return skipped(DATABASE, "database")
    if here.database.state == "stopped":
        return Check(DATABASE, "skipped", "The embedded server is stopped.", "Run `seml-like db start` first.")
    if isinstance(credentials, SemlLikeError):
        return broken(DATABASE, str(credentials), "`start` needs that file too, unless JOBS_USE_DATABASE is False.")
    return None if credentials else ok(DATABASE, f"Not used, as it is behind a jump host. {_JOURNALS}")


def _unanswered(probe: ProbeJob, folder: Path, wait: float) -> Check:
    seen, job = probe.seen, f"Job {probe.job.id or probe.job.name}"
    if probe.refused:
        return broken(JOB, f"The job was refused: {probe.problem}", _OTHER_OPTIONS)
    if seen and seen.is_end:
        ending = ", ".join(filter(None, (seen.state, describe_exit(seen.exit_code, seen.signal))))
        if seen.cause:
            return broken(JOB, f"{job} was ended before it could answer: {ending}.", _OTHER_OPTIONS)
        detail = f"{job} ended ({ending}) and wrote nothing in {folder}, so its node probably does not see that folder."
        return broken(FOLDER, f"{detail} The interpreter and the database were not checked.", _SHARED_FOLDER)
    state = ", ".join(filter(None, (seen.state, seen.reason))) if seen else "not in the queue"
    if seen and seen.stuck:
        return broken(JOB, f"{job} would never start: {state}.", _OTHER_OPTIONS)
    detail = f"{job} gave no answer within {human_duration(wait)}: {probe.problem or state}."
    return broken(JOB, detail, "Give it longer with --wait, or choose a quieter partition with --set partition=NAME.")


def _folder(answer: NodeAnswer, folder: Path) -> Check:
    if not answer.sees_folder:
        return broken(FOLDER, f"The node does not see {folder}, or cannot write there.", _SHARED_FOLDER)
    if not answer.makes_links:
        detail = f"The node cannot make symbolic links in {folder}, with which jobs claim their experiments."
        return broken(FOLDER, detail, "Keep seml.output_dir on another file system; --folder tests it.")
    return ok(FOLDER, f"The node reads and writes {folder}")


def _setup(answer: NodeAnswer) -> Check:
    said = _quoting(answer.setup_said)
    remedy = "Correct SETUP_COMMAND in the settings. It runs in bash, and not in a login shell."
    if answer.setup_status is None:
        return broken(SETUP, f"SETUP_COMMAND ends the job{said}", remedy)
    if answer.setup_status:
        return warning(SETUP, f"SETUP_COMMAND ends with status {answer.setup_status}{said}", remedy)
    return ok(SETUP, "SETUP_COMMAND runs")


def _interpreter(answer: NodeAnswer) -> Check:
    if answer.code != NO_INTERPRETER:
        return ok(INTERPRETER, f"The node runs seml-like in {sys.executable}")
    detail = f"The node cannot run seml-like in {sys.executable}{_quoting(answer.python_said)}"
    remedy = "Install seml-like on a file system that the nodes share, or load what it needs in SETUP_COMMAND."
    return broken(INTERPRETER, detail, remedy)


def _database(answer: NodeAnswer) -> Check:
    if answer.code == NO_INTERPRETER:
        return skipped(DATABASE, INTERPRETER)
    if answer.code == ALL_SEEN:
        return ok(DATABASE, "The node reaches the database")
    remedy = f"Nothing is lost. {_JOURNALS}. Set JOBS_USE_DATABASE to False, so that they do not try."
    return warning(DATABASE, f"The node does not reach the database{_quoting(answer.python_said)}", remedy)


def _quoting(line: str) -> str:
    return f": {line}" if line else "."
