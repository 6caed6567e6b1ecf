"""What `update` reports."""

from collections.abc import Iterator
from dataclasses import replace

from seml_like.model.documents import Json
from seml_like.operations.edit.resources import Unchanged, Updated
from seml_like.util.text import about, experiments
from seml_like.views.blocks import Block, error, message, warning
from seml_like.views.launch import start_blocks
from seml_like.views.retry import grouped

_REASONS = {
    Unchanged.NOT_WAITING: "only STAGED and PENDING ones can be. After a failure, use `retry --set`",
    Unchanged.NOT_OURS: "the job is another user's, another cluster's or seml's",
    Unchanged.REQUEUED: "the job has run before, and waits to go on. Use `cancel`, and then `retry --set`",
    Unchanged.NOT_IN_QUEUE: "the job has begun, or was not seen waiting in the queue",
    Unchanged.HELD: "the job is held, and this change takes a new one, which would not be. Use `release` first",
    Unchanged.MOVED_ON: "the job has begun, or another command was first",
    Unchanged.UNWRITABLE: "the run folder cannot be changed",
}


def update_blocks(updated: Updated) -> Iterator[Block]:
    yield from map(warning, updated.warnings)
    if ids := updated.unsent:
        yield message(f"Updated {experiments(ids)}.")
    if ids := updated.in_place:
        yield message(f"Updated {experiments(ids)} in place, in the scheduler's queue.")
    if ids := updated.resubmitted:
        yield message(
            about(ids, "Updated {experiments}. That takes a new job, so {subject} {has} left {its} place in the queue.")
        )
    yield from start_blocks(replace(updated.started, refused=[]))
    for refusal in updated.started.refused:
        yield error(
            f"The scheduler refused the new options for {experiments(refusal.ids)}, so the earlier ones hold, "
            f"in a new job: {refusal.message}"
        )
    yield from start_blocks(updated.restored)
    yield from map(error, grouped((number, f"not updated: {_REASONS[why]}.") for number, why in updated.left.items()))


def update_json(updated: Updated) -> Json:
    left = sorted([*updated.left, *updated.started.refused_ids])
    return {"ids": updated.ids, "resubmitted": sorted(updated.resubmitted), "left": left}
