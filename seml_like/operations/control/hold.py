"""`hold` and `release`. They act on the scheduler's tasks, and change no document."""

from dataclasses import dataclass
from typing import Literal

from seml_like.model.problems import Problem
from seml_like.model.selection import EVERYTHING, Selection
from seml_like.model.states import State
from seml_like.operations.context import Context
from seml_like.operations.control.tasks import Task, TaskQueue
from seml_like.operations.inspect.task_map import experiments_by_task
from seml_like.store.experiments import select_ids
from seml_like.store.ingest.journals import catch_up

Action = Literal["hold", "release"]


@dataclass(frozen=True)
class Held:
    ids: list[int]
    bystanders: list[int]  # not chosen, but in the same tasks
    missed: list[int]  # PENDING, but not seen waiting in a queue
    problems: list[str]  # in the scheduler's words
    warnings: list[Problem]


def hold_or_release(context: Context, selection: Selection, action: Action) -> Held:
    warnings = catch_up(context.collection)
    chosen = set(select_ids(context.collection, selection.within(State.PENDING)))
    wanted = {
        tuple(Task(held.scheduler, held.job, number) for number in held.tasks): ids
        for held, ids in experiments_by_task(context, EVERYTHING.within(State.PENDING)).items()
        if chosen.intersection(ids)
    }
    queue = TaskQueue(context, (task for tasks in wanted for task in tasks))
    waiting: set[Task] = set()
    reached: set[int] = set()
    for tasks, ids in wanted.items():
        if its_waiting := list(filter(queue.is_waiting, tasks)):
            waiting.update(its_waiting)
            reached.update(ids)
    for name, targets in queue.by_scheduler(waiting).items():
        scheduler = context.backends.scheduler(name)
        if action == "hold":
            scheduler.hold(targets)
        else:
            scheduler.release(targets)
    return Held(sorted(reached & chosen), sorted(reached - chosen), sorted(chosen - reached), queue.problems, warnings)
