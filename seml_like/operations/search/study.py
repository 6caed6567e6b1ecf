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
from seml_like.model.trials import Fate, Finding, Standing
from seml_like.operations.context import Context
from seml_like.operations.search.sampling import as_optuna_trial, distribution_of, new_study, quiet_optuna
from seml_like.operations.search.standing import read_standings

_LEAST_FOR_IMPORTANCES = 10


class TrialReport(NamedTuple):
    ids: list[int]  # empty if the program refused its config
    parameters: Config  # by dotted name
    fate: Fate
    value: float | None  # the objective, once it is MEASURED
    ended: datetime | None


@dataclass(frozen=True)
class SearchReport:
    standing: Standing
    trials: list[TrialReport]  # in the order in which they ended, and then those that have not
    best_so_far: list[float | None]  # after each of them
    importances: dict[str, float]  # the largest first, with a sum of 1; empty while there are few results


def report_searches(context: Context, selection: Selection) -> list[SearchReport]:
    return [report_search(standing) for standing in read_standings(context, selection)]


def report_search(standing: Standing) -> SearchReport:
    problem = standing.search.request.problem
    trials = [
        TrialReport(
            ids=list(trial.ids),
            parameters=problem.parameters(trial.point),
            fate=finding.fate,
            value=finding.value if finding.fate is Fate.MEASURED else None,
            ended=None if finding.fate is Fate.RUNNING else _end_of(trial, standing),
        )
        for trial, finding in zip(standing.search.trials, standing.findings, strict=True)
    ]
    trials.sort(key=lambda trial: trial.ended or datetime.max)
    pick = min if problem.goal.minimize else max

    def better(best: float | None, value: float | None) -> float | None:
        return pick((each for each in (best, value) if each is not None), default=None)

    best_so_far = list(accumulate((trial.value for trial in trials), better))
    return SearchReport(standing, trials, best_so_far, _importances(standing))


def _end_of(trial: Trial, standing: Standing) -> datetime | None:
    times = (standing.runs[number].stop_time for number in trial.ids if number in standing.runs)
    return max(filter(None, times), default=None)


def _importances(standing: Standing) -> dict[str, float]:
    """By PED-ANOVA, which needs no scikit-learn and only the order of the trials, so stopped and bad ones count too."""
    sign = 1 if standing.search.goal.minimize else -1
    scores = [_score(finding, sign) for finding in standing.findings]
    order = sorted(set(filter(None, scores)))
    if sum(score is not None for score in scores) < _LEAST_FOR_IMPORTANCES or len(order) < 2:
        return {}
    ranks = {score: rank for rank, score in enumerate(order)}
    ranked = [Finding(Fate.MEASURED, sign * ranks[score]) if score else Finding(Fate.SILENT) for score in scores]
    with quiet_optuna():
        study = as_study(replace(standing, findings=ranked))
        evaluator = optuna.importance.PedAnovaImportanceEvaluator()
        importances = optuna.importance.get_param_importances(study, evaluator=evaluator)
    return {name: float(share) for name, share in importances.items()}


def _score(finding: Finding, sign: int) -> tuple[float, ...] | None:
    """Sorts the best trial first. None if it has nothing to say."""
    tiers = {Fate.MEASURED: 0, Fate.STOPPED: 1, Fate.BAD: 2}
    return (tiers[finding.fate], -finding.step, sign * (finding.value or 0)) if finding.fate in tiers else None


def as_study(standing: Standing) -> optuna.Study:
    """A copy in memory. The attribute `ids` of each trial names its experiments."""
    space = standing.search.request.problem.space
    labels = {dimension.label: _labels(dimension) for dimension in space}
    distributions = {dimension.label: distribution_of(dimension, labels[dimension.label]) for dimension in space}
    with quiet_optuna():
        study = new_study(standing.search.goal.minimize)
    for trial, finding in zip(standing.search.trials, standing.findings, strict=True):
        pairs = zip(distributions, trial.point, strict=True)
        parameters = {name: labels[name][int(number)] if labels[name] else number for name, number in pairs}
        study.add_trial(as_optuna_trial(finding, parameters, distributions, {"ids": list(trial.ids)}))
    return study


def _labels(dimension: Dimension) -> list[Any]:
    """Optuna takes only plain values as choices, and holds 1 and True to be one. Others are shown as JSON."""
    options = dimension.options
    are_plain = all(option is None or type(option) in (bool, int, float, str) for option in options)
    if are_plain and len(set(options)) == len(options):
        return list(options)
    return [json.dumps(option, default=repr) for option in options]
