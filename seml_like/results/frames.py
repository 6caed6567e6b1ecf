"""Results, metrics and attempts as DataFrames."""

from collections.abc import Sequence
from dataclasses import fields
from importlib.util import find_spec
from itertools import chain
from typing import TYPE_CHECKING

from seml_like.model.documents import Document
from seml_like.model.errors import SemlLikeError
from seml_like.model.selection import Selection
from seml_like.results.attempts import AttemptRow, load_attempts
from seml_like.results.groups import DOUBTS
from seml_like.results.loading import table_columns, table_row
from seml_like.results.metrics import read_series
from seml_like.results.runs import PROGRAM, Run, as_names, as_text, find_parameter, load_runs, parameter_names
from seml_like.store.connection.connect import MongoCollection

if TYPE_CHECKING:
    from pandas import DataFrame


def results_frame(documents: list[Document]) -> "DataFrame":
    import pandas as pd

    return pd.DataFrame(table_columns(documents) or list(map(table_row, documents)))


def with_origins(frame: "DataFrame", runs: Sequence[Run]) -> "DataFrame":
    """Adds the column `program` if the rows differ in that, and each flag that some row has."""
    columns: dict[str, dict[int, object]] = {}
    programs = {run.id: run.parameters.get(PROGRAM) for run in runs}
    if len(set(programs.values())) > 1:
        columns[PROGRAM] = programs
    for doubt in DOUBTS:
        if any(getattr(run, doubt) for run in runs):
            columns[doubt] = {run.id: getattr(run, doubt) for run in runs}
    return frame if frame.empty else frame.assign(**{name: frame["_id"].map(by_id) for name, by_id in columns.items()})


def metrics_frame(
    collection: MongoCollection,
    selection: Selection,
    names: str | Sequence[str] | None,
    config: bool | str | Sequence[str] = False,
) -> "DataFrame":
    import numpy as np
    import pandas as pd

    unsorted = read_series(collection, selection, [names] if isinstance(names, str) else names)
    series = sorted(unsorted, key=lambda each: (each.id, each.name))
    lengths = [len(each.values) for each in series]
    points = pd.DataFrame(
        {
            "id": np.repeat(np.array([each.id for each in series], np.int64), lengths),
            "name": np.repeat(np.array([each.name for each in series], object), lengths),
            "step": pd.Series(list(chain.from_iterable(each.steps for each in series))),
            "value": pd.Series(list(chain.from_iterable(each.values for each in series))),
            "time": pd.DatetimeIndex(list(chain.from_iterable(each.times for each in series))),
        }
    )
    if config is False or not series:
        return points
    return points.join(_config_frame(load_runs(collection, selection), config), on="id")


def _config_frame(runs: Sequence[Run], wanted: bool | str | Sequence[str]) -> "DataFrame":
    """The parameters by id. What cannot be grouped by, such as a list, becomes text."""
    import pandas as pd

    def cell(value: object) -> object:
        return value if value is None or isinstance(value, str | int | float) else as_text(value)

    if isinstance(wanted, bool):
        names = parameter_names(runs)
    else:
        names = [find_parameter(name, runs) for name in as_names(wanted)]
    columns = {name: [cell(run.parameters.get(name)) for run in runs] for name in names}
    return pd.DataFrame(columns, index=[run.id for run in runs])


def attempts_frame(collection: MongoCollection, selection: Selection) -> "DataFrame":
    import pandas as pd

    rows = list(map(vars, load_attempts(collection, selection)))
    return pd.DataFrame(rows, columns=[field.name for field in fields(AttemptRow)])


def require_pandas() -> None:
    if find_spec("pandas") is None:
        raise SemlLikeError(
            "A DataFrame needs pandas, which comes with seml-like's `notebook` extra. "
            'Run `pip install ".[notebook]"` in the seml-like folder, or `pip install pandas`.'
        )
