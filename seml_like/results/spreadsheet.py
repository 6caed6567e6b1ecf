"""CSV that is safe to open in a spreadsheet."""

import csv
import json
from collections.abc import Iterable, Sequence
from typing import Any, TextIO

from seml_like.model.documents import Json
from seml_like.results.runs import as_text
from seml_like.values.encode import encode

_FORMULA_STARTS = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")


def write_csv(stream: TextIO, columns: Sequence[str], rows: Iterable[Json]) -> None:
    # All text is quoted, or a spreadsheet that splits at semicolons could find a formula in the middle of a cell.
    writer = csv.writer(stream, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(map(_cell, columns))
    writer.writerows([_cell(row.get(column)) for column in columns] for row in rows)


def _cell(value: Any) -> Any:
    if value is None or isinstance(value, int | float):
        return value
    text = json.dumps(encode(value), ensure_ascii=False) if isinstance(value, list | dict) else as_text(value)
    is_formula = text.lstrip().startswith(_FORMULA_STARTS) or text.startswith(("\t", "\r", "\n"))
    return f"'{text}" if is_formula else text
