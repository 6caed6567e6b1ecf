"""Experiments that seml launched and that are still in flight, and the Slurm tasks that hold them."""

from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import ClassVar

from seml_like.journal.folder import read_tail
from seml_like.model import transitions
from seml_like.model.change import Change, OneOf
from seml_like.model.documents import Document, to_seconds
from seml_like.model.experiment import Experiment
from seml_like.model.outcome import Outcome
from seml_like.model.replies import Answer, Job, Phase, Reply, Silence, TaskReport
from seml_like.model.states import Cause, State
from seml_like.model.verdict.judge import Evidence, TaskEvidence
from seml_like.schedulers.base import Witness
from seml_like.util.quick import dataclass

SEML_SCHEDULER = "slurm"  # the only one that seml knows
SACRED_HEARTBEAT_SECONDS = 10

# What `SemlRun.read` needs besides the fields of an `Experiment`.
SEML_RUN_FIELDS = ("heartbeat", "add_time", "execution", "slurm", "seml.output_file")


@dataclass(frozen=True)
class SemlSlot:
    """An experiment's place in one array. seml's tasks take any PENDING experiment of their array."""

    scheduler: ClassVar[str] = SEML_SCHEDULER

    job: Job
    task: int | None  # None until a task has taken it
    array_size: int

    @property
    def tasks(self) -> range:
        """The tasks that may hold it."""
        return range(self.array_size) if self.task is None else range(self.task, self.task + 1)

    def answer(self, reply: Reply) -> Answer:
        """What the reply means for the experiment."""
        return self._answer_of_array(reply) if self.task is None else self._answer_of_task(reply, self.task)

    def _answer_of_task(self, reply: Reply, task: int) -> Answer:
        answer = reply.find(self.job, task)
        if isinstance(answer, TaskReport) and answer.phase is Phase.ENDED and answer.cause is None:
            # Sacred records every end that a script survives to see, so a task that is over has killed this one.
            return replace(answer, cause=Cause.SIGNAL)
        return answer

    def _answer_of_array(self, reply: Reply) -> Answer:
        reports = reply.reports(self.job)
        if live := [report for report in reports if not report.is_end]:
            return min(live, key=lambda report: (report.phase is not Phase.WAITING, report.stuck))
        # How a task ended while it ran another experiment says nothing about this one, unless it was cancelled.
        cancelled = [report for report in reports if report.cause is Cause.CANCELLED]
        if cancelled and self.job in reply.covered:
            return replace(cancelled[0], node=None, peak_memory_bytes=None)
        return reply.silence_about(self.job)


@dataclass(frozen=True)
class SemlRun:
    experiment: Experiment
    slots: list[SemlSlot]  # empty if seml gave it to a local worker, about which no scheduler knows
    heartbeat: datetime | None
    scheduler_log: str | None
    output_file: str | None
    launch_as_read: Document  # the stored fields that change with each beat and launch, as it has no token

    @property
    def id(self) -> int:
        return self.experiment.id

    @property
    def scheduler_jobs(self) -> list[tuple[str, Job]]:
        return [(slot.scheduler, slot.job) for slot in self.slots]

    @property
    def signature(self) -> str:
        """Text that changes with every sign of life, and with every new launch."""
        tasks = [f"{slot.job.id}_{slot.task}" for slot in self.slots]
        return " ".join([self.experiment.status, str(self.heartbeat), *tasks])

    def is_missing(self, queue: Reply) -> bool:
        """Whether the queue vouches that none of its tasks is live."""
        return bool(self.slots) and not any(_may_be_live(slot.answer(queue)) for slot in self.slots)

    def evidence(
        self, queue: Reply, accounting: Reply, witness: Witness, now: float, absent_since: float | None
    ) -> Evidence:
        """What `judge` decides on. There is no journal, so Sacred's heartbeat is the only sign of life."""
        log = None
        if self.scheduler_log and self.is_missing(queue):
            log = witness.read_log(read_tail(Path(self.scheduler_log)))
        return Evidence(
            started=self.experiment.state is State.RUNNING,
            tasks=tuple(TaskEvidence(slot.answer(queue), slot.answer(accounting), log) for slot in self.slots),
            now=now,
            heartbeat=to_seconds(self.heartbeat) if self.heartbeat else None,
            doubt_since=absent_since,
        )

    def end_unless_alive(self, outcome: Outcome, when: datetime) -> Change:
        """Records its end as seml would, unless it has shown life or been launched again since it was read."""
        change = transitions.end(self.experiment, outcome, when)
        change.expect |= self.launch_as_read
        if self.output_file and outcome.state is State.KILLED:
            change.set["fail_trace"] = read_tail(Path(self.output_file)).splitlines(keepends=True)
        return change

    @classmethod
    def read(cls, stored: Document) -> "SemlRun":
        """Reads the `EXPERIMENT_FIELDS` and the `SEML_RUN_FIELDS` of a repaired document."""
        slurm = stored.get("slurm")
        as_stored = OneOf([slurm, *slurm]) if slurm and len(slurm) == 1 else slurm  # see `in_present_form`
        return cls(
            experiment=Experiment.read(stored),
            slots=_read_slots(stored),
            heartbeat=stored.get("heartbeat"),
            scheduler_log=stored.get("execution", {}).get("slurm_output_file"),
            output_file=stored.get("seml", {}).get("output_file"),
            launch_as_read={
                "heartbeat": stored.get("heartbeat"),
                "execution": stored.get("execution"),
                "slurm": as_stored,
            },
        )


def _may_be_live(answer: Answer) -> bool:
    return answer.phase is not Phase.ENDED if isinstance(answer, TaskReport) else answer is Silence.UNKNOWN


def _read_slots(stored: Document) -> list[SemlSlot]:
    execution = stored.get("execution") or {}
    if execution.get("cluster") == "local":
        return []
    added_at = to_seconds(stored["add_time"]) if "add_time" in stored else 0
    slots = []
    for array in stored.get("slurm", ()):
        claim = execution if "array_id" in execution else array  # before seml 0.4, the task was noted in `slurm`
        if "array_id" in array and claim["array_id"] == array["array_id"]:
            name = array.get("sbatch_options", {}).get("job-name", "")
            job = Job(name, str(array["array_id"]), owner="", site=execution.get("cluster", ""), submitted_at=added_at)
            slots.append(SemlSlot(job, claim.get("task_id"), array.get("num_tasks", 0)))
    return slots
