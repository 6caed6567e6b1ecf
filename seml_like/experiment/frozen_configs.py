"""Gives a script that runs in the project the frozen config files, when it opens the project's for reading."""

from __future__ import annotations

import builtins
import io
import json
import os
import pathlib
from fnmatch import fnmatchcase
from functools import wraps
from typing import Any

CONFIG_SUFFIXES = (".yaml", ".yml", ".json", ".json5", ".jsonnet", ".toml", ".ini", ".cfg", ".conf", ".gin")
# Holds the patterns of `seml.freeze` as JSON.
FREEZE_VARIABLE = "SEML_LIKE_FREEZE"


def read_frozen_configs(source_dir: str, working_dir: str) -> None:
    frozen = _frozen_configs(source_dir, working_dir) if source_dir != working_dir else {}
    if not frozen:
        return
    plain_open = io.open
    names = {os.path.basename(live) for live in frozen}

    @wraps(plain_open)
    def open_frozen(file: Any, mode: str = "r", *arguments: Any, **options: Any) -> Any:
        may_be_frozen = isinstance(file, (str, os.PathLike)) and os.path.basename(file) in names
        if may_be_frozen and (live := os.path.abspath(file)) in frozen:
            if set(mode) <= set("rbt"):
                file = frozen[live]
            else:
                del frozen[live]  # it is the script's own state, which it must read back
        return plain_open(file, mode, *arguments, **options)

    builtins.open = io.open = open_frozen
    accessor = getattr(pathlib, "_NormalAccessor", None)  # that of Python 3.10 holds on to `io.open`
    if accessor and accessor.open is plain_open:
        accessor.open = staticmethod(open_frozen)


def _frozen_configs(source_dir: str, working_dir: str) -> dict[str, str]:
    """The copy of each frozen config file, by its path in the project."""
    patterns = [os.path.normpath(pattern) for pattern in json.loads(os.environ.get(FREEZE_VARIABLE, "[]"))]
    roots = {working_dir, os.path.realpath(working_dir)}
    frozen: dict[str, str] = {}
    for folder, _, files in os.walk(source_dir):
        for copy in (os.path.join(folder, file) for file in files):
            name = os.path.relpath(copy, source_dir)
            if _is_config(name, patterns) and not os.path.islink(copy):
                frozen.update((os.path.join(root, name), copy) for root in roots)
    return frozen


def _is_config(name: str, patterns: list[str]) -> bool:
    """Whether runs are to read the frozen copy. A JSON file may hold state, and a stale copy would lose work."""
    if any(fnmatchcase(name, each.replace("**/", "*")) or name.startswith(each + os.sep) for each in patterns):
        return True
    suffix = os.path.splitext(name)[1].lower()
    return suffix in CONFIG_SUFFIXES and (suffix != ".json" or "conf" in name.lower())
