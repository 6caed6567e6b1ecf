"""What is said when a number would not come from the code that the user is looking at."""

import json
from collections.abc import Iterator, Sequence
from textwrap import shorten
from typing import TYPE_CHECKING

from seml_like.model.documents import Json
from seml_like.util.text import about, agreeing, counted, id_ranges, runs_of

if TYPE_CHECKING:
    from seml_like.operations.sources.changes import ChangedCode
    from seml_like.store.provenance import Provenance

_MOST_FILES = 5
_MOST_STRETCHES = 8


def rerun_command(ids: Sequence[int]) -> str:
    if len(runs_of(ids)) > _MOST_STRETCHES:
        return "`rerun`"
    return f"`rerun -id {id_ranges(ids, _MOST_STRETCHES).replace(' ', '')}`"


def changed_code_text(changed: "ChangedCode") -> str:
    files, ids = changed
    named = ", ".join(files[:_MOST_FILES])
    if len(files) > _MOST_FILES:
        named += f" and {counted(len(files) - _MOST_FILES, 'more file')}"
    rest = (
        "{experiments} {was} frozen, and {subject} keep{s} the old code. {rerun} runs {it} afresh on the present code."
    )
    return f"{named} {agreeing(len(files), 'has', 'have')} changed since {about(ids, rest, rerun=rerun_command(ids))}"


def provenance_lines(experiment_id: int, provenance: "Provenance") -> Iterator[str]:
    """What `why` says of inherited checkpoints, the parent and earlier results."""
    remedy = rerun_command([experiment_id])
    if number := provenance.resumed_from:
        yield f"Caution: it resumed from a checkpoint of other code (attempt {number}). {remedy} starts from nothing."
    if parent := provenance.parent:
        if provenance.parent_has_changed:
            yield f"Caution: it built on a run of its parent ({parent.id}) that is gone. Use {remedy}."
        elif provenance.parent_is_missing:
            yield f"Its parent, experiment {parent.id}, has been deleted or was not imported."
        else:
            yield f"Its parent is experiment {parent.id}."
        if parent.resumed_other_code:
            yield "Caution: its parent had resumed from a checkpoint of other code. Rerun both."
        if parent.after_signal:
            yield "Caution: its parent had returned after the scheduler's signal, so it may have stopped early."
    for earlier in provenance.earlier_results:
        origin = [f"attempt {earlier.attempt}" if earlier.attempt else "seml", earlier.code and f"code {earlier.code}"]
        result = shorten(json.dumps(earlier.result, default=str, ensure_ascii=False), 300, placeholder=" ...")
        yield f"Earlier result ({', '.join(filter(None, origin))}): {result}"


def provenance_json(provenance: "Provenance") -> Json:
    return {
        "resumed_from_other_code": provenance.resumed_from,
        "earlier_results": [earlier._asdict() for earlier in provenance.earlier_results],
        "parent": provenance.parent and provenance.parent.id,
    }


def inheriting_text(ids: Sequence[int]) -> str:
    flagged = agreeing(len(ids), "its result is", "their results are")
    lead = about(ids, "{Experiments} resume{s} from a checkpoint of other code")
    return f"{lead}, so {flagged} flagged. {rerun_command(ids)} starts from nothing, as `retry --fresh` does."
