"""Lays out frozen sources on the shared file system, once for each code version."""

import hashlib
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from seml_like.journal.folder import work_area
from seml_like.legacy.documents import stored_files
from seml_like.model.errors import SemlLikeError
from seml_like.model.request import Program, code_version
from seml_like.store.connection.connect import Database
from seml_like.store.files import FileId, read_file
from seml_like.util.files import write_atomically

_MOST_LINKS = 1000
_LEVELS_LINKED = 2
_EXECUTABLE_STARTS = (b"#!", b"\x7fELF")


def check_out(database: Database, program: Program) -> str:
    """Lays out the frozen code. Returns the folder that stands in for the working directory in imports."""
    working_dir = Path(program.working_dir)
    files = {os.path.normpath(name): file_id for name, file_id in stored_files(program.source_files)}
    if not files:
        return str(working_dir)
    if any(os.path.isabs(name) for name in files):
        raise SemlLikeError("The stored sources name an absolute path. `reload-sources` freezes the code anew.")
    # A script above the working directory needs as many levels above the copy.
    levels = max(Path(name).parts.count("..") for name in files)
    folders = {parent for name in files for parent in Path(name).parents}
    if not program.is_sacred:
        # It runs in the copy, where `../data` must lead to the same place as in the project.
        levels = max(levels, _LEVELS_LINKED)
        folders.update(Path(*[os.pardir] * level) for level in range(1, _LEVELS_LINKED + 1))
    padded = ["_"] * levels + list(working_dir.parts[1:])
    inner = Path(*padded[len(padded) - levels :])
    # Each user has a copy of their own: a umask may keep the others from reading or mending it.
    kind = "" if program.is_sacred else ":run in"
    place = hashlib.sha256(os.fsencode(f"{os.getuid()}:{working_dir}{kind}")).hexdigest()[:8]
    target = work_area(program.output_dir) / "code" / f"{code_version(program.source_files or ())}-{place}"
    if not all((target / inner / name).exists() for name in files):
        _write_copy(database, files, target, inner)
    for folder in folders:
        _link_the_rest(working_dir / folder, target / inner / folder, target)
    return str(target / inner)


def _write_copy(database: Database, files: Mapping[str, FileId], target: Path, inner: Path) -> None:
    """Writes the missing files, each atomically: two commands may do this at once, and a purge may have taken some."""
    (target / inner).mkdir(parents=True, exist_ok=True)
    for name, file_id in files.items():
        path = Path(os.path.normpath(target / inner / name))
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            content = read_file(database, file_id, name, "`reload-sources` freezes the code anew.")
            write_atomically(path, content, mode=0o777 if content.startswith(_EXECUTABLE_STARTS) else 0o666)


def _link_the_rest(live: Path, frozen: Path, target: Path) -> None:
    """Links whatever is not frozen into the copy, because scripts find their data through `__file__`."""
    with suppress(OSError):
        for name in sorted(set(os.listdir(live)) - set(os.listdir(frozen)))[:_MOST_LINKS]:
            original = Path(os.path.normpath(live / name))
            if name != "__pycache__" and original not in target.parents:
                with suppress(FileExistsError):
                    (frozen / name).symlink_to(original)
