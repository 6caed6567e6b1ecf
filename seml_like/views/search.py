"""How far each search has got, in words and as JSON."""

from collections.abc import Sequence
from typing import Any

from seml_like.model.trials import NO_METRIC, SearchPhase, SearchStatus
from seml_like.util.text import counted, experiments
from seml_like.values.encode import encode
from seml_like.views.blocks import Line, message

_MOST_LINES = 20
_ENDINGS = {
    SearchPhase.SPENT: "Its budget is spent; raise `samples` and add the file again for more.",
    SearchPhase.EXHAUSTED: "It has tried every config in its space.",
    SearchPhase.CANCELLED: "It was cancelled; add the file again to continue it.",
}


def search_json(status: SearchStatus) -> dict[str, Any]:
    search, best = status.search, None
    if status.best:
        trial, value = status.best
        parameters = encode(search.request.problem.parameters(trial.point))
        best = {"value": value, "ids": list(trial.ids), "parameters": parameters}
    return {
        "batch_id": search.batch_id,
        "label": search.request.label,
        "metric": search.goal.metric,
        "minimize": search.goal.minimize,
        "state": str(status.phase),
        "done": status.is_done,
        "budget": search.request.budget,
        "spent": search.handed_out - status.running,
        "running": status.running,
        "best": best,
    }


def status_lines(statuses: Sequence[SearchStatus]) -> list[str]:
    """Those that need the user come first."""
    ordered = sorted(statuses, key=lambda status: status.phase is not SearchPhase.BROKEN)
    lines = [f"{search_title(status)}: {search_text(status)}" for status in ordered[:_MOST_LINES]]
    if len(ordered) > _MOST_LINES:
        lines.append(f"And {len(ordered) - _MOST_LINES:,} more searches: --json has all.")
    return lines


def added_lines(ids: Sequence[int], statuses: Sequence[SearchStatus], collection: str) -> list[Line]:
    lines = list(map(message, status_lines(statuses)))
    if not ids:
        return lines
    staged = f"Added {experiments(ids)} to {collection} as batch {statuses[0].search.batch_id}."
    return [message(f"{staged} After `start`, `watch` adds the further trials."), *lines]


def cancelled_lines(statuses: Sequence[SearchStatus]) -> list[Line]:
    batches = sorted({status.search.batch_id for status in statuses})
    return [message(f"Ended the search of batch {batch}. Add its file again to continue it.") for batch in batches]


def search_title(status: SearchStatus) -> str:
    label = status.search.request.label
    return f"Search of batch {status.search.batch_id}" + (f" ({label})" if label else "")


def search_text(status: SearchStatus) -> str:
    search = status.search
    text = f"{search.handed_out - status.running:,} of {counted(search.request.budget, 'trial')} done"
    if status.running:
        text += f", {status.running:,} under way"
    if warm := len(search.trials) - search.handed_out:
        text += f", besides {warm:,} from earlier sweeps"
    return " ".join(filter(None, [f"{text}.", _best(status), _ending(status)]))


def _best(status: SearchStatus) -> str:
    if status.best is None:
        return ""
    (trial, value), problem = status.best, status.search.request.problem
    parameters = problem.parameters(trial.point).items()
    shown = [f"{name}={each:.4g}" if type(each) is float else f"{name}={each}" for name, each in parameters]
    name = f"mean {problem.goal.metric}" if problem.goal.over else problem.goal.metric
    return f"Best {name}: {value:.6g} in {experiments(trial.ids)}" + (f" ({', '.join(shown)})." if shown else ".")


def _ending(status: SearchStatus) -> str:
    if status.common_fault is None:
        return _ENDINGS.get(status.phase, "")
    fault, count = status.common_fault
    if fault.kind == NO_METRIC:
        return (
            f"It has stopped, as {counted(count, 'trial')} completed with no number called "
            f"'{status.search.goal.metric}'. Return or log it, or correct seml.search.metric, and add the file again."
        )
    detail = " ".join(fault.detail.split())[:200]
    return f"It has stopped, as {counted(count, 'trial')} failed alike ({detail}). Mend that, and add the file again."
