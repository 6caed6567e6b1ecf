"""The ranking that `results` shows."""

from collections.abc import Iterator, Sequence
from typing import Any

from seml_like.model.documents import Json
from seml_like.model.errors import UsageError
from seml_like.model.states import State
from seml_like.results.groups import FLAGS, remarks, statistic_columns
from seml_like.results.ranking import Ranking
from seml_like.results.runs import display, is_parameter, key_of, lower_is_better, short_names
from seml_like.util.text import counted, id_ranges
from seml_like.values.encode import encode
from seml_like.views import paper
from seml_like.views.blocks import Block, Line, Table, message, warning

FORMATS = ("latex", "markdown", "config")

_EXPLANATIONS = {
    "after_signal": "the run or its parent returned after being told to end, so it may have stopped early.",
    "resumed_other_code": "the run or its parent went on from other code's checkpoint. `rerun` starts it afresh.",
    "outdated_parent": "the run built on a parent that has been reset or rerun since. `rerun` it too.",
}


def as_json(collection: str, over: str | None, ranking: Ranking) -> Json:
    return {
        "collection": collection,
        "metric": ranking.goal.metric,
        "minimize": ranking.goal.minimize,
        "over": over,
        "rows": [{column: encode(cell) for column, cell in row.items()} for row in ranking.rows],
        "metrics": [vars(goal) for goal in ranking.goals if goal.metric],
        "best_config": encode(ranking.best_config),
    }


def useful_columns(ranking: Ranking) -> list[str]:
    """The ranking's columns, without a flag that no row has."""
    return [name for name in ranking.columns if name not in FLAGS or _is_raised(name, ranking)]


def formatted(shown: Ranking, form: str) -> str:
    """The ranking in one of the `FORMATS`."""
    if form == "config":
        from seml_like.views.best_config import as_fixed_block

        if shown.best_config is None:
            raise UsageError("No selected experiment has a value to rank by, so there is no best config.")
        return as_fixed_block(shown.best_config if shown.best_overrides is None else shown.best_overrides)
    return paper.table(shown, _varying(shown), paper.LATEX if form == "latex" else paper.MARKDOWN) if shown.rows else ""


def as_blocks(collection: str, over: str | None, shown: Ranking, total: int, text: str | None) -> list[Block]:
    """The ranking with its notes. `text` takes the table's place, and the notes then become warnings."""
    if not total:
        return [message(f"No experiment has a result to show. `seml-like {collection} status` shows their states.")]
    notes = _notes(shown, over)
    blocks: list[Block] = [message(_caption(shown, over, total))]
    if text is None:
        blocks.append(_groups_table(shown, notes) if over else _runs_table(shown, notes))
    else:
        blocks.append(Line(text))
        blocks += [warning(f"Row {number}: {note}.") for number, note in enumerate(notes, 1) if note]
    return [*blocks, *map(message, _footnotes(shown))]


def _is_raised(flag: str, ranking: Ranking) -> bool:
    return any(row[flag] for row in ranking.rows)


def _varying(shown: Ranking) -> list[str]:
    """The parameters that tell the rows apart. The others vary only among experiments that are not shown."""
    return [name for name in shown.parameters if len({key_of(row, [name]) for row in shown.rows}) > 1]


def _caption(shown: Ranking, over: str | None, total: int) -> str:
    goal = shown.goal
    seems_reversed = lower_is_better(goal.metric or "") and not goal.minimize
    what = counted(total, "config" if over else "experiment")
    if len(shown.rows) < total:
        what = f"{'First' if seems_reversed else 'Best'} {len(shown.rows)} of {what}"
    if goal.metric is None:
        return f"{what}, by id, as there is no number to rank by."
    by = f"mean {goal.metric} over {over}" if over else goal.metric
    hint = " Add --minimize if lower is better." if seems_reversed else ""
    return f"{what}, by {by}, {'lowest' if goal.minimize else 'highest'} first.{hint}"


def _notes(shown: Ranking, over: str | None) -> list[str]:
    """For each row, why it may mislead."""
    if over:
        return ["; ".join(remarks(group, over)) for group in shown.groups]
    return ["; ".join(flag.replace("_", " ") for flag in _EXPLANATIONS if row[flag]) for row in shown.rows]


def _footnotes(shown: Ranking) -> Iterator[str]:
    names, varying = short_names(shown.parameters), _varying(shown)
    first = shown.rows[0] if shown.rows else {}
    if shared := [f"{names[name]}={display(first[name])}" for name in names if name in first and name not in varying]:
        yield f"In every row: {', '.join(shared)}."
    if shown.code_versions > 1:
        yield f"These were run with {shown.code_versions} versions of the code. `diff` compares two experiments."
    for flag, explanation in _EXPLANATIONS.items():
        if _is_raised(flag, shown):
            yield f"{flag.replace('_', ' ')}: {explanation}"


def _runs_table(shown: Ranking, notes: Sequence[str]) -> Table:
    status = ["status"] if any(row["status"] != State.COMPLETED for row in shown.rows) else []
    return _table(["id", *status, *_varying(shown), *shown.metrics], shown.rows, notes)


def _groups_table(shown: Ranking, notes: Sequence[str]) -> Table:
    each_metric = len(shown.metrics) > 1
    rows = [{**row, "ids": id_ranges(row["ids"], most=4)} for row in shown.rows]
    columns = []
    for metric in shown.metrics:
        mean, std, count = statistic_columns([metric], each_metric)
        columns += [mean, std, count] if any(row[count] != row["count"] for row in rows) else [mean, std]
        for row in rows:
            if row[count] < 2:
                del row[std]
            if row[count] == 0:
                del row[mean]
    return _table([*_varying(shown), *columns, "count", "ids"], rows, notes)


def _table(columns: list[str], rows: list[Json], notes: Sequence[str]) -> Table:
    names = short_names(columns)
    numeric = [names[name] for name in columns if all(isinstance(row.get(name, 0), int | float) for row in rows)]
    cells = [[_cell(name, row[name]) if name in row else None for name in columns] for row in rows]
    headings = list(names.values())
    for heading, texts in (("tags", [",".join(row["tags"]) for row in rows]), ("note", notes)):
        if any(texts):
            headings.append(heading)
            cells = [[*own, text] for own, text in zip(cells, texts, strict=True)]
    return Table(headings, cells, right=numeric)


def _cell(column: str, value: Any) -> str:
    """A value as text. Measurements keep their trailing zeros, so that their digits line up."""
    if isinstance(value, float) and not is_parameter(column):
        is_std = column.rpartition(".")[2] == "std"
        if is_std and 99 < value < 100_000:
            return f"{value:.0f}"
        return f"{value:#.{2 if is_std else 5}g}".removesuffix(".")
    return display(value)
