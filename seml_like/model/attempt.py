"""An attempt: one launch of an experiment, or one more run of its task after a requeue."""

from collections.abc import Sequence
from dataclasses import field
from datetime import datetime
from typing import NamedTuple

from seml_like.model.documents import REQUEUED, Document
from seml_like.model.launch import Array, Launch, Slot
from seml_like.model.outcome import ExitRecord, Outcome, OutputPart
from seml_like.model.packing import Turn
from seml_like.model.request import Code
from seml_like.model.states import State, read_state
from seml_like.util.quick import dataclass


class LastWord(NamedTuple):
    """How the script itself said that it ended."""

    event: str  # "completed", "failed", "interrupted" or "rescheduled"
    error: str = ""
    gpu: bool = False  # the error is a GPU's out-of-memory
    after_signal: bool = False  # it had been signalled, or warned of its time limit

    @classmethod
    def read(cls, stored: Document) -> "LastWord":
        return cls(
            event=stored.get("event", ""),
            error=stored.get("error", ""),
            gpu=bool(stored.get("gpu")),
            after_signal=stored.get("after_signal", False),
        )

    def stored(self) -> Document:
        stored: Document = {"event": self.event}
        if self.after_signal:
            stored["after_signal"] = True
        if self.event == "failed":
            stored |= {"error": self.error, "gpu": self.gpu}
        return stored


@dataclass(frozen=True, slots=True)
class Attempt:
    number: int  # 1, 2, ... within the experiment
    launch: Launch
    generation: int  # how often the scheduler had run the task before
    position: int  # its place in the launch
    lineage: str
    status: str  # as stored: a state, or REQUEUED
    code: Code
    seed: object = None
    turn: Turn = field(default_factory=Turn)

    # Known once a runner has claimed it.
    job_index: int | None = None  # of the array that ran it
    node: str | None = None
    output_file: str | None = None
    log_offset: int = 0  # where this run begins in the scheduler's log
    start_time: datetime | None = None
    heartbeat: datetime | None = None
    script_started: bool = False
    checkpoint_step: float | None = None
    notes: Sequence[str] = ()

    # Known once it has ended.
    last_word: LastWord | None = None
    exit: ExitRecord | None = None
    outcome: Outcome | None = None
    stop_time: datetime | None = None

    # Bookkeeping of the journal and the verdict.
    runner_offset: int = 0
    script_offset: int = 0
    series: Sequence[Document] = ()  # Sacred's links to its metrics
    own_info_metrics: bool = False  # the script's `info` has no room for those links
    doubt_since: datetime | None = None  # the first valid reply that missed it

    @property
    def token(self) -> str:
        return f"{self.launch.name}.{self.generation}"

    @property
    def state(self) -> State | None:
        """Its state. None if it was requeued, or another tool made the status up."""
        return read_state(self.status)

    @property
    def was_requeued(self) -> bool:
        return self.status == REQUEUED

    @property
    def has_started(self) -> bool:
        """Whether a runner has claimed it, and its task has not been seen back in the queue."""
        return self.job_index is not None and not self.was_requeued

    @property
    def has_result(self) -> bool:
        return self.last_word is not None and self.last_word.event == "completed"

    @property
    def output_part(self) -> OutputPart | None:
        """Which part of `output_file` is its own, if not all of it."""
        return self.exit.output_part if self.exit else None

    @property
    def array(self) -> Array:
        """The array that ran it, or the first one if none has yet."""
        return self.launch.arrays[self.job_index or 0]

    def slots(self) -> list[Slot]:
        """The tasks that hold it. Once one has claimed it, its twins in the other arrays no longer matter."""
        return self.launch.slots(self.position, self.job_index)

    def slots_with_twins(self) -> list[Slot]:
        return self.launch.slots(self.position, None)

    def paths(self, **values: object) -> dict[str, object]:
        """`values` by the dotted paths of this attempt's stored fields, for a `Change`."""
        return {f"attempts.{self.number - 1}.{name}": value for name, value in values.items()}

    @classmethod
    def read(cls, stored: Document) -> "Attempt":
        """Reads an entry of `attempts` that has been through `repairs.repair`."""
        ended_as = read_state(stored["state"]) or State.KILLED
        return cls(
            number=stored["number"],
            launch=Launch.read(stored),
            generation=stored["generation"],
            position=stored["position"],
            lineage=stored["lineage"],
            status=stored["state"],
            code=Code(stored.get("code"), stored.get("source_files"), stored.get("commit")),
            seed=stored.get("seed"),
            turn=Turn.read(stored.get("turn", {})),
            job_index=stored.get("job"),
            node=stored.get("node"),
            output_file=stored.get("output_file"),
            log_offset=stored.get("log_offset", 0),
            start_time=stored.get("start_time"),
            heartbeat=stored.get("heartbeat"),
            script_started=bool(stored.get("script_started")),
            checkpoint_step=stored.get("checkpoint_step"),
            notes=stored.get("notes", ()),
            last_word=LastWord.read(stored["ending"]) if "ending" in stored else None,
            exit=ExitRecord.read(stored["exit"]) if "exit" in stored else None,
            outcome=Outcome.read(stored["outcome"], ended_as) if "outcome" in stored else None,
            stop_time=stored.get("stop_time"),
            runner_offset=stored["runner_offset"],
            script_offset=stored["script_offset"],
            series=stored.get("series", ()),
            own_info_metrics=bool(stored.get("own_info_metrics")),
            doubt_since=stored.get("doubt_since"),
        )

    def stored_at_start(self) -> Document:
        """The entry of `attempts` with which it begins. Later changes set single fields."""
        return {
            "number": self.number,
            "token": self.token,
            "state": self.status,
            "runner_offset": 0,
            "script_offset": 0,
            **self.launch.stored(),
            "code": self.code.version,
            "source_files": list(self.code.files or ()),
            "commit": self.code.commit,
            "position": self.position,
            "seed": self.seed,
            "lineage": self.lineage,
            "generation": self.generation,
            **({"turn": turn} if (turn := self.turn.stored()) else {}),
        }
