"""What `detect-killed` reports."""

from seml_like.model.documents import Json
from seml_like.model.outcome import Outcome
from seml_like.operations.reconcile.look import Look
from seml_like.util.text import about, experiments
from seml_like.views.blocks import Block, Line, warning


def deaths_of(seen: Look) -> dict[int, Outcome]:
    """The ends that the look has recorded, without the successes."""
    return {experiment_id: outcome for experiment_id, outcome in sorted(seen.ended.items()) if outcome.cause}


def death_blocks(seen: Look) -> list[Block]:
    ids_by_ending: dict[str, list[int]] = {}
    for experiment_id, outcome in deaths_of(seen).items():
        ids_by_ending.setdefault(f"{outcome.state} ({outcome.cause})", []).append(experiment_id)
    blocks: list[Block] = [Line(f"{ending}: {experiments(ids)}") for ending, ids in ids_by_ending.items()]
    if seen.unconfirmed:
        missing = about(seen.unconfirmed, "{experiments} {is} missing from the scheduler's queue")
        blocks.append(Line(f"Unconfirmed: {missing}, but not yet known to have died."))
    if not blocks and not seen.scheduler_failed:
        blocks.append(Line("No new deaths."))
    return [*blocks, *map(warning, seen.warnings)]


def deaths_json(collection_name: str, seen: Look) -> Json:
    ended = [
        {"id": experiment_id, "state": outcome.state.value, **outcome.stored()}
        for experiment_id, outcome in deaths_of(seen).items()
    ]
    return {"collection": collection_name, "ended": ended, "unconfirmed": seen.unconfirmed, "warnings": seen.warnings}
