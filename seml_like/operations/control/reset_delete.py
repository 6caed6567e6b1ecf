"""`reset` and `delete`: they discard what the user chose, and nothing that has happened since."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from seml_like.journal.folder import RunFolder, size_of
from seml_like.journal.rungs import Rungs
from seml_like.model import transitions
from seml_like.model.documents import new_lineage
from seml_like.model.experiment import Experiment
from seml_like.model.selection import Selection
from seml_like.model.states import IN_FLIGHT, State
from seml_like.model.stopping import Hindrance, Obstacle, Unrevoked, hindrance_to_clear
from seml_like.operations.context import Context
from seml_like.operations.control.cancel import Cancelled, cancel
from seml_like.operations.control.followers import remove_own_folders
from seml_like.operations.control.revoke import revoke_all
from seml_like.operations.control.tasks import TaskQueue, all_tasks, tasks_by_id
from seml_like.store.batches import delete_empty_batches
from seml_like.store.control import Clearable, Condition, delete_unchanged, ids_among, load_clearables
from seml_like.store.experiments import apply_all, load_experiments, select_ids
from seml_like.store.files import delete_files_of
from seml_like.store.ingest.journals import ingest_journals
from seml_like.store.ingest.metrics import delete_metrics
from seml_like.store.repairs import repair_experiments
from seml_like.store.run_folders import release_folder
from seml_like.store.upgrade import upgrade_documents
from seml_like.util.chunks import chunks


class Chosen(NamedTuple):
    """Where an experiment stood when the user was asked."""

    has_result: bool  # also if it is in flight, and its script has returned: cancelling then completes it
    launch: str | None

    @classmethod
    def of(cls, experiment: Experiment) -> "Chosen":
        attempt = experiment.last_attempt
        has_returned = experiment.state in IN_FLIGHT and attempt is not None and attempt.has_result
        return cls(experiment.state is State.COMPLETED or has_returned, attempt.launch.name if attempt else None)


Choice = dict[int, Chosen]


@dataclass(frozen=True)
class Fenced:
    """The experiments whose old launch can do no more, and why the others' still can."""

    ids: set[int]
    unstored: list[int] = field(default_factory=list)  # among `ids`: they had a result that could not be stored
    unreached: list[int] = field(default_factory=list)  # among `ids`: neither their folder nor their job can be seen
    left: dict[Obstacle, list[int]] = field(default_factory=dict)


@dataclass(frozen=True)
class Cleared:
    ids: list[int]
    cancelled: Cancelled | None
    fenced: Fenced
    uncancelled: list[int]  # left, as their jobs could not be cancelled
    moved_on: list[int]  # left, as they have completed or been started since they were chosen


def choose(context: Context, selection: Selection) -> Choice:
    repair_experiments(context.collection, selection)
    experiments = load_experiments(context.collection, select_ids(context.collection, selection))
    return {experiment.id: Chosen.of(experiment) for experiment in experiments}


def reset(
    context: Context, choice: Choice, cancel_jobs: bool = True, before: Callable[[list[int]], None] = lambda ids: None
) -> Cleared:
    """Stages them afresh. `before` gets their ids once their old launches can change them no more."""

    def stage_afresh(ids: list[int]) -> list[Clearable]:
        upgrade_documents(context.collection, Selection.of_ids(ids), in_flight_too=True, skip_scriptless=True)
        unchanged = _load_unchanged(context, choice, ids)
        before([old.experiment.id for old in unchanged])
        changes = (transitions.reset(old.experiment, old.resources, new_lineage()) for old in unchanged)
        apply_all(context.collection, changes)
        return unchanged

    return _clear(context, choice, cancel_jobs, stage_afresh)


def delete(context: Context, choice: Choice, cancel_jobs: bool = True) -> Cleared:
    def delete_documents(ids: list[int]) -> list[Clearable]:
        unchanged = _load_unchanged(context, choice, ids)
        delete_unchanged(context.collection, (old.experiment for old in unchanged))
        return unchanged

    cleared = _clear(context, choice, cancel_jobs, delete_documents)
    delete_empty_batches(context.collection)
    return cleared


def _clear(
    context: Context, choice: Choice, cancel_jobs: bool, write: Callable[[list[int]], list[Clearable]]
) -> Cleared:
    """Ends the old launches, lets `write` change the documents, and discards what belonged to those it changed."""
    cancelled, uncancelled = _cancel(context, choice) if cancel_jobs else (None, [])
    fenced = _fence(context, choice, uncancelled)
    cleared: list[int] = []
    for ids in chunks(sorted(fenced.ids)):
        before = write(ids)
        lineages = {after.id: after.lineage for after in load_experiments(context.collection, ids)}
        changed = [old for old in before if lineages.get(old.experiment.id, "deleted") != old.experiment.lineage]
        discard_belongings(context, changed)
        cleared += [old.experiment.id for old in changed]
    moved_on = set(choice).difference(cleared, uncancelled, *fenced.left.values())
    return Cleared(cleared, cancelled, fenced, uncancelled, sorted(moved_on))


def _unchanged(context: Context, choice: Choice, ids: Iterable[int]) -> Iterator[Experiment]:
    experiments = load_experiments(context.collection, ids)
    return (experiment for experiment in experiments if Chosen.of(experiment) == choice[experiment.id])


def _load_unchanged(context: Context, choice: Choice, ids: Iterable[int]) -> list[Clearable]:
    clearables = load_clearables(context.collection, ids)
    return [old for old in clearables if Chosen.of(old.experiment) == choice[old.experiment.id]]


def _cancel(context: Context, choice: Choice) -> tuple[Cancelled | None, list[int]]:
    """Cancels those that are under way. Also returns the ones that may still run."""
    under_way = ids_among(context.collection, choice, Condition.UNDER_WAY)
    ids = [experiment.id for experiment in _unchanged(context, choice, under_way)]
    if not ids:
        return None, []
    cancelled = cancel(context, ids)
    in_flight = set(ids_among(context.collection, ids, Condition.IN_FLIGHT))
    return cancelled, sorted(in_flight.difference(cancelled.completed, cancelled.unrevoked.unaccounted))


def _fence(context: Context, choice: Choice, uncancelled: list[int]) -> Fenced:
    """Revokes the claims, so that nothing of the old launch runs beside the next."""
    fenced = Fenced(set(ids_among(context.collection, choice, Condition.COMPLETED)))
    unfinished = sorted(choice.keys() - fenced.ids - set(uncancelled))
    revoked = revoke_all(_unchanged(context, choice, unfinished))
    fenced.ids.update(revoked.ids)
    if revoked.completed:
        ingest_journals(context.collection)
    for experiment in _unchanged(context, choice, revoked.completed):
        if not _is_result_on_the_way(context, experiment):
            fenced.ids.add(experiment.id)
            fenced.unstored.append(experiment.id)
    # With a claim that cannot be written, only the queue can tell that the old launch is over.
    tasks = tasks_by_id(_unchanged(context, choice, revoked.failed))
    queue = TaskQueue(context, all_tasks(tasks))
    for experiment in _unchanged(context, choice, tasks):
        if attempt := experiment.last_attempt:
            is_live = queue.is_any_live(tasks[experiment.id])
            _note_unrevoked(fenced, experiment, Unrevoked(attempt.launch, revoked.failed[experiment.id], is_live))
    return fenced


def _note_unrevoked(fenced: Fenced, experiment: Experiment, unrevoked: Unrevoked) -> None:
    hindrance = hindrance_to_clear(unrevoked, experiment.state in IN_FLIGHT)
    if hindrance is Hindrance.MAY_RUN:
        fenced.left.setdefault(unrevoked.obstacle(hindrance), []).append(experiment.id)
        return
    fenced.ids.add(experiment.id)
    if hindrance:
        fenced.unreached.append(experiment.id)


def _is_result_on_the_way(context: Context, experiment: Experiment) -> bool:
    """Whether its runner, which has marked the claim as completed, may yet write the exit record."""
    if experiment.state not in IN_FLIGHT or experiment.folder is None or experiment.attempt is None:
        return False
    journal = RunFolder(Path(experiment.folder)).journal(experiment.id, experiment.attempt.generation)
    with suppress(OSError):
        if size_of(journal.runner_stream):
            return journal.may_still_grow(3 * context.settings.liveness.heartbeat_seconds)
    return False


def discard_belongings(context: Context, cleared: Sequence[Clearable]) -> None:
    """Removes their metrics, files, checkpoints and values at rungs, and the run folders that nothing else needs."""
    collection = context.collection
    lineages = {old.experiment.id: old.experiment.lineage for old in cleared if old.experiment.lineage}
    delete_metrics(collection, lineages)
    delete_files_of(collection, list(lineages.values()))
    remove_own_folders(context, cleared)
    _withdraw_from_rungs(cleared)
    folders = {old.experiment.folder for old in cleared if old.experiment.folder}
    for path in folders - ingest_journals(collection, folders).folders:
        release_folder(collection, RunFolder(Path(path)))


def _withdraw_from_rungs(cleared: Sequence[Clearable]) -> None:
    groups: dict[tuple[str, str], set[tuple[int, str]]] = {}
    for old in cleared:
        if old.output_dir and old.rung_group and old.experiment.lineage:
            groups.setdefault((old.output_dir, old.rung_group), set()).add((old.experiment.id, old.experiment.lineage))
    for place, runs in groups.items():
        with suppress(OSError):
            Rungs(*place).withdraw(runs)
