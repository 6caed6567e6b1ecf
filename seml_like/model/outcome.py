"""How an attempt ended, and the record that the runner leaves of it."""

import signal
from dataclasses import field

from seml_like.model.documents import Document
from seml_like.model.early_stopping import EarlyStop
from seml_like.model.states import Cause, State, TextEnum
from seml_like.util.quick import dataclass


class EndedBy(TextEnum):
    """Who ended a script that did not end by itself."""

    SCHEDULER = "scheduler"  # the runner was signalled too; only the scheduler knows why
    INTERRUPT = "interrupt"  # the user stopped the local worker
    SUPERSEDED = "superseded"  # the claim was revoked
    STALL = "stall"
    EARLY_STOP = "early_stop"
    LAUNCH = "launch"  # it could not be started
    PEER = "peer"  # another rank has failed or rescheduled


class Excuse(TextEnum):
    """Why a limit may have ended an experiment only because of the others in its job."""

    STARTED_LATE = "started_late"
    SHARED_MEMORY = "shared_memory"


@dataclass(frozen=True)
class OutputPart:
    """Where an attempt's output went when it ended: into the file of its job, in the same folder."""

    file_name: str
    start: int
    end: int

    @classmethod
    def read(cls, stored: Document) -> "OutputPart":
        return cls(stored["file_name"], stored["start"], stored["end"])

    def stored(self) -> Document:
        return {"file_name": self.file_name, "start": self.start, "end": self.end}


@dataclass(frozen=True)
class RankFailure:
    """The first failure among the ranks of an attempt and the workers that they started."""

    state: str
    cause: str
    detail: str
    lines: str  # its trace, or the end of its output
    rank: int | None = None  # None for a worker that was given none
    node: str | None = None

    @property
    def culprit(self) -> str:
        process = "a subprocess" if self.rank is None else f"rank {self.rank}"
        return f"{process} on {self.node}" if self.node else process

    @classmethod
    def read(cls, stored: Document) -> "RankFailure":
        return cls(
            state=stored["state"],
            cause=stored["cause"],
            detail=stored["detail"],
            lines=stored["lines"],
            rank=stored.get("rank"),
            node=stored.get("node"),
        )

    def stored(self) -> Document:
        what = {"state": self.state, "cause": self.cause, "detail": self.detail, "lines": self.lines}
        return {**what, "rank": self.rank, "node": self.node}


@dataclass(frozen=True)
class RankStack:
    rank: int
    others: int  # how many more ranks had the same
    stack: str

    @classmethod
    def read(cls, stored: Document) -> "RankStack":
        return cls(stored["rank"], stored["others"], stored["stack"])

    def stored(self) -> Document:
        return {"rank": self.rank, "others": self.others, "stack": self.stack}


@dataclass(frozen=True)
class ExitRecord:
    """What the runner saw of a script's end."""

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
    failure: RankFailure | None = None
    stacks: tuple[RankStack, ...] = ()  # in a job with several tasks
    after_signal: bool = False  # the script ended after a signal or a warning that it heard, or a rank was cut short
    warned: bool = False  # it was told that its time limit is near
    filtered_output: str | None = None  # `output` after the script's `captured_out_filter`
    early_stop: EarlyStop | None = None
    output_part: OutputPart | None = None
    runs_again: bool = False  # a neighbour may have used up the memory, so its job is to run it again alone

    @classmethod
    def read(cls, stored: Document) -> "ExitRecord":
        return cls(
            exit_code=stored.get("exit_code"),
            signal=stored.get("signal"),
            ended_by=stored.get("ended_by"),
            oom_killed=stored.get("oom_killed", False),
            disk_full=stored.get("disk_full", False),
            peak_memory_bytes=stored.get("peak_memory_bytes"),
            cpu_seconds=stored.get("cpu_seconds"),
            seconds=stored.get("seconds"),
            output=stored.get("output", ""),
            stack=stored.get("stack", ""),
            rescheduled=stored.get("rescheduled", False),
            failure=RankFailure.read(stored["failure"]) if stored.get("failure") else None,
            stacks=tuple(map(RankStack.read, stored.get("stacks", ()))),
            after_signal=stored.get("after_signal", False),
            warned=stored.get("warned", False),
            filtered_output=stored.get("filtered_output"),
            early_stop=EarlyStop.read(stored["early_stop"]) if stored.get("early_stop") else None,
            output_part=OutputPart.read(stored["output_part"]) if stored.get("output_part") else None,
            runs_again=stored.get("runs_again", False),
        )

    def is_early_stop(self, has_result: bool) -> bool:
        """Whether early stopping cut the script short. A result that answers its signal is that of half a run."""
        return self.ended_by == EndedBy.EARLY_STOP and (self.after_signal or not has_result)

    def stored(self) -> Document:
        return {
            "exit_code": self.exit_code,
            "signal": self.signal,
            "ended_by": self.ended_by,
            "oom_killed": self.oom_killed,
            "disk_full": self.disk_full,
            "peak_memory_bytes": self.peak_memory_bytes,
            "cpu_seconds": self.cpu_seconds,
            "seconds": self.seconds,
            "output": self.output,
            "stack": self.stack,
            "rescheduled": self.rescheduled,
            "failure": self.failure.stored() if self.failure else None,
            "stacks": [stack.stored() for stack in self.stacks],
            "after_signal": self.after_signal,
            "warned": self.warned,
            "filtered_output": self.filtered_output,
            **({"early_stop": self.early_stop.stored()} if self.early_stop else {}),
            **({"output_part": self.output_part.stored()} if self.output_part else {}),
            **({"runs_again": True} if self.runs_again else {}),
        }

    def describe(self) -> str:
        how = describe_exit(self.exit_code, self.signal) or "no exit status"
        how += ", and the job's memory cgroup counted an out-of-memory kill" if self.oom_killed else ""
        return how + (f"; {self.failure.culprit} failed first" if self.failure else "")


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
    after_signal: bool = False  # the result was returned after the scheduler's signal, so the work may be cut short
    failed_node: str | None = None  # of the rank that failed first, which may not be the runner's
    excuse: Excuse | None = None

    @classmethod
    def read(cls, stored: Document, state: State) -> "Outcome":
        return cls(
            state=state,
            cause=Cause.__members__.get(str(stored.get("cause")).upper()),
            detail=stored.get("detail") or "",
            exit_code=stored.get("exit_code"),
            signal=stored.get("signal"),
            node=stored.get("node"),
            peak_memory_bytes=stored.get("peak_memory_bytes"),
            evidence=stored.get("evidence") or {},
            after_signal=bool(stored.get("after_signal")),
            excuse=Excuse.__members__.get(str(stored.get("excuse")).upper()),
        )

    def stored(self) -> Document:
        stored: Document = {
            "cause": self.cause.value if self.cause else None,
            "detail": self.detail,
            "exit_code": self.exit_code,
            "signal": self.signal,
            "node": self.node,
            "peak_memory_bytes": self.peak_memory_bytes,
            "evidence": dict(self.evidence),
        }
        if self.after_signal:
            stored["after_signal"] = True
        if self.excuse:
            stored["excuse"] = self.excuse.value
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
