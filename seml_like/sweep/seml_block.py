"""The `seml` block: its keys and their types. Nothing here looks at the file system."""

import shlex
from collections.abc import Callable
from typing import Any

from seml_like.model.documents import Document
from seml_like.model.errors import ConfigError
from seml_like.model.retry.rules import parse_rules
from seml_like.sweep import program_keys
from seml_like.sweep.fields import Field
from seml_like.sweep.tuning_blocks import read_early_stopping, read_search

# Amounts in Slurm's notation, which are not Python's numbers.
_RETRY_CAPS = ("mem_max", "time_max")


def read_seml(block: Field, moved: dict[str, Field]) -> Document:
    """Paths stay as written. `moved` holds old keys of the `slurm` block, which give way to those here."""
    members = {} if block.value is None else block.members(_READERS, retired=("db_collection",))
    if old := members.pop("db_collection", None):
        block.source.notice(
            old.key, "seml.db_collection is an old key and is ignored; the command names the collection."
        )
    seml = {name: _READERS[name](member) for name, member in (moved | members).items()}
    if "python" in seml and "python" in seml.get("container", {}):
        raise members["python"].error("The interpreter is set here and under `container`. Keep one of the two.")
    if seml.get("preload") and "command" in seml:
        raise members["preload"].error("A command cannot be preloaded. Name a `function`, or remove `preload`.")
    return seml


def _retry(block: Field) -> Document:
    rules = {}
    for cause, rule in block.entries().items():
        _check_rule(rule, {cause: {}})
        if not isinstance(rule.value, dict):
            rules[cause] = rule.literal()
            _check_rule(rule, {cause: rules[cause]})
            continue
        rules[cause] = {}
        for key, entry in rule.entries().items():
            rules[cause][key] = entry.value if key in _RETRY_CAPS else entry.literal()
            _check_rule(entry, {cause: rules[cause]})
    return rules


def _check_rule(newest: Field, rules: Document) -> None:
    """Checks the rules as each key is added, so that a refusal names that key's line."""
    try:
        parse_rules(rules)
    except ConfigError as error:
        raise newest.error(str(error)) from error


def _container(block: Field) -> Document:
    if not isinstance(block.value, dict):
        return {"image": block.name(), "options": []}
    members = block.members(("image", "options", "python"))
    if "image" not in members:
        raise block.error("The container has no image. Add `image:` with a .sif file, a folder or a URI.")
    options = _words(members.pop("options")) if "options" in members else []
    return {name: member.name() for name, member in members.items()} | {"options": options}


def _words(options: Field) -> list[str]:
    if not isinstance(options.value, str):
        return [item.line_of_text() for item in options.items()]
    try:
        return shlex.split(options.line_of_text())
    except ValueError as error:
        raise options.wrong("a list of words, such as [--nv, --bind, /data]") from error


def _after(block: Field) -> Document:
    if not isinstance(block.value, dict):
        raise block.wrong("a mapping, such as {batch: 1}")
    members = block.members(("batch", "collection", "each"))
    batches = [item.count() for item in members["batch"].items()] if "batch" in members else []
    if not batches:
        raise block.error("`after` names no batch. Write `after: {batch: 1}` or `after: {batch: [1, 2]}`.")
    after: Document = {"batches": batches}
    if "collection" in members:
        after["collection"] = members["collection"].name()
    if "each" in members and members["each"].flag():
        after["each"] = True
    return after


_READERS: dict[str, Callable[[Field], Any]] = {
    "executable": Field.name,
    **program_keys.READERS,
    "project_root_dir": Field.line_of_text,
    "output_dir": Field.line_of_text,
    "name": Field.name,
    "description": Field.text,
    "conda_environment": Field.line_of_text,
    "stash_all_py_files": Field.flag,
    "reschedule_timeout": Field.count,
    "retry": _retry,
    "preload": Field.flag,
    "stall_timeout": Field.seconds,
    "container": _container,
    "python": Field.name,
    "after": _after,
    "search": read_search,
    "early_stopping": read_early_stopping,
}
