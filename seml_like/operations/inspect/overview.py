"""Where the experiments of a collection stand, as data."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import field
from typing import TYPE_CHECKING, NamedTuple

from seml_like.model.selection import Selection
from seml_like.model.states import Deferral, State
from seml_like.operations.context import Context
from seml_like.operations.reconcile.look import Look
from seml_like.store.counts import (
    FailureGroup,
    HeldBack,
    StateGroup,
    completed_after_signal,
    failure_groups,
    has_searches,
    held_back_groups,
    ids_by_state,
    values_by_state,
)
from seml_like.util.quick import dataclass

if TYPE_CHECKING:
    from seml_like.model.trials import SearchStatus
    from seml_like.operations.launch.dependencies import Blocker

_SAMPLE_AT_EACH_END = 20


@dataclass(frozen=True)
class InQueue:
    reason: str  # the scheduler's own words; may be empty


@dataclass(frozen=True)
class AwaitsWorker:
    """It was started locally, and no worker has taken it yet."""


@dataclass(frozen=True)
class Refused:
    message: str  # the scheduler's own words


class Waiting(NamedTuple):
    """Experiments that someone has started, and that wait for the same reason."""

    state: State  # PENDING or STAGED
    reason: "InQueue | AwaitsWorker | Refused | Deferral | Blocker"
    stuck: bool  # they will never start unaided
    ids: list[int]


@dataclass(frozen=True)
class Overview:
    collection: str
    states: dict[str, StateGroup]  # only those that occur, in the order of an experiment's life
    failures: list[FailureGroup] = field(default_factory=list)
    waiting: list[Waiting] = field(default_factory=list)
    unconfirmed: list[int] = field(default_factory=list)  # missing from the queue, with no witness yet
    after_signal: list[int] = field(default_factory=list)  # COMPLETED, but the scheduler had begun to end the job
    searches: "list[SearchStatus]" = field(default_factory=list)

    def ids_in(self, state: str) -> list[int]:
        return self.states[state].ids if state in self.states else []

    @property
    def counts(self) -> dict[str, int]:
        """How many are in each state that occurs."""
        return {state: len(group.ids) for state, group in self.states.items()}

    @property
    def causes(self) -> dict[str, int]:
        causes = Counter[str]()
        for group in self.failures:
            causes[group.cause] += group.count
        return dict(causes)


def read_overview(context: Context, selection: Selection, look: Look) -> Overview:
    """Counts the selected experiments, and adds what `look` has learnt of those that wait."""
    collection = context.collection
    states = ids_by_state(collection, selection)
    pending = set(states[State.PENDING].ids) if State.PENDING in states else set()
    running = set(states[State.RUNNING].ids) if State.RUNNING in states else set()
    waiting = list(_pending_groups(look, pending))
    if State.STAGED in states:
        waiting += [part for group in held_back_groups(collection, selection) for part in _held_back(context, group)]
    return Overview(
        collection=collection.name,
        states=states,
        failures=failure_groups(collection, selection),
        waiting=waiting,
        unconfirmed=[number for number in look.unconfirmed if number in pending or number in running],
        after_signal=completed_after_signal(collection, selection) if State.COMPLETED in states else [],
        searches=_searches(context, selection),
    )


def _searches(context: Context, selection: Selection) -> "list[SearchStatus]":
    if not has_searches(context.collection):
        return []
    from seml_like.operations.search.status import read_searches

    return read_searches(context, selection)


def sample_descriptions(context: Context, overview: Overview) -> dict[str, list[object]]:
    """The descriptions of some experiments in each state. Reading all would make the cost follow their number."""
    sample = [
        experiment_id
        for group in overview.states.values()
        for experiment_id in group.ids[:_SAMPLE_AT_EACH_END] + group.ids[-_SAMPLE_AT_EACH_END:]
    ]
    return values_by_state(context.collection, Selection.of_ids(map(int, sample)), "seml.description")


def _pending_groups(look: Look, pending: set[int]) -> Iterator[Waiting]:
    if selected := pending.intersection(look.awaiting_worker):
        yield Waiting(State.PENDING, AwaitsWorker(), False, sorted(selected))
    for wait, ids in look.waiting.items():
        if selected := pending.intersection(ids):
            yield Waiting(State.PENDING, InQueue(wait.reason), wait.stuck, sorted(selected))


def _held_back(context: Context, group: HeldBack) -> Iterator[Waiting]:
    from seml_like.operations.launch.dependencies import blocked  # seldom needed, and `status` must start fast

    if group.deferral is None:
        yield Waiting(State.STAGED, Refused(str(group.refusal)), True, group.ids)
        return
    ready = set(group.ids)
    for ids, blocker in blocked(context, group.after, group.ids):
        ready.difference_update(ids)
        yield Waiting(State.STAGED, blocker, blocker.stuck, ids)
    if ready:
        yield Waiting(State.STAGED, group.deferral, False, sorted(ready))
