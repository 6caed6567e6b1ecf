"""`export` and `import`."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from seml_like.model.errors import UsageError
from seml_like.model.selection import Selection
from seml_like.operations.context import Context
from seml_like.results.metrics import read_series
from seml_like.store.archive.checking import Contents, check_archive
from seml_like.store.archive.exporting import Exported, export_to
from seml_like.store.archive.format import ArchiveError, ArchiveReader, read_archive
from seml_like.store.archive.importing import Imported, import_from
from seml_like.store.collections import collection_names, open_collection
from seml_like.store.control import holds_only_experiments
from seml_like.store.reading import lenient
from seml_like.util.files import replacing


class _NothingToWriteError(Exception):
    pass


def export(context: Context, selection: Selection, path: Path) -> Exported:
    """Writes the archive, which appears whole or not at all. With no experiment to put in it, there is none."""
    if path.is_dir() or not path.parent.is_dir():
        raise UsageError(f"Cannot write {path}: give the name of a file, in a folder that exists.")
    collection = lenient(context.collection)
    with suppress(_NothingToWriteError), replacing(path, sync=True) as file:
        exported = export_to(file, collection, selection, partial(read_series, collection))
        if not exported.ids:
            raise _NothingToWriteError
    return exported


def import_archive(context: Context, path: Path) -> Imported:
    """Reads the archive twice: once to check all of it, and once to store it."""
    collection = context.collection
    if collection.name in collection_names(collection.database):
        open_collection(collection.database, collection.name)
        if not holds_only_experiments(collection):
            raise UsageError(f"{collection.name} holds documents that are not experiments; import into another.")
    with _checked(path) as (archive, contents):
        return import_from(archive, contents, collection)


@contextmanager
def _checked(path: Path) -> Iterator[tuple[ArchiveReader, Contents]]:
    if not path.is_file():
        raise UsageError(f"There is no file {path}. Give an archive that `export` has written.")
    consequence = "Nothing was stored."
    try:
        with read_archive(path) as archive:
            contents = check_archive(archive)
            consequence = "It has changed while it was being stored; import it again."
            yield archive, contents
    except ArchiveError as error:
        raise UsageError(f"{path} cannot be imported: {error}. {consequence}") from error
