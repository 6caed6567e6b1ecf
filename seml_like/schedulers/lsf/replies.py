"""What LSF's replies have in common: job names, notices, times and the reasons why a job ended."""

import re
import time
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from seml_like.model.replies import Job, Phase, TaskReport
from seml_like.model.states import Cause
from seml_like.schedulers.commands import Finished
from seml_like.schedulers.indices import EVERY_INDEX, Indices, parse_indices
from seml_like.schedulers.notices import is_notice
from seml_like.schedulers.rows import mention_pattern

_REASONS = {
    Cause.TIME_LIMIT: "RUNLIMIT CPULIMIT DEADLINE WINDOW",
    Cause.OUT_OF_MEMORY: "MEMLIMIT SWAP",
    Cause.PREEMPTED: "PREEMPT LOAD RC MC_RECALL",
    Cause.NODE_FAILURE: "ZOMBIE REMOVE_HUNG_JOB",
    Cause.LAUNCH_FAILURE: "CWD_NOTEXIST PRE_EXEC_FAIL DATA CSM_ALLOC",
    Cause.CANCELLED: "OWNER ADMIN FORCE_OWNER FORCE_ADMIN BUCKET_KILL ORPHAN_SYSTEM CHKPNT",
    Cause.SIGNAL: "EXTERNAL_SIGNAL PROCESSLIMIT THREADLIMIT",
}
_CAUSES = {f"TERM_{word}": cause for cause, words in _REASONS.items() for word in words.split()}
_NOTHING_FOUND = re.compile(r"No (\w+ )*jobs? found|Job <\S+> is not found")
_STILL_TRYING = re.compile(r"Please wait|still trying")
_ARRAY_NAME = re.compile(r"(.*)\[([^\[\]]*)\](?:%[0-9]+)?")
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_TIME = re.compile(rf"({'|'.join(_MONTHS)}) +([0-9]+) ([0-9]+):([0-9]+)(?::([0-9]+))?(?: ([0-9]{{4}}))?")


def lsf_name(name: str) -> str:
    """The name as LSF takes it for an array: few characters are allowed, and it shares 255 with its indices."""
    plain = re.sub(r"[^A-Za-z0-9._-]", "_", name)
    return plain if len(plain) <= 200 else plain[:100] + plain[-100:]


def split_name(text: str) -> tuple[str, Indices | None]:
    """`name[5]` as a name and indices. The indices are None if they cannot be read."""
    match = _ARRAY_NAME.fullmatch(text)
    return (match[1], parse_indices(match[2])) if match else (text, EVERY_INDEX)


def fault_in(finished: Finished, has_rows: bool, unread: Sequence[str], jobs: Sequence[Job]) -> str | None:
    """Why a reply cannot be relied on. The exit code for "not found" is 0 or 255, by site, so the text decides."""
    found_nothing = any(_NOTHING_FOUND.search(line) for line in (*finished.stderr.splitlines(), *unread))
    complaints = [line for line in finished.complaints() if not _is_routine(line)]
    if complaints or finished.code not in ((0, 255) if found_nothing else (0,)):
        return finished.problem()
    if finished.stdout and not finished.stdout.endswith("\n"):
        return finished.problem("a reply that was cut short")
    ours = mention_pattern([replace(job, name=lsf_name(job.name)) for job in jobs])
    for line in unread:
        if ours.search(line) and not (_is_routine(line) or is_notice(line, finished.notices)):
            return finished.problem(f"a line that cannot be read ({line})")
    return None if has_rows or found_nothing else finished.problem("no answer")


def ending(state: str, reason: str, status: int | None) -> TaskReport:
    """The report of a task that has ended. `status` is the job script's, as a shell would give it."""
    word = re.search(r"TERM_[A-Z_]+", reason)
    keyword = word[0] if word else ""
    signal = status - 128 if status and 128 < status < 160 else None
    return TaskReport(
        Phase.ENDED,
        f"{state} ({reason})" if keyword else state,
        cause=_CAUSES.get(keyword),
        requeued=keyword.startswith("TERM_REQUEUE") or keyword == "TERM_OTHER",
        exit_code=None if signal else status,
        signal=signal,
    )


def read_host(text: str) -> str | None:
    """The first host of a list such as `4*n1:2*n2`."""
    host = text.partition(":")[0].rpartition("*")[2]
    return None if host in ("", "-") else host


def read_time(text: str) -> float | None:
    """Reads a time. LSF mostly leaves out the year: it is the latest that does not put the time in the future."""
    match = _TIME.search(text)
    if not match:
        return None
    this_year = datetime.now().year
    day, hour, minute, second = (int(number or 0) for number in match.groups()[1:5])
    for year in [int(match[6])] if match[6] else range(this_year + 1, this_year - 5, -1):
        try:
            moment = datetime(year, _MONTHS.index(match[1]) + 1, day, hour, minute, second).timestamp()
        except (ValueError, OverflowError):
            continue
        if moment < time.time() + 86400:
            return moment
    return None


def _is_routine(line: str) -> bool:
    return bool(_NOTHING_FOUND.search(line) or _STILL_TRYING.search(line))
