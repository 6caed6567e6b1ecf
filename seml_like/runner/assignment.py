"""An attempt that a runner has claimed, where it runs, and what it shares with the others there."""

from collections.abc import Callable, Mapping
from dataclasses import field
from pathlib import Path

from seml_like.journal.claims import Claims
from seml_like.journal.folder import (
    Journal,
    RunFolder,
)
from seml_like.journal.plan import Entry, Plan
from seml_like.model.documents import Document
from seml_like.model.outcome import ExitRecord
from seml_like.model.packing import Turn
from seml_like.model.replies import TaskReport
from seml_like.model.settings import Options
from seml_like.runner.memory import OomLedger
from seml_like.runner.preloader import Preloader
from seml_like.runner.signals import Alarms
from seml_like.runner.uplink import Uplink
from seml_like.util.quick import dataclass


@dataclass(frozen=True)
class Host:
    """What the attempts of one runner share."""

    alarms: Alarms
    ledger: OomLedger
    uplink: Uplink
    scheduled: bool  # under a scheduler, rather than in a local worker
    launcher: list[str] = field(default_factory=list)
    # Whether the launcher's lines in the output tell of an out-of-memory kill in a cgroup that we do not see.
    reports_oom: Callable[[str], bool] = lambda output: False
    shared: bool = False  # several scripts run side by side in the job
    echo: bool = False
    debugger: str | None = None
    options: Options = field(default_factory=dict)  # the sbatch options of the job
    preloader: Preloader = field(default_factory=Preloader)


@dataclass(frozen=True)
class Place:
    """Where an attempt runs."""

    job_index: int
    job_id: str
    task: int
    node: str
    log_file: str | None = None  # the scheduler's
    log_offset: int = 0  # where this run begins in it
    earlier_end: TaskReport | None = None  # what that log says of the run before a requeue
    turn: Turn = field(default_factory=Turn)

    def stored(self) -> Document:
        """Its fields in the `claimed` event."""
        stored: Document = {"job": self.job_index, "job_id": self.job_id, "task": self.task, "node": self.node}
        stored |= {"log_file": self.log_file, "log_offset": self.log_offset}
        if turn := self.turn.stored():
            stored["turn"] = turn
        if self.earlier_end:
            stored["requeued_after"] = {"line": self.earlier_end.state, "cause": self.earlier_end.cause}
        return stored


@dataclass(frozen=True)
class Assignment:
    """An attempt that this process has claimed."""

    folder: RunFolder
    plan: Plan
    entry: Entry
    generation: int
    place: Place
    output: Path | None
    environment: Mapping[str, str]
    before_exit: Callable[[ExitRecord], ExitRecord] | None = None  # has the last word on the exit record

    @property
    def journal(self) -> Journal:
        return self.folder.journal(self.entry.experiment_id, self.generation)

    @property
    def claims(self) -> Claims:
        return self.folder.claims(self.entry.experiment_id)
