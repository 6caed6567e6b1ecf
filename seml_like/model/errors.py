"""Errors that a user can act on. Each message names the cause and the remedy."""

from __future__ import annotations

from collections.abc import Iterable


class SemlLikeError(Exception):
    """The base of every error that seml-like raises on purpose."""

    exit_code = 1


class UsageError(SemlLikeError):
    """A command, argument or setting is wrong."""

    exit_code = 2


class ConfigError(UsageError):
    """A sweep file, or the script it names, cannot be turned into experiments."""


class CallError(UsageError, TypeError):
    """The arguments do not fit the verb."""


class DatabaseError(SemlLikeError):
    """MongoDB could not be reached, or refused a request."""


class SchedulerError(SemlLikeError):
    """The scheduler could not be found, or refused a request."""


class SchedulerUnavailableError(SchedulerError):
    """The scheduler could not be asked, so nothing is known about its jobs."""

    exit_code = 3


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence, with a leading space, that names the nearest choice. Empty if none is near."""
    from difflib import get_close_matches

    by_lower_case = {choice.lower(): choice for choice in choices}
    nearest = get_close_matches(word.lower(), by_lower_case, n=1)
    return f" Did you mean '{by_lower_case[nearest[0]]}'?" if nearest else ""
