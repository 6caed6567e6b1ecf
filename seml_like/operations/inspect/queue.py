"""Which jobs hold which experiments, and what the scheduler says of them. One question serves all collections."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from seml_like.legacy.jobs import SemlSlot
from seml_like.model.problems import Problem
from seml_like.model.replies import Answer, Silence, TaskReport
from seml_like.model.selection import Selection
from seml_like.operations.context import Context
from seml_like.operations.inspect.task_map import ArrayTask, experiments_by_task
from seml_like.operations.reconcile.replies import SchedulerReplies
from seml_like.store.ingest.journals import catch_up


class WantedJob(NamedTuple):
    id: str
    task: int | None  # None for all


@dataclass
class QueueRow:
    """The tasks of one job about which the scheduler says the same."""

    collection: str
    job: str | None
    owner: str | None
    state: str | Silence  # the scheduler's word, if it has one
    reason: str
    tasks: list[int] = field(default_factory=list)
    ids: list[int] = field(default_factory=list)


@dataclass(frozen=True)
class QueueListing:
    rows: list[QueueRow]
    warnings: list[Problem]
    scheduler_failed: bool


def read_queue(
    contexts: Sequence[Context], selection: Selection, wanted: Sequence[WantedJob], all_users: bool
) -> QueueListing:
    """Lists the jobs of each context's collection.

    A job that is asked for by its id is shown whoever owns it. seml recorded no owner, so its jobs always are.
    """
    if not contexts:
        return QueueListing([], [], scheduler_failed=False)
    warnings, shown = list[Problem](), []
    for context in contexts:
        warnings += catch_up(context.collection)
        for task, ids in experiments_by_task(context, selection).items():
            is_ours = task.job.owner in ("", context.user)
            if _is_wanted(task, wanted) if wanted else all_users or is_ours:
                shown.append((context.collection.name, task, ids))
    replies = SchedulerReplies(contexts[0])
    replies.ask_queue((task.scheduler, task.job) for _, task, _ in shown)
    return QueueListing(_rows(shown, replies), [*warnings, *replies.problems], replies.queue_failed)


def _is_wanted(task: ArrayTask, wanted: Sequence[WantedJob]) -> bool:
    return any(job.id == task.job.id and (job.task is None or job.task in task.tasks) for job in wanted)


def _rows(shown: list[tuple[str, ArrayTask, list[int]]], replies: SchedulerReplies) -> list[QueueRow]:
    rows: dict[object, QueueRow] = {}
    for collection, task, ids in shown:
        answer = _answer(replies, task)
        state, reason = (answer.state, answer.reason) if isinstance(answer, TaskReport) else (answer, "")
        empty = QueueRow(collection, replies.id_of(task.scheduler, task.job), task.job.owner or None, state, reason)
        row = rows.setdefault((collection, task.job, state, reason), empty)
        row.ids += ids
        if len(task.tasks) == 1:
            row.tasks += task.tasks
    for row in rows.values():
        row.tasks.sort()
        row.ids.sort()
    return sorted(rows.values(), key=lambda row: (row.collection, row.ids[0], row.job or ""))


def _answer(replies: SchedulerReplies, task: ArrayTask) -> Answer:
    reply = replies.queue(task.scheduler)
    if len(task.tasks) == 1:
        return reply.find(task.job, task.tasks[0])
    return SemlSlot(task.job, None, len(task.tasks)).answer(reply)
