"""The table that `results` prints."""

import math
from collections import Counter
from collections.abc import Sequence, Set
from dataclasses import dataclass, field, replace

from seml_like.model.documents import Config
from seml_like.model.errors import UsageError
from seml_like.model.hydra_groups import unmarked
from seml_like.model.selection import Selection
from seml_like.model.states import State
from seml_like.results.goals import Goal as Goal
from seml_like.results.goals import choose_goal as choose_goal
from seml_like.results.goals import choose_goals, possible_metrics
from seml_like.results.groups import FLAGS, Group, as_configs, group_runs, parameters_shown, statistic_columns
from seml_like.results.record import load_record
from seml_like.results.runs import (
    PROGRAM,
    Run,
    find_repetitions,
    has_metric,
    load_runs,
    number_names,
    parameters_of,
    rank_key,
    varying_parameters,
)
from seml_like.store.connection.connect import MongoCollection
from seml_like.store.searches import load_searches
from seml_like.util.nesting import flatten


@dataclass(frozen=True)
class Ranking:
    goals: list[Goal]  # the first decides the order
    parameters: list[str] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    rows: list[Config] = field(default_factory=list)  # the best first; a row lacks the columns that its run lacks
    groups: list[Group] = field(default_factory=list)  # what the rows were made from, if they are means
    over: list[str] = field(default_factory=list)
    best_config: Config | None = None  # None unless the first row has a value
    code_versions: int = 0  # among the completed runs of one program
    best_overrides: Config | None = None  # for a Hydra app, what the sweep gave that row, by dotted names

    @property
    def goal(self) -> Goal:
        return self.goals[0]

    @property
    def metrics(self) -> list[str]:
        return [goal.metric for goal in self.goals if goal.metric]


def rank(
    collection: MongoCollection,
    selection: Selection,
    metrics: Sequence[str],
    over: Sequence[str],
    *,
    minimize: bool,
    guess_direction: bool = False,
) -> Ranking:
    """The selected experiments, or with `over` their configs, best first. The names are as the user gave them."""
    # A mean needs the unfinished runs too, to tell which seeds it lacks.
    selection = selection if over else selection.with_default_states(State.COMPLETED)
    searched = None if metrics else goal_of_searches(collection, selection)
    runs = load_runs(collection, selection, searched.metric if searched else possible_metrics(metrics))
    if not runs or (over and all(run.state != State.COMPLETED for run in runs)):
        return Ranking([Goal(next(iter(metrics), None), minimize)])
    if searched and searched.metric and has_metric(searched.metric, runs):
        goals = [choose_goal(runs, searched.metric, minimize or searched.minimize)]
    else:
        goals = choose_goals(runs, metrics, minimize, guess_direction)
    ranking = rank_groups(runs, goals, over) if over else rank_runs(runs, goals)
    if searched and over:
        ranking = _whole_trials_first(ranking)
    return _with_best_config(collection, replace(ranking, code_versions=_code_versions(runs)), runs)


def _code_versions(runs: Sequence[Run]) -> int:
    versions = {(run.parameters.get(PROGRAM), run.code) for run in runs if run.code and run.state == State.COMPLETED}
    return max(Counter(program for program, _ in versions).values(), default=0)


def goal_of_searches(collection: MongoCollection, selection: Selection) -> Goal | None:
    """What the searches of the selected batches optimize, if they agree."""
    searches = load_searches(collection, Selection(batches=selection.batches))
    goals = {Goal(search.goal.metric, search.goal.minimize) for search in searches}
    return goals.pop() if len(goals) == 1 else None


def repetitions_of_searches(collection: MongoCollection, selection: Selection) -> list[str]:
    """What the searches average over, if whole batches are selected and the searches agree."""
    named = {search.goal.over for search in load_searches(collection, selection)}
    return list(named.pop()) if len(named) == 1 else []


def _whole_trials_first(ranking: Ranking) -> Ranking:
    """Puts last the trials that have lost a seed, which may have been their worst. A search ignores them too."""
    pairs = sorted(zip(ranking.groups, ranking.rows, strict=True), key=lambda pair: bool(pair[0].missing_seeds))
    return replace(ranking, groups=[group for group, _ in pairs], rows=[row for _, row in pairs])


def rank_runs(runs: Sequence[Run], goals: list[Goal]) -> Ranking:
    parameters, metrics = varying_parameters(runs), [goal.metric for goal in goals if goal.metric]
    others = [name for name in number_names(runs) if name.startswith("result") and name not in metrics]
    columns = ["id", "status", *parameters, *metrics, *others, *FLAGS]
    rows = []
    for run in sorted(runs, key=lambda run: rank_key(run.numbers.get(goals[0].metric or ""), goals[0].minimize)):
        flags = {name: getattr(run, name) for name in FLAGS}
        cells = {"id": run.id, "status": run.state, **run.parameters, **run.numbers, **flags}
        rows.append({column: cells[column] for column in columns if column in cells})
    return Ranking(goals, parameters, columns, rows)


def rank_groups(runs: Sequence[Run], goals: list[Goal], over: Sequence[str]) -> Ranking:
    metrics = [goal.metric for goal in goals if goal.metric]
    if not metrics:
        raise UsageError("These experiments return and log no number, so there is nothing to average; drop --over.")
    over = find_repetitions(over, runs)
    configs, parameters = as_configs(runs, over)
    groups = group_runs(configs, metrics, parameters, over, goals[0].minimize)
    parameters = parameters_shown(groups, parameters)
    each_metric = len(metrics) > 1
    columns = [*parameters, *statistic_columns(metrics, each_metric), "missing_seeds", "mixed_code", "ids", *FLAGS]
    return Ranking(goals, parameters, columns, [group.row(each_metric) for group in groups], groups, over)


def _with_best_config(collection: MongoCollection, ranking: Ranking, runs: Sequence[Run]) -> Ranking:
    """Adds the whole config of the first row. That of a mean lacks what was averaged over, and what follows it."""
    score = "mean" if ranking.over else ranking.goal.metric or ""
    if not ranking.rows or math.isnan(ranking.rows[0].get(score, math.nan)):
        return ranking
    ids = ranking.groups[0].ids if ranking.over else [ranking.rows[0]["id"]]
    best = load_record(collection, ids[0])
    members = set(ids)
    alike = [run for run in runs if run.id in members]
    repeated = {*ranking.over, *varying_parameters(alike)}
    ranking = replace(ranking, best_config=_only(best.config, parameters_of(best.config).keys() - repeated))
    if best.argument_style != "hydra":
        return ranking
    # The composed config does not say which groups were chosen, and Hydra refuses their keys as overrides.
    given = {unmarked(name): value for name, value in flatten(best.config_unresolved).items()}
    overrides = {name: value for name, value in given.items() if f"config.{name.replace('+', '')}" not in repeated}
    return replace(ranking, best_overrides=overrides)


def _only(config: Config, names: Set[str], path: str = "config") -> Config:
    """The nested config with only the leaves that have these dotted names."""
    kept = {}
    for key, value in config.items():
        if isinstance(value, dict):
            if (inner := _only(value, names, f"{path}.{key}")) or not value:
                kept[key] = inner
        elif f"{path}.{key}" in names:
            kept[key] = value
    return kept
