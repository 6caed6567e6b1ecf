"""Which experiments of a collection an operation is about."""

from collections.abc import Iterable, Mapping
from dataclasses import field, replace
from typing import Any

from seml_like.model.states import Cause, State
from seml_like.util.quick import dataclass
from seml_like.util.text import runs_of


@dataclass(frozen=True)
class Selection:
    """An experiment is selected if it passes every filter. A filter that is None lets all pass."""

    ids: tuple[range, ...] | None = None
    batches: tuple[range, ...] | None = None
    states: frozenset[State] | None = None
    causes: frozenset[Cause] | None = None
    tags: frozenset[str] | None = None  # any one of them is enough
    where: Mapping[str, Any] = field(default_factory=dict)  # the user's own MongoDB query
    any_state: bool = False  # the user asked for every state, so a command's default states do not apply
    # These pass every filter but `states`: an experiment that a command has just changed may no longer match.
    also_ids: tuple[range, ...] = ()

    @classmethod
    def of_ids(cls, ids: Iterable[int]) -> "Selection":
        return cls(ids=as_ranges(ids))

    @property
    def takes_default_states(self) -> bool:
        """Whether the user has named neither states nor ids. This is seml's rule."""
        return not self.any_state and self.states is None and self.ids is None and "status" not in self.where

    @property
    def is_everything(self) -> bool:
        return replace(self, any_state=False) == Selection()

    def with_default_states(self, *states: State) -> "Selection":
        """Narrows it to these states, unless the user has named states or ids."""
        return self.within(*states) if self.takes_default_states else self

    def within(self, *states: State) -> "Selection":
        """Narrows it to these states."""
        return replace(self, states=frozenset(states) if self.states is None else self.states.intersection(states))

    def including(self, ids: Iterable[int]) -> "Selection":
        """Widens it by these ids."""
        return replace(self, also_ids=self.also_ids + as_ranges(ids))


EVERYTHING = Selection()


def as_ranges(numbers: Iterable[int]) -> tuple[range, ...]:
    return tuple(range(first, last + 1) for first, last in runs_of(numbers))
