"""Stores many finished journals with a few requests in all, by the same conditional writes as one at a time."""

from collections.abc import Mapping
from contextlib import suppress

from seml_like.journal.claims import COMPLETED
from seml_like.journal.folder import RunFolder
from seml_like.model import ingest
from seml_like.model.experiment import Experiment
from seml_like.model.transitions import unless_journal_advanced
from seml_like.store.connection.connect import MongoCollection
from seml_like.store.connection.outages import is_about_the_record
from seml_like.store.experiments import apply_all, load_experiments
from seml_like.store.files import delete_files_of
from seml_like.store.ingest.metrics import delete_metrics
from seml_like.store.ingest.slices import IngestStep, next_step
from seml_like.store.ingest.unread import store_unread_points
from seml_like.store.run_folders import durably
from seml_like.util.chunks import chunks

# For fewer, the requests that are saved do not matter.
_FEWEST = 4
_CHUNK = 100
# A journal that has ended takes one step for its lines, and one for its exit record.
_STEPS = 2
_LARGEST_STREAM_BYTES = 2**16


def store_together(collection: MongoCollection, folder: RunFolder, generations: Mapping[int, int]) -> set[int]:
    """Stores and removes the small journals of first attempts, where all goes plainly. Returns whose it has removed.

    `generations` has the latest journal of each experiment. `Transfer` goes on from wherever this stops.
    """
    ids = [experiment_id for experiment_id, generation in generations.items() if generation == 0]
    removed: set[int] = set()
    for chunk in chunks(ids if len(ids) >= _FEWEST else (), _CHUNK):
        try:
            experiments = [each for each in load_experiments(collection, chunk) if _is_plain(each, folder)]
            for _ in range(_STEPS):
                experiments = _advance(collection, folder, experiments)
            removed.update(_release(collection, folder, experiments))
        except Exception as error:
            if not is_about_the_record(error):
                raise
    return removed


def delete_if_reset(collection: MongoCollection, before: Experiment, after: Experiment | None) -> None:
    """Takes back the metrics and files that were stored while the experiment was being reset or deleted."""
    if before.lineage and (after is None or after.lineage != before.lineage):
        delete_metrics(collection, {before.id: before.lineage})
        delete_files_of(collection, [before.lineage])


def mark_completed(folder: RunFolder, experiment: Experiment) -> None:
    """Adds the link that tells a requeued task not to run a completed experiment, once the journal is gone."""
    if ingest.has_completed(experiment):
        with suppress(FileNotFoundError):
            folder.claims(experiment.id).take(experiment.current_attempt().generation + 1, COMPLETED)


def _is_plain(experiment: Experiment, folder: RunFolder) -> bool:
    attempt = experiment.attempt
    is_ours = attempt is not None and attempt.launch.name == folder.path.name and attempt.generation == 0
    return is_ours and experiment.attempt_count == 1


def _advance(collection: MongoCollection, folder: RunFolder, experiments: list[Experiment]) -> list[Experiment]:
    """Takes the next step of each. Returns them as they are then, without those that turn out not to be plain."""
    going, changes = {}, []
    for experiment in experiments:
        if folder.journal(experiment.id, 0).script_bytes() > _LARGEST_STREAM_BYTES:
            continue
        step = next_step(collection, experiment, folder, essentials_only=False)
        if step and _needs_more_than_its_write(step):
            delete_if_reset(collection, experiment, next(load_experiments(collection, [experiment.id]), None))
            continue
        going[experiment.id] = experiment
        if step:
            changes.append(unless_journal_advanced(experiment, step.change))
    if not changes:
        return list(going.values())
    apply_all(collection, changes)
    now = {experiment.id: experiment for experiment in load_experiments(collection, going)}
    for before in going.values():
        delete_if_reset(collection, before, now.get(before.id))
    return [experiment for experiment in now.values() if _is_plain(experiment, folder)]


def _needs_more_than_its_write(step: IngestStep) -> bool:
    return bool(step.flaws or step.replaced_files or step.change.is_empty)


def _release(collection: MongoCollection, folder: RunFolder, experiments: list[Experiment]) -> list[int]:
    changes = {}
    for experiment in experiments:
        if experiment.current_attempt().exit and (change := ingest.release_journal(experiment, dead_before=0)):
            store_unread_points(collection, experiment, folder.journal(experiment.id, 0))
            with suppress(PermissionError):
                mark_completed(folder, experiment)
                changes[experiment.id] = change
    if apply_all(durably(collection), changes.values()) < len(changes):
        return []
    for experiment_id in changes:
        folder.journal(experiment_id, 0).remove()
    return list(changes)
