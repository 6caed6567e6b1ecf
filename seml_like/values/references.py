"""Sacred stores an object that occurs twice only once, and then its number. This writes it out again."""

from __future__ import annotations

import json
from typing import Any

from seml_like.values import tags

_NUMBERED_TAGS = (tags.OBJECT, tags.REDUCE, "py/mod", "py/repr")
# Their lists are jsonpickle's own syntax, not lists of the user's, so they have no number.
_SYNTAX = (tags.TUPLE, tags.SET, tags.REDUCE, "py/seq", "py/iterator", "py/newargsex")


def inline_references(value: Any) -> Any:
    """Replaces references by what they refer to. jsonpickle up to 4 also numbers the list in an array's view.

    A document does not say which release wrote it. But nothing can refer to such a list, so a reference to one shows
    that they have no numbers.
    """
    try:
        return _Inliner(numbers_previews=True).visit(value)
    except _RefersToPreview:
        return _Inliner(numbers_previews=False).visit(value)


class _RefersToPreview(Exception):
    pass


class _Inliner:
    """Numbers objects in the order in which jsonpickle met them, which is their order in the document."""

    def __init__(self, numbers_previews: bool) -> None:
        self._numbers_previews = numbers_previews
        self._objects: list[Any] = []
        self._previews: set[int] = set()

    def visit(self, value: Any) -> Any:
        if not isinstance(value, (list, dict)):
            return value
        if isinstance(value, dict):
            number = value.get(tags.REFERENCE)
            if type(number) is int and 0 <= number < len(self._objects):
                if number in self._previews:
                    raise _RefersToPreview
                return self._objects[number]
            if not _is_numbered(value):
                return self._entries(value)
        number = len(self._objects)
        self._objects.append(tags.CYCLE)
        self._objects[number] = list(map(self.visit, value)) if isinstance(value, list) else self._entries(value)
        return self._objects[number]

    def _entries(self, mapping: dict[str, Any]) -> dict[str, Any]:
        kind = str(mapping.get(tags.OBJECT))
        entries = {}
        for stored_key, item in mapping.items():
            key = self._key(stored_key)
            if _is_metadata(kind, key):
                # But up to jsonpickle 3.3, it numbered a DataFrame's dtypes.
                has_dtypes = isinstance(item, dict) and "dtypes" in item
                entries[key] = {**item, "dtypes": self.visit(item["dtypes"])} if has_dtypes else item
            elif _is_preview(mapping, key):
                entries[key] = self._preview(item) if self._numbers_previews else item
            elif key in _SYNTAX and isinstance(item, list):
                entries[key] = list(map(self.visit, item))
            elif key == "__reduce__" and kind.startswith("datetime.") and isinstance(item, list):
                entries[key] = [list(map(self.visit, part)) if isinstance(part, list) else part for part in item]
            else:
                entries[key] = self.visit(item)
        return entries

    def _preview(self, values: Any) -> Any:
        first = len(self._objects)
        values = self.visit(values)
        self._previews.update(range(first, len(self._objects)))
        return values

    def _key(self, key: str) -> str:
        if not key.startswith(tags.KEY_PREFIX + "{"):
            return key
        try:
            return tags.KEY_PREFIX + json.dumps(self.visit(json.loads(key[len(tags.KEY_PREFIX) :])))
        except ValueError:
            return key


def _is_numbered(mapping: dict[str, Any]) -> bool:
    return any(tag in mapping for tag in _NUMBERED_TAGS) or not any(key.startswith(tags.TAG_PREFIX) for key in mapping)


def _is_preview(mapping: dict[str, Any], key: str) -> bool:
    """Whether the field repeats the numbers of a view. Objects are left out, as they can be referred to."""
    is_view = mapping.get(tags.OBJECT) == "numpy.ndarray" and "base" in mapping
    return is_view and key == "values" and mapping.get("dtype") != "object"


def _is_metadata(kind: str, key: str) -> bool:
    """Whether jsonpickle's handler for the kind wrote this field without numbering it."""
    return kind.startswith(("numpy.", "pandas.")) and key in ("shape", "strides", "meta", "name")
