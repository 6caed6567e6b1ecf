"""Stores the journals of one experiment, slice by slice, and removes them once that is safe."""

import time
from dataclasses import dataclass, field

from seml_like.journal.folder import RunFolder
from seml_like.model import ingest
from seml_like.model.errors import SemlLikeError
from seml_like.model.experiment import Experiment
from seml_like.model.transitions import unless_journal_advanced
from seml_like.store.connection.connect import MongoCollection
from seml_like.store.connection.outages import is_about_the_record
from seml_like.store.experiments import commit, load_experiment
from seml_like.store.files import delete_files
from seml_like.store.ingest.history import trim_history
from seml_like.store.ingest.many_journals import delete_if_reset, mark_completed
from seml_like.store.ingest.slices import IngestStep, next_step, reopening_step
from seml_like.store.ingest.unread import store_unread_points
from seml_like.store.queries import as_filter, as_update
from seml_like.store.repairs import repair_matching
from seml_like.store.run_folders import KEEP_SECONDS, await_majority, durably

# Writers that race make headway between them, so this many rounds with none mean that no write can hold.
_MOST_IDLE_ROUNDS = 20


def store_journals(collection: MongoCollection, folder: RunFolder, experiment_id: int, generation: int) -> None:
    """Stores one experiment's journals up to this generation."""
    transfer = JournalIngest(collection, folder, experiment_id, load_experiment(collection, experiment_id))
    for earlier in range(generation + 1):
        if folder.journal(experiment_id, earlier).path.exists():
            transfer.store(earlier)


def _stored_so_far(experiment: Experiment | None) -> tuple[object, ...]:
    """A value that changes with every slice that is stored."""
    attempt = experiment.last_attempt if experiment else None
    if attempt is None:
        return ()
    return attempt.token, attempt.status, attempt.runner_offset, attempt.script_offset, attempt.exit is None


@dataclass
class JournalIngest:
    """Stores the journals that one experiment has in one run folder."""

    collection: MongoCollection
    folder: RunFolder
    experiment_id: int
    experiment: Experiment | None  # as last read; None if it was deleted
    flaws: dict[str, None] = field(default_factory=dict)

    def store(self, generation: int) -> None:
        """Stores one journal. A document that refuses it is repaired; if it still does, it gets only the outcome."""
        refusals = 0
        while True:
            try:
                return self._store(generation, essentials_only=refusals > 1)
            except Exception as error:
                if not is_about_the_record(error) or refusals > 1:
                    raise
                before = _stored_so_far(self.experiment)
                self._read_again()
                if _stored_so_far(self.experiment) != before:
                    continue  # someone else has stored it meanwhile, and may have removed it
                if isinstance(error, OSError | SemlLikeError):
                    raise
            refusals += 1
            repair_matching(self.collection, {"_id": self.experiment_id})
            self._read_again()

    def _read_again(self) -> None:
        self.experiment = load_experiment(self.collection, self.experiment_id)

    def _store(self, generation: int, essentials_only: bool) -> None:
        idle_rounds = 0
        while idle_rounds < _MOST_IDLE_ROUNDS:
            experiment = self.experiment
            attempt = experiment.attempt if experiment else None
            if experiment is None or attempt is None or attempt.launch.name != self.folder.path.name:
                return self._discard_superseded(generation, is_earlier_run=False)
            if attempt.generation > generation:
                return self._discard_superseded(generation, is_earlier_run=True)
            if attempt.generation < generation:
                step = reopening_step(experiment, self.folder.journal(experiment.id, generation), generation)
            else:
                step = next_step(self.collection, experiment, self.folder, essentials_only)
            if step is None:
                if attempt.generation == generation:
                    store_unread_points(self.collection, experiment, self.folder.journal(experiment.id, generation))
                    self._remove_if_finished(experiment)
                return None
            self._take(experiment, step)
            idle_rounds = idle_rounds + 1 if _stored_so_far(self.experiment) == _stored_so_far(experiment) else 0
        raise ValueError("its document accepts no change")

    def _take(self, before: Experiment, step: IngestStep) -> None:
        change = unless_journal_advanced(before, step.change)
        after = None if change.is_empty else commit(self.collection, change)
        if after is None:
            self._read_again()
        else:
            self.experiment = after
            self.flaws |= dict.fromkeys(step.flaws)
            delete_files(self.collection.database, step.replaced_files)
            if before.current_attempt().job_index is None and after.current_attempt().job_index is not None:
                trim_history(self.collection, after.id, after.attempt_count)
        delete_if_reset(self.collection, before, self.experiment)

    def _remove_if_finished(self, experiment: Experiment) -> None:
        """Removes the current attempt's journal if nothing more can come of it, and all of it is safely stored."""
        change = ingest.release_journal(experiment, dead_before=time.time() - KEEP_SECONDS)
        if change is None:
            return
        generation = experiment.current_attempt().generation
        try:
            mark_completed(self.folder, experiment)
        except PermissionError:
            return  # a colleague's look leaves the tidying to the owner
        if durably(self.collection).update_one(as_filter(change), as_update(change)).matched_count:
            self.folder.journal(experiment.id, generation).remove()

    def _discard_superseded(self, generation: int, is_earlier_run: bool) -> None:
        """Removes a journal that no document accounts for, if its claim shows that it was given up on purpose."""
        journal = self.folder.journal(self.experiment_id, generation)
        if self.folder.claims(self.experiment_id).holder(generation + 1) is None:
            return
        if is_earlier_run or not journal.may_still_grow(KEEP_SECONDS):
            await_majority(self.collection)
            journal.remove()
