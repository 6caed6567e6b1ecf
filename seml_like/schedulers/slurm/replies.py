"""What squeue's and sacct's replies have in common: the row format, the checks and the states."""

import re
from collections.abc import Sequence
from datetime import datetime

from seml_like.model.replies import Job, Phase, TaskReport
from seml_like.model.settings import Settings
from seml_like.model.states import Cause
from seml_like.schedulers.commands import Finished
from seml_like.schedulers.notices import is_notice
from seml_like.schedulers.rows import mention_pattern

# Names, reasons and paths can hold any printable character, and even line breaks.
SEPARATOR = "\x1f"

_TERMINAL: dict[str, Cause | None] = {
    "COMPLETED": None,
    "FAILED": None,
    "CANCELLED": Cause.CANCELLED,
    "TIMEOUT": Cause.TIME_LIMIT,
    "DEADLINE": Cause.TIME_LIMIT,
    "OUT_OF_MEMORY": Cause.OUT_OF_MEMORY,
    "BOOT_FAIL": Cause.LAUNCH_FAILURE,
    "NODE_FAIL": Cause.NODE_FAILURE,
    "PREEMPTED": Cause.PREEMPTED,
}
_WAITING = {"PENDING", "REQUEUE_HOLD", "SPECIAL_EXIT", "RESV_DEL_HOLD"}
_NEEDS_A_PERSON = re.compile(
    r"DependencyNeverSatisfied|JobHeld\w+|JobHoldMaxRequeue|ReservationDeleted|.*requeued (in )?held.*"
    r"|Partition(TimeLimit|NodeLimit|Config)|BadConstraints|Invalid(Account|QOS)|(Account|QOS)NotAllowed"
    r"|(QOS|Assoc)Max\w+Per(Job|Node)(Limit)?|QOSMin\w+|MaxMemPerLimit|ReservationInvalid"
    # A budget that is spent. The limits on RunMinutes, and those per account, clear as other jobs end.
    r"|(QOS|Assoc)Grp(\w+(?<!Run)Minutes|Wall)(Limit)?"
)
# On stdout, where a wrapper may send them among its banners.
_COMPLAINT = re.compile(
    r"\b(error|fatal):|Socket timed out|Unable to contact|Connection refused|Zero Bytes were|Communication \w+ failure"
)


def split_rows(text: str, width: int) -> tuple[list[list[str]], str]:
    """The whole rows, whose fields each end in SEPARATOR, and all that is left over."""
    row = re.compile(rf"^([0-9][^{SEPARATOR}\n]*{SEPARATOR}(?:[^{SEPARATOR}]*{SEPARATOR}){{{width - 1}}})\r?\n", re.M)
    pieces = row.split(text)
    return [line.split(SEPARATOR)[:-1] for line in pieces[1::2]], "".join(pieces[::2])


def fault_in(finished: Finished, unread: str, jobs: Sequence[Job]) -> str | None:
    """Why a reply cannot be relied on, given the part of its output that was not understood."""
    if finished.code != 0 or finished.complaints():
        return finished.problem()
    if finished.stdout and not finished.stdout.endswith("\n"):
        return finished.problem("a reply that was cut short")
    if not unread:
        return None
    ours = mention_pattern(jobs)
    for line in unread.split("\n"):
        is_suspect = ours.search(line) or _COMPLAINT.search(line)
        if SEPARATOR in line or (is_suspect and not is_notice(line, finished.notices)):
            return finished.problem(f"a line that cannot be read ({line})")
    return None


def read_state(state: str, settings: Settings, reason: str = "") -> TaskReport:
    word = state.partition(" ")[0]
    if word not in settings.live_states and (word in _TERMINAL or word in settings.terminal_states):
        return TaskReport(Phase.ENDED, state, cause=_TERMINAL.get(word), exit_code=0 if word == "COMPLETED" else None)
    if word not in _WAITING:
        return TaskReport(Phase.ACTIVE, state)
    reason = "" if reason == "None" else reason
    # squeue merges the pending tasks of an array into one row, and joins their reasons with commas.
    stuck = word != "PENDING" or all(_NEEDS_A_PERSON.fullmatch(part) for part in reason.split(","))
    return TaskReport(Phase.WAITING, state, reason, stuck, held="JobHeld" in reason)


def read_time(text: str) -> float | None:
    try:
        return float(text) if text.isdecimal() else datetime.fromisoformat(text).timestamp()
    except (ValueError, OverflowError):
        return None


def read_node(node_list: str) -> str | None:
    """The first of a list such as `gpu[03-05,09],cpu1`. Slurm runs the job script there."""
    if node_list in ("", "None assigned", "(null)", "n/a"):
        return None
    return re.sub(r"\[([0-9]+)[^\]]*\]", r"\1", node_list).partition(",")[0]
