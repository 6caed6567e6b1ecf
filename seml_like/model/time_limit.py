"""The warning before a job's time limit: when it comes, and what the script gets of it."""

import re
import signal

from seml_like.model.problems import WarnedAtOnce
from seml_like.model.resources import requested_seconds
from seml_like.model.settings import Options
from seml_like.util.quick import dataclass

_SIGNAL_OPTION = re.compile(r"(?:[RB]{1,2}:)?(?:SIG)?(?P<name>\w+)(?:@(?P<lead>\d+))?")
_SLURMS_DEFAULT_LEAD = 60


@dataclass(frozen=True)
class RequestedSignal:
    number: int
    lead_seconds: int


def requested_signal(options: Options) -> RequestedSignal | None:
    """What the sbatch option `signal` asks for. None also for a value that is left to sbatch to refuse."""
    match = _SIGNAL_OPTION.fullmatch(str(options.get("signal") or "").upper())
    if match is None:
        return None
    name = match["name"]
    number = int(name) if name.isdecimal() else getattr(signal.Signals, f"SIG{name}", None)
    if number not in signal.valid_signals() or number in (signal.SIGKILL, signal.SIGSTOP):
        return None
    return RequestedSignal(int(number), int(match["lead"] or _SLURMS_DEFAULT_LEAD))


def warning_lead(reschedule_timeout: int | None, options: Options) -> int | None:
    """The seconds before the limit at which the runner is to be warned. A job can have only one such signal."""
    requested = requested_signal(options)
    return max(reschedule_timeout or 0, requested.lead_seconds if requested else 0) or None


def lead_problem(reschedule_timeout: int | None, options: Options, place: str) -> WarnedAtOnce | None:
    """What is wrong if the warning would come as soon as the job starts."""
    lead, limit = warning_lead(reschedule_timeout, options), requested_seconds(options)
    if lead is None or limit is None or lead < limit:
        return None
    return WarnedAtOnce(place, lead, limit, by_sbatch_option=lead != reschedule_timeout)
