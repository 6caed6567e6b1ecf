"""How two experiments differ, as `diff` shows it."""

from dataclasses import replace
from typing import Any

from seml_like.model.documents import Json
from seml_like.model.states import State
from seml_like.results.compare import Comparison
from seml_like.results.runs import display
from seml_like.values.encode import encode, printable_repr
from seml_like.views.blocks import Block, Line, Table, warning

# For each name that differs, the value by experiment id.
Differences = dict[str, dict[int, Any]]


def as_json(comparison: Comparison) -> Json:
    return vars(replace(comparison, config=_encoded(comparison.config), result=_encoded(comparison.result)))


def _encoded(differences: Differences) -> Differences:
    return {name: {number: encode(value) for number, value in values.items()} for name, values in differences.items()}


def as_blocks(comparison: Comparison) -> list[Block]:
    ids, states = comparison.ids, comparison.states
    blocks: list[Block] = []
    if states[0] != states[1]:
        blocks.append(Line(f"Experiment {ids[0]} is {states[0]} and experiment {ids[1]} is {states[1]}.\n"))
    blocks += _values("Config", comparison.config, ids)
    if comparison.result or State.COMPLETED in states:
        blocks += _values("Result", comparison.result, ids)
    else:
        blocks.append(Line("Result: neither has completed.\n"))
    if comparison.packages:
        blocks += _values("Package", comparison.packages, ids)
    cautions = [
        warning(f"Experiment {number} resumed from a checkpoint of other code, or its parent did. Use `rerun`.")
        for number in comparison.resumed_other_code
    ]
    return [*blocks, Line(_code(comparison)), *cautions]


def _values(title: str, differences: Differences, ids: tuple[int, int]) -> list[Block]:
    if not differences:
        return [Line(f"{title}: the same.\n")]
    rows = [[name.partition(".")[2] or name, *_cells(values, ids)] for name, values in differences.items()]
    return [Table([title, *map(str, ids)], rows), Line("")]


def _cells(values: dict[int, Any], ids: tuple[int, int]) -> list[str]:
    brief = [display(values[number]) if number in values else "(absent)" for number in ids]
    # Rounding or cutting must not hide the very difference.
    return brief if brief[0] != brief[1] else [printable_repr(values.get(number)) for number in ids]


def _code(comparison: Comparison) -> str:
    first, second = (commit[:10] if commit else "none" for commit in comparison.commits)
    commits = "" if first == second else f" Git commits: {first} and {second}."
    if comparison.code is None:
        return f"Code: unknown, because the sources of one of them were not stored.{commits}"
    if not comparison.code:
        return f"Code: the same.{commits}"
    return f"Code:{commits}\n" + "".join(comparison.code.values()).removesuffix("\n")
