"""The array tasks that hold a set of experiments, whether they are still in the queue, and how to end them."""

from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import NamedTuple

from seml_like.model.errors import SchedulerError
from seml_like.model.experiment import Experiment
from seml_like.model.replies import Job, Phase, Silence, TaskReport
from seml_like.model.selection import EVERYTHING
from seml_like.model.states import IN_FLIGHT
from seml_like.operations.context import Context
from seml_like.operations.reconcile.replies import SchedulerReplies
from seml_like.schedulers.registry import backend
from seml_like.store.launches import load_launch_groups


class Task(NamedTuple):
    scheduler: str
    job: Job
    number: int  # its index in the array

    @property
    def key(self) -> tuple[str, int]:
        """The job's name and the task's number, which stay the same when the job's id becomes known."""
        return self.job.name, self.number


@dataclass(frozen=True)
class FreedTasks:
    tasks: list[Task] = field(default_factory=list)  # the scheduler was told to end these
    jobs: list[str] = field(default_factory=list)  # those that it was asked about
    problems: list[str] = field(default_factory=list)  # in the scheduler's words


class TaskQueue:
    """One reply of each scheduler about these tasks."""

    def __init__(self, context: Context, tasks: Iterable[Task]) -> None:
        self._context = context
        self._replies = SchedulerReplies(context)
        self._replies.ask_queue((task.scheduler, task.job) for task in tasks)

    @property
    def problems(self) -> list[str]:
        return self._replies.problems

    def is_live(self, task: Task) -> bool | None:
        """Whether the task waits or runs. None if the scheduler cannot tell."""
        answer = self._replies.find(*task)
        if isinstance(answer, TaskReport):
            return answer.phase is not Phase.ENDED
        return None if answer is Silence.UNKNOWN else False

    def is_any_live(self, tasks: Iterable[Task]) -> bool | None:
        answers = set(map(self.is_live, tasks))
        if True in answers:
            return True
        return None if None in answers else False

    def is_waiting(self, task: Task) -> bool:
        answer = self._replies.find(*task)
        return isinstance(answer, TaskReport) and answer.phase is Phase.WAITING

    def is_held(self, task: Task) -> bool:
        answer = self._replies.find(*task)
        return isinstance(answer, TaskReport) and answer.held

    def by_scheduler(self, tasks: Iterable[Task]) -> dict[str, dict[Job, list[int]]]:
        """The tasks as each scheduler takes them, with the job ids that the queue has shown."""
        numbers: dict[tuple[str, Job], list[int]] = {}
        for task in tasks:
            numbers.setdefault((task.scheduler, task.job), []).append(task.number)
        targets: dict[str, dict[Job, list[int]]] = {}
        for (name, job), its_numbers in numbers.items():
            with_id = replace(job, id=self._replies.id_of(name, job))
            targets.setdefault(name, {}).setdefault(with_id, []).extend(its_numbers)
        return targets

    def cancel(self, tasks: Iterable[Task]) -> list[str]:
        """Tells the schedulers to end these tasks, and returns what went wrong."""
        problems = []
        for name, targets in self.by_scheduler(tasks).items():
            try:
                self._context.backends.scheduler(name).cancel(targets)
            except SchedulerError as error:
                problems.append(str(error))
        return problems


def tasks_by_id(experiments: Iterable[Experiment], with_twins: bool = True) -> dict[int, list[Task]]:
    """The tasks of each current attempt. They share their jobs, so that thousands take little memory."""
    jobs: dict[Job, Job] = {}
    tasks: dict[int, list[Task]] = {}
    for experiment in experiments:
        attempt = experiment.attempt
        if attempt is None or attempt.launch.waits_for_worker:
            tasks[experiment.id] = []
            continue
        slots = attempt.slots_with_twins() if with_twins else attempt.slots()
        scheduler = attempt.launch.scheduler
        tasks[experiment.id] = [Task(scheduler, jobs.setdefault(slot.job, slot.job), slot.task) for slot in slots]
    return tasks


def all_tasks(tasks: Mapping[int, list[Task]]) -> set[Task]:
    return set(chain.from_iterable(tasks.values()))


def is_queued_task(task: Task) -> bool:
    """Whether a scheduler has it, and so can end it or run it again. A worker's process is no such task."""
    return backend(task.scheduler).has_queue


def tasks_in_use(context: Context, tasks: Iterable[Task], but_for: Container[int] = ()) -> set[tuple[str, int]]:
    """The keys of the tasks, in the same launches as these, that hold an experiment in flight."""
    folders = list({task.job.script.rpartition("/")[0] for task in tasks})
    return {
        (slot.job.name, slot.task)
        for group in load_launch_groups(context.collection, EVERYTHING.within(*IN_FLIGHT), folders)
        for experiment_id, slots in group.slots()
        if experiment_id not in but_for
        for slot in slots
    }


def cancel_idle_tasks(context: Context, experiments: Iterable[Experiment]) -> FreedTasks:
    """Cancels the tasks of their attempts, but spares those in which another experiment is still in flight."""
    tasks = list(filter(is_queued_task, all_tasks(tasks_by_id(experiments))))
    in_use = tasks_in_use(context, tasks)
    idle = [task for task in tasks if task.key not in in_use]
    queue = TaskQueue(context, idle)
    # Only what the queue shows as ours is cancelled: by now the id may be another job's.
    live = [task for task in idle if queue.is_live(task)]
    return FreedTasks(live, job_names(idle), queue.problems + queue.cancel(live))


def job_names(tasks: Iterable[Task]) -> list[str]:
    return sorted({task.job.id or task.job.name for task in tasks})
