"""The table of runs or configs. Cells carry their text, so that the filter and the page agree on what is shown."""

import json
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from numbers import Integral, Real
from operator import itemgetter
from typing import Any, Literal, TypeVar

from seml_like.results.runs import as_text

T = TypeVar("T")

_LONGEST_TEXT = 200
_LARGEST_EXACT_INTEGER = 2**53  # in JavaScript
_SPARSE = {"sparse": True}  # not sent to the page when empty


@dataclass(frozen=True)
class Column:
    """Keys start with `config.`, `result.`, `metrics.` (the last logged value) or `run.`.

    The page knows `run.id`, `run.state`, `run.cause`, `run.node`, `run.tag` and `run.batch`.
    """

    key: str
    label: str
    kind: Literal["parameter", "fixed", "result", "logged", "fact"]
    shown: bool = True  # until the user chooses columns
    minimize: bool = False
    averaged: bool = False  # a parameter, such as the seed, in which the runs of one config differ
    cell: "Cell | None" = field(default=None, metadata=_SPARSE)  # of a fixed parameter, which no row repeats


@dataclass(slots=True)  # not frozen, which would triple the time to make one: a sort makes 100,000
class Cell:
    text: str
    number: float | None = None
    provisional: bool = field(default=False, metadata=_SPARSE)  # of no completed run, so it cannot be the best
    spread: str = field(default="", metadata=_SPARSE)  # the standard deviation of a mean
    remark: str = field(default="", metadata=_SPARSE)  # about this number alone, such as the seeds that it lacks
    choices: Sequence["Cell"] = field(default=(), metadata=_SPARSE)  # such as tags: a filter may match any of them
    value: object = field(default=None, metadata={"sent": False})


CellOf = Callable[[T], Cell | None]  # one column, by row


@dataclass(frozen=True)
class Row:
    key: str  # a run's id, or `g` and the lowest id of a config's runs
    cells: Mapping[str, Cell]  # by column key; what the run lacks is left out
    remarks: Sequence[str] = ()


@dataclass(frozen=True)
class Page:
    rows: Sequence[Row]
    total: int


def cell_of(value: object) -> Cell:
    if isinstance(value, bool) or not isinstance(value, Real):
        text = _as_text(value)
        return Cell(text if len(text) <= _LONGEST_TEXT else text[: _LONGEST_TEXT - 1] + "…", value=value)
    if isinstance(value, Integral):
        return Cell(
            as_text(value)[:_LONGEST_TEXT],
            int(value) if abs(int(value)) < _LARGEST_EXACT_INTEGER else None,
            value=value,
        )
    number = float(value)
    text = f"{number:.6g}"
    # Six digits, unless that would turn a parameter such as 0.9999999 into a round number.
    if abs(number) < 1e5 and float(text).is_integer() and not number.is_integer():
        text = repr(number)
    return Cell(text, number, value=number)


def _as_text(value: object) -> str:
    """The value as text: JSON where that can say it, since a filter is typed as the sweep file was."""
    if isinstance(value, list | tuple | dict | bool | None):
        with suppress(TypeError, ValueError):
            return json.dumps(value, ensure_ascii=False, default=str)
    return as_text(value)


def measured_cell(number: float, provisional: bool = False) -> Cell:
    """The cell of a result. Trailing zeros stay, so that the digits of a column line up."""
    if isinstance(number, int) or not abs(number) < 1e4:
        cell = cell_of(number)
        return Cell(cell.text, cell.number, provisional, value=number)
    return Cell(f"{number:#.5g}", float(number), provisional, value=number)


def cell_of_each(values: Sequence[object]) -> Cell:
    choices = list({cell.text: cell for cell in map(cell_of, values)}.values())
    return Cell(", ".join(cell.text for cell in choices), choices=choices, value=list(values))


def tier(cell: Cell | None) -> int:
    """The cell's rank in either direction: settled values, provisional ones, NaN, and then nothing."""
    if cell is None or cell.text == "null":
        return 3
    if cell.number is not None and math.isnan(cell.number):
        return 2
    return int(cell.provisional)


def sort_key(cell: Cell | None) -> tuple[Any, ...]:
    return _value_key(None if cell is None else cell.value)


def _value_key(value: object) -> tuple[Any, ...]:
    if isinstance(value, float | Real) and value == value:
        return 0, value
    if isinstance(value, list | tuple):
        return 1, [_value_key(item) for item in value]
    return 2, as_text(value)


def sorted_rows(rows: Iterable[T], cell_of_row: CellOf[T], descending: bool) -> list[T]:
    """Rows that tie keep their order. No cell is held on to, as there may be 100,000."""
    places = [(sort_key(cell := cell_of_row(row)), tier(cell), row) for row in rows]
    places.sort(key=itemgetter(0), reverse=descending)
    places.sort(key=itemgetter(1))
    return [row for _, _, row in places]
