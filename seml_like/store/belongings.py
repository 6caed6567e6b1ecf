"""What experiments own on disk and in the database, and what those that have yet to complete still need."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from seml_like.model.disk_space import SpaceUsed
from seml_like.model.documents import NOWHERE, Document
from seml_like.model.repairs import without_wrong_types
from seml_like.model.request import Program
from seml_like.model.selection import Selection
from seml_like.model.states import State
from seml_like.store.batches import load_batch
from seml_like.store.collections import collection_names, metrics_of
from seml_like.store.connection.connect import MongoCollection
from seml_like.store.orphans import files_used_by
from seml_like.store.queries import as_query
from seml_like.store.searches import load_searches
from seml_like.util.chunks import chunks

_LOG_FIELDS = ("seml.output_file", "execution.slurm_output_file", "attempts.output_file")
_FIELDS = (
    *("batch_id", "lineage", "folder", "seml.output_dir", "seml.environment_file", "seml.code"),
    *("attempts.code", "attempts.lineage", "seml.early_stopping.group", *_LOG_FIELDS),
)


@dataclass(frozen=True, slots=True)
class Belongings:
    """What one experiment's document names on disk."""

    id: int
    batch_id: int | None
    output_dir: str
    lineages: set[str]
    logs: set[str]
    code_versions: set[str]
    environment_file: str | None
    run_folder: str | None
    rung_group: str | None


def read_belongings(collection: MongoCollection, selection: Selection) -> Iterator[Belongings]:
    """Those of the selected experiments that have an `output_dir` here."""
    for document in map(without_wrong_types, collection.find(as_query(selection), _FIELDS)):
        seml, attempts = document.get("seml", {}), document.get("attempts", [])
        if seml.get("output_dir") and not seml["output_dir"].startswith(NOWHERE):
            yield Belongings(
                id=document["_id"],
                batch_id=document.get("batch_id"),
                output_dir=seml["output_dir"],
                lineages=_texts("lineage", document, *attempts),
                logs=_logs(document),
                code_versions=_texts("code", seml, *attempts),
                environment_file=seml.get("environment_file"),
                run_folder=document.get("folder"),
                rung_group=(seml.get("early_stopping") or {}).get("group"),
            )


def _logs(document: Document) -> set[str]:
    of_scripts = _texts("output_file", document.get("seml", {}), *document.get("attempts", []))
    return of_scripts | _texts("slurm_output_file", document.get("execution", {}))


def _texts(name: str, *holders: Document) -> set[str]:
    return {holder[name] for holder in holders if isinstance(holder.get(name), str)}


@dataclass(frozen=True)
class Needs:
    """What the experiments of the whole database that may yet run depend on."""

    code_versions: set[str] = field(default_factory=set)
    environment_files: set[str] = field(default_factory=set)
    logs: set[str] = field(default_factory=set)  # of those in flight
    batches: set[int] = field(default_factory=set)  # of this collection: followers build on their files


def read_needs(collection: MongoCollection) -> Needs:
    needs = Needs()
    unfinished = {"status": {"$ne": State.COMPLETED.value}}
    for name in collection_names(collection.database):
        other = collection.database[name]
        needs.code_versions.update(_texts_of(other, "seml.code", unfinished))
        needs.environment_files.update(_texts_of(other, "seml.environment_file", unfinished))
        for stored in other.find({"status": State.RUNNING.value}, _LOG_FIELDS):
            needs.logs.update(_logs(without_wrong_types(stored)))
        awaits_us = {"$in": [collection.name, None] if name == collection.name else [collection.name]}
        needs.batches.update(other.distinct("seml.after.batches", unfinished | {"seml.after.collection": awaits_us}))
        for program in _programs_of_open_searches(other):
            needs.code_versions.update(filter(None, [program.code_version]))
            needs.environment_files.update(filter(None, [program.environment_file]))
    return needs


def _programs_of_open_searches(collection: MongoCollection) -> Iterator[Program]:
    """A search with budget left will stage more, also if all its trials so far have completed."""
    for search in load_searches(collection):
        is_open = not search.is_cancelled and search.handed_out < search.request.budget
        if is_open and (batch := load_batch(collection, search.batch_id)):
            yield batch.program


def _texts_of(collection: MongoCollection, name: str, query: Document) -> list[str]:
    return [value for value in collection.distinct(name, query) if isinstance(value, str)]


def document_usage(collection: MongoCollection) -> SpaceUsed:
    total = {"$group": {"_id": None, "count": {"$sum": 1}, "bytes": {"$sum": {"$bsonSize": "$$ROOT"}}}}
    return sum((SpaceUsed(row["count"], row["bytes"]) for row in collection.aggregate([total])), SpaceUsed())


def metrics_usage(collection: MongoCollection) -> SpaceUsed:
    return document_usage(metrics_of(collection))


def file_usage(collection: MongoCollection) -> tuple[SpaceUsed, SpaceUsed]:
    """Its artifacts and large values, and its sources, which other collections may share."""
    files, owned, shared = collection.database["fs.files"], SpaceUsed(), SpaceUsed()
    tagged = {entry["_id"] for entry in files.find({"seml_like.collection": collection.name}, ["_id"])}
    for ids in chunks(tagged | files_used_by(collection), 10_000):
        for entry in files.find({"_id": {"$in": ids}}, ["length", "filename"]):
            if str(entry.get("filename")).startswith(("artifact://", "value://")):
                owned += SpaceUsed(1, entry["length"])
            else:
                shared += SpaceUsed(1, entry["length"])
    return owned, shared
