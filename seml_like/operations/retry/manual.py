"""The `retry` command: runs failed experiments again, whatever their rules say."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from seml_like.model import transitions
from seml_like.model.experiment import Experiment
from seml_like.model.problems import Problem
from seml_like.model.request import Resources
from seml_like.model.resources import with_options
from seml_like.model.retry.decisions import Delay, Reason
from seml_like.model.selection import Selection
from seml_like.model.settings import Options
from seml_like.model.states import UNSUCCESSFUL
from seml_like.operations.context import Context
from seml_like.operations.control.reset_delete import discard_belongings
from seml_like.operations.launch.start import submit
from seml_like.operations.launch.started import Started
from seml_like.operations.ownership import Ownership
from seml_like.operations.reconcile.look import look
from seml_like.operations.reconcile.replies import SchedulerReplies
from seml_like.operations.retry.restage import Restaged, WhyNot, ran_locally, restage
from seml_like.operations.sources.changes import changed_code
from seml_like.store.control import load_clearables
from seml_like.store.experiments import apply_all, apply_to_each, select_ids
from seml_like.store.failures import load_failures
from seml_like.store.repairs import repair_experiments
from seml_like.store.staged import damaged_ids
from seml_like.store.upgrade import upgrade_documents
from seml_like.util.backoff import polls

# An experiment ends a moment before its job does.
_SECONDS_FOR_A_JOB_TO_END = 15


@dataclass(frozen=True)
class Retried:
    restaged: Restaged
    unsent: list[int]  # staged for a local worker
    started: Started
    warnings: list[Problem]

    @property
    def not_retried(self) -> dict[int, Delay | WhyNot]:
        return {**self.restaged.delayed, **self.restaged.left}


def retry(
    context: Context, selection: Selection, changes: Options, *, locally: bool = False, afresh: bool = False
) -> Retried:
    """Stages the unsuccessful experiments of the selection, and submits those that a scheduler ran."""
    collection, selection = context.collection, selection.within(*UNSUCCESSFUL)
    warnings = look(context).warnings
    repair_experiments(collection, selection)
    upgrade_documents(collection, selection, skip_scriptless=True)
    apply_to_each(collection, select_ids(collection, selection), transitions.lift_cancel())
    damaged = dict.fromkeys(damaged_ids(collection, selection), Reason.NOT_RUNNABLE)
    failures = [failure for failure in load_failures(collection, selection) if failure.id not in damaged]
    earlier = {failure.id: failure.resources for failure in failures}
    changed = {failure.id: tuple(with_options(entry, changes) for entry in failure.resources) for failure in failures}

    to_discard = {old.experiment.id: old for old in load_clearables(collection, earlier if afresh else ())}
    restaged = _restage_patiently(context, [failure.experiment for failure in failures], changed, not locally, afresh)
    if afresh:
        discard_belongings(context, [to_discard[number] for number in restaged.ids])
    restaged.left.update(damaged)

    local = {failure.id for failure in failures if locally or ran_locally(failure.experiment)}
    started = Started()
    # A local run goes through `start`, which says so itself.
    if not locally and (stale := changed_code(context, restaged.ids)):
        started.changed_code.append(stale)
    if to_submit := set(restaged.ids) - local:
        submit(context, Selection.of_ids(to_submit), only_deferred=True, started=started)
        # The new options were stored first, for `watch` to find if we are killed. A mistyped one must not stay.
        undo = (transitions.give_up_retry(number, changed[number], earlier[number]) for number in started.refused_ids)
        apply_all(collection, undo)
    return Retried(restaged, sorted(local.intersection(restaged.ids)), started, warnings)


def _restage_patiently(
    context: Context, experiments: Sequence[Experiment], resources: Mapping[int, Resources], defer: bool, afresh: bool
) -> Restaged:
    """Restages them, and asks again about those whose jobs are about to end."""
    result, ownership = Restaged(), Ownership(context)
    for _ in polls(_SECONDS_FOR_A_JOB_TO_END, first=0.5):
        latest = restage(
            context, ownership, SchedulerReplies(context), experiments, resources, defer=defer, afresh=afresh
        )
        for experiment in experiments:
            result.delayed.pop(experiment.id, None)
        result.ids.extend(latest.ids)
        result.delayed.update(latest.delayed)
        result.left.update(latest.left)
        result.problems.extend(latest.problems)
        experiments = [each for each in experiments if latest.delayed.get(each.id) is Delay.STILL_ACTIVE]
        if not experiments:
            break
    return result
