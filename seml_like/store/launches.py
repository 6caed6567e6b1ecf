"""The attempts in flight, and what is recorded for a whole launch at once."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from seml_like.legacy.documents import WRITTEN_BY_SEML
from seml_like.model.attempt import Attempt
from seml_like.model.change import Change
from seml_like.model.documents import REQUEUED, Document
from seml_like.model.launch import Launch, Slot
from seml_like.model.repairs import is_sound_attempt
from seml_like.model.replies import Job
from seml_like.model.selection import Selection
from seml_like.model.states import IN_FLIGHT, State, stored_names
from seml_like.store.connection.connect import MongoCollection
from seml_like.store.experiments import write_in_parts
from seml_like.store.queries import as_filter, as_query
from seml_like.store.repairs import repair_matching
from seml_like.util.chunks import chunks
from seml_like.util.shapes import is_count

IN_FLIGHT_QUERY: Document = {"status": {"$in": stored_names(*IN_FLIGHT)}}
BY_SEML: Document = as_filter(Change(WRITTEN_BY_SEML))
DEFERRED: Document = {"status": State.STAGED.value, "deferred": {"$exists": True}}
# Cancelled, and the scheduler has yet to be told.
STILL_QUEUED: Document = {"status": State.INTERRUPTED.value, "still_queued": True}
TO_RECHECK: Document = {"recheck_until": {"$exists": True}}

_OF_A_LAUNCH = ("launch", "scheduler", "site", "owner", "folder", "submit_time", "jobs", "waits_for_worker")
_OF_A_RUN = ("token", "state", "job", "doubt_since")


@dataclass(frozen=True)
class LaunchGroup:
    """Current attempts of one launch that differ only in their position, so that each costs two integers to hold."""

    launch: Launch
    token: str
    status: str  # of the attempts, as stored: a state, or REQUEUED
    job_index: int | None  # of the array whose tasks have claimed them
    in_doubt: bool  # a valid reply has missed them, and they have shown no life since
    ids: list[int]
    positions: list[int]

    @property
    def has_started(self) -> bool:
        return self.job_index is not None and self.status != REQUEUED

    @cached_property
    def jobs(self) -> dict[int, Job]:
        return self.launch.jobs()

    @property
    def scheduler_jobs(self) -> list[tuple[str, Job]]:
        """Its jobs, each with the name of the scheduler to ask."""
        return [(self.launch.scheduler, job) for job in self.jobs.values()]

    def slots(self) -> Iterator[tuple[int, list[Slot]]]:
        """Each experiment's id, and the tasks that hold it."""
        for experiment_id, position in zip(self.ids, self.positions, strict=True):
            yield experiment_id, self.launch.slots(position, self.job_index, self.jobs)

    def describes(self, attempt: Attempt) -> bool:
        """Whether the attempt still stands where it did when the group was read."""
        return (attempt.token, attempt.status, attempt.job_index) == (self.token, self.status, self.job_index)


def load_launch_groups(
    collection: MongoCollection, selection: Selection, folders: Iterable[str] | None = None
) -> list[LaunchGroup]:
    """The current attempts of the selected experiments, or of those among them that are in these run folders."""
    in_folders = {} if folders is None else {"folder": {"$in": list(folders)}}
    return find_launch_groups(collection, as_query(selection, in_folders))


def load_provisional_groups(collection: MongoCollection) -> list[LaunchGroup]:
    """The attempts whose verdict is still to be looked at again."""
    return find_launch_groups(collection, TO_RECHECK)


def find_launch_groups(collection: MongoCollection, query: Document) -> list[LaunchGroup]:
    """Groups the matching attempts. Damaged ones are repaired on the way, or left out where that is not allowed."""
    rows = _group_attempts(collection, query)
    if damaged := [experiment_id for row in rows if not _is_sound(row) for experiment_id in row["ids"]]:
        for ids in chunks(damaged):
            repair_matching(collection, {"_id": {"$in": ids}})
        rows = list(filter(_is_sound, _group_attempts(collection, query)))
    return list(map(_read_group, rows))


def _is_sound(row: Document) -> bool:
    has_positions = len(row["positions"]) == len(row["ids"]) and all(map(is_count, row["positions"]))
    return has_positions and is_sound_attempt(row["_id"] | {"position": 0})


def _read_group(row: Document) -> LaunchGroup:
    shared = row["_id"]
    return LaunchGroup(
        launch=Launch.read(shared),
        token=shared["token"],
        status=shared["state"],
        job_index=shared.get("job"),
        in_doubt="doubt_since" in shared,
        ids=row["ids"],
        positions=row["positions"],
    )


def _group_attempts(collection: MongoCollection, query: Document) -> list[Document]:
    attempts = {"$cond": [{"$isArray": "$attempts"}, "$attempts", []]}
    pipeline: list[Document] = [
        {"$match": {"$and": [query, {"token": {"$exists": True}}]}},
        {"$project": {"attempt": {"$arrayElemAt": [attempts, -1]}}},
        {
            "$group": {
                "_id": {name: f"$attempt.{name}" for name in (*_OF_A_LAUNCH, *_OF_A_RUN)},
                "ids": {"$push": "$_id"},
                "positions": {"$push": "$attempt.position"},
            }
        },
    ]
    return list(collection.aggregate(pipeline, allowDiskUse=True))


def record_job(collection: MongoCollection, ids: Sequence[int], launch: str, job_index: int, **facts: object) -> int:
    """Notes what became of one array of a launch. Returns how many experiments still belong to the launch."""
    fields: Document = {f"attempts.$[ours].jobs.{job_index}.{name}": value for name, value in facts.items()}
    if "id" in facts:
        job_id = str(facts["id"])
        # seml's tools expect a number there.
        fields[f"slurm.{job_index}.array_id"] = int(job_id) if job_id.isdecimal() else job_id

    def write(some: list[int]) -> int:
        query = {"_id": {"$in": some}, "token": {"$regex": f"^{launch}[.]"}}
        ours = [{"ours.launch": launch}]
        return collection.update_many(query, {"$set": fields}, array_filters=ours, hint="_id_").matched_count

    return write_in_parts(write, ids)
