"""The table's filter language, such as `failed lr>=1e-5 layers=[64, 64] dataset="cifar 10"`.

A filter chooses among the rows as they are shown, so it never changes a mean. A report has no server, and runs
web/filter.js in place of this. tests/dashboard/filter_cases.json holds the two to the same answers.
"""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TypeVar

from seml_like.dashboard.table import Cell, CellOf, Column
from seml_like.model.errors import UsageError

T = TypeVar("T")

LONGEST_FILTER = 2000

_OPERATORS = ("=", "!=", "<", "<=", ">", ">=", "~")
_SIGNS = "=!<>~"
_NUMBER = re.compile(r"[+-]?(([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]+)?|inf)")
_KINDS_BY_PRECEDENCE = ("parameter", "fixed", "result", "logged", "fact")


@dataclass(frozen=True)
class Condition:
    column: str | None  # None for a bare word, which is looked for in every column
    operator: str
    text: str


@dataclass(frozen=True)
class _Token:
    text: str
    is_operator: bool = False


def parse_filter(text: str, columns: Sequence[Column]) -> list[Condition]:
    if len(text) > LONGEST_FILTER:
        raise UsageError(f"A filter can have at most {LONGEST_FILTER} characters.")
    tokens, conditions = list(_tokens(text)), []
    while tokens:
        word = tokens.pop(0)
        if word.is_operator:
            raise UsageError(f"'{word.text}' needs a name before it.")
        if not tokens or not tokens[0].is_operator:
            conditions.append(Condition(None, "~", word.text))
            continue
        operator = tokens.pop(0).text
        if not tokens or tokens[0].is_operator:
            raise UsageError(f"'{word.text}{operator}' needs a value after it.")
        conditions.append(_condition(_find_column(word.text, columns), operator, tokens.pop(0).text))
    return conditions


def _condition(column: str, operator: str, text: str) -> Condition:
    operator = "=" if operator == "==" else operator
    if operator not in _OPERATORS:
        raise UsageError(f"'{operator}' is not an operator. Use one of {' '.join(_OPERATORS)}.")
    if operator[0] in "<>" and math.isnan(read_number(text)):
        raise UsageError(f"'{operator}' needs a number, not '{text}'.")
    return Condition(column, operator, text)


def _tokens(text: str) -> Iterator[_Token]:
    rest = re.sub("[\u201c\u201d]", '"', text).strip()
    while rest:
        if rest[0] in _SIGNS:
            end = len(rest) - len(rest.lstrip(_SIGNS))
            yield _Token(rest[:end], is_operator=True)
        elif rest[0] in "\"'":
            end = rest.find(rest[0], 1) + 1
            if not end:
                raise UsageError(f"The quote {rest[0]} is not closed.")
            yield _Token(rest[1 : end - 1])
        else:
            end = _end_of_word(rest)
            yield _Token(rest[:end])
        rest = rest[end:].lstrip()


def _end_of_word(text: str) -> int:
    depth = 0
    for index, character in enumerate(text):
        depth += (character in "[({") - (character in "])}")
        if depth <= 0 and (character.isspace() or character in _SIGNS):
            return index
    if depth > 0:
        raise UsageError(f"A bracket in '{text}' is not closed.")
    return len(text)


def _find_column(name: str, columns: Sequence[Column]) -> str:
    """The user's own names win: with a parameter called `batch`, ours is `run.batch`."""
    ranked = sorted(columns, key=lambda column: _KINDS_BY_PRECEDENCE.index(column.kind))
    spellings = [(column.key, column.key) for column in ranked]
    spellings += [(spelling, column.key) for column in ranked for spelling in (_short(column), column.label)]
    found = [key for spelling, key in spellings if spelling == name]
    found += [key for spelling, key in spellings if spelling.lower() == name.lower()]
    if not found:
        known = list(dict.fromkeys(_short(column) for column in ranked if column.kind != "fixed"))
        raise UsageError(f"No column is called '{name}'. Use one of {', '.join(known[:30])}.")
    return found[0]


def _short(column: Column) -> str:
    return column.key.split(".", 1)[-1]


@lru_cache(maxsize=1000)
def read_number(text: str) -> float:
    """The number in the text, or NaN if it is none."""
    return float(text) if _NUMBER.fullmatch(text.lower()) else math.nan


def rows_matching(
    rows: Iterable[T], conditions: Sequence[Condition], columns: Sequence[Column], cells_in: Callable[[str], CellOf[T]]
) -> list[T]:
    """The rows that pass, in order. It goes column by column, so no cell is worked out that is not needed."""
    left = list(rows)
    for condition in conditions:
        failing = left
        for key in [condition.column] if condition.column else _columns_that_may_hold(condition.text, columns):
            cell_of_row = cells_in(key)
            failing = [row for row in failing if not cell_matches(cell_of_row(row), condition)]
        dropped = set(failing)
        left = [row for row in left if row not in dropped]
    return left


def _columns_that_may_hold(word: str, columns: Sequence[Column]) -> list[str]:
    """The columns to look for a bare word in. In a fixed parameter it would match every row."""
    may_be_in_number = set(word.lower()) <= set("0123456789.e+-nanif")
    kinds = ("parameter", "fact", "result", "logged") if may_be_in_number else ("parameter", "fact")
    return [column.key for column in columns if column.kind in kinds]


def cell_matches(cell: Cell | None, condition: Condition) -> bool:
    if cell is None:
        return condition.operator == "!="
    if cell.choices:
        each = all if condition.operator == "!=" else any
        return each(cell_matches(choice, condition) for choice in cell.choices)
    if condition.operator == "!=":
        return not _equals(cell, condition.text)
    return _holds(cell, condition.operator, condition.text)


def _holds(cell: Cell, operator: str, text: str) -> bool:
    if operator == "~":
        return _plain(text) in _plain(cell.text)
    if _equals(cell, text):
        return operator.endswith("=")
    if cell.number is None or operator == "=":
        return False
    return cell.number < read_number(text) if operator.startswith("<") else cell.number > read_number(text)


def _equals(cell: Cell, text: str) -> bool:
    """Whether the cell has this value. A number equals both its exact value and the one that the table shows."""
    wanted = read_number(text)
    if cell.number is not None and not math.isnan(wanted):
        return wanted in (cell.number, read_number(cell.text))
    return _plain(cell.text) == _plain(text)


@lru_cache(maxsize=1000)
def _plain(text: str) -> str:
    """The text in a form to compare: with no case, and in a list with no spaces or quotes."""
    lowered = text.lower()
    if lowered.startswith(("[", "(", "{")):
        return re.sub(r"""[\s"']""", "", lowered).replace("(", "[").replace(")", "]")
    return "null" if lowered == "none" else lowered
