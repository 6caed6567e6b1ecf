"""From plans to searches: one for each grid point of each leaf, apart from the axes that are averaged."""

import hashlib
import math
import secrets
from collections.abc import Iterator, Mapping
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

from seml_like.model.documents import Document
from seml_like.model.errors import did_you_mean
from seml_like.model.hydra_groups import unmarked
from seml_like.model.search import Goal, SearchProblem, SearchRequest
from seml_like.model.search_space import Dimension
from seml_like.sweep.building import Config, build_configs
from seml_like.sweep.distributions import grid_length
from seml_like.sweep.identity import canonical_text
from seml_like.sweep.levels import Parameter
from seml_like.sweep.plan import Plan
from seml_like.sweep.source import Source
from seml_like.util.nesting import copied, flatten, place, prefixes

MAX_SEARCHES = 1000
# The trials of a search share one document.
MAX_TRIALS, MAX_TRIAL_NUMBERS = 50_000, 400_000
# Optuna computes with floats, which hold no larger integer exactly.
_LARGEST_INTEGER = 2**53


def plan_searches(
    block: Document, plans: list[Plan], overrides: Mapping[str, Any], source: Source
) -> list[SearchRequest]:
    """The searches that the sweep asks for. `block` is `seml.search`, as `read_search` returns it."""
    if find_spec("optuna") is None:
        raise source.error("seml.search", "A search needs Optuna. Install it: pip install 'seml-like[search]'")
    if not any(plan.random and plan.count for plan in plans):
        raise source.error(
            "seml.search", "There is nothing to search. Add a `random` block with `samples` and a parameter."
        )
    goal = Goal(block["metric"], block["minimize"], tuple(block["over"]))
    requests: dict[str, SearchRequest] = {}
    for plan in plans:
        seeds = (block["seed"], plan.seed, secrets.randbelow(2**32))
        seed = next(seed for seed in seeds if seed is not None)
        for problem in _problems(goal, plan, overrides, source):
            key = _key(problem)
            requests[key] = SearchRequest(key, problem, "", plan.samples, block["parallel"], block["sampler"], seed)
            if len(requests) > MAX_SEARCHES:
                raise source.error(
                    "seml.search",
                    f"Each grid point gets its own search, and the limit is {MAX_SEARCHES:,}. "
                    "Move parameters from `grid` to `random`, or average over them with `over`.",
                )
    return _labelled(list(requests.values()))


def example_configs(requests: list[SearchRequest]) -> list[Config]:
    """Configs that show the program every option, so that a mistake in one is found at `add`. They are not run."""
    configs = []
    for request in requests:
        space = request.problem.space
        for turn in range(max([1, *(len(dimension.options) for dimension in space)])):
            point = tuple(turn % len(each.options) if each.options else each.low for each in space)
            configs += request.problem.configs(point)
    return configs


def _problems(goal: Goal, plan: Plan, overrides: Mapping[str, Any], source: Source) -> Iterator[SearchProblem]:
    if not plan.count:
        return
    space = [_dimension(parameter, source) for parameter in plan.random if _is_searched(parameter, overrides, source)]
    averaged = _averaged_axes(goal, plan, source)
    others = [axis for axis in plan.axes if axis not in averaged]
    # The averaged axes go last, so that the variants of one grid point follow each other.
    configs = build_configs([replace(plan, axes=others + averaged, random=[], samples=1)], None)
    size = math.prod(grid_length(axis[0].definition) for axis in averaged)
    if plan.samples > MAX_TRIALS or plan.samples * (len(space) + size) > MAX_TRIAL_NUMBERS:
        most = min(MAX_TRIALS, MAX_TRIAL_NUMBERS // (len(space) + size))
        raise source.error("seml.search", f"This search can have {most:,} trials, which is the limit. Lower samples.")
    for start in range(0, len(configs), size):
        variants = _overridden(configs[start : start + size], overrides)
        yield SearchProblem(goal, sorted(space, key=lambda dimension: dimension.name), variants)


def _overridden(variants: list[Config], overrides: Mapping[str, Any]) -> list[Config]:
    for name, value in overrides.items():
        *parents, key = name.split(".")
        for variant in variants:
            place(variant, parents, key, copied(value))
    return list({canonical_text(variant): variant for variant in variants}.values())


def _is_searched(parameter: Parameter, overrides: Mapping[str, Any], source: Source) -> bool:
    """Whether the parameter is in the space. An override fixes it, which takes it out."""
    for name in overrides:
        if name in prefixes(parameter.name) or parameter.name in prefixes(name):
            raise source.error(
                parameter.key, f"The override '{name}' overlaps '{parameter.name}'. Override it by exactly that name."
            )
    return parameter.name not in overrides


def _dimension(parameter: Parameter, source: Source) -> Dimension:
    given, kind = parameter.definition, parameter.definition["type"]
    if kind == "choice":
        options = list({canonical_text({"": option}): option for option in given["options"]}.values())
        return Dimension(parameter.name, kind, 0, len(options) - 1, options)
    if kind in ("uniform", "loguniform"):
        low, high = sorted((float(given["min"]), float(given["max"])))
        return Dimension(parameter.name, kind, low, high)
    if max(abs(given["min"]), abs(given["max"])) > _LARGEST_INTEGER:
        raise source.error(parameter.key, f"A search takes integers up to 2**53. Narrow '{parameter.name}'.")
    return Dimension(parameter.name, kind, int(given["min"]), int(given["max"]) - 1)


def _averaged_axes(goal: Goal, plan: Plan, source: Source) -> list[list[Parameter]]:
    names = [parameter.name for axis in plan.axes for parameter in axis]
    for name in goal.over:
        if name not in names:
            raise source.error(
                "seml.search.over",
                f"'{name}' is not under `grid` in every sub-config, so it cannot be averaged over."
                f"{did_you_mean(name, names)} Add `{name}: {{type: choice, options: [1, 2, 3]}}` under `grid`.",
            )
    return [axis for axis in plan.axes if any(parameter.name in goal.over for parameter in axis)]


def _key(problem: SearchProblem) -> str:
    space = [[each.name, each.type, each.low, each.high, list(each.options)] for each in problem.space]
    variants = sorted(map(canonical_text, problem.variants))
    text = canonical_text({"goal": problem.goal, "space": space, "variants": variants})
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _labelled(requests: list[SearchRequest]) -> list[SearchRequest]:
    """Names each search by the parameters in which it differs from another."""
    settings = [flatten(request.problem.variants[0]) for request in requests]
    texts = [{name: canonical_text({"": value}) for name, value in each.items()} for each in settings]
    names = dict.fromkeys(name for each in texts for name in each)
    varying = [name for name in names if len({each.get(name) for each in texts}) > 1]
    labels = [", ".join(f"{unmarked(name)}={each[name]}" for name in varying if name in each) for each in settings]
    return [replace(request, label=label) for request, label in zip(requests, labels, strict=True)]
