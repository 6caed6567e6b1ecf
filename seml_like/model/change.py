"""A conditional write to an experiment's document, in terms that name no database."""

from collections.abc import Sequence
from dataclasses import field
from enum import Enum, auto
from typing import Any

from seml_like.util.quick import dataclass


class Presence(Enum):
    ABSENT = auto()
    PRESENT = auto()


ABSENT, PRESENT = Presence.ABSENT, Presence.PRESENT


@dataclass(frozen=True)
class Not:
    """Expects anything but this value, or no such field."""

    value: object


@dataclass(frozen=True)
class OneOf:
    values: Sequence[object]


@dataclass
class Change:
    """Holds only where the document has what `expect` says. Fields are named by their stored, dotted paths.

    Expecting None is also met by a missing field. A change that expects no `_id` suits many documents.
    """

    expect: dict[str, Any]
    set: dict[str, Any] = field(default_factory=dict)
    unset: list[str] = field(default_factory=list)
    append: dict[str, list[object]] = field(default_factory=dict)
    drop_last_attempt: bool = False

    @property
    def is_empty(self) -> bool:
        return not (self.set or self.unset or self.append or self.drop_last_attempt)

    def __or__(self, other: "Change") -> "Change":
        """Both in one write, which holds only if each would."""
        return Change(
            self.expect | other.expect,
            self.set | other.set,
            self.unset + other.unset,
            self.append | other.append,
            self.drop_last_attempt or other.drop_last_attempt,
        )
