"""Asks Optuna for points. The study is built anew from the trials each time, and thrown away."""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from random import Random

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.exceptions import ExperimentalWarning
from optuna.trial import FrozenTrial, TrialState, create_trial

from seml_like.model.search import Trial
from seml_like.model.search_space import Dimension, Point, UsedPoints
from seml_like.model.trials import Fate, SearchStatus, TrialResult

# TPE sets the best 25 trials against the rest, of which the latest stand for all. Its time grows with their number.
_BEST_KEPT, _LATEST_KEPT = 100, 900
_ASKS_FOR_A_NEW_POINT = 3


def suggest(status: SearchStatus, count: int) -> list[Point]:
    """So many points that the search has not had, or as many as are left. The same history gives the same ones."""
    search, request = status.search, status.search.request
    space = request.problem.space
    # With one seed for all rounds, a sampler that has too few results to learn from would repeat itself.
    random = Random(f"{request.seed}/{request.key}/{len(search.trials)}")
    used = UsedPoints(space, [trial.point for trial in search.trials])
    points: list[Point] = []
    with quiet_optuna():
        asked = _ask_tpe(status, random.getrandbits(32)) if request.sampler == "tpe" and space else iter(())
        while len(points) < count and not used.are_all:
            offers = (point for _, point in zip(range(_ASKS_FOR_A_NEW_POINT), asked, strict=False))
            point = next(filter(used.allows, offers), None) or used.draw_unused(random)
            if point is None:
                break
            used.add(point)
            points.append(point)
    return points


def _ask_tpe(status: SearchStatus, seed: int) -> Iterator[Point]:
    """Each point stays a running trial of the study, which keeps the next ones away from it."""
    space = status.search.request.problem.space
    distributions = {dimension.name: distribution_of(dimension) for dimension in space}
    sampler = optuna.samplers.TPESampler(seed=seed, multivariate=True, constant_liar=True)
    study = new_study(status.search.goal.minimize, sampler)
    for trial, result in _history(status):
        study.add_trial(as_optuna_trial(result, dict(zip(distributions, trial.point, strict=True)), distributions))
    while True:
        asked = study.ask(distributions).params
        yield tuple(asked[dimension.name] for dimension in space)


def _history(status: SearchStatus) -> list[tuple[Trial, TrialResult]]:
    pairs = zip(status.search.trials, status.results, strict=True)
    telling = [(trial, result) for trial, result in pairs if result.fate is not Fate.SILENT]
    older = [pair for pair in telling[:-_LATEST_KEPT] if pair[1].fate is Fate.MEASURED]
    older.sort(key=lambda pair: pair[1].value or 0, reverse=not status.search.goal.minimize)
    return older[:_BEST_KEPT] + telling[-_LATEST_KEPT:]


def distribution_of(dimension: Dimension, labels: Iterable[str | float | bool | None] = ()) -> BaseDistribution:
    """The dimension for Optuna. A choice is among the indices of its options, unless `labels` are given."""
    if dimension.type == "choice":
        return CategoricalDistribution(list(labels) or range(len(dimension.options)))
    if dimension.is_discrete:
        return IntDistribution(int(dimension.low), int(dimension.high))
    return FloatDistribution(dimension.low, dimension.high, log=dimension.type == "loguniform")


def as_optuna_trial(
    result: TrialResult,
    parameters: dict[str, object],
    distributions: dict[str, BaseDistribution],
    attributes: dict[str, object] | None = None,
) -> FrozenTrial:
    """The trial for Optuna. A bad one is pruned, not failed: TPE would ignore that, and go back to its region."""
    states = {Fate.MEASURED: TrialState.COMPLETE, Fate.RUNNING: TrialState.RUNNING, Fate.SILENT: TrialState.FAIL}
    at_rung = {int(result.step): result.value} if result.fate is Fate.STOPPED and result.value is not None else {}
    return create_trial(
        state=states.get(result.fate, TrialState.PRUNED),
        value=result.value if result.fate is Fate.MEASURED else None,
        params=parameters,
        distributions=distributions,
        intermediate_values=at_rung,
        user_attrs=attributes,
    )


def new_study(minimize: bool, sampler: optuna.samplers.BaseSampler | None = None) -> optuna.Study:
    return optuna.create_study(sampler=sampler, direction="minimize" if minimize else "maximize")


@contextmanager
def quiet_optuna() -> Iterator[None]:
    """Silences Optuna, which logs each new study, and in version 4 calls the sampler's options experimental."""
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ExperimentalWarning)
            yield
    finally:
        optuna.logging.set_verbosity(verbosity)
