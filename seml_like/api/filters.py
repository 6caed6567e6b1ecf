"""The keyword arguments by which every verb selects experiments."""

import operator
from collections.abc import Collection, Iterable, Mapping
from typing import Any, TypedDict

from seml_like.api.options import as_list
from seml_like.model.errors import UsageError, did_you_mean
from seml_like.model.filters import JAVASCRIPT_OPERATORS, checked_filter
from seml_like.model.selection import Selection, as_ranges
from seml_like.model.states import State, read_state
from seml_like.model.tags import checked_tags

_LARGEST_ID = 2**63 - 2

Numbers = int | range | Iterable[int | range]


class Filters(TypedDict, total=False):
    ids: Numbers | None
    batch: Numbers | None
    states: str | Iterable[str] | None  # an empty list means every state
    tag: str | Iterable[str] | None  # any one of them is enough
    where: Mapping[str, Any] | None  # a MongoDB query


def select(filters: Filters, other_options: Collection[str] = ()) -> Selection:
    """Checks the filters, which may hold NumPy numbers and other values taken from a DataFrame."""
    for name in filters:
        if name not in (known := [*Filters.__annotations__, *other_options]):
            hint = did_you_mean(name, known)
            raise UsageError(f"There is no option '{name}'.{hint} Select by {', '.join(Filters.__annotations__)}.")
    states, tag = _states(filters.get("states")), filters.get("tag")
    return Selection(
        ids=_ranges("ids", filters.get("ids")),
        batches=_ranges("batch", filters.get("batch")),
        states=states or None,
        any_state=states is not None and not states,
        tags=None if tag is None else frozenset(checked_tags(tag)),
        where=_where(filters.get("where")),
    )


def _ranges(name: str, given: Any) -> tuple[range, ...] | None:
    if given is None:
        return None
    is_several = isinstance(given, Iterable) and not isinstance(given, range | str)
    stretches: list[range] = []
    numbers: list[int] = []
    for item in given if is_several else [given]:
        if isinstance(item, range) and item.step == 1:
            stretches.append(range(max(item.start, 0), min(item.stop, _LARGEST_ID + 1)))
        else:
            numbers += (_number(name, number) for number in (item if isinstance(item, range) else [item]))
    return (*stretches, *as_ranges(numbers))


def _number(name: str, given: Any) -> int:
    if isinstance(given, bool) or not hasattr(given, "__index__") or not 0 <= given <= _LARGEST_ID:
        raise UsageError(f"{name} holds {given!r}; give a whole number, a range, or a list of them.")
    return operator.index(given)


def _states(given: str | Iterable[str] | None) -> frozenset[State] | None:
    if given is None:
        return None
    states = set()
    for word in given.replace(",", " ").split() if isinstance(given, str) else as_list(given):
        if (state := read_state(word.upper())) is None:
            known = list(State.__members__)
            raise UsageError(f"'{word}' is not a state.{did_you_mean(word, known)} Use {', '.join(known)}.")
        states.add(state)
    return frozenset(states)


def _where(given: Any) -> dict[str, Any]:
    if given is not None and not isinstance(given, Mapping):
        raise UsageError(f"""where is {given!r}; give a MongoDB query, such as {{"config.lr": 0.1}}.""")
    return checked_filter(given or {}, "where", refused=JAVASCRIPT_OPERATORS)
