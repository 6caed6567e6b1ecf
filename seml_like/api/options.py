"""Checks of options that several verbs take."""

import operator
from collections.abc import Iterable, Mapping
from typing import Any

from seml_like.model.errors import UsageError
from seml_like.model.settings import Options


def as_list(given: object) -> list[str]:
    """An option that takes one name or several, as a list without repeats."""
    several = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return list(dict.fromkeys(map(str, several)))


def whole_number(name: str, given: Any, least: int = 0) -> int:
    """The option as an int. It may be NumPy's."""
    if isinstance(given, bool) or not hasattr(given, "__index__") or given < least:
        raise UsageError(f"{name} is {given!r}; give a whole number, {least} or more.")
    return operator.index(given)


def check_counts(**options: object) -> None:
    """Refuses any option that is neither None nor a whole number."""
    for name, value in options.items():
        if value is not None:
            whole_number(name, value)


def as_variables(name: str, given: object) -> dict[str, str]:
    """An option that adds to a script's environment. The names go into shell commands unquoted."""
    if not isinstance(given, Mapping):
        raise UsageError(f"""{name} is not a dictionary; write it like {{"OMP_NUM_THREADS": 4}}.""")
    for variable in map(str, given):
        if not (variable.isascii() and variable.isidentifier()):
            raise UsageError(f"{name}: '{variable}' cannot name a variable; use letters, digits and '_'.")
    return {str(variable): str(value) for variable, value in given.items()}


def check_place(local: bool, workers: object, changes: Options | None = None) -> None:
    """Refuses the options that are for this machine together with those for a scheduler."""
    if local and changes:
        raise UsageError("--set (set= in Python) changes sbatch options, which mean nothing to a local run; drop one.")
    if workers != 1 and not local:
        raise UsageError("--workers is for runs on this machine; add --local (local=True in Python).")
