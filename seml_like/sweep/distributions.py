"""The types of `grid` and `random`: checking a definition, counting its values, and producing seml's numbers."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from seml_like.model.errors import did_you_mean
from seml_like.sweep.levels import Parameter
from seml_like.sweep.limits import MAX_UNIQUE_SPAN
from seml_like.sweep.source import Source, shown

_KEYS = {
    "grid": {
        "choice": ("options",),
        "range": ("min", "max", "step"),
        "uniform": ("min", "max", "num"),
        "loguniform": ("min", "max", "num"),
    },
    "random": {
        "choice": ("options",),
        "uniform": ("min", "max"),
        "loguniform": ("min", "max"),
        "randint": ("min", "max"),
        "randint_unique": ("min", "max"),
    },
}
_OPTIONAL_KEY = {"grid": "zip_id", "random": "seed"}


@dataclass(frozen=True)
class _Requirement:
    key: str
    holds: Callable[[dict[str, Any]], bool]
    remedy: str


def _is_number(value: Any) -> bool:
    # The bound keeps NaN and infinity out, and the difference of two values finite.
    return type(value) in (int, float) and abs(value) < 1e300


def is_seed(value: object) -> bool:
    return value is None or (type(value) is int and 0 <= value < 2**32)


SEED_REMEDY = f"a whole number from 0 to {2**32 - 1}"
_ON_KEYS: dict[str, tuple[Callable[[Any], bool], str]] = {
    "options": (lambda value: isinstance(value, (list, tuple)), "a list, such as [a, b] or [a]"),
    "min": (_is_number, "a number, such as 0.001 or 1e-3"),
    "max": (_is_number, "a number, such as 0.001 or 1e-3"),
    "step": (lambda value: _is_number(value) and value != 0, "a number other than 0"),
    "num": (lambda value: _is_number(value) and value >= 0, "a whole number, such as 5"),
    "seed": (is_seed, SEED_REMEDY),
    "zip_id": (lambda value: not isinstance(value, (dict, list, tuple)), "a name or a number"),
}
_POSITIVE_BOUNDS = (
    _Requirement("min", lambda given: given["min"] > 0, "above 0: give the value itself, not its exponent"),
    _Requirement("max", lambda given: given["max"] > 0, "above 0: give the value itself, not its exponent"),
)
_INTEGER_BOUNDS = (
    _Requirement("min", lambda given: given["min"] >= -(2**63), "fit in 64 bits"),
    _Requirement("max", lambda given: given["max"] < 2**63, "fit in 64 bits"),
    _Requirement("max", lambda given: _span(given) > 0, "larger than min, since max itself is never drawn"),
)
_ON_TYPES = {
    ("grid", "loguniform"): _POSITIVE_BOUNDS,
    ("random", "loguniform"): _POSITIVE_BOUNDS,
    ("random", "choice"): (_Requirement("options", lambda given: bool(given["options"]), "list at least one"),),
    ("random", "randint"): _INTEGER_BOUNDS,
    ("random", "randint_unique"): (
        *_INTEGER_BOUNDS,
        _Requirement(
            "max",
            lambda given: _span(given) <= MAX_UNIQUE_SPAN,
            f"at most {MAX_UNIQUE_SPAN:,} above min, which is the limit, or use `randint`",
        ),
    ),
}


def check_definition(parameter: Parameter, source: Source) -> None:
    given = parameter.definition
    kind = _type_of(parameter, source)
    required = _KEYS[parameter.block][kind]
    owner = f"'{parameter.name}' (a {parameter.block} {kind})"
    source.refuse_unknown(parameter.key, given, ("type", *required, _OPTIONAL_KEY[parameter.block]), owner)
    if missing := [key for key in required if key not in given]:
        raise source.error(parameter.key, f"{owner} is incomplete. Add {' and '.join(missing)}.")

    def refusal(key: str, remedy: str) -> Exception:
        return source.error(f"{parameter.key}.{key}", f"{key} of {owner} is {shown(given[key])}. Make it {remedy}.")

    for key, (is_valid, remedy) in _ON_KEYS.items():
        if key in given and not is_valid(given[key]):
            raise refusal(key, remedy)
    for requirement in _ON_TYPES.get((parameter.block, kind), ()):
        if not requirement.holds(given):
            raise refusal(requirement.key, requirement.remedy)


def _type_of(parameter: Parameter, source: Source) -> str:
    kinds, kind = _KEYS[parameter.block], parameter.definition.get("type")
    if isinstance(kind, str) and kind in kinds:
        return kind
    choices = f"one of {', '.join(kinds)}"
    if kind is None:
        raise source.error(
            parameter.key,
            f"'{parameter.name}' under `{parameter.block}` has no type. Add `type:` with {choices}, "
            "or move plain values to `fixed`.",
        )
    raise source.error(
        f"{parameter.key}.type",
        f"{shown(kind)} is not a type of `{parameter.block}`.{did_you_mean(str(kind), kinds)} Use {choices}.",
    )


def check_enough_integers(parameter: Parameter, samples: int, source: Source) -> None:
    given = parameter.definition
    if given["type"] == "randint_unique" and _span(given) < samples:
        raise source.error(
            parameter.key,
            f"'{parameter.name}' has only {_span(given):,} integers for {samples:,} unique samples. "
            "Raise max, or lower samples.",
        )


def _span(given: dict[str, Any]) -> int:
    return int(given["max"]) - int(given["min"])


def _is_integer_range(given: dict[str, Any]) -> bool:
    return all(type(given[key]) is int for key in ("min", "max", "step"))


def grid_length(given: dict[str, Any]) -> int:
    """How many values `grid_values` would give, found without making them."""
    if given["type"] == "choice":
        return len(given["options"])
    if given["type"] != "range":
        return int(given["num"])
    if _is_integer_range(given):
        return max(0, -int((given["min"] - given["max"]) // given["step"]))
    return math.ceil(min(max(0.0, float((given["max"] - given["min"]) / given["step"])), 1e300))


def grid_values(given: dict[str, Any]) -> list[Any]:
    if given["type"] == "choice":
        return list(given["options"])
    if given["type"] == "range" and _is_integer_range(given):
        return list(range(given["min"], given["max"], given["step"]))
    import numpy

    low, high = float(given["min"]), float(given["max"])
    values: Any
    if given["type"] == "range":
        values = numpy.arange(low, high, float(given["step"]))
    elif given["type"] == "uniform":
        values = numpy.linspace(low, high, int(given["num"]))
    else:
        values = numpy.logspace(numpy.log10(low), numpy.log10(high), int(given["num"]))
    return list(values.tolist())


class Draws:
    """One sweep's random numbers. The stream is that of NumPy's global generator, which is left alone."""

    def __init__(self) -> None:
        self._generator: Any = None
        # Applied at the next use, so that a sweep of choices alone never imports NumPy.
        self._pending_seed: list[int | None] = []

    def values(self, parameter: Parameter, samples: int, block_seed: int | None) -> list[Any]:
        given = parameter.definition
        seed = given.get("seed", block_seed)
        if "seed" in given or seed is not None:
            self._pending_seed = [seed]
        if given["type"] == "choice":
            # The name keeps choices under one seed independent. Only `random()` is the same in every Python.
            chooser = random.Random(None if seed is None else ascii((seed, parameter.name)))
            return [given["options"][int(chooser.random() * len(given["options"]))] for _ in range(samples)]
        return list(self._numbers(given, samples).tolist())

    def _numbers(self, given: dict[str, Any], samples: int) -> Any:
        import numpy

        self._generator = self._generator or numpy.random.RandomState()
        if self._pending_seed:
            self._generator.seed(self._pending_seed.pop())
        low, high = given["min"], given["max"]
        if given["type"] == "randint":
            return self._generator.randint(int(low), int(high), samples)
        if given["type"] == "randint_unique":
            return self._generator.permutation(_span(given))[:samples] + int(low)
        if given["type"] == "uniform":
            return self._generator.uniform(float(low), float(high), samples)
        return numpy.exp(self._generator.uniform(numpy.log(float(low)), numpy.log(float(high)), samples))
