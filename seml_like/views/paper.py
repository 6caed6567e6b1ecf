"""A ranking as a table for a paper: mean and standard deviation in one cell, and the best in bold."""

import math
import re
from collections.abc import Callable, Sequence
from statistics import median_low
from typing import NamedTuple

from seml_like.results.goals import Goal
from seml_like.results.groups import Score
from seml_like.results.ranking import Ranking
from seml_like.results.runs import display, short_names
from seml_like.views.render import plain

_LONGEST_TEXT = 200
_MOST_DECIMALS = 7
_LARGEST_PLAIN = 1e7

_GREEK = "alpha beta gamma delta epsilon zeta eta theta kappa lambda mu nu xi pi rho sigma tau phi chi psi omega"
_LATEX_CHARACTERS = str.maketrans(
    {
        **{character: f"\\{character}" for character in "#$%&_{}"},
        # At the start of a row, these would be read as an option of the line before it.
        **{character: f"{{{character}}}" for character in "[*"},
        **{letter: f"$\\{name}$" for letter, name in zip("αβγδεζηθκλμνξπρστφχψω", _GREEK.split(), strict=True)},
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "`": r"\textasciigrave{}",
        "'": r"\textquotesingle{}",
        '"': r'\texttt{"}',
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)
_LATEX_SYMBOLS = {"±": r"$\pm$", "↑": r"$\uparrow$", "↓": r"$\downarrow$", "∞": r"$\infty$", "-": "$-$"}


class Column(NamedTuple):
    cells: list[str]  # the heading first, all in the table's markup
    right: bool


class Markup(NamedTuple):
    escape: Callable[[str], str]  # for users' text
    symbols: Callable[[str], str]  # for our numbers and arrows
    bold: str  # a template
    layout: Callable[[Sequence[Column]], str]


def table(ranking: Ranking, parameters: Sequence[str], markup: Markup) -> str:
    names = short_names([*parameters, *ranking.metrics])

    def text(value: object) -> str:
        return markup.escape(plain(display(value, _LONGEST_TEXT)))

    columns = []
    for name in parameters if parameters or ranking.over else ["id"]:
        cells = [text(row[name]) if name in row else "" for row in ranking.rows]
        is_numeric = all(isinstance(row.get(name, 0), int | float) for row in ranking.rows)
        columns.append(Column([text(names.get(name, name)), *cells], is_numeric))
    scores = {metric: _scores(ranking, metric) for metric in ranking.metrics}
    for goal in ranking.goals:
        if goal.metric:
            heading = f"{text(names[goal.metric])} {markup.symbols('↓' if goal.minimize else '↑')}"
            columns.append(Column([heading, *_score_cells(scores[goal.metric], goal, markup)], right=True))
    counts = [sorted({score.runs for score in row} - {0}) for row in zip(*scores.values(), strict=True)]
    if len(set().union(*counts)) > 1:
        columns.append(Column(["runs", *("/".join(map(str, row)) for row in counts)], right=True))
    return markup.layout(columns)


def _scores(ranking: Ranking, metric: str) -> list[Score]:
    if ranking.over:
        return [group.scores[metric] for group in ranking.groups]
    return [Score.of([float(row[metric])] if metric in row else []) for row in ranking.rows]


def _score_cells(scores: Sequence[Score], goal: Goal, markup: Markup) -> list[str]:
    means = [score.mean for score in scores if not math.isnan(score.mean)]
    best = min(means, default=None) if goal.minimize else max(means, default=None)
    decimals = _decimals(scores)
    cells = []
    for score in scores:
        numbers = [score.mean, score.std] if math.isfinite(score.std) else [score.mean]
        cell = markup.symbols(" ± ".join(_number(number, decimals) for number in numbers)) if score.runs else ""
        cells.append(markup.bold % cell if score.mean == best else cell)
    return cells


def _decimals(scores: Sequence[Score]) -> int | None:
    """How many a column needs for two digits of its usual deviation, or else four of its usual mean.

    None if its numbers are so small that they need an exponent.
    """

    def for_digits(digits: int, numbers: Sequence[float]) -> int | None:
        sizes = [abs(number) for number in numbers if number and math.isfinite(number)]
        return digits - 1 - math.floor(math.log10(median_low(sizes))) if sizes else None

    means = [score.mean for score in scores]
    for_mean = for_digits(4, means) or 0
    if for_mean > _MOST_DECIMALS:
        return None
    for_std = for_digits(2, [score.std for score in scores])
    if for_std is None and all(mean.is_integer() for mean in means if math.isfinite(mean)):
        return 0
    # A deviation that is only rounding noise must not add digits, nor a large one take all of the mean's.
    return max(0, for_mean if for_std is None else min(max(for_std, for_mean - 2), for_mean + 2))


def _number(value: float, decimals: int | None) -> str:
    if not math.isfinite(value):
        return str(value).replace("inf", "∞").replace("nan", "NaN")
    return f"{value:.2e}" if decimals is None or abs(value) >= _LARGEST_PLAIN else f"{value:.{decimals}f}"


def _aligned(columns: Sequence[Column]) -> list[tuple[str, ...]]:
    """The rows, padded so that the source can be read and edited."""
    padded = []
    for cells, right in columns:
        width = max(3, *map(len, cells))
        padded.append([cell.rjust(width) if right else cell.ljust(width) for cell in cells])
    return list(zip(*padded, strict=True))


def _latex_text(text: str) -> str:
    return re.sub(r"-(?=-)", "-{}", text.translate(_LATEX_CHARACTERS))


def _latex_symbols(text: str) -> str:
    return re.sub(r"[±↑↓∞]|(?<!e)-", lambda symbol: _LATEX_SYMBOLS[symbol[0]], text)


def _booktabs(columns: Sequence[Column]) -> str:
    heading, *rows = (" & ".join(row) + r" \\" for row in _aligned(columns))
    sides = "".join("r" if column.right else "l" for column in columns)
    lines = [rf"\begin{{tabular}}{{{sides}}}", r"\toprule", heading, r"\midrule", *rows, r"\bottomrule"]
    return "\n".join([*lines, r"\end{tabular}"])


def _markdown_text(text: str) -> str:
    """Escapes text for Markdown. An underscore between letters or digits is no emphasis, and stays."""
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)


def _pipe_table(columns: Sequence[Column]) -> str:
    heading, *rows = _aligned(columns)
    dashes = ("-" * (len(cell) - 1) for cell in heading)
    rule = [f"{line}:" if column.right else f":{line}" for line, column in zip(dashes, columns, strict=True)]
    return "\n".join(f"| {' | '.join(row)} |" for row in (heading, rule, *rows))


LATEX = Markup(_latex_text, _latex_symbols, r"\textbf{%s}", _booktabs)
MARKDOWN = Markup(_markdown_text, str, "**%s**", _pipe_table)
