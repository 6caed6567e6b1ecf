"""`reload-sources`: gives experiments that have yet to succeed the present code. Everything is checked first."""

import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from seml_like.model import edits
from seml_like.model.batch import GitState
from seml_like.model.change import Change
from seml_like.model.documents import Config
from seml_like.model.errors import ConfigError, SemlLikeError
from seml_like.model.experiment import Definition, Experiment
from seml_like.model.request import Program
from seml_like.model.selection import Selection
from seml_like.model.states import UNSUCCESSFUL, State
from seml_like.operations.context import Context
from seml_like.operations.sources.snapshot import SourceSnapshot, freeze, git_state
from seml_like.operations.stage.environment import save_environment
from seml_like.operations.stage.references import referable
from seml_like.operations.stage.resolve import resolve_configs
from seml_like.store.batches import update_batches
from seml_like.store.experiments import select_ids
from seml_like.store.frozen_code import ids_with_earlier_sources
from seml_like.store.identities import apply_new_identities, holders_of, ids_without_identity
from seml_like.store.orphans import delete_if_orphaned
from seml_like.store.upgrade import load_as_upgraded, upgrade_documents
from seml_like.sweep.identity import canonical_text, experiment_hash
from seml_like.sweep.interpolation import interpolate, mentions_references
from seml_like.values.decode import decode

_RELOADABLE = (State.STAGED, *UNSUCCESSFUL)


@dataclass(frozen=True, slots=True)
class ReloadedExperiment:
    """One experiment as it was read, and its config under the present code."""

    old: Definition
    old_program: Program
    config: Config
    identity: str

    @property
    def changes_config(self) -> bool:
        return canonical_text(self.config) != canonical_text(self.old.config)


@dataclass(frozen=True)
class ReloadGroup:
    """Experiments that load the same script in the same way, and what they all get."""

    updates: list[ReloadedExperiment]
    program: Program
    git: GitState | None
    snapshot: SourceSnapshot | None


@dataclass(frozen=True)
class Reload:
    groups: list[ReloadGroup]
    left_alone: list[int]  # selected, but completed or in flight

    @property
    def updates(self) -> list[ReloadedExperiment]:
        return sorted((update for group in self.groups for update in group.updates), key=lambda update: update.old.id)

    def narrowed_to(self, experiments: Iterable[Experiment]) -> "Reload":
        """The plan for these alone, as they stand now."""
        present = {experiment.id: experiment for experiment in experiments}
        groups = []
        for group in self.groups:
            kept = (update for update in group.updates if update.old.id in present)
            if updates := [replace(each, old=replace(each.old, experiment=present[each.old.id])) for each in kept]:
                groups.append(replace(group, updates=updates))
        return replace(self, groups=groups)


def plan_reload(context: Context, selection: Selection, *, check: bool, any_state: bool = False) -> Reload:
    """Resolves the configs against the present code, and changes nothing. `any_state` is for those to be reset."""
    collection = context.collection
    ids = select_ids(collection, selection if any_state else selection.within(*_RELOADABLE))
    # One may have been started meanwhile.
    chosen = (each for each in load_as_upgraded(collection, ids) if any_state or each.experiment.state in _RELOADABLE)
    groups = resolve_anew(context, chosen, check=check)
    updates = [update for group in groups for update in group.updates]
    _refuse_duplicates(context, updates)
    return Reload(groups, sorted(set(select_ids(collection, selection)) - {update.old.id for update in updates}))


def resolve_anew(context: Context, definitions: Iterable[Definition], *, check: bool) -> list[ReloadGroup]:
    """What these experiments would be, were they added now."""
    alike: dict[str, list[tuple[Definition, Program]]] = {}
    for definition in definitions:
        if definition.program is None:
            raise SemlLikeError(f"Experiment {definition.id} names no script, so it cannot run. Add it anew.")
        alike.setdefault(_way_of_loading(definition.program), []).append((definition, definition.program))
    groups = []
    for members in alike.values():
        try:
            groups.append(_plan_group(context, members, check))
        except ConfigError as error:
            raise ConfigError(f"Batch {members[0][0].experiment.batch_id} cannot be reloaded: {error}") from error
    return groups


def _way_of_loading(program: Program) -> str:
    script = (program.executable, program.working_dir, program.stash_all_py_files, program.is_frozen)
    kind = (program.command, program.arguments, program.function, program.freeze)
    interpreter = (program.python, program.python_from_shell, program.conda_environment, program.container)
    return repr((script, kind, interpreter))


def _plan_group(context: Context, members: list[tuple[Definition, Program]], check: bool) -> ReloadGroup:
    _, program = members[0]
    if not os.path.isdir(program.working_dir):
        raise ConfigError(f"the project folder {program.working_dir} is not here. If it moved: `update-working-dir`.")
    program = replace(_with_present_interpreter(program), cluster=context.settings.cluster)
    given = [decode(old.config if old.config_unresolved is None else old.config_unresolved) for old, _ in members]
    resolution = resolve_configs(program, context.settings, given, check=check)
    snapshot = None
    if program.is_frozen is not False or program.source_files:
        snapshot = freeze(program, context.settings, resolution)
        program = snapshot.given_to(program)
    git = git_state(program.working_dir)
    updates = []
    for (old, old_program), config in zip(members, resolution.configs, strict=True):
        if mentions_references(config):
            seen = replace(old_program, python=program.python, code_version=program.code_version, description=None)
            config = interpolate({"config": config, **referable(seen, old.experiment.batch_id, git)})["config"]
        # A seed that was drawn for the first attempt stays, and is no part of the identity.
        drawn = {"seed": old.config["seed"]} if "seed" in old.config else {}
        identity = experiment_hash(config, old_program, old.parent.id if old.parent else None)
        updates.append(ReloadedExperiment(old, old_program, drawn | config, identity))
    return ReloadGroup(updates, program, git, snapshot)


def _with_present_interpreter(program: Program) -> Program:
    """Gives it this process's interpreter. One that the sweep file chose stays, for as long as it exists."""
    if program.container or program.conda_environment:
        return program
    chosen = None if program.python_from_shell else program.python
    if chosen and (not os.path.isabs(chosen) or os.path.exists(chosen)):
        return program
    return replace(program, python=sys.executable, python_from_shell=True)


def _refuse_duplicates(context: Context, updates: Sequence[ReloadedExperiment]) -> None:
    moving = [update for update in updates if update.old.identity not in (None, update.identity)]
    holders = holders_of(context.collection, (update.identity for update in moving))
    for update in moving:
        own = update.old.id
        if (other := holders.setdefault(update.identity, own)) != own:
            raise SemlLikeError(
                f"With the present code, experiment {own} would have the same config as experiment {other}. "
                f"Nothing was changed. Delete one of them, or leave experiment {own} out of the selection."
            )


def apply_reload(context: Context, reload: Reload, *, keep_old: bool) -> list[int]:
    """Stores the plan. Returns the experiments that no other command has changed since it was made."""
    collection = context.collection
    for group in reload.groups:
        if group.snapshot:
            group.snapshot.store(collection.database)
    upgrade_documents(collection, Selection.of_ids(update.old.id for update in reload.updates))
    forced_duplicates, code_on_record = ids_without_identity(collection), ids_with_earlier_sources(collection)
    environment_file = save_environment()
    reloaded: list[int] = []
    for group in reload.groups:
        fields = edits.reloaded_code(replace(group.program, environment_file=environment_file), group.git)
        changes = (_change(update, fields, forced_duplicates, code_on_record) for update in group.updates)
        reloaded += apply_new_identities(collection, changes)
        update_batches(collection, {update.old.experiment.batch_id for update in group.updates}, fields)
    if not keep_old:
        old = {file_id for update in reload.updates for _, file_id in update.old_program.source_files or ()}
        new = {file_id for group in reload.groups for _, file_id in group.program.source_files or ()}
        delete_if_orphaned(collection.database, old - new)
    return sorted(reloaded)


def _change(
    update: ReloadedExperiment, code: Mapping[str, object], forced: set[int], code_on_record: set[int]
) -> Change:
    experiment, program = update.old.experiment, update.old_program
    change = edits.reload(experiment, program, code, update.config)
    if experiment.state in UNSUCCESSFUL and experiment.last_attempt is None and experiment.id not in code_on_record:
        change |= edits.remember_sources(program)
    return change | edits.identify(update.identity, is_unique=experiment.id not in forced)
