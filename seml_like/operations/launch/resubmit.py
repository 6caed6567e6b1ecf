"""Submits what was deferred: by a quota, for a dependency, for a retry, or because a command was killed."""

import errno
from dataclasses import dataclass, field, replace

from seml_like.model import transitions
from seml_like.model.errors import SchedulerError, SchedulerUnavailableError, SemlLikeError
from seml_like.model.quota import QuotaTracker
from seml_like.model.retry.policy import stop_avoiding
from seml_like.model.selection import Selection
from seml_like.model.states import State
from seml_like.operations.context import Context
from seml_like.operations.launch.start import submit
from seml_like.operations.launch.started import SchedulerWords, Started
from seml_like.operations.ownership import OtherOwner, Ownership
from seml_like.operations.reconcile.look import look
from seml_like.schedulers.local import is_any_worker
from seml_like.store.experiments import apply_all, apply_to_each, commit, load_definitions, load_experiments
from seml_like.store.staged import load_deferred_groups, refused_while_avoiding, waiting_their_turn

_MAY_PASS = (errno.ENOSPC, errno.EDQUOT, errno.EIO, errno.ESTALE)


@dataclass(frozen=True)
class Resubmitted:
    starts: list[Started] = field(default_factory=list)  # one for each batch
    unavoided: list[int] = field(default_factory=list)  # they may use every node again
    for_workers: list[int] = field(default_factory=list)  # started with --local, so not for a scheduler
    foreign: dict[int, OtherOwner] = field(default_factory=dict)  # for the `watch` of another user or site
    problems: list[str] = field(default_factory=list)  # errors of the scheduler or the file system
    impossible: bool = False  # there is no scheduler here that could take them

    @property
    def damaged(self) -> list[int]:
        return [experiment_id for started in self.starts for experiment_id in started.damaged]


def submit_deferred(context: Context, ownership: Ownership, selection: Selection) -> Resubmitted:
    """Submits the deferred experiments that are ours and due, batch by batch, as far as the quotas allow."""
    collection, quotas = context.collection, QuotaTracker(unattended=True)
    result = Resubmitted(unavoided=_stop_avoiding(context, ownership, selection))
    groups = load_deferred_groups(collection, selection)
    # Only a look finds a dead job, and nobody else may be watching the collection that these wait for.
    for name in {group.after.collection or collection.name for group in groups if group.after} - {collection.name}:
        look(context.on(name))
    batches: dict[int, list[int]] = {}
    for group in groups:
        if group.starter and is_any_worker(group.starter.site or ""):
            result.for_workers.extend(group.ids)
        elif other := ownership.other_owner(group.starter):
            result.foreign.update(dict.fromkeys(group.ids, other))
        else:
            batches.setdefault(group.batch_id, []).extend(group.ids)
    try:
        for batch_id, ids in batches.items():
            if due := sorted(set(ids) - waiting_their_turn(collection, batch_id)):
                result.starts.append(_submit_batch(context, due, quotas, result.problems))
    except SchedulerError as error:
        result.problems.append(str(error))
        return replace(result, impossible=not isinstance(error, SchedulerUnavailableError))
    return result


def _submit_batch(context: Context, ids: list[int], quotas: QuotaTracker, problems: list[str]) -> Started:
    """Submits them, and counts refusals. A batch's own error is one too, so that it keeps no other batch back."""
    try:
        started = submit(context, Selection.of_ids(ids), only_deferred=True, quotas=quotas)
    except SchedulerError:
        raise
    except SemlLikeError as error:
        if isinstance(error.__cause__, OSError) and error.__cause__.errno in _MAY_PASS:
            problems.append(str(error))
            return Started()
        started = Started(refused=[SchedulerWords(ids, str(error))])
    for refusal in started.refused:
        experiments = load_experiments(context.collection, refusal.ids)
        deferred = (experiment for experiment in experiments if experiment.deferral)
        apply_all(context.collection, (transitions.count_refusal(each, refusal.message) for each in deferred))
    apply_to_each(context.collection, started.ids, transitions.forget_refusals())
    return started


def _stop_avoiding(context: Context, ownership: Ownership, selection: Selection) -> list[int]:
    """Lets refused retries use every node again, and returns their ids. A doubtful node is better than none."""
    changed = []
    for definition in load_definitions(context.collection, refused_while_avoiding(context.collection, selection)):
        experiment, refused = definition.experiment, definition.resources
        if experiment.state is State.STAGED and not ownership.other_owner(experiment.starter):
            change = transitions.ask_for_more_nodes(experiment, refused, tuple(map(stop_avoiding, refused)))
            if commit(context.collection, change):
                changed.append(experiment.id)
    return changed
