"""An adaptive search: what it looks for, and the trials that it has handed out."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from seml_like.model.documents import Config
from seml_like.model.search_space import Point, Space
from seml_like.util.nesting import copied, place

SAMPLERS = ("tpe", "random")


class Goal(NamedTuple):
    metric: str
    minimize: bool
    over: tuple[str, ...] = ()  # the grid parameters that the metric is averaged over


@dataclass(frozen=True)
class SearchProblem:
    """What makes a search the same one when its file is added again."""

    goal: Goal
    space: Space
    variants: Sequence[Config]  # the rest of the config, once for each experiment of a trial

    def configs(self, point: Point) -> list[Config]:
        """Those of one trial, unresolved."""
        configs = [copied(variant) for variant in self.variants]
        for dimension, number in zip(self.space, point, strict=True):
            *parents, key = dimension.name.split(".")
            for config in configs:
                place(config, parents, key, copied(dimension.value(number)))
        return configs

    def parameters(self, point: Point) -> Config:
        """The values of a point by their labels, to show."""
        return {dimension.label: dimension.value(number) for dimension, number in zip(self.space, point, strict=True)}


@dataclass(frozen=True)
class SearchRequest:
    """One search, as a sweep file asks for it."""

    key: str  # a hash of `problem`, and once it is stored also of the command or function
    problem: SearchProblem
    label: str  # what sets it apart from the other searches of its file
    budget: int
    parallel: int
    sampler: str
    seed: int


class Trial(NamedTuple):
    point: Point
    ids: Sequence[int]  # of its experiments, one for each variant
    is_staged: bool = True  # until then, the ids are only reserved
    is_warm: bool = False  # its experiments were there before the search, and cost no budget
    refusal: str | None = None  # why the program did not take its config; it then has no experiments


@dataclass(frozen=True)
class Search:
    request: SearchRequest
    batch_id: int  # whose code and resources its new trials get
    group: str  # of its trials, for early stopping
    added: datetime  # when its file was last added
    trials_when_added: int  # what went wrong before that may have been mended
    is_cancelled: bool
    trials: Sequence[Trial]  # in the order in which they were handed out

    @property
    def goal(self) -> Goal:
        return self.request.problem.goal

    @property
    def handed_out(self) -> int:
        """How much of the budget is spent, or being spent."""
        return sum(not trial.is_warm for trial in self.trials)
