"""`update`: changes what waiting experiments ask the scheduler for."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from seml_like.journal.claims import REVOKED
from seml_like.model import edits, transitions
from seml_like.model.batch import Batch
from seml_like.model.experiment import Definition
from seml_like.model.problems import Problem
from seml_like.model.request import Resources
from seml_like.model.resources import with_options
from seml_like.model.selection import Selection
from seml_like.model.settings import Options
from seml_like.model.states import Deferral, State
from seml_like.operations.context import Context
from seml_like.operations.control.revoke import claims_of
from seml_like.operations.control.tasks import TaskQueue, all_tasks, cancel_idle_tasks, tasks_by_id, tasks_in_use
from seml_like.operations.launch.recording import folder_of
from seml_like.operations.launch.start import submit
from seml_like.operations.launch.started import Started
from seml_like.operations.ownership import Ownership
from seml_like.operations.reconcile.look import look
from seml_like.schedulers.registry import backend
from seml_like.store.batches import load_batch, set_batch_resources
from seml_like.store.edits import apply_edits
from seml_like.store.experiments import apply_all, commit, load_definitions, select_ids
from seml_like.store.run_folders import release_folder
from seml_like.store.upgrade import upgrade_documents


class Unchanged(Enum):
    NOT_WAITING = auto()  # it was chosen by id or state, and has begun or ended
    NOT_OURS = auto()  # another user's, another cluster's or seml's job
    REQUEUED = auto()
    NOT_IN_QUEUE = auto()
    HELD = auto()  # it needs a new job, which would not be
    MOVED_ON = auto()
    UNWRITABLE = auto()


@dataclass(frozen=True)
class Updated:
    unsent: list[int] = field(default_factory=list)  # no scheduler has them yet
    in_place: list[int] = field(default_factory=list)
    resubmitted: list[int] = field(default_factory=list)
    left: dict[int, Unchanged] = field(default_factory=dict)
    started: Started = field(default_factory=Started)  # with the new options
    restored: Started = field(default_factory=Started)  # those that were refused, with their earlier options
    warnings: list[Problem] = field(default_factory=list)

    @property
    def ids(self) -> list[int]:
        return sorted(self.unsent + self.in_place + self.resubmitted)


def update(context: Context, selection: Selection, changes: Options) -> Updated:
    collection, ownership = context.collection, Ownership(context)
    result = Updated(warnings=look(context).warnings)
    upgrade_documents(collection, selection.within(State.STAGED), skip_scriptless=True)
    chosen = selection.with_default_states(State.STAGED, State.PENDING)
    definitions = list(load_definitions(collection, select_ids(collection, chosen)))
    # Worked out first, so that an option that one of them cannot take changes none.
    wanted = {old.id: _changed(old, changes) for old in definitions}
    unsent, queued = [], []
    for old in definitions:
        experiment, attempt = old.experiment, old.experiment.attempt
        if experiment.state not in (State.STAGED, State.PENDING):
            result.left[old.id] = Unchanged.NOT_WAITING
        elif experiment.state is State.STAGED or (attempt and not backend(attempt.launch.scheduler).has_queue):
            unsent.append(old)
        elif attempt is None or ownership.other_owner(attempt.launch):
            result.left[old.id] = Unchanged.NOT_OURS
        elif attempt.job_index is not None:
            result.left[old.id] = Unchanged.REQUEUED
        else:
            queued.append(old)
    changed = (edits.change_resources(old.experiment, old.resources, wanted[old.id]) for old in unsent)
    result.unsent.extend(apply_edits(collection, changed))
    _resubmit(context, _change_in_place(context, queued, changes, result), changes, result)
    for number in wanted.keys() - result.ids - set(result.started.refused_ids):
        result.left.setdefault(number, Unchanged.MOVED_ON)
    if selection.ids is None and not selection.where:
        done = set(result.ids)
        _update_records(context, {old.experiment.batch_id for old in definitions if old.id in done}, changes)
    return result


def _changed(old: Definition | Batch, changes: Options) -> Resources:
    return tuple(with_options(alternative, changes) for alternative in old.resources)


def _change_in_place(
    context: Context, queued: Sequence[Definition], changes: Options, result: Updated
) -> list[Definition]:
    """Asks the scheduler to change the tasks that hold no others. Returns those that need a new job."""
    tasks = tasks_by_id(old.experiment for old in queued)
    queue = TaskQueue(context, all_tasks(tasks))
    result.warnings.extend(queue.problems)
    waiting = {old.id: old for old in queued if tasks[old.id] and all(map(queue.is_waiting, tasks[old.id]))}
    result.left.update(dict.fromkeys(tasks.keys() - waiting.keys(), Unchanged.NOT_IN_QUEUE))
    shared = tasks_in_use(context, all_tasks(tasks), but_for=waiting) if waiting else set()
    by_launch: dict[str, list[Definition]] = {}
    needs_a_job = []
    for old in waiting.values():
        # A packed job plans by the time in its plan.
        is_packed = any(array.is_packed for array in old.experiment.current_attempt().launch.arrays)
        if any(task.key in shared for task in tasks[old.id]) or (is_packed and "time" in changes):
            needs_a_job.append(old)
        else:
            by_launch.setdefault(old.experiment.current_attempt().launch.name, []).append(old)
    for members in by_launch.values():
        targets = queue.by_scheduler({task for old in members for task in tasks[old.id]})
        if all(context.backends.scheduler(name).update(its, changes) for name, its in targets.items()):
            notes = (edits.note_job_changed(old.experiment, old.resources, _changed(old, changes)) for old in members)
            result.in_place.extend(apply_edits(context.collection, notes))
        else:
            needs_a_job += members
    held = {old.id for old in needs_a_job if any(map(queue.is_held, tasks[old.id]))}
    result.left.update(dict.fromkeys(held, Unchanged.HELD))
    return [old for old in needs_a_job if old.id not in held]


def _resubmit(context: Context, queued: Sequence[Definition], changes: Options, result: Updated) -> None:
    """Takes them out of the queue, which leaves no attempt, and submits them again. After a kill, `watch` does."""
    collection, withdrawn = context.collection, []
    for old in queued:
        try:
            if _withdraw(context, old, _changed(old, changes)):
                withdrawn.append(old)
        except OSError:
            result.left[old.id] = Unchanged.UNWRITABLE
    if not withdrawn:
        return
    result.started.freed.append(cancel_idle_tasks(context, [old.experiment for old in withdrawn]))
    for folder in {folder_of(old.experiment.current_attempt().launch) for old in withdrawn}:
        release_folder(collection, folder)
    submit(context, Selection.of_ids(old.id for old in withdrawn), only_deferred=True, started=result.started)
    refused = set(result.started.refused_ids)
    result.resubmitted.extend(old.id for old in withdrawn if old.id not in refused)
    if refused:  # a mistyped option must not take them out of the queue for good
        undone = (old for old in withdrawn if old.id in refused)
        apply_all(
            collection,
            (transitions.restore_request(old.experiment, _changed(old, changes), old.resources) for old in undone),
        )
        submit(context, Selection.of_ids(refused), only_deferred=True, started=result.restored)


def _withdraw(context: Context, old: Definition, resources: Resources) -> bool:
    """Stages it again with these resources. False if its task or another command was first."""
    claims = claims_of(old.experiment)
    if old.experiment.cancel_requested or claims.holder(0) is not None or not claims.take(0, REVOKED):
        return False
    change = transitions.withdraw(old.experiment, deferral=Deferral.UNSENT, resources=resources)
    return commit(context.collection, change) is not None


def _update_records(context: Context, batch_ids: set[int | None], changes: Options) -> None:
    """Lets the experiments that are staged into these batches later ask for the same."""
    for batch_id in filter(None, batch_ids):
        if batch := load_batch(context.collection, batch_id):
            set_batch_resources(context.collection, batch_id, _changed(batch, changes))
