"""What each leaf will expand to: checked and counted against the limits before any config is built."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from seml_like.sweep.distributions import SEED_REMEDY, check_definition, check_enough_integers, grid_length, is_seed
from seml_like.sweep.levels import Level, Parameter, leaves
from seml_like.sweep.limits import MAX_EXPERIMENTS, MAX_VALUES
from seml_like.sweep.source import Source, shown
from seml_like.util.nesting import REMOVE, prefixes


@dataclass(frozen=True, slots=True)
class Plan:
    """One leaf. The parameters of an axis advance together."""

    axes: list[list[Parameter]]
    fixed: list[Parameter]
    random: list[Parameter]
    samples: int
    seed: int | None
    count: int
    # Names that are a dotted prefix of another parameter's name.
    outer_names: frozenset[str]

    def in_order(self) -> list[Parameter]:
        """The parameters as they are put into a config: where names overlap, later ones win."""
        return [*(parameter for axis in self.axes for parameter in axis), *self.fixed, *self.random]


def make_plans(tree: Mapping[Any, Any], source: Source, draws: bool = True) -> list[Plan]:
    """A plan for each leaf. `draws` is false if a search is to choose from the `random` blocks."""
    plans = []
    sizes = _Sizes(source)
    experiments, values = 0, 0.0
    for leaf in leaves(tree, source):
        size = sum(map(sizes.__getitem__, leaf.parameters.values()))
        plan = _plan(leaf, source, draws)
        experiments += plan.count
        # A leaf draws its samples even if its grid is empty.
        values += min(max(plan.count, plan.samples, 1), MAX_EXPERIMENTS) * size
        if experiments > MAX_EXPERIMENTS or plan.samples > MAX_EXPERIMENTS or values > MAX_VALUES:
            raise _too_large(leaf, plan, max(experiments, plan.samples), source)
        plans.append(plan)
    return plans


def _too_large(leaf: Level, plan: Plan, experiments: int, source: Source) -> Exception:
    factors = {axis[0].key: grid_length(axis[0].definition) for axis in plan.axes}
    if "samples" in leaf.random_settings:
        factors[leaf.random_settings["samples"].key] = plan.samples
    amount = f"at least {min(experiments, 10**18):,} experiments"
    excess = (
        f"{amount}; the limit is {MAX_EXPERIMENTS:,}"
        if experiments > MAX_EXPERIMENTS
        else f"{amount}, which together pass the limit of {MAX_VALUES:,} values"
    )
    return source.error(
        max(factors, key=factors.__getitem__, default=leaf.key),
        f"The sweep has {excess}. Use fewer values, sample with `random`, or split the sweep.",
    )


class _Sizes(dict[Parameter, float]):
    """How many values a parameter adds to an average config. Each is checked when a leaf first uses it.

    A definition that every leaf replaces is never checked, as in seml.
    """

    def __init__(self, source: Source) -> None:
        self._source = source

    def __missing__(self, parameter: Parameter) -> float:
        if parameter.block != "fixed":
            check_definition(parameter, self._source)
        written = _written_values(parameter)
        self[parameter] = sum(self._size(value, parameter) for value in written) / len(written) if written else 1
        return self[parameter]

    def _size(self, value: Any, parameter: Parameter) -> int:
        if value is REMOVE:
            raise self._source.error(
                parameter.key,
                f"'{parameter.name}' has !remove inside a list, where it removes nothing. "
                "Write `NAME: !remove` in a sub-config's block.",
            )
        inner = value.values() if isinstance(value, dict) else value if isinstance(value, (list, tuple)) else ()
        return 1 + sum(self._size(item, parameter) for item in inner)


def _written_values(parameter: Parameter) -> Sequence[Any]:
    """The values that the file spells out. Empty for the types that compute numbers."""
    return [parameter.definition] if parameter.block == "fixed" else parameter.definition.get("options", ())


def _plan(leaf: Level, source: Source, draws: bool) -> Plan:
    axes = _axes(leaf.block("grid"), source)
    samples, seed = _random_settings(leaf, source)
    for parameter in leaf.block("random") if draws else ():
        check_enough_integers(parameter, samples, source)
    count = math.prod(grid_length(axis[0].definition) for axis in axes) * samples
    overlaps = list(_overlaps(leaf.parameters))
    outer_names = frozenset(outer.name for outer, _ in overlaps)
    plan = Plan(axes, leaf.block("fixed"), leaf.block("random"), samples, seed, count, outer_names)
    if draws:
        _note_correlation(leaf, plan, source)
    if overlaps:
        _note_lost_overrides(plan, overlaps, source)
    return plan


def _axes(grid: list[Parameter], source: Source) -> list[list[Parameter]]:
    axes: dict[object, list[Parameter]] = {}
    for parameter in grid:
        axis = axes.setdefault(parameter.definition.get("zip_id", parameter), [])
        axis.append(parameter)
        length, expected = grid_length(parameter.definition), grid_length(axis[0].definition)
        if length != expected:
            raise source.error(
                parameter.key,
                f"'{parameter.name}' has {length:,} values, but shares its zip_id with '{axis[0].name}' "
                f"({source.where(axis[0].key)}), which has {expected:,}. Give them equally many.",
            )
        if length == 0:
            source.notice(parameter.key, f"'{parameter.name}' has no values, so its grid gives no experiments.")
    return list(axes.values())


def _random_settings(leaf: Level, source: Source) -> tuple[int, int | None]:
    samples, seed = leaf.random_settings.get("samples"), leaf.random_settings.get("seed")
    if samples is None:
        return 1, None
    if type(samples.definition) is not int or samples.definition < 0:
        raise source.error(samples.key, f"samples is {shown(samples.definition)}. Make it a whole number, such as 10.")
    if samples.definition == 0:
        source.notice(samples.key, "samples is 0, which gives no experiments.")
    if seed and not is_seed(seed.definition):
        raise source.error(seed.key, f"The seed of `random` is {shown(seed.definition)}. Make it {SEED_REMEDY}.")
    return samples.definition, seed.definition if seed else None


def _note_correlation(leaf: Level, plan: Plan, source: Source) -> None:
    definitions = [parameter.definition for parameter in plan.random]
    if plan.seed is not None and sum("seed" not in given and given["type"] != "choice" for given in definitions) > 1:
        source.notice(
            leaf.random_settings["seed"].key,
            "Every random number parameter restarts from this seed, as in seml, so their draws are correlated. "
            "To make them independent, give each parameter a different `seed` of its own.",
        )


def _overlaps(parameters: dict[str, Parameter]) -> Iterator[tuple[Parameter, Parameter]]:
    for name, inner in parameters.items():
        for prefix in prefixes(name):
            if prefix in parameters:
                yield parameters[prefix], inner


def _note_lost_overrides(plan: Plan, overlaps: list[tuple[Parameter, Parameter]], source: Source) -> None:
    position = {parameter: index for index, parameter in enumerate(plan.in_order())}
    for outer, inner in overlaps:
        loser, winner = sorted((outer, inner), key=position.__getitem__)
        path = inner.name.removeprefix(f"{outer.name}.").split(".")
        if loser.depth > winner.depth and any(_occupies(value, path) for value in _written_values(outer) or [0]):
            source.notice(
                loser.key,
                f"The inherited {winner.block} '{winner.name}' overwrites what '{loser.name}' sets, as in seml. "
                f"To prevent that, add `{winner.name}: !remove` to this sub-config.",
            )


def _occupies(value: Any, path: list[str]) -> bool:
    """Whether the value and something set at `path` inside it cannot both be kept."""
    if not path or not isinstance(value, dict):
        return True
    return path[0] in value and _occupies(value[path[0]], path[1:])
