"""The second half of `add`: stores drafts as batches of STAGED experiments. All are checked before any is stored."""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from seml_like.model.batch import Batch, NewExperiment
from seml_like.model.documents import Config, to_date
from seml_like.model.errors import ConfigError
from seml_like.model.parent import Parent
from seml_like.operations.context import Context
from seml_like.operations.stage.draft import Draft
from seml_like.operations.stage.duplicates import Differences, differences
from seml_like.operations.stage.environment import save_environment
from seml_like.operations.stage.followers import check_count, for_each_parent, load_parents
from seml_like.operations.stage.keyed import plan_reservation, stage_reserved
from seml_like.operations.stage.new_defaults import Gap, fill_gaps, find_gaps
from seml_like.operations.stage.references import new_experiments
from seml_like.store.adding import insert_experiments
from seml_like.store.batches import save_batch
from seml_like.store.collections import likely_next_batch, prepare_collection, reserve_ids
from seml_like.store.identities import Unindexed, known_identities
from seml_like.store.keys import Reservation, finish, load_reservation, reserve
from seml_like.sweep.interpolation import BadReferenceError

if TYPE_CHECKING:
    from seml_like.model.trials import SearchStatus


@dataclass(frozen=True)
class AddedSweep:
    file: str | None  # None for a mapping
    duplicates: int
    batch_id: int | None = None
    ids: list[int] = field(default_factory=list)
    configs: list[Config] = field(default_factory=list)  # in a dry run, those that would be added
    searches: "Sequence[SearchStatus]" = ()
    differences: Differences = field(default_factory=Differences)  # of the duplicates
    gaps: list[Gap] = field(default_factory=list)  # stored experiments that lacked only new defaults
    has_filled_gaps: bool = False  # or in a dry run, would have
    is_repeat: bool = False  # another `add` with its key has stored it, and the ids are that one's


def add(
    context: Context,
    drafts: Sequence[Draft],
    *,
    force: bool = False,
    dry_run: bool = False,
    should_fill: Callable[[list[Gap]], bool] = lambda gaps: False,
) -> list[AddedSweep]:
    """Stores each draft that has a new config as one batch. With `force`, every config counts as new.

    `should_fill` decides on stored experiments that lack only new defaults: whether they get those, or are added again.
    """
    if force and any(draft.sweep.searches for draft in drafts):
        raise ConfigError("A search never runs a config twice, so it cannot be forced. Raise `samples` to continue it.")
    collection = context.collection
    first_batch = likely_next_batch(collection)
    checked = [_experiments(draft, batch_id) for batch_id, draft in enumerate(drafts, first_batch)]
    for batch_id, draft in enumerate(drafts, first_batch):
        _parents(context, draft, upcoming=() if dry_run else range(first_batch, batch_id))
    unindexed = Unindexed(collection)

    def only_new(experiments: list[NewExperiment]) -> list[NewExperiment]:
        return experiments if force else without_duplicates(context, experiments, unindexed)

    added = []
    for likely_id, (draft, own) in enumerate(zip(drafts, checked, strict=True), first_batch):
        key = draft.options.key
        if draft.sweep.searches:
            from seml_like.operations.search.add import add_search

            begun = add_search(context, draft, dry_run=dry_run)
            if key and not dry_run:  # until this is noted, a repeat continues the search, which adds no trial twice
                reserve(collection, key, Reservation("", begun.batch_id, len(begun.ids), (), begun.ids, False, True))
            added.append(begun)
            continue
        if key and not dry_run and (reservation := load_reservation(collection, key)):
            added.append(_store_once(context, draft, key, reservation))
            continue
        experiments = _with_parents(context, draft, own)
        new = only_new(experiments)
        # The first batch of a collection, which may be large, has nothing to be compared with.
        gaps = find_gaps(context, draft.program, new) if new and likely_id > 1 and not force else []
        if is_filled := bool(gaps) and should_fill(gaps):
            filled = {gap.id for gap in gaps} if dry_run else set(fill_gaps(context, gaps))
            gaps = [gap for gap in gaps if gap.id in filled]
            unindexed.identities.update(gap.update.identity for gap in gaps)
            new = only_new(new)
        skipped = {each.identity for each in experiments} - {each.identity for each in new}
        found = AddedSweep(draft.sweep.file, len(experiments) - len(new), gaps=gaps, has_filled_gaps=is_filled)
        found = replace(found, differences=differences(context, skipped, draft.program, draft.resources))
        if dry_run or not (new or key):
            unindexed.identities.update(experiment.identity for experiment in new)
            added.append(replace(found, configs=[experiment.config for experiment in new]))
            continue
        prepare_collection(collection)
        batch_id = reserve_ids(collection, "batch", 1) if new else likely_id
        if batch_id != likely_id:  # a config may refer to ${batch_id}
            experiments = _with_parents(context, draft, _experiments(draft, batch_id))
            new = only_new(experiments)
        if key:
            wanted = plan_reservation(context, draft, batch_id if new else None, experiments, new, force)
            holds = reserve(collection, key, wanted)
            is_all_known = not new and not holds.ids
            added.append(found if is_all_known else _store_once(context, draft, key, holds, found))
            continue
        ids = _store(context, draft, batch_id, new, force)
        added.append(replace(found, duplicates=len(experiments) - len(ids), batch_id=batch_id, ids=ids))
    return added


def added_before(context: Context, key: str, file: str | None) -> AddedSweep | None:
    """What the key stands for, if an `add` with it has finished."""
    reservation = load_reservation(context.collection, key)
    return _as_repeat(reservation, file) if reservation and reservation.is_finished else None


def _as_repeat(reservation: Reservation, file: str | None) -> AddedSweep:
    ids = list(reservation.ids)
    return AddedSweep(file, reservation.size - len(ids), reservation.batch_id, ids, is_repeat=True)


def without_duplicates(
    context: Context, experiments: Sequence[NewExperiment], unindexed: Unindexed
) -> list[NewExperiment]:
    distinct = {experiment.identity: experiment for experiment in experiments}
    known = known_identities(context.collection, distinct)
    return [new for new in distinct.values() if new.identity not in known and new not in unindexed]


def stage(context: Context, batch: Batch, experiments: Sequence[NewExperiment], *, force: bool = False) -> list[int]:
    """Stores experiments in a batch, new or not. Returns the ids of those that the unique index let in."""
    ids: list[int] = []
    for inserted in insert_experiments(context.collection, batch, experiments, to_date(context.now()), force=force):
        ids += inserted
        context.progress("Storing experiments", len(ids), len(experiments))
    return ids


def _experiments(draft: Draft, batch_id: int) -> list[NewExperiment]:
    try:
        return new_experiments(draft.as_batch(batch_id), draft.configs, draft.sweep.configs)
    except BadReferenceError as error:
        raise ConfigError(f"{draft.sweep.where(error.name)}: {error}") from error
    except ConfigError as error:
        raise ConfigError(f"{draft.sweep.name}: {error}") from error


def _parents(context: Context, draft: Draft, upcoming: Container[int] = ()) -> list[Parent]:
    after = draft.program.after
    try:
        parents = load_parents(context, after, upcoming) if after and after.each else []
        check_count(len(draft.configs), len(parents))
    except ConfigError as error:
        raise ConfigError(f"{draft.sweep.where('seml.after')}: {error}") from error
    return parents


def _with_parents(context: Context, draft: Draft, experiments: list[NewExperiment]) -> list[NewExperiment]:
    after = draft.program.after
    if not (after and after.each):
        return experiments
    return for_each_parent(experiments, draft.program, _parents(context, draft))


def _store(context: Context, draft: Draft, batch_id: int, new: list[NewExperiment], force: bool) -> list[int]:
    batch = _prepare_batch(context, draft, batch_id)
    ids = stage(context, batch, new, force=force)
    if ids:
        save_batch(context.collection, batch)
    return ids


def _store_once(
    context: Context, draft: Draft, key: str, reservation: Reservation, found: AddedSweep | None = None
) -> AddedSweep:
    """Finishes what the first `add` with the key has set out to store, whether that is this one or another."""
    batch_id = reservation.batch_id
    if reservation.is_finished or batch_id is None:
        return _as_repeat(reservation, draft.sweep.file)
    experiments = _with_parents(context, draft, _experiments(draft, batch_id))
    ids = stage_reserved(context, draft, _prepare_batch(context, draft, batch_id), experiments, reservation)
    is_first = finish(context.collection, key, ids)
    added = found or AddedSweep(draft.sweep.file, 0)
    return replace(added, duplicates=reservation.size - len(ids), batch_id=batch_id, ids=ids, is_repeat=not is_first)


def _prepare_batch(context: Context, draft: Draft, batch_id: int) -> Batch:
    """Stores the sources and the environment. They go first, so that whatever a kill leaves behind can be started."""
    if draft.snapshot:
        draft.snapshot.store(context.collection.database)
    program = replace(draft.program, environment_file=save_environment())
    return replace(draft.as_batch(batch_id), program=program)
