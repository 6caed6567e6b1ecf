"""Records a launch before anything runs, for a scheduler or a local worker, and takes back one that came to nothing."""

import secrets
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from seml_like.journal.claims import RevocationList
from seml_like.journal.folder import RunFolder
from seml_like.model import transitions
from seml_like.model.attempt import Attempt
from seml_like.model.change import Change
from seml_like.model.documents import new_lineage, to_date
from seml_like.model.experiment import Definition, Experiment, Starter
from seml_like.model.launch import Array, Launch, Process
from seml_like.model.packing import Turn
from seml_like.model.request import After, Alternative, Code, Resources
from seml_like.model.selection import Selection
from seml_like.model.states import Cause, Deferral, State
from seml_like.operations.context import Context
from seml_like.operations.launch.dependencies import BlockReason, blocked
from seml_like.operations.launch.inheritance import note_inheritance
from seml_like.operations.launch.prepare import cannot_write
from seml_like.operations.launch.started import Deferred, Started
from seml_like.operations.sources.changes import changed_since
from seml_like.schedulers.registry import backend
from seml_like.store.collections import prepare_collection
from seml_like.store.edits import apply_edits
from seml_like.store.experiments import apply_all, apply_to_each, load_experiments
from seml_like.store.provenance import Frozen
from seml_like.store.run_folders import release_folder
from seml_like.store.staged import StagedGroup, cancelled_among, ids_meeting, load_members, load_staged_groups


class LaunchRequest(NamedTuple):
    """A group, and what this command asks for on its behalf."""

    group: StagedGroup
    resources: Resources
    only_deferred: bool  # no user is asking for them now, so each must still be deferred when it is taken

    def still_wanted(self) -> Change:
        return transitions.still_wanted(self.group.resources, self.resources, self.only_deferred)


def take_ready_groups(
    context: Context,
    selection: Selection,
    started: Started,
    *,
    limit: int,
    only_deferred: bool,
    site: Callable[[], str],
    adjust: Callable[[Alternative], Alternative] = lambda alternative: alternative,
) -> Iterator[StagedGroup]:
    """Yields the groups of STAGED experiments that can start now, and notes the others in `started`.

    Those that wait for another batch are deferred to the `watch` at `site`, with resources that `adjust` has changed.
    Unless `only_deferred`, a user is asking, and that lifts an earlier `cancel`.
    """
    collection = context.collection
    groups, damaged = load_staged_groups(collection, selection, limit, only_deferred)
    started.damaged.extend(damaged)
    if groups:
        prepare_collection(collection)
    if not only_deferred:
        cancelled = cancelled_among(collection, (experiment_id for group in groups for experiment_id in group.ids))
        apply_to_each(collection, cancelled, transitions.lift_cancel())
        versions = (Frozen(group.ids, group.program.working_dir, group.program.source_files or ()) for group in groups)
        if changed := changed_since(context, versions):
            started.changed_code.append(changed)
    starting = frozenset((collection.name, group.batch_id) for group in groups)
    for group in groups:
        ready = set(group.ids)
        for ids, blocker in blocked(context, group.program.after, group.ids, starting):
            ready.difference_update(ids)
            if blocker.obstacle is BlockReason.STOPPED_EARLY:
                started.skipped.extend(_skip(context, ids))
                continue
            deferred = Deferred(ids, Deferral.DEPENDENCY, blocker)
            defer(context, LaunchRequest(group, tuple(map(adjust, group.resources)), only_deferred), deferred, site())
            started.deferred.append(deferred)
        if ready:
            ready_group = group._replace(ids=sorted(ready))
            started.inheriting.extend(note_inheritance(context, ready_group))
            yield ready_group


def _skip(context: Context, ids: Sequence[int]) -> list[int]:
    """Ends followers without a run, and returns those that no other command has taken first."""
    staged = (each for each in load_experiments(context.collection, ids) if each.state is State.STAGED)
    return apply_edits(context.collection, (transitions.skip(each, to_date(context.now())) for each in staged))


def defer(context: Context, request: LaunchRequest, deferred: Deferred, site: str) -> None:
    """Leaves experiments for a `watch` of this user at this site, which will ask for the same resources."""
    change = transitions.defer(deferred.reason, request.resources, Starter(context.user, site), deferred.refusal)
    apply_to_each(context.collection, deferred.ids, change | request.still_wanted())


def new_launch_name() -> str:
    return secrets.token_hex(6)


def open_launch(
    context: Context,
    group: StagedGroup,
    name: str,
    scheduler: str,
    site: str,
    arrays: tuple[Array, ...],
    submitter: Process | None = None,
) -> Launch:
    """Makes the run folder of a new launch, which has no experiments yet."""
    folder = RunFolder.of_launch(group.program.output_dir, name)
    try:
        folder.create()
    except OSError as error:
        folder.remove()
        raise cannot_write(error) from error
    RevocationList(folder.claims(0).directory).reserve_room()
    return Launch(
        name=name,
        scheduler=scheduler,
        site=site,
        owner=context.user,
        folder=str(folder.path),
        submit_time=to_date(context.now()),
        arrays=arrays,
        cluster=site.partition("@")[0],
        submitter=submitter,
        waits_for_worker=None if backend(scheduler).has_queue else True,
    )


def folder_of(launch: Launch) -> RunFolder:
    return RunFolder(Path(launch.folder))


def record_intent(context: Context, request: LaunchRequest, launch: Launch, ids: Sequence[int]) -> list[Definition]:
    """Makes PENDING those of `ids` that no other command takes first, and returns them in the order of positions."""
    collection, group = context.collection, request.group
    members = load_members(collection, group, ids)
    same_code = transitions.with_code(group.program.code_version)
    wanted = set(ids_meeting(collection, ids, request.still_wanted() | same_code))
    members = [member for member in members if member.id in wanted and member.experiment.state is State.STAGED]
    members = _with_present_parents(context, group.program.after, members)
    shared = same_code | transitions.join_launch(launch, request.resources, request.only_deferred)
    code = Code(group.program.code_version, group.program.source_files, group.commit)
    changes, launched = [], []
    for position, member in enumerate(members):
        attempt = _first_attempt(member, launch, position, code, group.program.takes_drawn_seed)
        changes.append(transitions.launch(member.experiment, attempt, member.parent) | shared)
        launched.append(replace(member, experiment=_as_launched(member.experiment, attempt)))
    if apply_all(collection, changes) < len(changes):
        launched = _renumber(context, group, launch, [member.id for member in members])
    if not launched:
        folder_of(launch).remove()
    return launched


def _with_present_parents(context: Context, after: After | None, members: list[Definition]) -> list[Definition]:
    """Notes which run of its parent each follower builds on. One whose parent has just been reset is left out."""
    if not (after and after.each):
        return members
    from seml_like.operations.launch.parents import completed_parents  # slow to import, and seldom needed

    parents = completed_parents(context, after, members)
    return [
        replace(member, parent=parents[member.parent.id].parent)
        for member in members
        if member.parent and member.parent.id in parents
    ]


def _first_attempt(member: Definition, launch: Launch, position: int, code: Code, draws_seed: bool) -> Attempt:
    # Sacred would draw a new seed for each attempt, and a resumed run would differ from an undisturbed one.
    seed = member.config.get("seed")
    return Attempt(
        number=member.experiment.attempt_count + 1,
        launch=launch,
        generation=0,
        position=position,
        lineage=member.experiment.lineage or new_lineage(),
        status=State.PENDING.value,
        code=code,
        seed=secrets.randbelow(10**9) + 1 if seed is None and draws_seed else seed,
        turn=Turn(alone=_has_run_out_of_memory(member.experiment)),
    )


def _has_run_out_of_memory(experiment: Experiment) -> bool:
    """Whether it has in a packed job, since its last reset. From then on it runs with no neighbour."""
    last = experiment.last_attempt
    if last is None or last.lineage != experiment.lineage or not last.array.is_packed:
        return False
    return last.turn.alone or (last.outcome is not None and last.outcome.cause is Cause.OUT_OF_MEMORY)


def _as_launched(experiment: Experiment, attempt: Attempt) -> Experiment:
    """The experiment once its intent is stored, which saves reading it back."""
    return Experiment(
        id=experiment.id,
        status=attempt.status,
        state=State.PENDING,
        batch_id=experiment.batch_id,
        lineage=attempt.lineage,
        token=attempt.token,
        last_attempt=attempt,
        folder=attempt.launch.folder,
    )


def _renumber(context: Context, group: StagedGroup, launch: Launch, ids: list[int]) -> list[Definition]:
    """Gives new positions to those that another `start` has left us, so that no task of the array is empty."""
    ours, changes = list[Definition](), []
    for member in load_members(context.collection, group, ids):
        if first_attempt_in(launch, member.experiment):
            changes.append(transitions.renumber(member.experiment, len(ours)))
            ours.append(member)
    apply_all(context.collection, changes)
    return ours


def first_attempt_in(launch: Launch, experiment: Experiment) -> Attempt | None:
    """The experiment's current attempt, if it is the one that this launch recorded."""
    attempt = experiment.attempt
    return attempt if attempt and attempt.launch.name == launch.name and attempt.generation == 0 else None


def withdraw(
    context: Context,
    launch: Launch,
    ids: Sequence[int],
    refusal: str | None = None,
    deferral: Deferral | None = None,
    resources: Resources | None = None,
) -> None:
    """Stages again the experiments of a launch that certainly reached no scheduler, or that no worker has taken."""
    changes = []
    for experiment in load_experiments(context.collection, ids):
        attempt = first_attempt_in(launch, experiment)
        is_untaken = attempt is not None and attempt.launch.waits_for_worker == launch.waits_for_worker
        if is_untaken and experiment.state is State.PENDING:
            changes.append(transitions.withdraw(experiment, refusal, deferral, resources))
    apply_all(context.collection, changes)
    release_folder(context.collection, folder_of(launch))
