"""What `retry` reports, and the words for each decision about a failure."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from seml_like.model.outcome import Excuse
from seml_like.model.retry.decisions import BatchFailed, Damaged, Delay, FolderUnwritable, Reason, Retry, RuleUsedUp
from seml_like.model.selection import Selection
from seml_like.model.states import State
from seml_like.operations.ownership import OtherOwner
from seml_like.operations.retry.manual import Retried
from seml_like.operations.retry.restage import FolderUnseen, WhyNot
from seml_like.util.text import about, counted, experiments
from seml_like.views.blocks import Block, error, message, warning
from seml_like.views.control import whose
from seml_like.views.launch import NOT_RUNNABLE, start_blocks, start_json
from seml_like.views.selection import nothing_matched

_MOST_STRETCHES = 100
_REASONS: dict[Delay | Reason, str] = {
    Delay.NO_ANSWER: "the scheduler cannot be asked about its job",
    Delay.REQUEUED: "the scheduler is itself running it again",
    Delay.STILL_ACTIVE: "its job has not left the queue yet",
    Delay.RESULT_ON_THE_WAY: "it has completed after all, and its result is on the way",
    Delay.CAUSE_UNSETTLED: "the scheduler may yet name the cause",
    Delay.DISK_FULL: "the disk of its run folder is full",
    Reason.NO_RULE: "no retry rule",
    Reason.CANCELLED: "it was cancelled",
    Reason.CANNOT_GROW: "its request cannot grow: it is at the rule's cap, or names no amount",
    Reason.RAN_LOCALLY: "it ran in a local worker; use `retry --local`",
    Reason.NOT_RUNNABLE: NOT_RUNNABLE,
}


def reason_text(reason: Delay | WhyNot) -> str:
    """Why one experiment is not retried, or not yet."""
    match reason:
        case RuleUsedUp(times):
            return f"its rule allows {counted(times, 'more attempt')}, and none is left"
        case BatchFailed(batch_id, alike, size):
            failed = f"most of batch {batch_id} ({alike} of {size}) failed the same way at once"
            return f"{failed}. Mend the cause, then use `retry`"
        case Damaged():
            return f"its document is damaged ({reason.error})"
        case FolderUnwritable():
            return f"its run folder cannot be changed ({reason.error})"
        case FolderUnseen(owner):
            return f"it belongs to {whose(owner)}, and its run folder cannot be seen from here"
        case OtherOwner():
            return f"it belongs to {whose(reason)}"
    return _REASONS[reason]


_FREE_RETRIES = {
    Excuse.STARTED_LATE: "no retry spent and no more time, as it had begun late",
    Excuse.SHARED_MEMORY: "no retry spent, and alone this time",
}


def retry_text(retry: Retry) -> str:
    if retry.excuse:
        return _FREE_RETRIES[retry.excuse]
    parts = [f"retry {retry.number} of {retry.times}", *(f"{name}={value}" for name, value in retry.raised_options)]
    if retry.avoided_node:
        parts.append(f"avoiding {retry.avoided_node}")
    return ", ".join(parts)


def grouped(texts: Iterable[tuple[int, str]]) -> list[str]:
    """One line for all the experiments of which the same is said."""
    ids_by_text: dict[str, list[int]] = {}
    for experiment_id, text in texts:
        ids_by_text.setdefault(text, []).append(experiment_id)
    return [f"{experiments(ids, _MOST_STRETCHES).capitalize()} {text}" for text, ids in ids_by_text.items()]


def retry_blocks(retried: Retried) -> Iterator[Block]:
    yield from map(warning, dict.fromkeys(retried.warnings + retried.restaged.problems))
    if ids := retried.restaged.ids:
        yield message(f"Retrying {experiments(ids)}.")
    yield from map(error, grouped((number, f"not retried: {why}.") for number, why in _not_retried(retried).items()))
    yield from start_blocks(retried.started)


def only_staged(collection: str, ids: list[int]) -> Block:
    template = (
        "{Experiments} ran in a local worker, so {subject} {is} only STAGED.\n"
        "Run {it} with `seml-like {collection} start --local`, or submit {it} with `start`."
    )
    return message(about(ids, template, collection=collection))


def nothing_to_retry(selection: Selection, counts: Mapping[str, int]) -> Block:
    """Says why nothing was retried. `counts` has the states of those that the user's filters match."""
    if selection.causes and not counts:
        causes = " or ".join(sorted(selection.causes))
        return message(f"Nothing to retry: no selected experiment has ended with {causes}. `status` lists the causes.")
    if interrupted := counts.get(State.INTERRUPTED):
        return nothing_matched("Nothing to retry.", selection, {State.INTERRUPTED: interrupted})
    return nothing_matched("Nothing to retry.", selection, counts, can_name_states=False)


def retry_json(retried: Retried) -> dict[str, Any]:
    not_retried = [{"id": number, "reason": why} for number, why in _not_retried(retried).items()]
    return start_json(retried.started) | {"ids": sorted(retried.restaged.ids), "not_retried": not_retried}


def _not_retried(retried: Retried) -> dict[int, str]:
    return {number: reason_text(reason) for number, reason in sorted(retried.not_retried.items())}
