"""How an attempt ended, and the record that the runner leaves of it."""

import signal
from dataclasses import asdict, dataclass, field, fields

from seml_like.model.documents import Document
from seml_like.model.states import Cause, State, Word


class EndedBy(Word):
    """Who ended a script that did not end by itself."""

    SCHEDULER = "scheduler"  # the runner was signalled too; only the scheduler knows why
    INTERRUPT = "interrupt"  # the user stopped the local worker
    SUPERSEDED = "superseded"  # the claim was revoked
    STALL = "stall"
    LAUNCH = "launch"  # it could not be started


@dataclass(frozen=True)
class ExitRecord:
    exit_code: int | None = None
    signal: int | None = None
    ended_by: str | None = None
    oom_killed: bool = False
    disk_full: bool = False
    peak_memory_bytes: int | None = None
    cpu_seconds: float | None = None
    seconds: float | None = None
    output: str = ""  # the end of stdout and stderr
    stack: str = ""  # from faulthandler
    rescheduled: bool = False  # the script asked to continue in a new attempt

    @classmethod
    def read(cls, stored: Document) -> "ExitRecord":
        return cls(**{entry.name: stored[entry.name] for entry in fields(cls) if entry.name in stored})

    def describe(self) -> str:
        how = describe_exit(self.exit_code, self.signal) or "no exit status"
        return how + (", and the job's memory cgroup counted an out-of-memory kill" if self.oom_killed else "")


@dataclass(frozen=True)
class Outcome:
    state: State
    cause: Cause | None
    detail: str
    exit_code: int | None = None
    signal: int | None = None
    node: str | None = None
    peak_memory_bytes: int | None = None
    evidence: dict[str, str] = field(default_factory=dict)

    def stored(self) -> Document:
        stored = asdict(self) | {"cause": self.cause and self.cause.value}
        del stored["state"]
        return stored


def signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"


def describe_exit(exit_code: int | None, signal_number: int | None) -> str:
    if signal_number:
        return f"killed by {signal_name(signal_number)}"
    return "" if exit_code is None else f"exit code {exit_code}"
