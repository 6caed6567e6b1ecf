"""Moves journals into MongoDB. Anyone may do so at any time, also at once: each step is a conditional write."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from pymongo.errors import OperationFailure

from seml_like.journal.folder import RunFolder
from seml_like.model.problems import (
    FolderOutOfSight,
    FolderUnreadable,
    JournalFlawed,
    JournalNotStored,
    NoMajority,
    Problem,
)
from seml_like.model.selection import Selection
from seml_like.model.states import IN_FLIGHT
from seml_like.store.connection.client import describe_error
from seml_like.store.connection.connect import MongoCollection
from seml_like.store.connection.outages import is_about_the_record, is_unauthorized, lacks_majority
from seml_like.store.experiments import load_experiments, select_ids
from seml_like.store.repairs import recently_repaired
from seml_like.store.run_folders import folders_to_visit, release_folder, release_long_dead

_log = logging.getLogger(__name__)


@dataclass
class Unread:
    """What could not be stored. Nothing may be concluded from the silence of these journals."""

    ids: set[int] = field(default_factory=set)
    folders: set[str] = field(default_factory=set)
    problems: list[Problem] = field(default_factory=list)


def catch_up(collection: MongoCollection) -> list[Problem]:
    """Stores what is new in every journal, and returns the warnings about the collection, recent repairs included."""
    return [*ingest_journals(collection).problems, *recently_repaired(collection)]


def ingest_journals(collection: MongoCollection, folders: Iterable[str] | None = None) -> Unread:
    """Stores what is new in every journal of the collection, or of these run folders."""
    unread = Unread()
    paths = folders_to_visit(collection) if folders is None else list(folders)
    for index, path in enumerate(paths):
        try:
            _store_folder(collection, RunFolder(Path(path)), unread)
        except OSError as error:
            unread.folders.add(path)
            unread.problems.append(FolderUnreadable(path, error.strerror))
        except OperationFailure as error:
            if lacks_majority(error):
                unread.folders.update(paths[index:])
                unread.problems.append(NoMajority())
                return unread
            if not is_unauthorized(error):
                raise
            unread.folders.add(path)  # someone who may only read still gets what is stored
    if folders is None:
        _release_old_folders(collection)
    return unread


def _release_old_folders(collection: MongoCollection) -> None:
    try:
        release_long_dead(collection)
    except OperationFailure as error:
        if not is_unauthorized(error):
            raise


def _store_folder(collection: MongoCollection, folder: RunFolder, unread: Unread) -> None:
    journals, rescued = folder.journals(), folder.rescued.journals()
    _store_all(collection, folder.rescued, rescued, unread)
    _store_all(collection, folder, journals, unread)
    if journals or rescued:
        release_folder(collection, folder)
    if rescued and not folder.rescued.journals():
        folder.rescued.remove()
    if not journals and not folder.is_in_sight():
        unread.folders.add(str(folder.path))
        if ids := select_ids(collection, Selection(where={"folder": str(folder.path)}).within(*IN_FLIGHT)):
            unread.problems.append(FolderOutOfSight(str(folder.path), tuple(ids)))


def _store_all(collection: MongoCollection, folder: RunFolder, journals: dict[int, list[int]], unread: Unread) -> None:
    if not journals:
        return
    # Most commands find no journal, and should not wait for the types of its events to load.
    from seml_like.store.ingest.many_journals import store_together
    from seml_like.store.ingest.one_journal import JournalIngest

    done = store_together(collection, folder, {key: generations[-1] for key, generations in journals.items()})
    journals = {key: generations for key, generations in journals.items() if key not in done}
    by_id = {experiment.id: experiment for experiment in load_experiments(collection, journals)}
    for experiment_id, generations in journals.items():
        transfer = JournalIngest(collection, folder, experiment_id, by_id.get(experiment_id))
        try:
            for generation in generations:
                transfer.store(generation)
        except Exception as error:  # whatever is wrong with one record, the others must not suffer
            if not is_about_the_record(error):
                raise
            _log.debug("The journal of experiment %s was not stored", experiment_id, exc_info=True)
            unread.ids.add(experiment_id)
            unread.problems.append(
                JournalNotStored(experiment_id, str(folder.path / "journals"), describe_error(error)[:300])
            )
        if transfer.flaws:
            unread.problems.append(JournalFlawed(experiment_id, tuple(transfer.flaws)))
