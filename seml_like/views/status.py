"""How `status` and `watch` show a collection."""

from collections.abc import Iterator, Mapping, Sequence
from textwrap import shorten
from typing import Any

from seml_like.model.states import Deferral, State
from seml_like.operations.inspect.overview import AwaitsWorker, InQueue, Overview, Refused, Waiting
from seml_like.store.counts import FailureGroup
from seml_like.util.text import agreeing, counted, experiments, id_ranges
from seml_like.views.blocks import Block, Line, Table
from seml_like.views.queue_reasons import in_plain_words

# For each further column of the table, what to show beside each state.
Columns = Mapping[str, Mapping[str, Sequence[object]]]

_MOST_VALUES = 4
_DEFERRALS = {
    Deferral.QUOTA: "over a submit limit",
    Deferral.RETRY: "to be retried",
    Deferral.REFUSED: "refused, and to be tried again",
    Deferral.UNSENT: "its submission never reached the scheduler",
    Deferral.RETURNED: "its job ended before its turn",
    Deferral.DEPENDENCY: "ready",
}


def with_every_state(counts: Mapping[str, int]) -> dict[str, int]:
    return {**dict.fromkeys(State.__members__, 0), **counts}


def overview_json(overview: Overview) -> dict[str, Any]:
    return {
        "counts": with_every_state(overview.counts),
        "causes": overview.causes,
        "failures": [{"state": group.state, "cause": group.cause, "ids": group.ids} for group in overview.failures],
        "waiting": [
            {"state": str(group.state), "reason": raw_reason(group), "stuck": group.stuck, "ids": group.ids}
            for group in overview.waiting
        ],
        "unconfirmed": overview.unconfirmed,
        "after_signal": overview.after_signal,
        **_searches_json(overview),
    }


def _searches_json(overview: Overview) -> dict[str, Any]:
    if not overview.searches:
        return {}
    from seml_like.views.search import search_json

    return {"searches": list(map(search_json, overview.searches))}


def search_lines(overview: Overview) -> list[str]:
    if not overview.searches:
        return []
    from seml_like.views.search import status_lines

    return status_lines(overview.searches)


def overview_blocks(overview: Overview, columns: Columns) -> Iterator[Block]:
    yield Line(f"{overview.collection}: {counted(sum(overview.counts.values()), 'experiment')}")
    if overview.states:
        rows = [
            [state, f"{len(group.ids):,}", id_ranges(group.ids), id_ranges(group.batches)]
            + [_first_values(column.get(state, ())) for column in columns.values()]
            for state, group in overview.states.items()
        ]
        yield Table(["State", "Count", "Ids", "Batches", *columns], rows, right=["Count"])
    if overview.failures:
        rows = [[group.cause, f"{group.count:,}", id_ranges(group.ids), _detail(group)] for group in overview.failures]
        yield Line("")
        yield Table(["Cause", "Count", "Ids", "Detail"], rows, right=["Count"])
        yield why_hint(overview.collection, overview.failures[0].ids[0])
    if overview.after_signal:
        yield Line(
            f"\n{experiments(overview.after_signal).capitalize()} COMPLETED after the scheduler's signal to stop, "
            "so the work may have been cut short."
        )
    if lines := search_lines(overview) + waiting_lines(overview):
        yield Line("\n" + "\n".join(lines))


def why_hint(collection: str, experiment_id: int) -> Line:
    return Line(f"`seml-like {collection} why {experiment_id}` tells what happened to experiment {experiment_id}.")


def waiting_lines(overview: Overview) -> list[str]:
    """A sentence for each group that waits, and one for those whose job is missing."""
    lines = [
        f"{_subject(group.ids)} {group.state}: {plain_reason(group) or 'no reason given'}"
        + (f". {agreeing(len(group.ids), 'It', 'They')} will never start unaided." if group.stuck else "")
        for group in overview.waiting
    ]
    if overview.unconfirmed:
        lines.append(
            f"{_subject(overview.unconfirmed)} unconfirmed: not in the queue, and nothing says why. "
            "The state stays until the scheduler or the job reports, or the grace period is over."
        )
    return lines


def plain_reason(waiting: Waiting) -> str:
    """Why they wait, for people."""
    return in_plain_words(waiting.reason.reason) if isinstance(waiting.reason, InQueue) else raw_reason(waiting)


def raw_reason(waiting: Waiting) -> str:
    """Why they wait, for programs: a scheduler's reason stays in its own words."""
    reason = waiting.reason
    if isinstance(reason, InQueue):
        return reason.reason
    if isinstance(reason, AwaitsWorker):
        return "waiting for `launch-worker`"
    if isinstance(reason, Refused):
        return f"refused: {reason.message}"
    if isinstance(reason, Deferral):
        return f"{_DEFERRALS[reason]}; `watch` or `start` submits it"
    from seml_like.views.launch import blocker_text  # seldom needed, and `status` must start fast

    return f"waits for {blocker_text(reason)}"


def _subject(ids: Sequence[int]) -> str:
    return f"{experiments(ids).capitalize()} {agreeing(len(ids), 'is', 'are')}"


def _first_values(values: Sequence[object]) -> str:
    shown = ", ".join(shorten(str(value), 60, placeholder="...") for value in values[:_MOST_VALUES])
    return shown + (", ..." if len(values) > _MOST_VALUES else "")


def _detail(group: FailureGroup) -> str:
    details = [detail for detail in group.ids_by_detail if detail]
    if not details:
        return ""
    first = " ".join(details[0].split())
    others = f" (and {counted(len(details) - 1, 'other')})" if len(details) > 1 else ""
    return (first if len(first) <= 100 else first[:97] + "...") + others
