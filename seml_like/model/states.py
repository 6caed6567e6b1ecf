"""The states of an experiment and the causes of its end."""

from __future__ import annotations

from enum import Enum


class TextEnum(str, Enum):
    """An enum that prints and is stored as its plain text on every Python version."""

    def __str__(self) -> str:
        return str(self.value)


class State(TextEnum):
    STAGED = "STAGED"
    PENDING = "PENDING"
    RUNNING = "RUNNING"
    COMPLETED = "COMPLETED"
    FAILED = "FAILED"
    KILLED = "KILLED"
    INTERRUPTED = "INTERRUPTED"


class Cause(TextEnum):
    ERROR = "error"
    GPU_OUT_OF_MEMORY = "gpu_out_of_memory"
    OUT_OF_MEMORY = "out_of_memory"
    TIME_LIMIT = "time_limit"
    PREEMPTED = "preempted"
    NODE_FAILURE = "node_failure"
    SIGNAL = "signal"
    CANCELLED = "cancelled"
    LAUNCH_FAILURE = "launch_failure"
    STALLED = "stalled"
    LOST = "lost"
    STOPPED_EARLY = "stopped_early"


class Deferral(TextEnum):
    """Why a STAGED experiment waits for `watch`."""

    QUOTA = "quota"
    RETRY = "retry"
    DEPENDENCY = "dependency"
    UNSENT = "unsent"
    REFUSED = "refused"
    RETURNED = "returned"  # its packed job ended before its turn

    @classmethod
    def read(cls, stored: object) -> Deferral:
        """A reason that we do not know reads as UNSENT, which nothing holds back."""
        return cls.__members__.get(str(stored).upper(), cls.UNSENT)


IN_FLIGHT = (State.PENDING, State.RUNNING)
DEAD = (State.FAILED, State.KILLED)
UNSUCCESSFUL = (*DEAD, State.INTERRUPTED)
ENDED = (State.COMPLETED, *UNSUCCESSFUL)

# seml wrote these names too. Documents keep them; we read them as the state they amount to.
_SEML_STATES = {"QUEUED": State.STAGED, "RESCHEDULED": State.PENDING, "TIMEOUT": State.INTERRUPTED}


def read_state(stored: object) -> State | None:
    """The state that a document's `status` stands for, or None if another tool made it up."""
    return State.__members__.get(str(stored)) or _SEML_STATES.get(str(stored))


def stored_names(*states: State) -> list[str]:
    """Every `status` value that reads as one of these states, for use in a query."""
    return [state.value for state in states] + [name for name, state in _SEML_STATES.items() if state in states]
