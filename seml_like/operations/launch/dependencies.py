"""`seml.after`: experiments that start only once a batch, or their own parent, has completed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import partial
from typing import NamedTuple

from seml_like.model.request import After
from seml_like.model.selection import Selection, as_ranges
from seml_like.model.states import ENDED, UNSUCCESSFUL, State
from seml_like.operations.context import Context
from seml_like.store.staged import has_unstarted, load_deferred_groups

Batches = frozenset[tuple[str, int]]  # with the name of their collection


class BlockReason(Enum):
    UNFINISHED = auto()
    CYCLE = auto()
    MISSING = auto()
    UNSUCCESSFUL = auto()
    NEVER_STARTED = auto()
    LOCAL_SEARCH = auto()  # its local workers have stopped
    BLOCKED = auto()  # by a batch that is stuck
    # Only of a parent.
    STOPPED_EARLY = auto()  # its followers are skipped when their turn comes
    RETRY_OVERDUE = auto()


@dataclass(frozen=True)
class Blocker:
    """A batch that others wait for, and why it has not completed."""

    batch: int
    collection: str | None  # None for that of the waiting experiments
    obstacle: BlockReason
    unsuccessful: Mapping[State, list[int]] = field(default_factory=dict)
    blocked_by: "Blocker | None" = None
    of_a_parent: bool = False  # each waits only for its own parent in the batch, and this is said of that

    @property
    def stuck(self) -> bool:
        """Whether waiting alone will not clear it."""
        return self.obstacle not in (BlockReason.UNFINISHED, BlockReason.STOPPED_EARLY)


class Blocked(NamedTuple):
    ids: list[int]
    blocker: Blocker


def blocked(
    context: Context,
    after: After | None,
    ids: Sequence[int],
    starting: Batches = frozenset(),
    chain: Batches = frozenset(),
) -> list[Blocked]:
    """Stores the journals of the awaited collection, and returns those of `ids` that must still wait.

    The caller is about to submit the batches in `starting`. `chain` holds those that wait for these.
    """
    if after is None:
        return []
    if after.each:
        from seml_like.operations.launch.parents import blocked_followers  # slow to import, and seldom needed

        return blocked_followers(context, after, ids, starting, chain)
    blocker = blocker_of(context, after, starting, chain)
    return [Blocked(list(ids), blocker)] if blocker else []


def blocker_of(
    context: Context, after: After | None, starting: Batches = frozenset(), chain: Batches = frozenset()
) -> Blocker | None:
    """A batch that has yet to complete, a stuck one first."""
    if after is None:
        return None
    from seml_like.store.ingest.journals import ingest_journals  # slow to import, and few sweeps have an `after`

    elsewhere = None if after.collection == context.collection.name else after.collection
    awaited = context.on(elsewhere) if elsewhere else context
    ingest_journals(awaited.collection)
    blockers = (_examine(awaited, batch, elsewhere, starting, chain) for batch in after.batches)
    return max(filter(None, blockers), key=lambda blocker: blocker.stuck, default=None)


def _examine(context: Context, batch: int, elsewhere: str | None, starting: Batches, chain: Batches) -> Blocker | None:
    from seml_like.operations.search.blocking import read_tuning
    from seml_like.store.counts import ids_by_state

    blocker = partial(Blocker, batch, elsewhere)
    key, selection = (context.collection.name, batch), Selection(batches=as_ranges([batch]))
    if key in chain:
        return blocker(BlockReason.CYCLE)
    by_state = ids_by_state(context.collection, selection)
    if not by_state:
        return blocker(BlockReason.MISSING)
    tuning = read_tuning(context, batch)
    ended = {state: sorted(set(by_state[state].ids) - tuning.excused) for state in UNSUCCESSFUL if state in by_state}
    if unsuccessful := {state: ids for state, ids in ended.items() if ids}:
        return blocker(BlockReason.UNSUCCESSFUL, unsuccessful)
    if key not in starting and has_unstarted(context.collection, batch):
        return blocker(BlockReason.NEVER_STARTED)
    for group in load_deferred_groups(context.collection, selection):
        for _, inner in blocked(context, group.after, group.ids, starting, chain | {key}):
            if inner.stuck:
                return blocker(BlockReason.BLOCKED, blocked_by=inner)
    if tuning.lacks_workers and key not in starting:
        return blocker(BlockReason.LOCAL_SEARCH)
    is_over = set(by_state) <= set(ENDED) and not tuning.goes_on
    return None if is_over else blocker(BlockReason.UNFINISHED)
