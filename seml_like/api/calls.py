"""Checks a call of a verb against its signature, so that a slip in a notebook gets a message and no traceback."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from inspect import BoundArguments, Parameter, signature
from numbers import Real
from types import UnionType
from typing import Any, get_args, get_origin

from seml_like.model.errors import CallError, did_you_mean

_WORDS: dict[object, str] = {
    str: "text",
    bool: "True or False",
    int: "a whole number",
    float: "a number",
    os.PathLike: "a path",
    Mapping: "a dict",
    Sequence: "a list of them",
    Iterable: "a list of them",
}


def checked_call(verb: Callable[..., object], arguments: Sequence[Any], options: Mapping[str, Any]) -> BoundArguments:
    """The arguments, with its default for each that is None. Their annotations say what they may be."""
    declared = signature(verb)
    try:
        call = declared.bind(*arguments, **options)
    except TypeError as error:
        hints = (did_you_mean(name, declared.parameters) for name in options if name not in declared.parameters)
        raise CallError(f"{verb.__name__}(): {error}.{next(hints, '')}") from None
    for name, value in call.arguments.items():
        parameter = declared.parameters[name]
        if value is None and parameter.default is not Parameter.empty:
            call.arguments[name] = parameter.default
        elif parameter.kind is not Parameter.VAR_KEYWORD and not _fits(value, parameter.annotation):
            words = (_WORDS.get(get_origin(kind) or kind) for kind in _choices(parameter.annotation))
            raise CallError(f"{name} is {value!r:.60}; give {' or '.join(filter(None, words))}.")
    return call


def _choices(annotation: Any) -> Sequence[Any]:
    return get_args(annotation) if isinstance(annotation, UnionType) else [annotation]


def _fits(value: Any, annotation: Any) -> bool:
    """Whether the value can serve as one of that type. It may come from NumPy, or from a DataFrame's row of floats."""
    if isinstance(annotation, UnionType):
        return any(_fits(value, kind) for kind in get_args(annotation))
    kind = get_origin(annotation) or annotation
    if kind in (Sequence, Iterable):
        items = value if isinstance(value, Collection) else ()  # an iterator can be read only once
        return isinstance(value, Iterable) and all(_fits(item, get_args(annotation)[0]) for item in items)
    if kind is bool:
        return isinstance(value, Real) or getattr(value, "dtype", None) == "bool"
    if kind in (int, float):
        is_number = isinstance(value, Real) and not isinstance(value, bool)
        return is_number and (kind is float or (abs(value) < 2**63 - 1 and value % 1 == 0))
    return kind is Parameter.empty or not isinstance(kind, type) or isinstance(value, kind)
