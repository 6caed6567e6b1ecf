"""What keeps a follower waiting, and what it gets from its parent once that has completed."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from seml_like.journal.folder import checkpoint_dir, experiment_folder
from seml_like.model.documents import Json, to_seconds
from seml_like.model.errors import SemlLikeError
from seml_like.model.experiment import Definition
from seml_like.model.request import After
from seml_like.model.retry.decisions import Delay, Retry
from seml_like.model.selection import Selection
from seml_like.model.states import DEAD, UNSUCCESSFUL, State
from seml_like.operations.context import Context
from seml_like.operations.launch.dependencies import Batches, Blocked, Blocker, BlockReason, blocked
from seml_like.operations.retry.automatic import decide_each
from seml_like.store.failures import load_failures
from seml_like.store.followers import ParentResult, load_parent_results, load_parent_statuses, parent_ids
from seml_like.store.ingest.journals import ingest_journals
from seml_like.store.reading import resolve_blob
from seml_like.store.staged import load_deferred_groups

# How long after its failure a parent is expected to be retried. A `watch` from cron may come only every ten minutes.
_PATIENCE_IN_GRACE_PERIODS = 6


def blocked_followers(
    context: Context, after: After, ids: Sequence[int], starting: Batches, chain: Batches
) -> list[Blocked]:
    """Those whose own parent has not completed, by what is in its way."""
    elsewhere = None if after.collection == context.collection.name else after.collection
    awaited = _awaited(context, after)
    ingest_journals(awaited.collection)
    followers: dict[int | None, list[int]] = {}
    parent_of = parent_ids(context.collection, ids)
    for number in ids:
        followers.setdefault(parent_of.get(number), []).append(number)
    return [
        Blocked(
            sorted(number for parent in parents for number in followers[parent]),
            replace(blocker, collection=elsewhere, of_a_parent=True),
        )
        for blocker, parents in _hindered(awaited, after, followers, starting, chain)
    ]


def _awaited(context: Context, after: After) -> Context:
    return context.on(after.collection) if after.collection else context


def _hindered(
    context: Context, after: After, parents: Iterable[int | None], starting: Batches, chain: Batches
) -> Iterator[tuple[Blocker, Sequence[int | None]]]:
    name, parents = context.collection.name, list(parents)
    statuses = load_parent_statuses(context.collection, filter(None, parents))
    if missing := [parent for parent in parents if parent not in statuses]:
        yield Blocker(after.batches[0], None, BlockReason.MISSING), missing
    give_up_before = context.now() - _PATIENCE_IN_GRACE_PERIODS * context.settings.liveness.grace_seconds
    retried = _to_be_retried(context, [number for number, parent in statuses.items() if parent.state in UNSUCCESSFUL])
    alike: dict[tuple[int, BlockReason, State | None], list[int]] = {}
    for number, (batch, state, is_deferred, was_stopped_early) in sorted(statuses.items()):
        if state is State.COMPLETED:
            continue
        if (name, batch) in chain:
            alike.setdefault((batch, BlockReason.CYCLE, None), []).append(number)
        elif was_stopped_early:
            alike.setdefault((batch, BlockReason.STOPPED_EARLY, None), []).append(number)
        elif state in UNSUCCESSFUL and number not in retried:
            alike.setdefault((batch, BlockReason.UNSUCCESSFUL, state), []).append(number)
        elif number in retried and retried[number] < give_up_before:
            alike.setdefault((batch, BlockReason.RETRY_OVERDUE, None), []).append(number)
        elif state is State.STAGED and not is_deferred and (name, batch) not in starting:
            alike.setdefault((batch, BlockReason.NEVER_STARTED, None), []).append(number)
        else:
            alike.setdefault((batch, BlockReason.UNFINISHED, None), []).append(number)
    for (batch, obstacle, state), numbers in alike.items():
        left = set(numbers)
        waiting = Selection.of_ids(numbers if obstacle is BlockReason.UNFINISHED else ())
        for group in load_deferred_groups(context.collection, waiting):
            for inner in blocked(context, group.after, group.ids, starting, chain | {(name, batch)}):
                if inner.blocker.stuck:
                    left.difference_update(inner.ids)
                    yield Blocker(batch, None, BlockReason.BLOCKED, blocked_by=inner.blocker), inner.ids
        if left:
            yield Blocker(batch, None, obstacle, {state: numbers} if state else {}), sorted(left)


def _to_be_retried(context: Context, ids: Sequence[int]) -> dict[int, float]:
    """The failures that their owner's `watch` should stage again or has yet to decide on, each with when it ended."""
    if not ids:
        return {}
    failures = load_failures(context.collection, Selection.of_ids(ids).within(*DEAD))
    return {
        failure.id: to_seconds(failure.experiment.stop_time) if failure.experiment.stop_time else 0
        for failure, decision in decide_each(context, failures)
        if isinstance(decision, Retry | Delay)
    }


def completed_parents(
    context: Context, after: After, followers: Iterable[Definition], with_results: bool = False
) -> dict[int, ParentResult]:
    ids = {follower.parent.id for follower in followers if follower.parent}
    return load_parent_results(_awaited(context, after).collection, ids, with_results)


def as_ordered(context: Context, after: After, followers: Sequence[Definition]) -> dict[int, Json]:
    """What `track.parent` is made from, for each follower. It must do without the database."""
    awaited = _awaited(context, after)
    results = completed_parents(context, after, followers, with_results=True)
    by_parent = {number: _ordered(awaited, completed) for number, completed in results.items()}
    parent_of = {follower.id: follower.parent.id for follower in followers if follower.parent}
    for number, parent_id in parent_of.items():
        if parent_id not in by_parent:
            raise SemlLikeError(
                f"The parent of experiment {number} is no longer COMPLETED. `reset -id {number} start` waits for it."
            )
    return {number: by_parent[parent_id] for number, parent_id in parent_of.items()}


def _ordered(context: Context, completed: ParentResult) -> Json:
    collection, (parent, result, output_dir) = context.collection, completed
    ordered = {"id": parent.id, "config": parent.config, "result": resolve_blob(collection.database, result)}
    if output_dir is None or parent.lineage is None:  # seml ran it
        return ordered | {"folder": None, "checkpoint_dir": None}
    place = (output_dir, collection.name, parent.id, parent.lineage)
    return ordered | {"folder": str(experiment_folder(*place)), "checkpoint_dir": str(checkpoint_dir(*place))}
