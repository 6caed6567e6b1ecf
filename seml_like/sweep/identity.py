"""When two experiments are the same one."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from seml_like.model.experiment import read_program
from seml_like.model.request import Program
from seml_like.util.nesting import flatten, unflatten
from seml_like.values.tags import KEY_PREFIX

_encode = json.JSONEncoder(sort_keys=True, default=repr).encode


def config_hash(config: Mapping[str, Any]) -> str:
    """seml's hash, except that no parameter is left out. The config must hold no bookkeeping keys."""
    kept = dict(config)
    if not _has_plain_keys(kept):
        # seml stages a number that is a key as plain text.
        kept = unflatten({str(name).replace(KEY_PREFIX, ""): value for name, value in flatten(kept).items()})
    return hashlib.md5(canonical_text(kept).encode(), usedforsecurity=False).hexdigest()


def experiment_hash(config: Mapping[str, Any], program: Program, parent_id: int | None = None) -> str:
    """An experiment's identity. Two commands, or two parents, make two experiments even of one config.

    As in seml, a Sacred script that follows nothing is known by its config alone.
    """
    if program.is_sacred and parent_id is None:
        return config_hash(config)
    parent = None if parent_id is None else [program.after and program.after.collection, parent_id]
    runs = list(program.command) if program.command else program.function or program.executable
    return config_hash({"seml_like/config": config, "seml_like/program": runs, "seml_like/parent": parent})


def rehashed_follower(document: Mapping[str, Any], collection: str | None, parent_id: int) -> dict[str, str]:
    """The hashes of a stored follower whose parent gets another collection or id. Empty if they cannot be told."""
    program, config = read_program(document["seml"]), document.get("config") or {}
    if program is None or program.after is None:
        return {}
    moved = replace(program, after=replace(program.after, collection=collection))
    # A seed that was drawn for the first attempt is no part of the hash.
    for hashed in (config, {name: value for name, value in config.items() if name != "seed"}):
        if experiment_hash(hashed, program, document["parent"]["id"]) == document.get("config_hash"):
            new_hash = experiment_hash(hashed, moved, parent_id)
            return {name: new_hash for name in ("config_hash", "identity") if name in document}
    return {}


def canonical_text(config: Mapping[str, Any]) -> str:
    """Text that ignores the order of keys, and tells 1, 1.0 and true apart."""
    try:
        return _encode(config)
    except TypeError:
        # Numbers and text as keys of one mapping cannot be sorted until JSON has made them all text.
        return _encode(json.loads(json.dumps(config, default=repr)))


def _has_plain_keys(mapping: dict[Any, Any]) -> bool:
    try:
        if "." in (keys := "".join(mapping)) or KEY_PREFIX in keys:
            return False
    except TypeError:
        return False
    return all(map(_has_plain_keys, [value for value in mapping.values() if type(value) is dict]))
