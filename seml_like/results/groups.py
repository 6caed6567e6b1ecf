"""Runs that differ only in their seed, and how far their mean can be trusted."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from seml_like.model.documents import Config
from seml_like.model.states import State
from seml_like.results.runs import (
    PARENT,
    Run,
    as_names,
    as_text,
    comparable,
    display,
    key_of,
    rank_key,
    varying_parameters,
)
from seml_like.util.text import id_ranges

_STATISTICS = ("mean", "std", "count")
# Why the result of a run may mislead.
DOUBTS = ("after_signal", "resumed_other_code", "outdated_parent")
# What both a run and a group say of themselves. A table has the column only if some row needs it.
FLAGS = (*DOUBTS, "tags")


class Score(NamedTuple):
    mean: float
    std: float  # of the sample; NaN for a single run
    runs: int

    @classmethod
    def of(cls, values: Sequence[float]) -> "Score":
        if not values:
            return cls(math.nan, math.nan, 0)
        mean = sum(values) / len(values)
        spread = math.hypot(*(value - mean for value in values))
        return cls(mean, spread / math.sqrt(len(values) - 1 or math.nan), len(values))


@dataclass(frozen=True, slots=True)
class Group:
    parameters: Config
    ids: list[int]  # of the runs that have a value
    scores: dict[str, Score]  # by metric; the first ranks it
    missing_seeds: list[Any]  # each is a list if several parameters are averaged over
    mixed_code: bool
    after_signal: list[int]  # the ids of the runs that returned after the scheduler's signal
    resumed_other_code: list[int]  # and of those that went on from a checkpoint that other code wrote
    outdated_parent: list[int]  # and of those whose parent has been reset or rerun since
    tags: list[str]  # of any of its runs

    @property
    def score(self) -> Score:
        return next(iter(self.scores.values()))

    @property
    def mean(self) -> float:
        return self.score.mean

    @property
    def std(self) -> float:
        return self.score.std

    def row(self, each_metric: bool = False) -> Config:
        row = self.parameters | dict(zip(_STATISTICS, self.score, strict=True))
        for metric, score in self.scores.items() if each_metric else ():
            row |= zip(statistic_columns([metric], each_metric), score, strict=True)
        return row | {name: getattr(self, name) for name in ("missing_seeds", "mixed_code", "ids", *FLAGS)}


def statistic_columns(metrics: Sequence[str], each_metric: bool) -> list[str]:
    return [f"{metric}.{name}" for metric in metrics for name in _STATISTICS] if each_metric else list(_STATISTICS)


def parameters_shown(groups: Sequence[Group], by: Sequence[str]) -> list[str]:
    """Those of `by` that some group has. The others belong to configs with no value yet, and would stay blank."""
    return [name for name in by if not groups or any(name in group.parameters for group in groups)]


def remarks(group: Group, over: str) -> list[str]:
    """Why the group's mean may mislead, in a few words each. `over` is what the user calls a repetition."""
    said = ["mixed code"] if group.mixed_code else []
    if group.missing_seeds:
        said.append(f"no {over} {', '.join(map(display, group.missing_seeds))}")
    for doubt in DOUBTS:
        if ids := getattr(group, doubt):
            said.append(f"{doubt.replace('_', ' ')}: {id_ranges(ids, most=4)}")
    return said


def as_configs(runs: Sequence[Run], over: str | Sequence[str]) -> tuple[list[Run], list[str]]:
    """The runs without what merely follows `over`, such as a folder named after it, and the names to group them by.

    A parameter can follow it in one config and be set in another, so each config is judged by its own runs.
    """
    over = as_names(over)
    following: dict[int, frozenset[str]] = {}
    for twins in _twins(runs, over, lambda run: run.code or run.batch):
        following |= dict.fromkeys((run.id for run in twins), _following(twins, over))
    elsewhere = frozenset[str]().union(*set(following.values()))
    dropped = {run.id: following[run.id] if run.id in following else _unset(run, elsewhere) for run in runs}
    if len({run.code for run in runs}) > 1:
        for twins in _twins(runs, over, lambda run: None):
            showing = _showing(twins, varying_parameters(twins), over)
            dropped |= {run.id: dropped[run.id] | showing for run in twins}
    configs = [_without(run, dropped[run.id]) for run in runs]
    return configs, [name for name in varying_parameters(configs) if name not in over]


def _twins(runs: Sequence[Run], over: Sequence[str], kind: Callable[[Run], Hashable]) -> list[list[Run]]:
    """The sets of runs of one kind that were written alike, and that each have another value of `over`."""
    alike = defaultdict(list)
    for run in runs:
        if run.written:
            names = sorted(run.written.keys() - over)
            alike[kind(run), tuple(names), key_of(run.written, names)].append(run)
    return [each for each in alike.values() if 1 < len(each) == len({key_of(run.parameters, over) for run in each})]


def _following(twins: Sequence[Run], over: Sequence[str]) -> frozenset[str]:
    """The parameters that merely follow `over`. A default can differ between batches, so there they must show it."""
    batches = defaultdict(list)
    for run in twins:
        batches[run.batch, run.parent_batch].append(run)
    names = {name for batch in batches.values() for name in varying_parameters(batch)}
    return frozenset(names.difference(over)) | _showing(twins, set(varying_parameters(twins)) - names, over)


def _showing(twins: Sequence[Run], names: Iterable[str], over: Sequence[str]) -> frozenset[str]:
    """Those of the names whose value shows that of `over` in each run."""
    others = set(names).difference(over)
    return frozenset(name for name in others for axis in over if all(_shows(run, name, axis) for run in twins))


def _shows(run: Run, name: str, over: str) -> bool:
    value, seed = run.parameters.get(name), run.parameters.get(over)
    if isinstance(value, float):  # 0.0 and 0.1 are not named after the seeds 0 and 1
        return value == seed
    return re.search(rf"(?<![1-9]){re.escape(as_text(seed))}(?![0-9])", as_text(value)) is not None


def _unset(run: Run, names: frozenset[str]) -> frozenset[str]:
    """Those of the names whose value the sweep file did not spell out."""
    return frozenset(name for name in names if key_of(run.written, [name]) != key_of(run.parameters, [name]))


def _without(run: Run, names: frozenset[str]) -> Run:
    if not names:
        return run
    return replace(run, parameters={name: value for name, value in run.parameters.items() if name not in names})


def _has_value(run: Run, metric: str) -> bool:
    return run.state == State.COMPLETED and not math.isnan(run.numbers.get(metric, math.nan))


def group_runs(
    runs: Sequence[Run], metric: str | Sequence[str], by: Sequence[str], over: str | Sequence[str], minimize: bool
) -> list[Group]:
    """The best by the first metric first. A run that has no value counts only as a missing seed."""
    metrics, over = as_names(metric), as_names(over)
    members = defaultdict(list)
    for run in runs:
        members[key_of(run.parameters, by)].append(run)
    seeds = {key: _seeds(group, over) for key, group in members.items()}
    uses = Counter(seed for own in seeds.values() for seed in own)
    # Groups that share a seed were meant to share them all. Seeds drawn for each run are expected nowhere else.
    sharing = {key for key, own in seeds.items() if any(uses[seed] > 1 for seed in own)}
    common = {seed: value for key in members if key in sharing for seed, value in seeds[key].items()}
    groups = [
        _summarize(valued, metrics, by, over, common if key in sharing else seeds[key])
        for key, group in members.items()
        if (valued := [run for run in group if any(_has_value(run, name) for name in metrics)])
    ]
    return sorted(groups, key=lambda group: rank_key(group.mean, minimize))


def _seeds(runs: Sequence[Run], over: Sequence[str]) -> dict[Hashable, Any]:
    """The repetitions that the runs stand for: the value of `over`, or a list if it is several parameters."""
    seeds: dict[Hashable, Any] = {}
    for run in runs:
        values = [run.parameters[name] for name in over if _tells_repetition(run, name, over)]
        if values:
            seeds[tuple(map(comparable, values))] = values if len(values) > 1 else values[0]
    return seeds


def _tells_repetition(run: Run, name: str, over: Sequence[str]) -> bool:
    """Whether the parameter says which repetition this is. A follower's drawn seed does not; its parent's does."""
    is_inherited = name not in run.written and PARENT + name in over and PARENT + name in run.parameters
    return name in run.parameters and not is_inherited


def _summarize(
    runs: list[Run], metrics: Sequence[str], by: Sequence[str], over: Sequence[str], expected: dict[Hashable, Any]
) -> Group:
    scored = {metric: [run for run in runs if _has_value(run, metric)] for metric in metrics}
    present = [_seeds(valued, over) for valued in scored.values() if valued]
    return Group(
        parameters={name: runs[0].parameters[name] for name in by if name in runs[0].parameters},
        ids=[run.id for run in runs],
        scores={metric: Score.of([float(run.numbers[metric]) for run in scored[metric]]) for metric in metrics},
        missing_seeds=[value for seed, value in expected.items() if any(seed not in seeds for seeds in present)],
        mixed_code=len({run.code for run in runs} - {None}) > 1,
        after_signal=[run.id for run in runs if run.after_signal],
        resumed_other_code=[run.id for run in runs if run.resumed_other_code],
        outdated_parent=[run.id for run in runs if run.outdated_parent],
        tags=sorted({tag for run in runs for tag in run.tags}),
    )
