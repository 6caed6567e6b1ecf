"""What a runner is told about each experiment of a launch."""

from collections.abc import Sequence
from dataclasses import replace

from seml_like.journal.plan import Entry
from seml_like.model.documents import Config
from seml_like.model.experiment import Definition
from seml_like.operations.context import Context


def entries_of(context: Context, members: Sequence[Definition]) -> list[Entry]:
    """The entries of experiments that share their program, and whose launch is recorded."""
    entries = [Entry.of(_as_frozen(member) if member.filled_defaults else member) for member in members]
    after = members[0].program and members[0].program.after
    if not (after and after.each):
        return entries
    from seml_like.operations.launch.parents import as_ordered  # slow to import, and seldom needed

    parents = as_ordered(context, after, members)
    return [replace(entry, parent=parents.get(entry.experiment_id)) for entry in entries]


def _as_frozen(member: Definition) -> Definition:
    """The definition without the defaults that were filled in later, which its code would refuse."""
    filled, given = set(member.filled_defaults), member.config_unresolved
    return replace(member, config=_without(member.config, filled), config_unresolved=given and _without(given, filled))


def _without(config: Config, names: set[str], prefix: str = "") -> Config:
    kept = {}
    for key, value in config.items():
        if isinstance(value, dict) and value:
            if inner := _without(value, names, f"{prefix}{key}."):
                kept[key] = inner
        elif f"{prefix}{key}" not in names:
            kept[key] = value
    return kept
