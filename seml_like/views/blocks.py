"""The pieces that a view is made of. The terminal and the notebook each draw them in their own way."""

from collections.abc import Sequence
from enum import Enum, auto

from seml_like.model.problems import Problem
from seml_like.util.quick import dataclass
from seml_like.views.problems import problem_text


class Kind(Enum):
    REPORT = auto()  # what the user asked to see; the command line prints only this to stdout
    MESSAGE = auto()
    WARNING = auto()
    ERROR = auto()


@dataclass(frozen=True)
class Line:
    text: str
    kind: Kind = Kind.REPORT


@dataclass(frozen=True)
class Table:
    columns: Sequence[str]
    rows: Sequence[Sequence[object]]  # None is an empty cell
    right: Sequence[str] = ()  # the columns that hold numbers


Block = Line | Table


def message(text: str) -> Line:
    return Line(text, Kind.MESSAGE)


def warning(problem: Problem) -> Line:
    return Line(problem_text(problem), Kind.WARNING)


def error(text: str) -> Line:
    return Line(text, Kind.ERROR)
