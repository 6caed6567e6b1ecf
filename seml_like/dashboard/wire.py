"""Records as the JSON that the page reads."""

import json
import math
from collections.abc import Mapping
from dataclasses import fields, is_dataclass

import numpy as np


def to_json(value: object) -> str:
    """JSON with no "<" in it, so that stored text cannot end the element of a report that holds it."""
    return json.dumps(_plain(value), separators=(",", ":"), allow_nan=False).replace("<", "\\u003c")


def _plain(value: object) -> object:
    """The value as JSON can hold it. NaN and infinity become a gap in a curve, and elsewhere text for Number()."""
    if isinstance(value, float):
        return value if math.isfinite(value) else json.dumps(value)
    if isinstance(value, np.ndarray):
        return [_short(number) for number in value.tolist()]
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if is_dataclass(value):
        sent = (field for field in fields(value) if field.metadata.get("sent", True))
        items = ((field, getattr(value, field.name)) for field in sent)
        # Cells are most of a report, and most of a cell is empty.
        return {field.name: _plain(item) for field, item in items if not (field.metadata.get("sparse") and not item)}
    return value


def _short(number: float) -> float | None:
    if not math.isfinite(number):
        return None
    return int(number) if number.is_integer() and abs(number) < 2**53 else float(f"{number:.9g}")
