"""A job of one task that holds no experiment: that of `doctor --job`, or a Jupyter server."""

import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from seml_like.model.errors import SchedulerError
from seml_like.model.replies import Job, Phase, Silence, TaskReport
from seml_like.model.settings import Options, Settings
from seml_like.operations.launch.recording import new_launch_name
from seml_like.operations.stage.environment import for_a_node
from seml_like.schedulers.base import Accepted, ArrayRequest, Refused, Scheduler, Unsure
from seml_like.schedulers.registry import get_scheduler
from seml_like.util.backoff import pauses
from seml_like.util.identity import user_name

# The report of a task that was listed, no longer is, and of which accounting knows nothing.
GONE = TaskReport(Phase.ENDED, "gone from the queue")


def pauses_between_looks() -> Iterator[float]:
    return pauses(0.3, 10, factor=1.3)


@dataclass
class SingleJob:
    """Submits the job, and keeps the scheduler's last word on it."""

    scheduler: Scheduler
    job: Job
    seen: TaskReport | None = None  # None until it is listed, which can take a moment
    is_absent: bool = False  # the last reply vouches that the queue does not have it
    problems: Sequence[str] = ()  # with the last reply, in the scheduler's words
    has_accounting: bool = True

    @classmethod
    def checked(cls, settings: Settings, stem: str, options: Options) -> "SingleJob":
        """A job that is yet to be submitted. Raises SemlLikeError if the scheduler cannot take these options."""
        scheduler = get_scheduler(settings)
        scheduler.check(options)
        return cls(scheduler, Job(f"{stem}_{new_launch_name()}", None, user_name(), scheduler.site(), time.time()))

    @property
    def has_ended(self) -> bool:
        return self.seen is not None and self.seen.is_end

    def submit(self, settings: Settings, script: Path, log_stem: Path, options: Options) -> Accepted | Refused | Unsure:
        self.job, environment = replace(self.job, script=str(script)), for_a_node(os.environ, settings)
        request = ArrayRequest(self.job.name, script, 1, log_stem, options, environment)
        reply = self.scheduler.submit(request)
        if isinstance(reply, Accepted):
            self.job = replace(self.job, id=reply.job_id, remote=reply.remote)
        return reply

    def look(self, ask_why: bool = True) -> None:
        """Asks the queue. With `ask_why`, it also asks accounting about an absence, or an end that has no reason."""
        job, task = self.job, self.scheduler.first_index
        queue = self.scheduler.queue([job])
        row = queue.find(job, task)
        self.is_absent, self.problems = row is Silence.ABSENT, queue.problems
        if isinstance(row, TaskReport):
            self.seen = row
        elif self.is_absent and self.seen:
            self.seen = GONE
        if ask_why and (self.is_absent or (self.has_ended and not self.is_end_explained)):
            history = self.scheduler.accounting([job], queue)
            self.has_accounting = not history.disabled
            if isinstance(row := history.find(job, task), TaskReport) and row.is_end:
                self.seen = row
        self.job = replace(job, id=job.id or queue.ids.get(job))

    @property
    def is_end_explained(self) -> bool:
        """Whether the job has failed in a known way."""
        return self.seen is not None and bool(self.seen.cause or self.seen.exit_code or self.seen.signal)

    def cancel(self) -> None:
        """Tells the scheduler to end the job, or raises SchedulerError."""
        # Ctrl-C can come before the scheduler has told the id.
        self.job = replace(self.job, id=self.job.id or self.scheduler.queue([self.job]).ids.get(self.job))
        if self.job.id is None:
            raise SchedulerError("The scheduler does not list it, but it may yet appear.")
        self.scheduler.cancel({self.job: [self.scheduler.first_index]})
