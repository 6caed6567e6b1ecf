"""Which runs are the seeds of one config, as `results --over seed` has it."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from seml_like.model.states import State
from seml_like.results.groups import as_configs, group_runs
from seml_like.results.runs import SEED, Run, comparable, find_repetitions, key_of, varying_parameters


@dataclass(frozen=True, slots=True)
class Config:
    ids: Sequence[int]
    over: Sequence[str]  # the seed, and in a follower that of its parent
    seeds_never_added: Sequence[Any]  # that other configs have


@dataclass(frozen=True)
class Grouping:
    """Which runs belong together. It holds for as long as no experiment is added, deleted or given another config."""

    varying: Sequence[str]
    by: Sequence[str]  # those of them that tell configs apart
    fixed: Mapping[str, Any]
    configs: Mapping[int, Config]  # by lowest id


def find_grouping(runs: Sequence[Run]) -> Grouping:
    varying = varying_parameters(runs)
    first = runs[0].parameters if runs else {}
    fixed = {name: first[name] for name in first if name not in varying}
    over = find_repetitions([SEED], runs)
    configs, by = as_configs(runs, over)
    members = defaultdict(list)
    for run in configs:
        members[key_of(run.parameters, by)].append(run)
    lacking = _seeds_never_added(list(members.values()), by, over)
    found = {
        own[0].id: Config([run.id for run in own], over, lacking.get(_seeds(own, over), ())) for own in members.values()
    }
    return Grouping(varying, by, fixed, found)


def _seeds_never_added(
    configs: Sequence[Sequence[Run]], by: Sequence[str], over: Sequence[str]
) -> dict[frozenset[Hashable], Sequence[Any]]:
    """For each set of seeds, those that `results` would miss in such a config even if all of its runs completed.

    That depends only on the seeds, so two configs stand for all that have the same. A group for each of 50,000
    configs would take more memory than the table.
    """
    uses = Counter(seed for runs in configs for seed in _seeds(runs, over))
    samples: dict[frozenset[Hashable], list[Sequence[Run]]] = defaultdict(list)
    for runs in configs:
        seeds = _seeds(runs, over)
        if any(uses[seed] > 1 for seed in seeds) and len(samples[seeds]) < 2:
            samples[seeds].append(runs)
    done = {"done": 0.0}
    chosen = [run for alike in samples.values() for runs in alike for run in runs]
    as_if = [replace(run, state=State.COMPLETED, numbers=done) for run in chosen]
    missing = {group.ids[0]: group.missing_seeds for group in group_runs(as_if, "done", by, over, False)}
    return {seeds: missing[alike[0][0].id] for seeds, alike in samples.items()}


def _seeds(runs: Sequence[Run], over: Sequence[str]) -> frozenset[Hashable]:
    return frozenset(
        (name, comparable(run.parameters[name])) for run in runs for name in over if name in run.parameters
    )
