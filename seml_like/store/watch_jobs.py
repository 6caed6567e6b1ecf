"""The records of `watch --as-job`: one for each collection, user and cluster. A job that it does not name stops."""

from contextlib import suppress
from dataclasses import dataclass

from pymongo import ReturnDocument
from pymongo.errors import DuplicateKeyError

from seml_like.model.documents import Document
from seml_like.store.connection.connect import MongoCollection
from seml_like.store.records import WATCH_JOBS, refuse_newer

FORMAT = 1


@dataclass(frozen=True)
class Chain:
    """The jobs that one `watch --as-job` has led to."""

    name: str  # holds a random token
    owner: str
    site: str
    scheduler: str
    remote: str | None  # the cluster that the option `clusters` sends them to
    folder: str  # has their scripts and orders
    log: str
    submitted_at: float

    @classmethod
    def read(cls, stored: Document) -> "Chain":
        return cls(
            name=stored["name"],
            owner=stored["owner"],
            site=stored["site"],
            scheduler=stored["scheduler"],
            remote=stored["remote"],
            folder=stored["folder"],
            log=stored["log"],
            submitted_at=stored["submitted_at"],
        )

    def stored(self) -> Document:
        return {
            "name": self.name,
            "owner": self.owner,
            "site": self.site,
            "scheduler": self.scheduler,
            "remote": self.remote,
            "folder": self.folder,
            "log": self.log,
            "submitted_at": self.submitted_at,
        }


@dataclass(frozen=True)
class WatchRecord:
    chain: Chain
    is_submitted: bool  # the scheduler has accepted the first job
    number: int  # of the latest job that has checked in, from 1
    worked: int  # of the latest job that has made a useful round
    asked: int  # how often `watch --as-job` has found the chain alive, and has relied on it


def load_watch_records(collection: MongoCollection) -> list[WatchRecord]:
    return list(map(_read, WATCH_JOBS.beside(collection).find(WATCH_JOBS.of(collection), sort=["_id"])))


def begin_chain(collection: MongoCollection, chain: Chain) -> bool:
    """Records the chain. Returns False if its owner has one on that cluster already."""
    record = WATCH_JOBS.key(collection, f"{chain.owner}/{chain.site}") | WATCH_JOBS.of(collection) | {"format": FORMAT}
    progress = {"submitted": False, "number": 0, "job_id": None, "worked": 0, "asked": 0}
    with suppress(DuplicateKeyError):
        WATCH_JOBS.beside(collection).insert_one(record | chain.stored() | progress)
        return True
    return False


def note_submitted(collection: MongoCollection, chain: Chain) -> bool:
    """Notes that the first job is accepted. Returns False if the chain has been ended or replaced."""
    return (
        WATCH_JOBS.beside(collection).update_one(_of(collection, chain), {"$set": {"submitted": True}}).matched_count
        == 1
    )


def rely_on(collection: MongoCollection, chain: Chain) -> bool:
    """Makes its job look once more before it ends. Returns False if it has just ended."""
    return WATCH_JOBS.beside(collection).update_one(_of(collection, chain), {"$inc": {"asked": 1}}).matched_count == 1


def check_in(collection: MongoCollection, chain: Chain, number: int, job_id: str, worked: int) -> WatchRecord | None:
    """Makes this job the one that watches. None if the chain is over, or another job has this number or a later one."""
    is_its_turn = {"$or": [{"number": {"$lt": number}}, {"number": number, "job_id": job_id}]}
    change = {"$set": {"number": number, "job_id": job_id}, "$max": {"worked": worked}}
    stored = WATCH_JOBS.beside(collection).find_one_and_update(
        _of(collection, chain) | is_its_turn, change, return_document=ReturnDocument.AFTER
    )
    return None if stored is None else _read(stored)


def is_recorded(collection: MongoCollection, chain: Chain) -> bool:
    return WATCH_JOBS.beside(collection).find_one(_of(collection, chain), ["_id"]) is not None


def delete_chain(collection: MongoCollection, chain: Chain, asked: int | None = None) -> bool:
    """Removes the record; with `asked`, only if nobody has relied on it since that was read."""
    unchanged = {} if asked is None else {"asked": asked}
    return WATCH_JOBS.beside(collection).delete_one(_of(collection, chain) | unchanged).deleted_count == 1


def _of(collection: MongoCollection, chain: Chain) -> Document:
    return WATCH_JOBS.of(collection) | {"name": chain.name}


def _read(stored: Document) -> WatchRecord:
    refuse_newer(stored, FORMAT, "the watch job")
    return WatchRecord(Chain.read(stored), stored["submitted"], stored["number"], stored["worked"], stored["asked"])
