"""Draws blocks as text and as HTML."""

import re
from collections.abc import Iterable
from textwrap import wrap
from typing import TYPE_CHECKING

from seml_like.views.blocks import Block, Kind, Line, Table

if TYPE_CHECKING:
    from rich.text import Text

_STATE_STYLES = {
    "PENDING": "yellow",
    "RUNNING": "cyan",
    "COMPLETED": "green",
    "FAILED": "red",
    "KILLED": "red",
    "INTERRUPTED": "magenta",
}
_PREFIXES = {Kind.WARNING: "Warning: ", Kind.ERROR: "Error: "}
_CONTROL = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_GAP = "  "
_LEAST_WRAPPED_WIDTH = 20


def plain(text: object) -> str:
    """The text without control characters. Stored text must not be able to drive the terminal."""
    return _CONTROL.sub("", str(text))


def line_text(line: Line) -> str:
    return _PREFIXES.get(line.kind, "") + plain(line.text)


def table_lines(table: Table, width: int | None = None) -> list[str]:
    """The table as aligned lines. With a `width`, the last column is wrapped to fit, if that leaves it some room.

    rich's tables would take minutes over the 100,000 rows that `status --each` can have.
    """
    rows = [[" ".join(_cell_text(cell).splitlines()) for cell in row] for row in (table.columns, *table.rows)]
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    indent = sum(widths[:-1]) + len(_GAP) * len(widths[:-1])
    room = (width or 0) - indent
    lines = []
    for *cells, last in rows:
        first, *rest = wrap(last, room) if _LEAST_WRAPPED_WIDTH <= room < _width(last) else [last]
        padded = zip((*cells, first), table.columns, widths, strict=True)
        lines.append(_GAP.join(_padded(cell, size, name in table.right) for cell, name, size in padded).rstrip())
        lines += [" " * indent + more for more in rest]
    return lines


def _width(text: str) -> int:
    """How many columns of a terminal the text takes."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _padded(cell: str, width: int, to_the_right: bool) -> str:
    padding = " " * (width - _width(cell))
    return padding + cell if to_the_right else cell + padding


def rich_table(table: Table, width: int | None = None) -> "Text":
    """The table's lines in colour, for a terminal."""
    from rich.text import Text

    lines = table_lines(table, width)
    text = Text("\n".join(lines))
    text.stylize("bold", 0, len(lines[0]))
    for state, style in _STATE_STYLES.items():
        text.highlight_regex(rf"\b{state}\b", style)
    return text


def as_text(blocks: Iterable[Block]) -> str:
    return "\n".join(line_text(block) if isinstance(block, Line) else "\n".join(table_lines(block)) for block in blocks)


def as_html(blocks: Iterable[Block]) -> str:
    return "\n".join(_line_html(block) if isinstance(block, Line) else _table_html(block) for block in blocks)


def _cell_text(cell: object) -> str:
    return "" if cell is None else plain(cell)


def _escaped(text: str) -> str:
    import html  # only notebooks need it, and every command imports this module

    return html.escape(text)


def _line_html(line: Line) -> str:
    return f"<pre>{_escaped(line_text(line))}</pre>" if line.text else ""


def _table_html(table: Table) -> str:
    sides = ["right" if column in table.right else "left" for column in table.columns]

    def row(tag: str, cells: Iterable[object]) -> str:
        texts = (_escaped(_cell_text(cell)) for cell in cells)
        drawn = (f'<{tag} style="text-align: {side}">{text}</{tag}>' for side, text in zip(sides, texts, strict=True))
        return f"<tr>{''.join(drawn)}</tr>"

    # Jupyter would otherwise read the text between two dollar signs as a formula.
    classes = "tex2jax_ignore mathjax_ignore"
    body = "".join(row("td", cells) for cells in table.rows)
    return f'<table class="{classes}"><thead>{row("th", table.columns)}</thead><tbody>{body}</tbody></table>'
