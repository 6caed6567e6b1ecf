"""`update-working-dir`: follows a project to its new folder."""

import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from seml_like.model.documents import Document
from seml_like.model.errors import UsageError
from seml_like.model.transitions import Change
from seml_like.store.connection import Collection
from seml_like.store.experiments import apply_all, both
from seml_like.store.flights import IN_FLIGHT_QUERY

_PATHS = (
    *("seml.output_dir", "seml.python", "seml.conda_environment", "seml.container.image"),
    *("seml.output_file", "execution.slurm_output_file", "attempts.output_file"),
)


def move_project(collection: Collection, selection: Document, folder: str) -> int:
    """How many experiments now have this working directory. Those in flight are left alone."""
    new_root = os.path.realpath(os.path.expanduser(folder))
    if not folder or not os.path.isdir(new_root):
        raise UsageError(f"There is no folder '{folder}'. Give the project's new place.")
    if not new_root.isprintable():
        raise UsageError(f"{new_root!r} has a character that a job script cannot hold. Rename the folder.")
    query = both(selection, {"$nor": [IN_FLIGHT_QUERY], "seml.working_dir": {"$exists": True}})
    for executable in collection.distinct("seml.executable", query):
        if not os.path.isfile(os.path.join(new_root, executable)):
            raise UsageError(
                f"{new_root} has no {executable}. Give the folder that was seml.project_root_dir, "
                "and name the batches that moved with --batch-id."
            )
    exists = cache(os.path.exists)

    def move(document: Document) -> Change:
        old_root = document["seml"]["working_dir"]
        expect = {"_id": document["_id"], "status": document["status"], "token": document.get("token")}
        change = Change(expect | {"seml.working_dir": old_root}, {"seml.working_dir": new_root})
        for name, path in _paths(document):
            if Path(path).is_relative_to(old_root):
                moved = str(new_root / Path(path).relative_to(old_root))
                # What was left behind, as when only the code was copied, stays where it is.
                change.set |= {name: moved} if exists(moved) or not exists(path) else {}
        return change

    return apply_all(collection, map(move, collection.find(query, ["status", "token", "seml.working_dir", *_PATHS])))


def _paths(value: object, name: str = "") -> Iterator[tuple[str, str]]:
    """The absolute paths in a document that was read with `_PATHS`, by their dotted names."""
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _paths(inner, f"{name}.{key}" if name else str(key))
    elif isinstance(value, str) and os.path.isabs(value):
        yield name, value
