"""The attempts in flight, and what is recorded for a whole launch at once."""

from collections.abc import Iterator, Sequence

from seml_like.model.documents import Document
from seml_like.model.states import IN_FLIGHT, State, stored_names
from seml_like.store.connection import Collection
from seml_like.store.experiments import write_in_parts

IN_FLIGHT_QUERY: Document = {"status": {"$in": stored_names(*IN_FLIGHT)}}
BY_SEML: Document = {"schema": {"$exists": False}}
DEFERRED: Document = {"status": State.STAGED.value, "deferred": {"$exists": True}}
TO_RECHECK: Document = {"recheck_until": {"$exists": True}}

_SHARED = ("launch", "scheduler", "site", "owner", "folder", "submit_time", "jobs", "waits_for_worker")
_OWN = ("token", "position", "state", "job", "doubt_since")


def read_launches(collection: Collection, query: Document) -> Iterator[tuple[Document, list[Document]]]:
    """For each launch, what its current attempts share, and the little in which each differs, with its `id`."""
    pipeline: list[Document] = [
        {"$match": {"$and": [query, {"token": {"$exists": True}}]}},
        {"$project": {"attempt": {"$arrayElemAt": ["$attempts", -1]}}},
        {
            "$group": {
                "_id": {name: f"$attempt.{name}" for name in _SHARED},
                "members": {"$push": {"id": "$_id", **{name: f"$attempt.{name}" for name in _OWN}}},
            }
        },
    ]
    for launch in collection.aggregate(pipeline, allowDiskUse=True, batchSize=8):
        yield launch["_id"], launch["members"]


def record_job(collection: Collection, ids: Sequence[int], launch: str, job_index: int, **facts: object) -> int:
    """Notes what became of one array of a launch. Returns how many experiments still belong to the launch."""
    fields: Document = {f"attempts.$[ours].jobs.{job_index}.{name}": value for name, value in facts.items()}
    if "id" in facts:
        array_id = int(str(facts["id"]))
        fields[f"slurm.{job_index}.array_id"] = array_id

    def write(some: list[int]) -> int:
        query = {"_id": {"$in": some}, "token": {"$regex": f"^{launch}[.]"}}
        return collection.update_many(query, {"$set": fields}, array_filters=[{"ours.launch": launch}]).matched_count

    return write_in_parts(write, ids)


def staged_groups(collection: Collection, query: Document, limit: int = 0) -> list[Document]:
    """`{schema, batch_id, git, seml, slurm, ids}` for each set of experiments that can share an array, by first id."""
    shared = ("schema", "batch_id", "git", "seml", "slurm")
    own = ("seml.description", "seml.output_file", "slurm.array_id")
    first: list[Document] = [{"$sort": {"_id": 1}}, {"$limit": limit}]
    pipeline: list[Document] = [
        {"$match": query},
        *(first if limit else []),
        {"$project": dict.fromkeys(shared, 1)},
        {"$project": dict.fromkeys(own, 0)},
        {"$group": {"_id": {name: f"${name}" for name in shared}, "ids": {"$push": "$_id"}}},
    ]
    groups = [
        found["_id"] | {"ids": sorted(found["ids"])} for found in collection.aggregate(pipeline, allowDiskUse=True)
    ]
    return sorted(groups, key=lambda group: group["ids"][0])
