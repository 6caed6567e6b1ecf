"""The crontab line that `watch --print-cron` prints."""

import os
import shlex
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from seml_like.model.errors import UsageError

_LONGEST_COMMAND_BYTES = 990  # Vixie cron's buffer holds 1000


def cron_line(words: Sequence[str], variables: Mapping[str, str], log: Path) -> str:
    """Events go to the log. Errors go to stderr, which cron mails."""
    assignments = [f"{name}={_quote(value)}" for name, value in variables.items()]
    argv = map(_quote, (sys.executable, "-m", "seml_like", *words))
    # `cd /` keeps the files of the home folder from shadowing Python's modules.
    command = " ".join(["cd / &&", *assignments, *argv, ">>", _quote(str(log))])
    if "\n" in command:
        raise UsageError("A cron line cannot hold a line break, and a filter or a path has one. Remove it.")
    if len(os.fsencode(command)) > _LONGEST_COMMAND_BYTES:
        raise UsageError(
            "The command is too long for cron. Shorten the filter, or put this in a script for cron to call:\n"
            + command
        )
    return f"*/5 * * * * {command}"


def _quote(word: str) -> str:
    """Reads the same with cron and without: cron ends a command at a bare %, and some crons halve two backslashes."""
    return "\\%".join(shlex.quote(part).replace("\\", "\\''") for part in word.split("%"))
