"""What a step of `watch` is given, and what it gives back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, TypeVar

from seml_like.model.problems import Problem
from seml_like.model.retry.failure import Failure
from seml_like.model.selection import Selection
from seml_like.operations.context import Context
from seml_like.operations.inspect.overview import Overview
from seml_like.operations.ownership import Ownership
from seml_like.operations.reconcile.look import Look

if TYPE_CHECKING:
    from seml_like.operations.watch.delivery.sender import Sender


@dataclass(frozen=True)
class Event:
    """Something that a step found or did. Each step defines its own kinds, and views/watch.py words them."""

    # A lasting event is reported in every round while it holds, and is news only in the first. It must be hashable.
    lasts: ClassVar[bool] = False


@dataclass(frozen=True)
class ExperimentEvent(Event):
    id: int


@dataclass(frozen=True)
class LeftAlone(ExperimentEvent):
    """Nothing more will be done for this experiment, so `watch` does not wait for it."""

    lasts = True


E = TypeVar("E", bound=Event)

# Puts events into one line for a reader elsewhere. The caller of `watch` brings it, since the words are the view's.
Describe = Callable[[Sequence[Event]], str]


@dataclass(frozen=True)
class Snapshot:
    """What one look has found. The steps share it, so that the queue is asked once."""

    context: Context
    selection: Selection
    ownership: Ownership
    look: Look
    failures: Sequence[Failure]  # the selected experiments that are FAILED or KILLED
    describe: Describe
    sender: "Sender | None" = None  # if ON_END is set


@dataclass(frozen=True)
class Report:
    events: Sequence[Event] = ()
    work_is_due: bool = False  # `watch` must go on, even if nothing is in flight
    trouble: Sequence[str] = ()  # an outage: `watch` backs off, and gives up if it is told to
    warnings: Sequence[Problem] = ()
    lacks_scheduler: bool = False  # there is none here that could take what waits

    def __add__(self, later: "Report") -> "Report":
        trouble = list(dict.fromkeys([*self.trouble, *later.trouble]))
        return Report(
            events=[*self.events, *later.events],
            work_is_due=self.work_is_due or later.work_is_due,
            trouble=trouble,
            warnings=[each for each in dict.fromkeys([*self.warnings, *later.warnings]) if each not in trouble],
            lacks_scheduler=self.lacks_scheduler or later.lacks_scheduler,
        )

    def events_of(self, kind: type[E]) -> list[E]:
        return [event for event in self.events if isinstance(event, kind)]


# Each gets what the steps before it have reported. A notice also gets where the experiments stand after the steps.
Step = Callable[[Snapshot, Report], Report]
Notice = Callable[[Snapshot, Report, Overview], Report]
