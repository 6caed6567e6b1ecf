"""What searches and early stopping mean for a batch that others wait for."""

from dataclasses import replace
from typing import NamedTuple

from seml_like.model.documents import to_date
from seml_like.model.selection import Selection, as_ranges
from seml_like.model.states import Cause
from seml_like.operations.context import Context
from seml_like.store.counts import has_searches
from seml_like.store.experiments import select_ids
from seml_like.store.trials import latest_starter


class Tuning(NamedTuple):
    excused: set[int]  # experiments that need not complete
    goes_on: bool  # a search has more to do, even if none of its trials is under way now
    lacks_workers: bool = False  # only local workers would do that, and none has for a while


def read_tuning(context: Context, batch_id: int) -> Tuning:
    batch = Selection(batches=as_ranges([batch_id]))
    stopped = set(select_ids(context.collection, replace(batch, causes=frozenset({Cause.STOPPED_EARLY}))))
    if not has_searches(context.collection):
        return Tuning(stopped, goes_on=False)
    from seml_like.model.trials import SearchPhase
    from seml_like.operations.search.status import read_searches

    statuses = read_searches(context, batch)
    sound = [each for each in statuses if each.is_done or each.phase is SearchPhase.ACTIVE]
    goes_on = not all(each.is_done for each in sound)
    recently = to_date(context.now() - context.settings.liveness.grace_seconds)
    is_idle = all(run.stop_time and run.stop_time < recently for each in sound for run in each.runs.values())
    lacks_workers = goes_on and is_idle and latest_starter(context.collection, batch_id, locally=False) is None
    return Tuning(stopped.union(*(each.ids for each in sound)), goes_on, lacks_workers)
