"""Printing and prompts. Reports go to stdout; messages and progress go to stderr."""

import json
import math
import sys
from collections.abc import Iterable
from datetime import datetime
from typing import TYPE_CHECKING, Any

from seml_like.model.errors import SemlLikeError, UsageError
from seml_like.model.problems import Problem
from seml_like.views.blocks import Block, Kind, Line, Table, warning
from seml_like.views.render import line_text, rich_table, table_lines
from seml_like.views.render import plain as plain

if TYPE_CHECKING:
    from rich.console import Console

# Colouring takes time, and a longer table is not read on the screen.
_MOST_COLOURED_ROWS = 1000


def show(text: str = "") -> None:
    print(plain(text), flush=True)


def say(message: str) -> None:
    print(plain(message), file=sys.stderr, flush=True)


def warn(*problems: Problem) -> None:
    print_blocks(map(warning, problems))


def print_blocks(blocks: Iterable[Block], to_stderr: bool = False) -> None:
    for block in blocks:
        if not isinstance(block, Line):
            _print_table(block)
        elif block.kind is Kind.REPORT and not to_stderr:
            show(line_text(block))
        else:
            say(line_text(block))


def print_json(value: Any) -> None:
    """Prints strict JSON: NaN and infinity become null, and dates become ISO 8601 text in UTC."""
    print(json.dumps(_as_json(value), indent=2, default=str))


def _as_json(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _as_json(inner) for key, inner in value.items()}
    if isinstance(value, (list, tuple)):
        return [_as_json(inner) for inner in value]
    if isinstance(value, datetime):
        return value.isoformat() + ("Z" if value.tzinfo is None else "")
    return None if isinstance(value, float) and not math.isfinite(value) else value


def console() -> "Console":
    from rich.console import Console

    return Console(markup=False, highlight=False, emoji=False)


def _print_table(table: Table) -> None:
    if sys.stdout.isatty() and len(table.rows) <= _MOST_COLOURED_ROWS:
        screen = console()
        screen.print(rich_table(table, screen.width), soft_wrap=True)
    else:
        print("\n".join(table_lines(table)), flush=True)


def ask(question: str) -> str:
    """The line that the user types, with its end. It is empty if there is no more input."""
    print(plain(question), end=" ", file=sys.stderr, flush=True)
    return sys.stdin.readline()


def confirm(question: str, yes: bool) -> None:
    """Returns only if the user agrees."""
    if yes:
        return
    if not sys.stdin.isatty():
        raise UsageError(f"{question} There is no terminal to ask on; add -y to confirm.")
    if ask(f"{question} [y/N]").strip().lower() not in ("y", "yes"):
        raise SemlLikeError("Not confirmed; nothing was changed.")
