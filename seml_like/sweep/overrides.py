"""Parameters set on the command line."""

import json
from collections.abc import Iterable
from typing import Any

from seml_like.model.errors import ConfigError
from seml_like.sweep.limits import MAX_DEPTH
from seml_like.sweep.literals import as_literal, depth_of
from seml_like.sweep.source import shown


def parse_overrides(words: Iterable[str]) -> dict[str, Any]:
    """Each word is `NAME=VALUE`, or a whole mapping in JSON or Python, as seml's `-o` takes."""
    overrides: dict[str, Any] = {}
    for word in words:
        try:
            given = _parse(word)
            is_too_deep = depth_of(given) > MAX_DEPTH
        except RecursionError:
            is_too_deep = True
        if is_too_deep:
            raise ConfigError(f"The override {shown(word)} is nested more than {MAX_DEPTH} levels. Make it flatter.")
        overrides.update(given)
    return overrides


def _parse(word: str) -> dict[str, Any]:
    name, equals, text = word.partition("=")
    if word.lstrip().startswith("{"):
        if isinstance(mapping := _value(word), dict):
            return mapping
    elif equals and name.strip():
        return {name.strip(): _value(text)}
    raise ConfigError(
        f"The override {shown(word)} cannot be read. Write NAME=VALUE, such as model.lr=0.1, "
        "or a mapping, such as '{\"epochs\": 100}'."
    )


def _value(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return as_literal(text)
