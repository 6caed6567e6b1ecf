"""`update-working-dir`: follows a project to its new folder."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from seml_like.journal.folder import RunFolder
from seml_like.model.change import Change
from seml_like.model.errors import UsageError
from seml_like.model.problems import Problem
from seml_like.model.selection import Selection
from seml_like.model.states import IN_FLIGHT
from seml_like.operations.context import Context
from seml_like.operations.reconcile.look import look
from seml_like.store.batches import load_batch, update_batches
from seml_like.store.edits import (
    WORKING_DIR,
    StoredPaths,
    apply_edits,
    movable_scripts,
    move_run_folder,
    paths_of,
    read_movable_paths,
    read_run_folders,
)
from seml_like.store.experiments import select_ids


@dataclass(frozen=True)
class Moved:
    ids: list[int]  # they have the new working directory
    in_flight: list[int]  # they keep the old one
    warnings: list[Problem]


def move_project(context: Context, selection: Selection, folder: str) -> Moved:
    """Gives the selected experiments, and their batches, `folder` as their working directory."""
    collection = context.collection
    new_root = os.path.realpath(os.path.expanduser(folder))
    if not folder or not os.path.isdir(new_root):
        raise UsageError(f"There is no folder '{folder}'. Give the project's new place.")
    if not new_root.isprintable():
        raise UsageError(f"{new_root!r} has a character that a job script cannot hold. Rename the folder.")
    # Before the look, because a journal in a moved run folder may end an experiment.
    _follow_run_folders(context, selection, new_root)
    warnings = look(context).warnings
    for script in movable_scripts(collection, selection):
        if not os.path.exists(os.path.join(new_root, script)):
            raise UsageError(
                f"{new_root} has no {script}. Give the folder that was seml.project_root_dir, "
                "and select only the batches that moved."
            )
    exists = cache(os.path.exists)
    batch_ids = set()

    def change_for(paths: StoredPaths) -> Change:
        batch_ids.add(paths.batch_id)
        return paths.replaced(_moved(paths.others, paths.working_dir, new_root, exists))

    ids = apply_edits(collection, map(change_for, read_movable_paths(collection, selection)))
    for batch_id in batch_ids:
        if batch_id is not None and (batch := load_batch(collection, batch_id)):
            fields = _moved(paths_of(batch.program), batch.program.working_dir, new_root, exists)
            update_batches(collection, [batch_id], fields)
    return Moved(ids, select_ids(collection, selection.within(*IN_FLIGHT)), warnings)


def _moved(paths: Mapping[str, str], old_root: str, new_root: str, exists: Callable[[str], bool]) -> dict[str, str]:
    """The fields to set. What was left behind, as when only the code was copied, stays where it is."""
    fields = {WORKING_DIR: new_root}
    for name, path in paths.items():
        if Path(path).is_relative_to(old_root):
            moved = str(new_root / Path(path).relative_to(old_root))
            if exists(moved) or not exists(path):
                fields[name] = moved
    return fields


def _follow_run_folders(context: Context, selection: Selection, new_root: str) -> None:
    """Points documents at the new place of each run folder that is gone from its old one."""
    for old, output_dir in read_run_folders(context.collection, selection):
        new = RunFolder.of_launch(os.path.normpath(os.path.join(new_root, output_dir)), Path(old).name)
        if not RunFolder(Path(old)).is_in_sight() and new.is_in_sight():
            move_run_folder(context.collection, old, str(new.path))
