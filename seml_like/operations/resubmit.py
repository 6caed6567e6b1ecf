"""Submits what was held back: by a quota, for a dependency, for a retry, or because a command was killed."""

import errno
from dataclasses import dataclass, field

from seml_like.model.documents import LOCAL, Document
from seml_like.model.errors import SchedulerError, SchedulerUnavailableError, SemlLikeError
from seml_like.model.retry_policy import stop_avoiding
from seml_like.model.transitions import MOST_REFUSALS, Change, amend
from seml_like.operations.home import Home
from seml_like.operations.launching import Started
from seml_like.operations.look import look
from seml_like.operations.submit import submit
from seml_like.store.connection import Collection
from seml_like.store.experiments import apply, both
from seml_like.store.failures import (
    count_refusal,
    deferred_groups,
    forget_refusals,
    refused_while_avoiding,
    waiting_their_turn,
)
from seml_like.store.flights import DEFERRED

_MAY_PASS = (errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.ESTALE)


@dataclass
class Resubmitted:
    starts: list[Started] = field(default_factory=list)
    unavoided: list[int] = field(default_factory=list)  # they may use every node again
    left: dict[int, str] = field(default_factory=dict)  # not ours to submit, and why
    problems: list[str] = field(default_factory=list)  # with the scheduler or the file system
    impossible: bool = False  # there is no scheduler here that could take them


def submit_deferred(collection: Collection, home: Home, selection: Document) -> Resubmitted:
    result = Resubmitted(unavoided=_stop_avoiding(collection, home, selection))
    groups = deferred_groups(collection, selection)
    # Only a look finds a dead job, and nobody else may be watching the collection that these wait for.
    for name in {group.get("after", {}).get("collection") for group in groups} - {None, collection.name}:
        look(collection.database[name], home.settings)
    batches: dict[int, list[int]] = {}
    for group in groups:
        starter = group.get("starter") or {}
        if starter.get("site") == LOCAL:
            result.left |= dict.fromkeys(group["ids"], "it was started for a local worker; use `start --local`")
        elif stranger := home.stranger(starter):
            result.left |= dict.fromkeys(group["ids"], f"it belongs to {stranger}")
        else:
            batches.setdefault(group["batch_id"], []).extend(group["ids"])
    try:
        for batch_id, ids in batches.items():
            if due := sorted(set(ids) - waiting_their_turn(collection, batch_id)):
                result.starts.append(_submit_batch(collection, home, due, result.problems))
    except SchedulerError as error:
        result.problems.append(str(error))
        result.impossible = not isinstance(error, SchedulerUnavailableError)
    return result


def _submit_batch(collection: Collection, home: Home, ids: list[int], problems: list[str]) -> Started:
    """A batch whose project folder has gone must not keep the others back."""
    try:
        started = submit(collection, home.settings, both({"_id": {"$in": ids}}, DEFERRED))
    except SchedulerError:
        raise
    except SemlLikeError as error:
        if isinstance(error.__cause__, OSError) and error.__cause__.errno in _MAY_PASS:
            problems.append(str(error))
            return Started()
        started = Started(refused={str(error): ids})
    for message, refused in started.refused.items():
        count_refusal(collection, refused, message, MOST_REFUSALS)
    if started.ids:
        forget_refusals(collection, started.ids)
    return started


def _stop_avoiding(collection: Collection, home: Home, selection: Document) -> list[int]:
    """The scheduler refuses a job that may use none of its nodes, and a doubtful node is better than none."""
    return [
        document["_id"]
        for document in refused_while_avoiding(collection, selection)
        if not home.stranger(document.get("starter") or {}) and apply(collection, _without_avoided(document))
    ]


def _without_avoided(document: Document) -> Change:
    expect = amend(document).expect | {"slurm": document["slurm"], "refusal": {"$exists": True}}
    return Change(expect, {"slurm": list(map(stop_avoiding, document["slurm"])), "deferred": "retry"}, ["refusal"])
