"""What the runner and the script report in a journal. `journal.events` reads these from their stored form."""

from collections.abc import Sequence
from dataclasses import field
from typing import NamedTuple

from seml_like.model.documents import Config, Document
from seml_like.model.outcome import ExitRecord
from seml_like.model.packing import Turn
from seml_like.model.replies import TaskReport
from seml_like.util.quick import dataclass


class Point(NamedTuple):
    """One value of a metric. A run logs millions, so it is a plain tuple, and is kept apart from the events."""

    offset: int  # of the end of its line in the script's stream
    time: float
    step: object
    value: object


@dataclass(frozen=True)
class Claimed:
    """A runner has won the experiment."""

    time: float
    job_index: int
    job_id: str | None
    task: int
    node: str | None
    output_file: str | None
    log_file: str | None  # the scheduler's
    log_offset: int
    requeued_after: TaskReport | None  # what that log says about the task's previous run
    turn: Turn = field(default_factory=Turn)


@dataclass(frozen=True)
class Heartbeat:
    time: float


@dataclass(frozen=True)
class Exited:
    time: float
    record: ExitRecord
    script_bytes: int  # the final size of the script's stream


@dataclass(frozen=True)
class Started:
    """The script's main function begins. The fields are as Sacred gives them."""

    command: str | None
    experiment: Document
    host: Document | None
    meta: Document | None


@dataclass(frozen=True)
class Progressed:
    time: float
    step: float
    total: float | None


@dataclass(frozen=True)
class Info:
    value: object
    file: str | None  # in the journal's folder, with a value that was too large for a line


@dataclass(frozen=True)
class Artifact:
    name: str
    file: str
    content_type: object
    metadata: object
    file_id: object = None  # once the file is in the database


@dataclass(frozen=True)
class Resource:
    path: str
    md5: str


@dataclass(frozen=True)
class Checkpointed:
    step: float


@dataclass(frozen=True)
class Note:
    text: str


@dataclass(frozen=True)
class Ended:
    """The script's last word."""

    kind: str  # as `LastWord.event`
    after_signal: bool
    stats: Document | None
    value: object  # the result, if it completed
    file: str | None  # as for `Info`
    error: str  # if it failed
    trace: Sequence[str]
    config_update: Config  # if it rescheduled


Event = Claimed | Heartbeat | Exited | Started | Progressed | Info | Artifact | Resource | Checkpointed | Note | Ended
