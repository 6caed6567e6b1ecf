"""A config as the part of a sweep file that would give it again."""

from typing import Any

import yaml

from seml_like.model.documents import Config
from seml_like.sweep.literals import as_literal
from seml_like.values.encode import encode


def as_fixed_block(config: Config) -> str:
    return yaml.safe_dump({"fixed": _spelt(encode(config))}, sort_keys=False, allow_unicode=True).rstrip("\n")


def _spelt(value: Any) -> Any:
    """Guards the text that a sweep file would take for another value, such as "None"."""
    if isinstance(value, dict):
        return {key: _spelt(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_spelt, value))
    return repr(value) if isinstance(value, str) and as_literal(value) != value else value
