"""What `rerun` asks and reports."""

from collections.abc import Iterator

from seml_like.operations.retry.rerun import Rerun, Restarted
from seml_like.util.text import agreeing, counted, counted_ids, experiments
from seml_like.views.blocks import Block, error, message, warning
from seml_like.views.control import clear_problems
from seml_like.views.stage import config_example, reload_notes


def rerun_question(rerun: Rerun) -> str:
    parts = [f"Run {counted_ids(rerun.choice)} afresh?"]
    if ids := rerun.in_flight:
        parts.append(f"{experiments(ids).capitalize()} will be cancelled first.")
    if ids := rerun.completed:
        parts.append(f"{counted(len(ids), 'result')} will move to the history.")
    parts.append("Checkpoints, folders, metrics and artifacts will be lost.")
    if changed := [update for update in rerun.reload.updates if update.changes_config]:
        parts.append(
            f"The config of {experiments(each.old.id for each in changed)} changes. {config_example(changed[0])}"
        )
    return " ".join(parts)


def rerun_blocks(rerun: Rerun, restarted: Restarted) -> Iterator[Block]:
    yield from map(warning, clear_problems(restarted.cleared))
    done = set(restarted.ids)
    if done:
        kept = " `why` shows the earlier results." if done.intersection(rerun.completed) else ""
        yield message(f"Staged {experiments(done)} afresh, on the present code.{kept}")
        yield from reload_notes(rerun.reload, restarted.ids)
    if missed := set(restarted.cleared.ids) - done:
        yield error(f"Another command took {experiments(missed)} meanwhile, with the old code. Run this again.")
    stale: dict[str, list[int]] = {}
    for follower in rerun.followers:
        if follower.parent_id in done:
            stale.setdefault(follower.collection, []).append(follower.id)
    for name, ids in stale.items():
        yield warning(
            f"{experiments(ids).capitalize()} of {name} built on the earlier run of a parent. "
            f"Rerun {agreeing(len(ids), 'it', 'them')} too."
        )
