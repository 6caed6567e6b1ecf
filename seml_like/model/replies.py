"""What a scheduler can say about a job, in words that are the same for every scheduler."""

from collections.abc import Callable, Container
from dataclasses import field
from enum import Enum, auto

from seml_like.model.states import Cause
from seml_like.util.quick import dataclass


@dataclass(frozen=True)
class Job:
    """One job array, as we recorded it."""

    name: str  # holds the launch's random token, so no other job has it
    id: str | None  # None until the scheduler's answer to the submission is recorded
    owner: str  # user name
    site: str  # `Scheduler.site()` of the host that submitted it
    submitted_at: float  # seconds since the epoch
    script: str = ""  # absolute path; identifies a job that someone has renamed
    remote: str | None = None  # the cluster that `--clusters` sent it to
    single: bool = False  # it is known to have only one task


class Phase(Enum):
    WAITING = auto()  # queued or held: none of its processes run
    ACTIVE = auto()  # every other state that is not known to be terminal
    ENDED = auto()


@dataclass(frozen=True)
class TaskReport:
    """One witness's account of one array task."""

    phase: Phase
    state: str  # the scheduler's own words, quoted to the user
    reason: str = ""  # why it waits
    stuck: bool = False  # it will never start unaided
    cause: Cause | None = None  # None if the scheduler only saw the job script exit
    requeued: bool = False  # this run is over, but the scheduler means to run the task again
    exit_code: int | None = None
    signal: int | None = None
    node: str | None = None
    ended_at: float | None = None  # seconds since the epoch, by the scheduler's clock
    peak_memory_bytes: int | None = None
    held: bool = False  # someone keeps it from starting
    of_waiting_tasks: bool = False  # it tells how the array's waiting tasks ended, and this one may have left them

    @property
    def is_end(self) -> bool:
        """Whether the task is over, and is not to run again."""
        return self.phase is Phase.ENDED and not self.requeued


class Silence(Enum):
    ABSENT = auto()  # a valid reply that could have shown the task, and did not
    UNKNOWN = auto()


Answer = TaskReport | Silence


@dataclass
class Reply:
    """The queue's or accounting's answer about some jobs. Whatever it does not vouch for is unknown."""

    problems: list[str] = field(default_factory=list)  # each quotes the command, its exit code and its stderr
    disabled: bool = False  # this site keeps no accounting
    covered: set[Job] = field(default_factory=set)  # the jobs whose missing tasks are really absent
    ids: dict[Job, str] = field(default_factory=dict)  # the id of each job that was seen
    tasks: dict[Job, dict[int, TaskReport]] = field(default_factory=dict)
    # Tasks that share one row. A row in `tasks` takes precedence.
    ranges: dict[Job, list[tuple[Container[int], TaskReport]]] = field(default_factory=dict)

    def find(self, job: Job, task: int) -> Answer:
        return self.finder(job)(task)

    def finder(self, job: Job) -> Callable[[int], Answer]:
        """`find` for the tasks of one job, which a look calls for each of thousands."""
        own_rows, shared_rows, silence = self.tasks.get(job, {}), self.ranges.get(job, ()), self.silence_about(job)

        def find(task: int) -> Answer:
            if report := own_rows.get(task):
                return report
            for indices, shared in shared_rows:
                if task in indices:
                    return shared
            return silence

        return find

    def silence_about(self, job: Job) -> Silence:
        """What it means that the reply does not list a task of this job."""
        return Silence.ABSENT if job in self.covered else Silence.UNKNOWN

    def extend(self, other: "Reply") -> None:
        """Takes in the same witness's reply about other jobs."""
        self.problems += [problem for problem in other.problems if problem not in self.problems]
        self.covered |= other.covered
        self.ids |= other.ids
        self.tasks |= other.tasks
        self.ranges |= other.ranges

    def reports(self, job: Job) -> list[TaskReport]:
        """Every row of an array, for work that is not tied to one task."""
        return [*self.tasks.get(job, {}).values(), *(shared for _, shared in self.ranges.get(job, ()))]
