"""Removes run folders that can produce no more news, and remembers those that have to wait for that."""

import time
from contextlib import suppress
from pathlib import Path

from pymongo import WriteConcern

from seml_like.journal.claims import RevocationList
from seml_like.journal.folder import RunFolder
from seml_like.model.documents import Document, to_date
from seml_like.model.states import UNSUCCESSFUL, stored_names
from seml_like.store.connection.client import MAJORITY_WAIT_MS
from seml_like.store.connection.connect import MongoCollection
from seml_like.store.records import LEFTOVERS

# An attempt that died without an exit record may not be dead, and the task of one that failed may be requeued.
KEEP_SECONDS = 7 * 86400


def durably(collection: MongoCollection) -> MongoCollection:
    """The collection with majority writes, whatever the address asks for. For the write that precedes a deletion.

    Even if it changes nothing, the server answers only once a majority has all that it has stored so far.
    """
    concern = WriteConcern("majority", MAJORITY_WAIT_MS, collection.write_concern.document.get("j"))
    return collection.with_options(write_concern=concern)


def await_majority(collection: MongoCollection) -> None:
    """Waits until no election can undo what the server has stored so far."""
    durably(collection).update_one({"_id": {"$in": []}}, {"$unset": {"folder": ""}})


def folders_to_visit(collection: MongoCollection) -> list[str]:
    """The run folders that may hold journals of this collection."""
    left = LEFTOVERS.beside(collection).distinct("_id", {"collection": collection.name})
    paths = [*collection.distinct("folder"), *left]
    return list(dict.fromkeys(path for path in paths if isinstance(path, str) and path and "\0" not in path))


def release_folder(collection: MongoCollection, folder: RunFolder) -> None:
    """Removes a run folder that nothing refers to, and in which nothing runs."""
    path = str(folder.path)
    if collection.find_one({"folder": path}, {"_id": 1}) is not None:
        _thin_out(collection, folder)
        return
    if folder.journals():
        LEFTOVERS.beside(collection).update_one({"_id": path}, {"$set": {"collection": collection.name}}, upsert=True)
        return
    durably(LEFTOVERS.beside(collection)).delete_one({"_id": path})
    folder.remove()


def _thin_out(collection: MongoCollection, folder: RunFolder) -> None:
    """Keeps one failure from holding on to the claims of the thousands that were packed with it."""
    with suppress(OSError):
        if not folder.has_packed_runs():
            return
        unsettled = {"folder": str(folder.path), "status": {"$nin": stored_names(*UNSUCCESSFUL)}}
        if collection.find_one(unsettled, {"_id": 1}) is None and folder.is_spent():
            RevocationList(folder.claims(0).directory).absorb_completed()


def release_long_dead(collection: MongoCollection) -> None:
    """Removes the run folders that only experiments refer to which ended without success long ago."""
    long_dead: Document = {
        "status": {"$in": stored_names(*UNSUCCESSFUL)},
        "stop_time": {"$lt": to_date(time.time() - KEEP_SECONDS)},
        "recheck_until": {"$exists": False},
        "still_queued": {"$exists": False},
    }
    for path in collection.distinct("folder", long_dead):
        folder = RunFolder(Path(str(path)))
        if collection.find_one({"folder": path, "$nor": [long_dead]}, {"_id": 1}) or not folder.is_spent():
            continue
        # The folder goes first: a retry revokes no claim in a folder that the document does not name.
        folder.remove()
        if not folder.path.exists():
            collection.update_many({"folder": path, **long_dead}, {"$unset": {"folder": ""}})
