"""What `add` and the commands that edit experiments say."""

import json
import shlex
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from seml_like.model.documents import Json
from seml_like.model.selection import Selection
from seml_like.util.nesting import flatten
from seml_like.util.text import about, agreeing, counted, experiments, id_ranges
from seml_like.views.blocks import Block, Line, Table, error, message, warning
from seml_like.views.changed_code import changed_code_text

if TYPE_CHECKING:
    from seml_like.operations.edit.description import Described
    from seml_like.operations.edit.working_dir import Moved
    from seml_like.operations.sources.download import Version
    from seml_like.operations.stage.add import AddedSweep
    from seml_like.operations.stage.duplicates import OtherResources
    from seml_like.operations.stage.new_defaults import Gap
    from seml_like.operations.stage.reload_sources import Reload, ReloadedExperiment

_MOST_CONFIGS = 20
_MOST_DIFFERENCES = 5


def added_json(added: "AddedSweep", dry_run: bool) -> Json:
    outcome = {"configs": added.configs} if dry_run else {"batch_id": added.batch_id, "ids": added.ids}
    filled = {"filled": filled_ids(added)} if added.has_filled_gaps else {}
    repeated = {"repeated": True} if added.is_repeat else {}
    return {"file": added.file, "duplicates": added.duplicates, **outcome, **filled, **repeated}


def filled_ids(added: "AddedSweep") -> list[int]:
    return [gap.id for gap in added.gaps] if added.has_filled_gaps else []


def added_blocks(added: "AddedSweep", collection: str, dry_run: bool) -> Iterator[Block]:
    gaps, (code, resources, other_keys) = added.gaps, added.differences
    if gaps and added.has_filled_gaps:
        yield message(
            f"{'Would record' if dry_run else 'Recorded'} {_defaults(gaps)} on {experiments(filled_ids(added))}."
        )
    elif gaps:
        undo = "" if dry_run else f" To undo that: `delete -b {added.batch_id}`, and add it with --fill-defaults."
        remedy = undo or " --fill-defaults (fill_defaults=True in Python) adds only what is new."
        yield warning(
            f"{_lack(gaps)}, and {'would be' if dry_run else agreeing(len(gaps), 'is', 'are')} added again.{remedy}"
        )
    yield from _summary(added, collection, dry_run)
    if code:
        yield warning(changed_code_text(code))
    yield from (warning(_other_resources(other)) for other in resources[:_MOST_DIFFERENCES])
    if other_keys:
        keys = ", ".join(f"seml.{key}" for key in other_keys.keys)
        text = "{Experiments} keep{s} another {keys} than this sweep has. For the new, `delete` {it} and add it again."
        yield warning(about(other_keys.ids, text, keys=keys))


def fill_question(gaps: Sequence["Gap"]) -> str:
    return (
        f"{_lack(gaps)}, and would be added again. If the old code behaved like that, "
        "only what is new need be added. Record the defaults on the stored experiments?"
    )


def _lack(gaps: Sequence["Gap"]) -> str:
    differ = agreeing(len(gaps), "differs", "differ")
    return f"{experiments(gap.id for gap in gaps).capitalize()} {differ} from this sweep only by {_defaults(gaps)}"


def _defaults(gaps: Sequence["Gap"]) -> str:
    listed = list(dict.fromkeys(f"{name}={value!r}" for gap in gaps for name, value in gap.defaults.items()))
    shown = ", ".join(listed[:_MOST_DIFFERENCES]) + (", ..." if len(listed) > _MOST_DIFFERENCES else "")
    return f"the new {agreeing(len(listed), 'default', 'defaults')} {shown}"


def _other_resources(other: "OtherResources") -> str:
    words = " ".join(shlex.quote(f"{name}={'' if value is None else value}") for name, value in other.changes.items())
    template = (
        "{Experiments} keep{s} other resources than this sweep asks for. "
        "`update --set {words}` changes {it} while STAGED or PENDING, and `retry --set` after a failure."
    )
    return about(other.ids, template, words=words)


def _summary(added: "AddedSweep", collection: str, dry_run: bool) -> list[Block]:
    sweep = added.file or "the sweep"
    skipped = f" Skipped {counted(added.duplicates, 'duplicate')}." if added.duplicates else ""
    if added.is_repeat:
        return [message(f"This key has been used, for {experiments(added.ids)}. Nothing more is added.")]
    if dry_run:
        shown = [Line(json.dumps(config, ensure_ascii=False)) for config in added.configs[:_MOST_CONFIGS]]
        summary = f"Would add {counted(len(added.configs), 'experiment')} from {sweep}.{skipped}"
        if len(shown) < len(added.configs):
            summary += f" The first {_MOST_CONFIGS} are shown; --json (.configs in Python) has all."
        return [*shown, message(summary)]
    if added.searches:
        from seml_like.views.search import added_lines

        return [*added_lines(added.ids, added.searches, collection)]
    if not added.ids:
        remedy = " --force (force=True in Python) adds duplicates too." if added.duplicates else ""
        return [message(f"Nothing new in {sweep}.{skipped}{remedy}")]
    ids = f"{agreeing(len(added.ids), 'id', 'ids')} {id_ranges(added.ids)}"
    count = counted(len(added.ids), "experiment")
    return [message(f"Added {count} to {collection} as batch {added.batch_id} ({ids}).{skipped}")]


def reload_question(changed: Sequence["ReloadedExperiment"]) -> str:
    return f"{config_example(changed[0])} Change the config of {experiments(update.old.id for update in changed)}?"


def reload_blocks(reload: "Reload", reloaded: Sequence[int]) -> list[Block]:
    blocks: list[Block] = []
    if others := reload.left_alone:
        template = "{Experiments} {is} completed or in flight, and keep{s} {its} code. `rerun` replaces it."
        blocks.append(message(about(others, template)))
    if not reload.groups:
        return [*blocks, message("Nothing to reload.")]
    blocks += [message(f"Reloaded {counted(len(reloaded), 'experiment')}."), *reload_notes(reload, reloaded)]
    done = set(reloaded)
    if missed := [update.old.id for update in reload.updates if update.old.id not in done]:
        blocks.append(error(f"Another command changed {experiments(missed)} meanwhile. Run this again to reload all."))
    return blocks


def reload_notes(reload: "Reload", reloaded: Sequence[int]) -> Iterator[Block]:
    """What has changed besides the code."""
    interpreters = {(group.updates[0].old_program.python, group.program.python) for group in reload.groups}
    for old, new in interpreters:
        if old not in (None, new):
            yield warning(f"The interpreter changes from {old} to {new}.")
    done = set(reloaded)
    if changed := [update for update in reload.updates if update.old.id in done and update.changes_config]:
        ids = experiments(update.old.id for update in changed)
        yield message(f"The config of {ids} has changed. {config_example(changed[0])}")


def config_example(update: "ReloadedExperiment") -> str:
    before = {name: repr(value) for name, value in flatten(update.old.config).items()}
    after = {name: repr(value) for name, value in flatten(update.config).items()}
    names = [name for name in before | after if before.get(name) != after.get(name)]
    shown = [f"{name}: {before.get(name, 'unset')} -> {after.get(name, 'unset')}" for name in names[:_MOST_DIFFERENCES]]
    if len(shown) < len(names):
        shown.append(f"and {len(names) - len(shown)} more")
    return f"In experiment {update.old.id}, {'; '.join(shown)}."


def downloaded_line(version: "Version") -> Line:
    files = counted(len(version.contents), "file")
    return message(f"Wrote {files} to {version.folder} ({experiments(version.ids)}).")


def moved_blocks(moved: "Moved") -> list[Block]:
    blocks: list[Block] = list(map(warning, moved.warnings))
    blocks.append(message(f"Updated the working directory of {counted(len(moved.ids), 'experiment')}."))
    if ids := moved.in_flight:
        template = "{Experiments} {is} in flight and keep{s} the old one. Run this again once {subject} end{s}."
        blocks.append(warning(about(ids, template)))
    return blocks


def edited_line(ids: Sequence[int], is_deletion: bool) -> Line:
    if not ids:
        return message(
            f"Nothing to change: no selected experiment has {'a' if is_deletion else 'another'} description."
        )
    return message(f"{'Deleted' if is_deletion else 'Set'} the description of {counted(len(ids), 'experiment')}.")


def descriptions_block(described: Sequence["Described"]) -> Block:
    if not described:
        return message("No descriptions. `description set <text>` gives one.")
    rows = [[id_ranges(entry.ids), ", ".join(entry.states), entry.text] for entry in described]
    return Table(["Ids", "States", "Description"], rows)


def duplicates_blocks(groups: Sequence[Sequence[int]], selection: Selection) -> list[Block]:
    if not groups:
        hint = ' COMPLETED, PENDING and RUNNING were left out; -s "" (states=[] in Python) compares all.'
        return [message("No duplicates." + (hint if selection.takes_default_states else ""))]
    count = counted(sum(len(ids) - 1 for ids in groups), "duplicate")
    lines = [Line(id_ranges(ids, most=len(ids))) for ids in groups]
    return [message(f"{count}. Each line has the ids of experiments that share a config."), *lines]
