"""What the verbs of `Collection` return."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from seml_like.model.errors import SemlLikeError
from seml_like.views.blocks import Block, Kind, Line
from seml_like.views.render import as_html, as_text


@dataclass(frozen=True, kw_only=True, repr=False)
class Answer:
    """Plain data that displays as the command would print it. Each verb's own type adds its attributes."""

    _blocks: Sequence[Block] = field(compare=False)
    _json: Any = field(compare=False)  # what the command prints with --json

    @property
    def warnings(self) -> list[str]:
        return [block.text for block in self._blocks if isinstance(block, Line) and block.kind is Kind.WARNING]

    @property
    def _has_matched(self) -> bool:
        """Whether it shows that the filters matched. What a verb has changed or deleted need match no longer."""
        return False

    def __repr__(self) -> str:
        return as_text(self._blocks)

    def _repr_html_(self) -> str:
        return as_html(self._blocks)


@dataclass(frozen=True, kw_only=True, repr=False)
class Changed(Answer):
    ids: list[int]  # the experiments that the verb has changed

    @property
    def _has_matched(self) -> bool:
        return bool(self.ids)


AnAnswer = TypeVar("AnAnswer", bound=Answer)


class IncompleteError(SemlLikeError):
    """A verb could not do all that it was asked to. `result` tells what it did do."""

    def __init__(self, result: Answer, exit_code: int = 1) -> None:
        super().__init__(result, exit_code)
        self.result = result
        self.exit_code = exit_code

    def __str__(self) -> str:
        return repr(self.result)


def unless_incomplete(answer: AnAnswer, is_incomplete: object, exit_code: int = 1) -> AnAnswer:
    if is_incomplete:
        raise IncompleteError(answer, exit_code)
    return answer
