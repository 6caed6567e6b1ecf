"""Finds what a collection has on disk. It goes by the documents, as other collections share these folders."""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from seml_like.journal.folder import checkpoint_dir, experiment_folder, work_area
from seml_like.model.disk_space import SpaceKind, SpaceUsed
from seml_like.model.selection import EVERYTHING
from seml_like.operations.context import Context
from seml_like.store.belongings import Belongings, read_belongings
from seml_like.util.xdg import data_dir

# The folders that an experiment has for each lineage.
OWN_FOLDERS = {SpaceKind.CHECKPOINTS: checkpoint_dir, SpaceKind.FOLDERS: experiment_folder}


@dataclass(frozen=True, slots=True)
class DiskPath:
    """A file or folder, and the experiments of the collection that name it."""

    kind: SpaceKind
    path: Path
    ids: set[int] = field(default_factory=set)


def find_places(context: Context) -> list[DiskPath]:
    """Those that exist."""
    places: dict[Path, DiskPath] = {}
    search = _Search(context.collection.name)
    for belongings in read_belongings(context.collection, EVERYTHING):
        for kind, path in search.paths_of(belongings):
            places.setdefault(path, DiskPath(kind, path)).ids.add(belongings.id)
    return list(places.values())


class _Search:
    """Lists each folder once, which is far quicker on a network file system than asking for each name."""

    def __init__(self, collection: str) -> None:
        self._collection = collection
        self._names_in = cache(names_in)
        self._environments = data_dir() / "environments"

    def paths_of(self, belongings: Belongings) -> Iterator[tuple[SpaceKind, Path]]:
        return ((kind, path) for kind, path in self._named_by(belongings) if path.name in self._names_in(path.parent))

    def _named_by(self, belongings: Belongings) -> Iterator[tuple[SpaceKind, Path]]:
        """The paths that its document names, if they are where we would put them: a document can be edited."""
        output_dir = belongings.output_dir
        for lineage in filter(re.compile(r"\w+").fullmatch, belongings.lineages):
            for kind, folder_of in OWN_FOLDERS.items():
                yield kind, folder_of(output_dir, self._collection, belongings.id, lineage)
        for log in map(Path, belongings.logs):
            if log.parent == Path(output_dir) and log.suffix == ".out":
                yield SpaceKind.LOGS, log
        if belongings.run_folder and Path(belongings.run_folder).parent.name == "runs":
            yield SpaceKind.JOURNALS, Path(belongings.run_folder)
        code = work_area(output_dir) / "code"
        for name in self._names_in(code):
            if code_version_in(name) in belongings.code_versions:
                yield SpaceKind.CODE, code / name
        rungs = work_area(output_dir) / "rungs"
        for name in self._names_in(rungs) if belongings.rung_group else ():
            if name.partition(".")[0] == belongings.rung_group:
                yield SpaceKind.RUNGS, rungs / name
        if belongings.environment_file and Path(belongings.environment_file).parent == self._environments:
            yield SpaceKind.ENVIRONMENTS, Path(belongings.environment_file)


def code_version_in(folder_name: str) -> str:
    return folder_name.partition("-")[0]


def names_in(folder: Path) -> frozenset[str]:
    try:
        return frozenset(os.listdir(folder))
    except OSError:
        return frozenset()


def measure(path: Path) -> SpaceUsed:
    """The files at or under the path. A link counts as a file of its own, and is not followed."""
    usage, pending = SpaceUsed(), [path]
    while pending:
        current = pending.pop()
        with suppress(OSError):  # a running job may remove it
            status = current.lstat()
            if stat.S_ISDIR(status.st_mode):
                pending += current.iterdir()
            else:
                usage += SpaceUsed(1, status.st_size)
    return usage
