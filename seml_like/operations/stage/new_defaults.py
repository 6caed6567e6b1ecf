"""Stored experiments that a sweep would add again, only because the script has gained a default since."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from seml_like.model.batch import NewExperiment
from seml_like.model.change import Change
from seml_like.model.documents import Config
from seml_like.model.edits import fill_defaults, identify
from seml_like.model.errors import ConfigError
from seml_like.model.request import Program
from seml_like.model.selection import Selection
from seml_like.operations.context import Context
from seml_like.operations.stage.reload_sources import ReloadedExperiment, resolve_anew
from seml_like.store.identities import apply_new_identities
from seml_like.store.stored_requests import configs_lacking
from seml_like.store.upgrade import load_as_upgraded, upgrade_documents
from seml_like.sweep.identity import canonical_text
from seml_like.util.nesting import flatten, merge_dicts, unflatten


class Gap(NamedTuple):
    """A stored experiment, and the defaults that it lacks."""

    update: ReloadedExperiment
    defaults: Config  # by their dotted names
    written: Config  # those of them that the sweep names, and that a later default must therefore not replace

    @property
    def id(self) -> int:
        return self.update.old.id


def find_gaps(context: Context, program: Program, new: Sequence[NewExperiment]) -> list[Gap]:
    """The experiments of this program that would have the config of a new one, were they added today."""
    candidates = load_as_upgraded(context.collection, sorted(set(_parts_of(context, new))))
    same_program = [old for old in candidates if old.program and _script(old.program) == _script(program)]
    try:
        # A value that the sweep gives may or may not be the default. Only the script can tell.
        groups = resolve_anew(context, same_program, check=False)
    except ConfigError:
        return []  # they no longer fit the script, so more than a default has changed
    wanted, gaps = {experiment.identity: experiment for experiment in new}, []
    for update in (update for group in groups for update in group.updates):
        if update.identity in wanted and (defaults := _added(update.old.config, update.config)):
            given = flatten(wanted.pop(update.identity).config_unresolved)
            gaps.append(Gap(update, defaults, {name: given[name] for name in defaults if name in given}))
    return sorted(gaps, key=lambda gap: gap.id)


def _script(program: Program) -> tuple[object, ...]:
    return program.working_dir, program.executable, program.function, program.command


def _parts_of(context: Context, new: Sequence[NewExperiment]) -> Iterator[int]:
    """The stored experiments whose config is a new one with fewer parameters. The seed may have been drawn."""

    def parameters(config: Config) -> Config:
        return {name: value for name, value in flatten(config).items() if name != "seed"}

    whole = [parameters(experiment.config) for experiment in new]
    parts_by_names: dict[frozenset[str], set[str]] = {}
    for experiment_id, config in configs_lacking(context.collection, set[str]().union(*whole)):
        stored = parameters(config)
        if (names := frozenset(stored)) not in parts_by_names:
            larger = (config for config in whole if names < config.keys())
            parts_by_names[names] = {canonical_text({name: config[name] for name in names}) for config in larger}
        if parts_by_names[names] and canonical_text(stored) in parts_by_names[names]:
            yield experiment_id


def _added(old: Config, new: Config) -> Config:
    """The parameters that only `new` has. Empty if anything else has changed."""
    before, after = flatten(old), flatten(new)
    kept = {name: value for name, value in after.items() if name in before}
    if canonical_text(kept) != canonical_text(before):
        return {}
    return {name: value for name, value in after.items() if name not in before}


def fill_gaps(context: Context, gaps: Sequence[Gap]) -> list[int]:
    """Records the defaults. Returns the experiments whose config no other command has changed meanwhile."""
    upgrade_documents(context.collection, Selection.of_ids(gap.id for gap in gaps))
    return apply_new_identities(context.collection, map(_filling, gaps))


def _filling(gap: Gap) -> Change:
    old, unresolved = gap.update.old, None
    if gap.written and old.config_unresolved is not None:
        unresolved = merge_dicts(old.config_unresolved, unflatten(gap.written))
    return fill_defaults(old, list(gap.defaults), gap.update.config, unresolved) | identify(gap.update.identity)
