"""Reads and writes for the commands that edit an experiment's description or paths, and leave its state alone."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from seml_like.legacy.documents import without_environment
from seml_like.model.change import Change
from seml_like.model.documents import Document, Json
from seml_like.model.edits import DESCRIPTION
from seml_like.model.request import Program
from seml_like.model.selection import Selection
from seml_like.model.states import IN_FLIGHT, stored_names
from seml_like.store.connection.connect import MongoCollection
from seml_like.store.experiments import apply_all
from seml_like.store.queries import as_query
from seml_like.util.chunks import chunks

WORKING_DIR = "seml.working_dir"
_PATHS = (
    *("seml.output_dir", "seml.python", "seml.conda_environment", "seml.container.image"),
    *("seml.output_file", "execution.slurm_output_file", "attempts.output_file"),
)
_MOVABLE: Document = {"status": {"$nin": stored_names(*IN_FLIGHT)}, "seml.working_dir": {"$type": "string"}}


def apply_edits(collection: MongoCollection, changes: Iterable[Change]) -> list[int]:
    """Makes changes that only set and unset fields. Returns the experiments that now have those fields."""
    ids = []
    for chunk in chunks(changes):
        all_held = apply_all(collection, chunk) == len(chunk)
        ids += [change.expect["_id"] for change in chunk if all_held or _is_in_effect(collection, change)]
    return ids


def _is_in_effect(collection: MongoCollection, change: Change) -> bool:
    fields = {name: {"$eq": value} for name, value in (dict.fromkeys(change.unset) | change.set).items()}
    return collection.find_one({"_id": change.expect["_id"], **fields}, {"_id": 1}) is not None


def read_descriptions(collection: MongoCollection, selection: Selection) -> dict[int, str | None]:
    documents = collection.find(as_query(selection), [DESCRIPTION], sort=[("_id", 1)])
    return {document["_id"]: document.get("seml", {}).get("description") for document in documents}


def read_referable(collection: MongoCollection, selection: Selection) -> Iterator[tuple[int, Json]]:
    """The id of each selected experiment, and the part of its document that a `${...}` may refer to."""
    for document in collection.find(as_query(selection), ["config", "seml", "batch_id", "git"]):
        seml = without_environment(document.get("seml", {}))
        seml.pop("source_files", None)  # the ids of files are not plain data
        yield document["_id"], {"config": {}} | document | {"seml": seml}


@dataclass(frozen=True, slots=True)
class StoredPaths:
    """The paths in an experiment's document, and where it stood when they were read."""

    id: int
    status: str
    token: str | None
    batch_id: int | None
    working_dir: str
    others: dict[str, str]  # absolute paths, by the dotted names of their fields

    def replaced(self, paths: dict[str, str]) -> Change:
        return Change(
            {"_id": self.id, "status": self.status, "token": self.token, WORKING_DIR: self.working_dir}, paths
        )


def paths_of(program: Program) -> dict[str, str]:
    """Those of a batch, as `StoredPaths.others` has them."""
    paths = {
        "seml.output_dir": program.output_dir,
        "seml.python": program.python,
        "seml.conda_environment": program.conda_environment,
        "seml.container.image": program.container.image if program.container else None,
    }
    return {name: path for name, path in paths.items() if path}


def movable_scripts(collection: MongoCollection, selection: Selection) -> list[str]:
    """The scripts of the selected experiments that are not in flight."""
    return collection.distinct("seml.executable", as_query(selection, _MOVABLE))


def read_movable_paths(collection: MongoCollection, selection: Selection) -> Iterator[StoredPaths]:
    """The paths of the selected experiments that are not in flight."""
    fields = ["status", "token", "batch_id", "seml.working_dir", *_PATHS]
    for document in collection.find(as_query(selection, _MOVABLE), fields, sort=[("_id", 1)]):
        yield StoredPaths(
            id=document["_id"],
            status=document["status"],
            token=document.get("token"),
            batch_id=document.get("batch_id"),
            working_dir=document["seml"].pop("working_dir"),
            others=dict(_absolute_paths(document)),
        )


def _absolute_paths(value: object, name: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _absolute_paths(inner, f"{name}.{key}" if name else str(key))
    elif isinstance(value, str) and os.path.isabs(value):
        yield name, value


def read_run_folders(collection: MongoCollection, selection: Selection) -> Iterator[tuple[str, str]]:
    """Each run folder of the selected experiments, with its `output_dir` relative to its working directory."""
    for folder in collection.distinct("folder", as_query(selection)):
        document = collection.find_one({"folder": folder}, ["seml.working_dir", "seml.output_dir"]) or {}
        seml = document.get("seml", {})
        if {"working_dir", "output_dir"} <= seml.keys():
            yield folder, os.path.relpath(seml["output_dir"], seml["working_dir"])


def move_run_folder(collection: MongoCollection, old: str, new: str) -> None:
    """Points the whole launch at the new place, whatever was selected: a folder goes once no document names it."""
    collection.update_many(
        {"folder": old, "attempts": {"$type": "array"}},
        {"$set": {"folder": new, "attempts.$[moved].folder": new}},
        array_filters=[{"moved.folder": old}],
    )
