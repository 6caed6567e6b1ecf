"""Between nested mappings and dotted names. `seml.utils` maps to these, so they keep seml's signatures."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from enum import Enum
from typing import Any


class Marker(Enum):
    REMOVE = "!remove"

    def __repr__(self) -> str:
        return self.value


REMOVE = Marker.REMOVE
CONTAINERS = frozenset({dict, list, tuple})


def dotted_items(mapping: Mapping[Any, Any], parent: str = "", sep: str = ".") -> Iterator[tuple[str, Any]]:
    """Each value with its full name. Lists and empty mappings are values."""
    for key, value in mapping.items():
        name = f"{parent}{sep}{key}" if parent else str(key)
        if isinstance(value, Mapping) and value:
            yield from dotted_items(value, name, sep)
        else:
            yield name, value


def flatten(dictionary: Mapping[Any, Any], parent_key: str = "", sep: str = ".") -> dict[str, Any]:
    """Joins nested keys: `{"a": {"b": 1}}` becomes `{"a.b": 1}`."""
    return dict(dotted_items(dictionary, parent_key, sep))


def unflatten(
    dictionary: Mapping[Any, Any], sep: str = ".", recursive: bool = False, levels: int | Sequence[int] | None = None
) -> dict[str, Any]:
    """Splits dotted keys: `{"a.b": 1}` becomes `{"a": {"b": 1}}`. Where names overlap, the later one wins.

    `recursive` also splits the keys of mapping values. `levels` splits off only the parts at those positions:
    with `[0, -1]`, `a.b.c.d` becomes `a`, `b.c`, `d`.
    """
    positions = [levels] if isinstance(levels, int) else levels
    if positions is not None and not positions:
        raise ValueError("levels is empty; give at least one position, or None to split at every separator.")
    nested: dict[str, Any] = {}
    for key, value in dictionary.items():
        parts = str(key).split(sep)
        *parents, last = parts if positions is None else _regrouped(parts, positions, sep)
        if isinstance(value, dict):
            value = unflatten(value, sep, recursive, levels) if recursive else copied(value)
        place(nested, parents, last, value)
    return nested


def _regrouped(parts: list[str], positions: Sequence[int], sep: str) -> list[str]:
    cuts = {0, len(parts)}
    for position in positions:
        if not -len(parts) <= position < len(parts):
            raise IndexError(f"The key '{sep.join(parts)}' has no part at position {position}.")
        cuts |= {position % len(parts), position % len(parts) + 1}
    bounds = sorted(cuts)
    return [sep.join(parts[start:end]) for start, end in zip(bounds, bounds[1:])]


def merge_dicts(dict1: Mapping[Any, Any], dict2: Mapping[Any, Any]) -> dict[Any, Any]:
    """A deep merge in which `dict2` wins, and REMOVE in it deletes the key. Neither argument changes."""
    if not isinstance(dict1, Mapping) or not isinstance(dict2, Mapping):
        raise ValueError(f"merge_dicts takes two mappings, not {type(dict1).__name__} and {type(dict2).__name__}.")
    merged: dict[Any, Any] = copied(dict(dict1))
    for key, value in dict2.items():
        if value is REMOVE:
            merged.pop(key, None)
        elif isinstance(value, Mapping) and isinstance(merged.get(key), Mapping):
            merged[key] = merge_dicts(merged[key], value)
        else:
            merged[key] = copied(value)
    return merged


def place(nested: dict[str, Any], parents: Sequence[str], last: str, value: Any) -> None:
    """Sets one value. A mapping merges into a mapping; anything else that is in the way is replaced."""
    for parent in parents:
        inner = nested.get(parent)
        if not isinstance(inner, dict):
            inner = nested[parent] = {}
        nested = inner
    if isinstance(value, dict) and isinstance(nested.get(last), dict):
        value = merge_dicts(nested[last], value)
    nested[last] = value


def copied(value: Any) -> Any:
    """A copy that shares no plain dict or list with the original. Much faster than `copy.deepcopy`."""
    kind = type(value)
    if kind is dict:
        return {key: copied(item) if type(item) in CONTAINERS else item for key, item in value.items()}
    if kind in CONTAINERS:
        return kind([copied(item) if type(item) in CONTAINERS else item for item in value])
    return value


def scalars(value: Any) -> Iterator[Any]:
    """Everything in a value that is not itself a dict, list or tuple."""
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, dict):
            pending.extend(item.values())
        elif isinstance(item, (list, tuple)):
            pending.extend(item)
        else:
            yield item


def prefixes(name: str) -> Iterator[str]:
    """The names around a dotted one: `a.b` and then `a`, for `a.b.c`."""
    while "." in name:
        name = name.rpartition(".")[0]
        yield name


def map_scalars(change: Callable[[Any], Any], value: Any) -> Any:
    """A copy of nested dicts and lists in which `change` has been applied to every other value."""
    if isinstance(value, dict):
        return {key: map_scalars(change, item) for key, item in value.items()}
    return [map_scalars(change, item) for item in value] if isinstance(value, list) else change(value)
