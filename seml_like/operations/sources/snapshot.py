"""Chooses a project's source files and stores them, so that later edits do not change what runs."""

import ast
import json
import os
import re
import subprocess
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from seml_like.experiment.frozen_configs import CONFIG_SUFFIXES
from seml_like.model.batch import GitState
from seml_like.model.errors import ConfigError, SemlLikeError
from seml_like.model.request import Program, code_version
from seml_like.model.settings import Settings
from seml_like.operations.sources.packages import installed_packages
from seml_like.operations.sources.project_files import default_files, named_files
from seml_like.operations.stage.resolve import Resolution
from seml_like.programs.secrets import holds_secret
from seml_like.store.connection.connect import Database
from seml_like.store.files import put_source, source_id

_GIT_SECONDS = 30
_MOST_FILES = 10_000


@dataclass(frozen=True)
class SourceSnapshot:
    contents: dict[str, bytes]  # by path relative to the working directory
    packages: bytes | None = None  # the list of those in its environment
    withheld: tuple[str, ...] = ()  # config files that were left out, as they hold a secret

    def given_to(self, program: Program) -> Program:
        """The program with this as its frozen code."""
        files = [[name, source_id(content)] for name, content in sorted(self.contents.items())]
        packages = str(source_id(self.packages)) if self.packages else None
        return replace(program, source_files=files, code_version=code_version(files), is_frozen=True, packages=packages)

    def store(self, database: Database) -> None:
        for name, content in self.contents.items():
            put_source(database, name, content)
        if self.packages:
            put_source(database, "packages.txt", self.packages)


def freeze(program: Program, settings: Settings, resolution: Resolution) -> SourceSnapshot:
    """The program's files, and the list of the packages that it has to run with."""
    snapshot = take_snapshot(program, resolution.sources, resolution.import_roots)
    return replace(snapshot, packages=installed_packages(program, settings))


def take_snapshot(program: Program, imported: Iterable[str], import_roots: list[str]) -> SourceSnapshot:
    """Reads the script, the project's modules that it imports, its config files, and what `freeze` names.

    `imported` names the files that loading the script used, and `import_roots` the folders that it imports from.
    """
    root = Path(program.working_dir)
    named = named_files(program)
    names = {*imported, *default_files(program, with_sources=bool(program.command)), *named}
    if program.executable != os.curdir:
        names.add(program.executable)
    if program.stash_all_py_files:
        names.update(_all_python_files(root))
    contents: dict[str, bytes] = {}
    import_roots = [os.path.dirname(program.executable), *import_roots]
    while names:
        name = os.path.normpath(names.pop())
        if name not in contents:
            try:
                contents[name] = (root / name).read_bytes()
            except OSError as error:
                raise SemlLikeError(f"{root / name} cannot be frozen: {error.strerror}.") from error
            # An import inside a function has not happened yet, but its module belongs to the code all the same.
            names.update(path for path in _importable(name, contents[name], import_roots) if (root / path).is_file())
        if len(contents) > _MOST_FILES:
            raise ConfigError(f"{root} has over {_MOST_FILES:,} source files to freeze. Narrow seml.project_root_dir.")
    by_default = sorted(contents.keys() - set(map(os.path.normpath, named)))
    withheld = tuple(name for name in by_default if _is_config_with_secret(name, contents[name]))
    return SourceSnapshot(
        {name: content for name, content in contents.items() if name not in withheld}, withheld=withheld
    )


def _is_config_with_secret(name: str, content: bytes) -> bool:
    is_config = name.lower().endswith(CONFIG_SUFFIXES)
    return is_config and holds_secret(content.decode(json.detect_encoding(content), "replace"))


def _all_python_files(root: Path) -> Iterator[str]:
    for folder, subfolders, files in os.walk(root):
        if "pyvenv.cfg" in files or "conda-meta" in subfolders:
            subfolders.clear()
            continue
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        paths = (Path(folder, name) for name in files if name.endswith(".py"))
        yield from (str(path.relative_to(root)) for path in paths if path.is_file())


def _importable(name: str, content: bytes, import_roots: list[str]) -> Iterator[str]:
    """Every file that an import statement in this one could refer to."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            nodes = ast.walk(ast.parse(content if name.endswith(".py") else ""))
    except (SyntaxError, ValueError):
        return  # written for another version of Python than ours
    for node in nodes:
        if not isinstance(node, ast.Import | ast.ImportFrom):
            continue
        level, package = (node.level, node.module or "") if isinstance(node, ast.ImportFrom) else (0, "")
        roots = [os.path.join(os.path.dirname(name), *[".."] * (level - 1))] if level else import_roots
        for alias in node.names:
            parts = [part for part in f"{package}.{alias.name}".split(".") if part]
            for stem in (os.path.join(root, *parts[:depth]) for root in roots for depth in range(1, len(parts) + 1)):
                yield from (f"{stem}.py", os.path.join(stem, "__init__.py"))


def git_state(working_dir: str) -> GitState | None:
    """The repository that holds the folder. None outside a repository, before its first commit, or without git."""

    def git(*arguments: str) -> str | None:
        command = ["git", "--no-optional-locks", "-C", working_dir, *arguments]
        try:
            done = subprocess.run(command, capture_output=True, text=True, errors="replace", timeout=_GIT_SECONDS)
        except (OSError, subprocess.TimeoutExpired):
            return None
        return done.stdout.strip() if done.returncode == 0 else None

    commit = git("rev-parse", "--verify", "HEAD")
    if commit is None:
        return None
    # A remote's address may hold an access token.
    remote = re.sub(r"(?<=://)[^/]*@", "", git("config", "--get", "remote.origin.url") or working_dir)
    return GitState(remote, commit, dirty=git("status", "--porcelain", "--untracked-files=no") != "")
