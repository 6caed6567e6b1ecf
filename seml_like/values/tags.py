"""The part of jsonpickle's format that both directions use."""

from base64 import b64encode
from collections.abc import Callable
from typing import Any

Tagged = dict[str, Any]
Convert = Callable[[Any], Any]

TAG_PREFIX = "py/"
KEY_PREFIX = "json://"

BYTES = "py/b64"
FUNCTION = "py/function"
OBJECT = "py/object"
REDUCE = "py/reduce"
REFERENCE = "py/id"
SET = "py/set"
TUPLE = "py/tuple"
TYPE = "py/type"

CYCLE = "<circular reference>"
SCALARS = frozenset({type(None), bool, int, float, str})


def call(name: str, *encoded_arguments: Any) -> Tagged:
    """Stands for `name(*arguments)`."""
    return {REDUCE: [{TYPE: name}, {TUPLE: list(encoded_arguments)}]}


def base64_text(data: bytes) -> str:
    return b64encode(data).decode("ascii")
