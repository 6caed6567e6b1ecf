"""The progress bar of a long operation, on stderr or in a notebook."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from seml_like.operations.context import ReportProgress

# With fewer steps than this, a log needs no word of the progress.
_LEAST_LOGGED_TOTAL = 20_000


@contextmanager
def progress_bar() -> Iterator["ReportProgress"]:
    """Yields the function that moves the bar. In a log, a long operation prints a line for each tenth."""
    if not sys.stderr.isatty() and "ipykernel" not in sys.modules:
        yield _progress_lines()
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
    )
    with progress.Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", visible=False)
        yield lambda what, done, total: bar.update(task, description=what, completed=done, total=total, visible=True)


def _progress_lines() -> "ReportProgress":
    shown: set[tuple[str, int]] = set()

    def report(what: str, done: int, total: int) -> None:
        if total >= _LEAST_LOGGED_TOTAL and (tenth := (what, done * 10 // total)) not in shown:
            shown.add(tenth)
            print(f"{what}: {done:,} of {total:,}", file=sys.stderr, flush=True)

    return report
