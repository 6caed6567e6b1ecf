"""What the stored experiments of a collection ask for, for `add` to compare a sweep with."""

from collections.abc import Iterable, Iterator, Sequence

from seml_like.model.documents import Document
from seml_like.model.request import Resources, read_resources
from seml_like.store.connection.connect import MongoCollection
from seml_like.store.experiments import group_ids
from seml_like.util.chunks import chunks

_MOST_NAMES_IN_A_QUERY = 1000


def configs_lacking(collection: MongoCollection, names: Iterable[str]) -> Iterator[tuple[int, Document]]:
    """The id and config of at least those experiments that lack one of these dotted parameters."""
    paths = [f"config.{name}" for name in names]
    query: Document = {"config": {"$type": "object"}}
    # A name that the server cannot read as a path leaves the choice to the caller.
    if len(paths) <= _MOST_NAMES_IN_A_QUERY and all(all(path.split(".")) and "$" not in path for path in paths):
        query["$or"] = [{path: {"$exists": False}} for path in paths]
    if paths:
        yield from ((stored["_id"], stored["config"]) for stored in collection.find(query, ["config"]))


def ids_by_resources(collection: MongoCollection, ids: Iterable[int]) -> Iterator[tuple[Resources, list[int]]]:
    for chunk in chunks(ids, 50_000):
        pipeline: list[Document] = [
            {"$match": {"_id": {"$in": chunk}, "slurm": {"$elemMatch": {"requested": {"$type": "object"}}}}},
            {"$project": {f"slurm.{name}": 1 for name in ("sbatch_options", "requested")}},
            {"$group": {"_id": "$slurm", "ids": {"$push": "$_id"}}},
        ]
        yield from ((read_resources(row["_id"]), row["ids"]) for row in collection.aggregate(pipeline))


def ids_by_keys(
    collection: MongoCollection, ids: Iterable[int], keys: Sequence[str]
) -> Iterator[tuple[Document, list[int]]]:
    """Each combination that these keys of the `seml` block have, with its experiments."""
    for chunk in chunks(ids, 50_000):
        yield from group_ids(collection, {"_id": {"$in": chunk}}, {key: f"$seml.{key}" for key in keys})
