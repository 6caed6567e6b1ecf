"""Finds the earlier experiments that lie in a search's space."""

from collections.abc import Iterable, Sequence
from typing import Any

from seml_like.model.documents import Config
from seml_like.model.search import Search, SearchProblem, Trial
from seml_like.model.search_space import Dimension, Point
from seml_like.sweep.identity import canonical_text
from seml_like.util.nesting import copied, place

_MOST_WARM_TRIALS = 5000


def warm_trials(searches: Sequence[Search], earlier: Iterable[tuple[int, Config]]) -> list[list[Trial]]:
    """For each search, the trials that these experiments make up and that it does not have yet.

    An experiment matches if its config, as its sweep gave it, is one that the search could give.
    """
    # By the names of a space and the text of a variant: the search and the variant that it stands for.
    places: dict[tuple[str, ...], dict[str, list[tuple[int, int]]]] = {}
    for index, search in enumerate(searches):
        problem = search.request.problem
        names = tuple(dimension.name for dimension in problem.space)
        for position, variant in enumerate(problem.variants):
            places.setdefault(names, {}).setdefault(_text_without(variant, names), []).append((index, position))
    found: list[dict[Point, dict[int, int]]] = [{} for _ in searches]
    for experiment_id, config in earlier:
        for names, variants in places.items():
            for index, position in variants.get(_text_without(config, names), ()):
                if (point := _point_of(config, searches[index].request.problem)) is not None:
                    found[index].setdefault(point, {})[position] = experiment_id
    return [_new_and_whole(search, points) for search, points in zip(searches, found, strict=True)]


def _new_and_whole(search: Search, points: dict[Point, dict[int, int]]) -> list[Trial]:
    known, size = {trial.point for trial in search.trials}, len(search.request.problem.variants)
    room = _MOST_WARM_TRIALS - sum(trial.is_warm for trial in search.trials)
    trials = [
        Trial(point, [ids[position] for position in range(size)], is_warm=True)
        for point, ids in points.items()
        if len(ids) == size and point not in known
    ]
    return trials[max(0, len(trials) - room) :]


def _text_without(config: Config, names: Iterable[str]) -> str:
    """The config with a blank in the place of each of these parameters."""
    blanked = copied(config)
    for name in names:
        *parents, key = name.split(".")
        place(blanked, parents, key, None)
    return canonical_text(blanked)


def _point_of(config: Config, problem: SearchProblem) -> Point | None:
    numbers = []
    for dimension in problem.space:
        value: Any = config
        for key in dimension.name.split("."):
            if not isinstance(value, dict) or key not in value:
                return None
            value = value[key]
        if (number := _number_of(value, dimension)) is None:
            return None
        numbers.append(number)
    return tuple(numbers)


def _number_of(value: Any, dimension: Dimension) -> float | None:
    if dimension.type == "choice":
        text = canonical_text({"": value})
        return next((at for at, option in enumerate(dimension.options) if canonical_text({"": option}) == text), None)
    has_its_type = type(value) is int or (type(value) is float and not dimension.is_discrete)
    return value if has_its_type and dimension.low <= value <= dimension.high else None
