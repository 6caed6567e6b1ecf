"""A search for people to look at: as an Optuna study, and as the figures that the dashboard draws."""

import json
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import accumulate
from typing import Any, NamedTuple

import optuna

from seml_like.model.documents import Config
from seml_like.model.search import Trial
from seml_like.model.search_space import Dimension
from seml_like.model.selection import Selection
from seml_like.model.trials import Fate, SearchStatus, TrialResult
from seml_like.operations.context import Context
from seml_like.operations.search.sampling import as_optuna_trial, distribution_of, new_study, quiet_optuna
from seml_like.operations.search.status import read_searches

_LEAST_FOR_IMPORTANCES = 10


class TrialReport(NamedTuple):
    ids: list[int]  # empty if the program refused its config
    parameters: Config  # by dotted name
    fate: Fate
    value: float | None  # the objective, once it is MEASURED
    ended: datetime | None


@dataclass(frozen=True)
class SearchReport:
    status: SearchStatus
    trials: list[TrialReport]  # in the order in which they ended, and then those that have not
    best_so_far: list[float | None]  # after each of them
    importances: dict[str, float]  # the largest first, with a sum of 1; empty while there are few results


def report_searches(context: Context, selection: Selection) -> list[SearchReport]:
    return [report_search(status) for status in read_searches(context, selection)]


def report_search(status: SearchStatus) -> SearchReport:
    problem = status.search.request.problem
    trials = [
        TrialReport(
            ids=list(trial.ids),
            parameters=problem.parameters(trial.point),
            fate=result.fate,
            value=result.value if result.fate is Fate.MEASURED else None,
            ended=None if result.fate is Fate.RUNNING else _end_of(trial, status),
        )
        for trial, result in zip(status.search.trials, status.results, strict=True)
    ]
    trials.sort(key=lambda trial: trial.ended or datetime.max)
    pick = min if problem.goal.minimize else max

    def better(best: float | None, value: float | None) -> float | None:
        return pick((each for each in (best, value) if each is not None), default=None)

    best_so_far = list(accumulate((trial.value for trial in trials), better))
    return SearchReport(status, trials, best_so_far, _importances(status))


def _end_of(trial: Trial, status: SearchStatus) -> datetime | None:
    times = (status.runs[number].stop_time for number in trial.ids if number in status.runs)
    return max(filter(None, times), default=None)


def _importances(status: SearchStatus) -> dict[str, float]:
    """How much each parameter matters, by PED-ANOVA. That needs only an order, so stopped and bad trials count."""
    sign = 1 if status.search.goal.minimize else -1
    scores = [_score(result, sign) for result in status.results]
    order = sorted(set(filter(None, scores)))
    if sum(score is not None for score in scores) < _LEAST_FOR_IMPORTANCES or len(order) < 2:
        return {}
    ranks = {score: rank for rank, score in enumerate(order)}
    ranked = [
        TrialResult(Fate.MEASURED, sign * ranks[score]) if score else TrialResult(Fate.SILENT) for score in scores
    ]
    with quiet_optuna():
        study = as_study(replace(status, results=ranked))
        evaluator = optuna.importance.PedAnovaImportanceEvaluator()
        importances = optuna.importance.get_param_importances(study, evaluator=evaluator)
    return {name: float(share) for name, share in importances.items()}


def _score(result: TrialResult, sign: int) -> tuple[float, ...] | None:
    """Sorts the best trial first. None if it has nothing to say."""
    tiers = {Fate.MEASURED: 0, Fate.STOPPED: 1, Fate.BAD: 2}
    return (tiers[result.fate], -result.step, sign * (result.value or 0)) if result.fate in tiers else None


def as_study(status: SearchStatus) -> optuna.Study:
    """A copy in memory. The attribute `ids` of each trial names its experiments."""
    space = status.search.request.problem.space
    labels = {dimension.label: _labels(dimension) for dimension in space}
    distributions = {dimension.label: distribution_of(dimension, labels[dimension.label]) for dimension in space}
    with quiet_optuna():
        study = new_study(status.search.goal.minimize)
    for trial, result in zip(status.search.trials, status.results, strict=True):
        pairs = zip(distributions, trial.point, strict=True)
        parameters = {name: labels[name][int(number)] if labels[name] else number for name, number in pairs}
        study.add_trial(as_optuna_trial(result, parameters, distributions, {"ids": list(trial.ids)}))
    return study


def _labels(dimension: Dimension) -> list[Any]:
    """The options as Optuna's choices. Unless all are plain and distinct (1 equals True), they become JSON."""
    options = dimension.options
    are_plain = all(option is None or type(option) in (bool, int, float, str) for option in options)
    if are_plain and len(set(options)) == len(options):
        return list(options)
    return [json.dumps(option, default=repr) for option in options]
