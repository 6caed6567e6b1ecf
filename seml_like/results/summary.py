"""Which config is best over seeds."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from seml_like.model.errors import UsageError
from seml_like.model.selection import Selection
from seml_like.results.goals import choose_goals, possible_metrics
from seml_like.results.groups import FLAGS, as_configs, group_runs, parameters_shown, statistic_columns
from seml_like.results.runs import as_names, find_parameter, find_repetitions, load_runs
from seml_like.store.connection.connect import MongoCollection

if TYPE_CHECKING:
    from pandas import DataFrame


def summary_frame(
    collection: MongoCollection,
    selection: Selection,
    metric: str | Sequence[str],
    by: str | Sequence[str] | None,
    over: str | Sequence[str],
    minimize: bool,
) -> "DataFrame":
    import pandas as pd

    if not as_names(metric) or not as_names(over):
        raise UsageError("summarize needs at least one metric, and one parameter to average over.")
    runs = load_runs(collection, selection, possible_metrics(as_names(metric)))
    goals = choose_goals(runs, as_names(metric), minimize)
    metrics, over = [goal.metric for goal in goals if goal.metric], find_repetitions(as_names(over), runs)
    if by is None:
        runs, columns = as_configs(runs, over)
    else:
        columns = [find_parameter(name, runs) for name in as_names(by)]
    each_metric = len(metrics) > 1 or not isinstance(metric, str)
    groups = group_runs(runs, metrics, columns, over, goals[0].minimize)
    columns = parameters_shown(groups, columns) if by is None else columns
    rows = [group.row(each_metric) for group in groups]
    flags = [name for name in FLAGS if name == "after_signal" or any(row[name] for row in rows)]
    statistics = statistic_columns(metrics, each_metric)
    return pd.DataFrame(rows, columns=[*columns, *statistics, "missing_seeds", "mixed_code", *flags])
