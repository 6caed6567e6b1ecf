"""How the stored experiments that `add` skips differ from the sweep that names them again."""

from collections.abc import Iterable
from typing import NamedTuple

from seml_like.model.request import Program, Resources
from seml_like.model.settings import Options
from seml_like.operations.context import Context
from seml_like.operations.sources.changes import ChangedCode, changed_code
from seml_like.store.identities import holders_of
from seml_like.store.stored_requests import ids_by_keys, ids_by_resources

# The keys of the `seml` block that change how an experiment runs, and not which one it is.
_HOW_IT_RUNS = (
    *("arguments", "metric_patterns", "freeze", "conda_environment", "container"),
    *("retry", "reschedule_timeout", "stall_timeout", "preload"),
)


class OtherResources(NamedTuple):
    ids: list[int]
    changes: Options  # the sbatch options that would make them ask for what the sweep does; None removes one


class OtherKeys(NamedTuple):
    ids: list[int]
    keys: list[str]  # of the `seml` block


class Differences(NamedTuple):
    code: ChangedCode | None = None
    resources: tuple[OtherResources, ...] = ()
    keys: OtherKeys | None = None


def differences(context: Context, identities: Iterable[str], program: Program, wanted: Resources) -> Differences:
    ids = list(holders_of(context.collection, identities).values())
    by_changes: dict[str, OtherResources] = {}
    for stored, its_ids in ids_by_resources(context.collection, ids):
        if changes := _changes(stored, wanted):
            by_changes.setdefault(repr(changes), OtherResources([], changes)).ids.extend(its_ids)
    return Differences(changed_code(context, ids), tuple(by_changes.values()), _other_keys(context, ids, program))


def _other_keys(context: Context, ids: list[int], program: Program) -> OtherKeys | None:
    wanted, differing, keys = program.stored(), [], set[str]()
    for stored, its_ids in ids_by_keys(context.collection, ids, _HOW_IT_RUNS):
        if other := {key for key in _HOW_IT_RUNS if (stored.get(key) or None) != (wanted.get(key) or None)}:
            differing += its_ids
            keys |= other
    return OtherKeys(sorted(differing), sorted(keys)) if differing else None


def _changes(stored: Resources, wanted: Resources) -> Options:
    """The options in which the sweeps differ. A site's defaults and avoided nodes are not the user's edit."""
    changes: dict[str, object] = {}
    for old, new in zip(stored, wanted, strict=False):
        if old.requested != new.requested:
            names = sorted({*old.options, *new.options})
            changes |= {name: new.options.get(name) for name in names if old.options.get(name) != new.options.get(name)}
    return changes
