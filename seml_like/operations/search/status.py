"""Reads where searches stand: the fate and the value of each trial."""

from collections.abc import Collection, Iterator
from functools import cache

from seml_like.model.documents import to_date
from seml_like.model.retry.circuit_breaker import CircuitBreaker
from seml_like.model.retry.decisions import Delay, Retry
from seml_like.model.retry.policy import decide
from seml_like.model.search import Search
from seml_like.model.selection import EVERYTHING, Selection
from seml_like.model.states import DEAD, State
from seml_like.model.trials import SearchStatus, TrialRun
from seml_like.operations.context import Context
from seml_like.operations.retry.restage import ran_locally
from seml_like.results.runs import read_metric
from seml_like.store.failures import load_batch_failures, load_failures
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
    settled_before = context.now() - context.settings.liveness.grace_seconds

    @cache
    def breaker_of(batch_id: int) -> CircuitBreaker:
        return CircuitBreaker(batch_id, *load_batch_failures(context.collection, batch_id))

    for failure in load_failures(context.collection, Selection.of_ids(dead)):
        experiment = failure.experiment
        decision = decide(failure, context.settings.retry, settled_before)
        is_due = isinstance(decision, Retry) and not ran_locally(experiment)
        is_due = is_due and breaker_of(experiment.batch_id or 0).objection(failure) is None
        # Another watcher may have staged it again since it was read.
        if is_due or isinstance(decision, Delay) or experiment.state not in DEAD:
            yield failure.id
