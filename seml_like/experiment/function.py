"""Calls the function of a sweep with its config, for the boot file's `call`."""

from __future__ import annotations

import inspect
import json
import os
import sys
from collections.abc import Callable
from functools import partial, reduce
from importlib import import_module
from typing import Any

from seml_like.experiment.attempt import Attempt
from seml_like.experiment.garbage import without_collections
from seml_like.experiment.launch import ScriptKind, launch
from seml_like.journal.order import ScriptOrder
from seml_like.values.decode import decode
from seml_like.values.encode import encode, load_encoders


def main(order_path: str, role: str = "task", is_preloaded: bool = False) -> int:
    """Calls the function. `role` is "copy" in a further rank that the function has started."""
    sys.argv[1:] = ["call", order_path, "copy"]  # Lightning starts those with this process's arguments
    kind = ScriptKind(_call, lambda error: False, "The function exited before it returned.", is_preloaded)
    return launch(kind, order_path, is_copy=role == "copy")


def preload(order: ScriptOrder, _: str) -> Callable[[str], int]:
    """Imports the function. Returns what carries out an order in a fork."""
    assert order.program is not None
    load_function(order.program["function"])
    return partial(main, is_preloaded=True)


def _call(attempt: Attempt, _: str) -> None:
    order = attempt.order
    assert order.program is not None
    name = order.program["function"]
    with without_collections():
        attempt.recorder.start(command=name, experiment={"name": name}, host={"hostname": os.uname().nodename}, meta={})
    function = load_function(name)
    load_encoders()  # for the libraries that it has brought
    result = function(**arguments_for(function, order.config, order.config_unresolved))
    if inspect.iscoroutine(result):
        result = import_module("asyncio").run(result)
    attempt.recorder.complete(result)


def load_function(name: str) -> Any:
    module, _, attributes = name.partition(":")
    return reduce(getattr, attributes.split("."), import_module(module))


def arguments_for(function: Callable[..., Any], config: dict[str, Any], unresolved: dict[str, Any]) -> dict[str, Any]:
    """The config on record. A value that was given, or is a default, stays the object that it was: a tuple, say."""
    originals = {**defaults_of(function), **decode(unresolved)}
    return {
        name: originals[name] if name in originals and _is_same(as_stored(originals[name]), stored) else decode(stored)
        for name, stored in config.items()
    }


def _is_same(first: Any, second: Any) -> bool:
    return json.dumps(first, sort_keys=True) == json.dumps(second, sort_keys=True)


def defaults_of(function: Callable[..., Any]) -> dict[str, Any]:
    return {
        name: parameter.default
        for name, parameter in inspect.signature(function).parameters.items()
        if parameter.default is not parameter.empty and parameter.kind is not parameter.POSITIONAL_ONLY
    }


def as_stored(value: Any) -> Any:
    return encode(_with_lists(value))


def _with_lists(value: Any) -> Any:
    if type(value) is dict:
        return {key: _with_lists(item) for key, item in value.items()}
    return list(map(_with_lists, value)) if type(value) in (list, tuple) else value
