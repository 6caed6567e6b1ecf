"""Local workers as a witness sees them: a job is one process, and its only task is 0."""

import os
import socket
from collections.abc import Sequence
from pathlib import Path

from seml_like.model.documents import LOCAL
from seml_like.model.launch import Process
from seml_like.model.replies import Job, Phase, Reply, TaskReport
from seml_like.model.states import Cause
from seml_like.schedulers.base import Witness
from seml_like.schedulers.commands import run_command
from seml_like.schedulers.rows import add_problem

_PROC = Path("/proc")
_PS_SECONDS = 20
_ALIVE = TaskReport(Phase.ACTIVE, "running")
_GONE = TaskReport(Phase.ENDED, "gone", cause=Cause.SIGNAL)


class _CannotTellError(Exception):
    pass


def local_site() -> str:
    return f"{LOCAL}@{socket.gethostname()}"


def this_process() -> Process:
    return Process(local_site(), own_job_id())


def has_ended(process: Process) -> bool:
    """Whether the process is gone. False also if this host cannot tell."""
    try:
        return _look(process) is _GONE
    except _CannotTellError:
        return False


def is_any_worker(site: str) -> bool:
    """Whether this site stands for whichever local worker comes first."""
    return site == LOCAL


def worker_host(site: str) -> str | None:
    """The host, if this is the site of a local worker."""
    cluster, _, host = site.partition("@")
    return host if cluster == LOCAL and host else None


def own_job_id() -> str:
    """This process as `pid:start:boot:namespace`. A pid alone is reused, and means another in a container."""
    try:
        start = _start_of(os.getpid()) or ""
    except _CannotTellError:
        start = ""
    return ":".join((str(os.getpid()), start, _boot(), _namespace()))


class LocalWitness(Witness):
    def queue(self, jobs: Sequence[Job]) -> Reply:
        reply = Reply()
        for job in jobs:
            try:
                reply.tasks[job] = {0: _look(job)}
            except _CannotTellError as error:
                add_problem(reply, str(error))
            else:
                reply.ids[job] = str(job.id)
                reply.covered.add(job)
        return reply

    def accounting(self, jobs: Sequence[Job], queue: Reply | None = None) -> Reply:
        return Reply(disabled=True)

    def read_log(self, text: str) -> TaskReport | None:
        return None


def _look(job: Job | Process) -> TaskReport:
    if job.site != local_site():
        raise _CannotTellError(f"Some experiments run on the host {job.site.rpartition('@')[2]}. Ask there.")
    parts = (job.id or "").split(":")
    if len(parts) != 4 or not parts[0].isdecimal() or not 0 < int(parts[0]) < 2**31:
        raise _CannotTellError(f"'{job.id}' does not name a local process.")
    pid, start, boot, namespace = parts
    if boot and _boot() and boot != _boot():
        return _GONE
    if namespace != _namespace():
        raise _CannotTellError("Some experiments run in another container on this host. Ask there.")
    actual_start = _start_of(int(pid))
    return _GONE if actual_start is None or (start and actual_start != start) else _ALIVE


def _start_of(pid: int) -> str | None:
    """When the process started, in any fixed form. None if it is gone or a zombie."""
    if not _exists(pid):
        return None
    status = _from_proc(pid) if (_PROC / "self/stat").exists() else _from_ps(pid)
    if status is None:
        if _exists(pid):
            raise _CannotTellError(f"The process {pid} is hidden from this user. Ask as its owner.")
        return None
    state, start = status
    return None if state.startswith(("Z", "X")) else start


def _exists(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    except PermissionError:
        pass  # Another user's.
    return True


def _from_proc(pid: int) -> tuple[str, str] | None:
    try:
        # The fields follow the program's name, which may itself hold spaces and brackets.
        fields = (_PROC / f"{pid}/stat").read_bytes().rpartition(b")")[2].decode().split()
        return fields[0], fields[19]
    except (OSError, IndexError):
        return None


def _from_ps(pid: int) -> tuple[str, str] | None:
    environment = {"PATH": os.defpath, "LC_ALL": "C", "TZ": "UTC"}
    finished = run_command(["ps", "-o", "stat=", "-o", "lstart=", "-p", str(pid)], environment, _PS_SECONDS)
    words = finished.stdout.replace(":", " ").split()
    return (words[0], "-".join(words[1:])) if finished.code == 0 and len(words) == 8 else None


def _boot() -> str:
    try:
        return (_PROC / "sys/kernel/random/boot_id").read_text().strip()
    except OSError:
        return ""


def _namespace() -> str:
    try:
        return str((_PROC / "self/ns/pid").stat().st_ino)
    except OSError:
        return ""
