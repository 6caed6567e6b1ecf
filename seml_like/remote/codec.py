"""Arguments, answers and errors as JSON, and back.

Reading calls nothing that the JSON names. It fills the declared fields of this package's own records, and leaves the
rest to `values.decode`, which does not trust its input either.
"""

import builtins
import re
from collections.abc import Iterator, KeysView, Mapping, ValuesView
from contextlib import suppress
from dataclasses import fields, is_dataclass
from enum import Enum
from importlib import import_module
from pathlib import Path
from typing import Any

from seml_like.model.errors import SemlLikeError
from seml_like.values.decode import decode
from seml_like.values.encode import encode

# The layers whose modules do nothing when they are imported.
_OWN_MODULE = re.compile(r"seml_like\.(api|model|operations|remote|results|sweep|views)(\.[a-z]\w*)+")
_CONTAINERS: dict[str, Any] = {kind.__name__: kind for kind in (tuple, set, frozenset)}
_SCALARS = (type(None), bool, int, float, str)


def pack(value: Any) -> Any:
    """Scalars and lists stand for themselves. Anything else is a dict with one key, which tells its kind."""
    kind = type(value)
    if kind in _SCALARS:
        return value
    if isinstance(value, BaseException):
        return {"error": _pack_error(value)}
    if _OWN_MODULE.fullmatch(kind.__module__):
        if isinstance(value, Enum):
            return {"enum": [_name(kind), value.name]}
        if names := _field_names(kind):
            return {"record": [_name(kind), {name: pack(getattr(value, name)) for name in names}]}
    if kind in _CONTAINERS.values():
        return {kind.__name__: list(map(pack, value))}
    if isinstance(value, Mapping):
        return {"dict": [[pack(key), pack(item)] for key, item in value.items()]}
    if isinstance(value, list | Iterator | KeysView | ValuesView):
        return list(map(pack, value))
    if isinstance(value, Path):
        return {"path": str(value)}
    return _pack_bson(value) if kind.__module__.startswith("bson.") else {"value": encode(value)}


def unpack(packed: Any) -> Any:
    """Undoes `pack`. Raises ValueError, TypeError or LookupError for what that cannot have made."""
    if isinstance(packed, list):
        return list(map(unpack, packed))
    if not isinstance(packed, dict):
        return packed
    [(kind, content)] = packed.items()
    match kind:
        case "dict":
            return {unpack(key): unpack(item) for key, item in content}
        case "path":
            return Path(content)
        case "value":
            return decode(content)
        case "enum":
            return _own_class(content[0], Enum)[content[1]]
        case "record":
            return _record(_own_class(content[0], object), content[1])
        case "error":
            return _error(*content)
    return _CONTAINERS[kind](map(unpack, content))


def _pack_bson(value: Any) -> Any:
    """The driver's own types, such as the id of a stored file, arrive as plain numbers, bytes or text."""
    return pack(int(value) if isinstance(value, int) else bytes(value) if isinstance(value, bytes) else str(value))


def _name(kind: type) -> str:
    return f"{kind.__module__}:{kind.__name__}"


def _field_names(kind: type) -> list[str]:
    return [field.name for field in fields(kind)] if is_dataclass(kind) else list(getattr(kind, "_fields", ()))


def _own_class(name: str, base: type) -> Any:
    module, _, attribute = name.partition(":")
    with suppress(ImportError):
        found = vars(import_module(module)).get(attribute) if _OWN_MODULE.fullmatch(module) else None
        if isinstance(found, type) and issubclass(found, base) and found.__module__ == module:
            return found
    raise ValueError(f"it names the class {name!r}")


def _record(kind: Any, content: dict[str, Any]) -> Any:
    values = {name: unpack(content[name]) for name in _field_names(kind)}
    if not values:
        raise ValueError(f"{kind.__name__} is no record")
    if issubclass(kind, tuple):
        return tuple.__new__(kind, values.values())
    record = object.__new__(kind)
    for name, value in values.items():
        object.__setattr__(record, name, value)
    return record


def _pack_error(error: BaseException) -> list[Any]:
    """The error's text and state, with the nearest class that the other side may rebuild."""
    if isinstance(error, SemlLikeError):
        own = next(kind for kind in type(error).__mro__ if _OWN_MODULE.fullmatch(kind.__module__))
        state = {name: pack(getattr(error, name)) for name in ("result", "exit_code") if name in vars(error)}
        return [_name(own), str(error), state]
    common = next(kind for kind in type(error).__mro__ if kind.__module__ == "builtins" and _shows_text(kind))
    return [common.__name__, str(error), {}]


def _shows_text(kind: Any) -> bool:
    """Whether an error's message is its argument. UnicodeDecodeError, for one, makes it from attributes."""
    return kind.__str__ in (BaseException.__str__, OSError.__str__)


def _error(name: str, text: str, state: dict[str, Any]) -> BaseException:
    if name == "KeyboardInterrupt":
        return KeyboardInterrupt()
    common = vars(builtins).get(name)
    kind = common if isinstance(common, type) and issubclass(common, Exception) else _own_class(name, SemlLikeError)
    error: BaseException = kind.__new__(kind)
    error.args = (str(text),)
    vars(error).update({key: unpack(state[key]) for key in ("result", "exit_code") if key in state})
    return error
