"""Reads where searches stand: the fate and the value of each trial."""

from collections.abc import Collection, Iterator

from seml_like.model.documents import to_date
from seml_like.model.retry.decisions import Delay, Retry
from seml_like.model.search import Search
from seml_like.model.selection import EVERYTHING, Selection
from seml_like.model.states import DEAD, State
from seml_like.model.trials import SearchStatus, TrialRun
from seml_like.operations.context import Context
from seml_like.operations.retry.automatic import decide_each
from seml_like.results.runs import read_metric
from seml_like.store.failures import load_failures
from seml_like.store.searches import load_searches
from seml_like.store.trials import load_trial_runs


def read_searches(context: Context, selection: Selection = EVERYTHING) -> list[SearchStatus]:
    return with_status(context, load_searches(context.collection, selection))


def with_status(context: Context, searches: Collection[Search]) -> list[SearchStatus]:
    """The searches with one metric share their queries, since a grid can make a thousand of them."""
    runs_by_metric = {}
    for metric in {search.goal.metric for search in searches}:
        trials = (trial for search in searches if search.goal.metric == metric for trial in search.trials)
        runs_by_metric[metric] = _read_runs(context, {number for trial in trials for number in trial.ids}, metric)
    return [SearchStatus.of(search, runs_by_metric[search.goal.metric]) for search in searches]


def _read_runs(context: Context, ids: Collection[int], metric: str) -> dict[int, TrialRun]:
    runs = load_trial_runs(context.collection, ids, to_date(context.now()))
    completed = {number for number, run in runs.items() if run.state is State.COMPLETED}
    for number, value in read_metric(context.collection, completed, metric).items():
        runs[number] = runs[number]._replace(value=value)
    for number in _awaiting_retry(context, [number for number, run in runs.items() if run.state in DEAD]):
        runs[number] = runs[number]._replace(awaits_retry=True)
    return runs


def _awaiting_retry(context: Context, dead: list[int]) -> Iterator[int]:
    """Those that `watch` will run again, or whose cause is not yet settled."""
    if not dead:
        return
    for failure, decision in decide_each(context, load_failures(context.collection, Selection.of_ids(dead))):
        # Another watcher may have staged it again since it was read.
        if isinstance(decision, Retry | Delay) or failure.experiment.state not in DEAD:
            yield failure.id
