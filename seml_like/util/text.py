"""Amounts, counts and lists of ids, as people read them."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence

_UNIT_BYTES = {"K": 2**10, "M": 2**20, "G": 2**30, "T": 2**40}


# The words of a sentence that depend on whether it is about one experiment or several.
_FORMS = {
    "it": ("it", "them"),
    "its": ("its", "their"),
    "subject": ("it", "they"),
    "is": ("is", "are"),
    "was": ("was", "were"),
    "has": ("has", "have"),
    "does": ("does", "do"),
    "s": ("s", ""),
}


def human_bytes(size: float) -> str:
    for unit in ("T", "G", "M", "K"):
        if size >= _UNIT_BYTES[unit]:
            return f"{size / _UNIT_BYTES[unit]:.1f} {unit}iB".replace(".0 ", " ")
    return f"{size:.0f} B"


def human_duration(seconds: float) -> str:
    whole = max(0, round(seconds))
    for large, small, large_unit, small_unit in ((86400, 3600, "d", "h"), (3600, 60, "h", "min"), (60, 1, "min", "s")):
        if whole >= large:
            rest = whole % large // small
            return f"{whole // large} {large_unit}" + (f" {rest} {small_unit}" if rest else "")
    return f"{whole} s"


def runs_of(numbers: Iterable[int]) -> list[tuple[int, int]]:
    """The first and last number of each stretch of consecutive ones."""
    runs: list[tuple[int, int]] = []
    for number in sorted(set(numbers)):
        if runs and runs[-1][1] == number - 1:
            runs[-1] = (runs[-1][0], number)
        else:
            runs.append((number, number))
    return runs


def id_ranges(numbers: Iterable[int], most: int = 8) -> str:
    """The numbers as text such as `1-4, 7`, cut after `most` stretches."""
    runs = runs_of(numbers)
    return listed([str(first) if first == last else f"{first}-{last}" for first, last in runs[: most + 1]], most)


def listed(words: Sequence[str], most: int) -> str:
    """The first `most` words with commas between them, and `...` if there are more."""
    return ", ".join(words if len(words) <= most else [*words[:most], "..."])


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "es" if noun.endswith("ch") else "s")


def experiments(ids: Iterable[int], most: int = 8) -> str:
    """Names them, as `experiment 3` or `experiments 1-4, 7`. Use `.capitalize()` at the start of a sentence."""
    distinct = set(ids)
    if not distinct:
        return "no experiments"
    return f"{agreeing(len(distinct), 'experiment', 'experiments')} {id_ranges(distinct, most)}"


def agreeing(number: int, singular: str, plural: str) -> str:
    """The form that goes with this many, such as `is` or `are`."""
    return singular if number == 1 else plural


def about(ids: Collection[int], template: str, **values: object) -> str:
    """The sentence about these experiments, such as "{Experiments} stay{s} STAGED", in the singular or the plural."""
    forms = {name: agreeing(len(ids), *pair) for name, pair in _FORMS.items()}
    named = experiments(ids)
    return template.format(experiments=named, Experiments=named.capitalize(), **forms, **values)


def counted_ids(ids: Collection[int]) -> str:
    """How many experiments, and which: `1 experiment (id 3)`."""
    return f"{counted(len(ids), 'experiment')} ({agreeing(len(ids), 'id', 'ids')} {id_ranges(ids)})"
