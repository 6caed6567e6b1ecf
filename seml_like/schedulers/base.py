"""What every batch scheduler must do for us."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import ClassVar

from seml_like.model.errors import SchedulerError
from seml_like.model.replies import Job, Reply, TaskReport
from seml_like.model.settings import Options, Settings
from seml_like.util.quick import dataclass

# The tasks to act on, by job. Every job has an id.
Targets = Mapping[Job, Sequence[int]]


@dataclass(frozen=True)
class ArrayRequest:
    name: str
    script: Path
    tasks: int  # numbered from `Scheduler.first_index`
    log_stem: Path  # see `Scheduler.log_path`
    options: Options  # sbatch options, by long name
    environment: Mapping[str, str]  # what the job inherits; it holds secrets
    own_options: Options | None = None  # what the sweep gives in the scheduler's own terms
    max_simultaneous: int | None = None
    after_job: str | None = None  # wait until this array has ended
    warn_seconds: int | None = None  # send SIGUSR1 to the job script this long before the time limit


@dataclass(frozen=True)
class Accepted:
    job_id: str
    remote: str | None = None


@dataclass(frozen=True)
class Refused:
    """The scheduler certainly does not have the job."""

    message: str
    quota: bool = False  # fewer tasks, or the same ones later, may be accepted


@dataclass(frozen=True)
class Unsure:
    """The scheduler may or may not have the job."""

    message: str
    answered: bool = False  # with an error that we do not know, so it was a refusal if the job does not turn up


@dataclass(frozen=True)
class OwnTask:
    """The array task that this process runs in."""

    job_id: str
    index: int
    node: str
    ends_at: float | None = None  # when its time is up, in seconds since the epoch, if the scheduler says


@dataclass(frozen=True)
class Description:
    """What `doctor` shows. None stands for what could not be found out, or for no limit."""

    folder: Path | None = None  # of the scheduler's commands
    version: str | None = None
    site: str | None = None
    accounting: bool | None = None
    array_limit: int | None = None
    submit_limit: int | None = None  # the most tasks that this user may have in the queue
    problems: tuple[str, ...] = ()


class Witness(ABC):
    """Answers questions about jobs. These methods never raise: a failure makes the reply unknown.

    The number of commands that each runs must not grow with the number of jobs or tasks.
    """

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    @abstractmethod
    def queue(self, jobs: Sequence[Job]) -> Reply:
        """Live tasks, and finished ones that the scheduler still lists. Finds a job with no id by its name."""

    @abstractmethod
    def accounting(self, jobs: Sequence[Job], queue: Reply | None = None) -> Reply:
        """The latest run of each task, from the scheduler's history.

        With what `queue` has just said about these jobs, it can also tell of tasks that left no record.
        """

    @abstractmethod
    def read_log(self, text: str) -> TaskReport | None:
        """The end of a task as told by the scheduler's own lines in its output, if there are any."""


class Scheduler(Witness):
    """A witness that also takes jobs. Acting methods raise SchedulerError when the scheduler cannot be told."""

    name: ClassVar[str]
    first_index: ClassVar[int]

    @abstractmethod
    def site(self) -> str:
        """`cluster name@controller`: tells this cluster from any other, even one of the same name."""

    @abstractmethod
    def array_limit(self) -> int:
        """The most tasks in one array."""

    @abstractmethod
    def check(self, options: Options, own_options: Options | None = None) -> None:
        """Raises, before anything is recorded, if the submit command is missing or an option has no translation."""

    @abstractmethod
    def submit(self, request: ArrayRequest) -> Accepted | Refused | Unsure:
        """Sends the array once. Never raises and never retries."""

    @abstractmethod
    def log_path(self, log_stem: Path, job_id: str, index: int) -> Path:
        """Where the scheduler appends a task's stdout and stderr: `<log_stem>_<job id>_<index>.out`."""

    @abstractmethod
    def cancel(self, targets: Targets, only_waiting: bool = False) -> None:
        """Asks for the tasks to end. Only a later `queue` can confirm that they did."""

    @abstractmethod
    def hold(self, targets: Targets) -> None: ...

    @abstractmethod
    def release(self, targets: Targets) -> None: ...

    @abstractmethod
    def own_task(self, environment: Mapping[str, str]) -> OwnTask | None:
        """The array task that this process is in, or None."""

    @abstractmethod
    def requeue(self, task: OwnTask) -> None:
        """Ends the caller's own task, and queues it again under the same id."""

    def update(self, targets: Targets, changes: Options) -> bool:
        """Changes sbatch options of waiting tasks, which keep their place. False unless all have certainly changed."""
        return False

    def limits_of(self, jobs: Sequence[Job]) -> Mapping[tuple[Job, int], Sequence[Options]]:
        """By job and task, the `mem` and `time` that each run had in the end, the oldest first. Empty if unknown."""
        return {}

    def parallel_launcher(self) -> list[str]:
        """The words before a command that start it once for each task of a multi-task job."""
        raise SchedulerError(f"The scheduler {self.name} cannot run a job of several tasks.")

    def interactive_job(
        self, name: str, options: Options, environment: Mapping[str, str], has_terminal: bool
    ) -> tuple[list[str], dict[str, str]]:
        """The words before a command that run it as a job on this terminal, and the environment to start them in."""
        raise SchedulerError(f"The scheduler {self.name} cannot run a job on this terminal.")

    @abstractmethod
    def describe(self) -> Description:
        """What `doctor` shows of the scheduler. Never raises."""
