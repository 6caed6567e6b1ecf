"""What became of the experiments that a `start` took up."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from seml_like.model.problems import Problem
from seml_like.model.states import Deferral
from seml_like.operations.launch.dependencies import Blocker

if TYPE_CHECKING:
    from seml_like.operations.control.tasks import FreedTasks
    from seml_like.operations.sources.changes import ChangedCode


class SubmittedArray(NamedTuple):
    job_id: str
    tasks: int


class Deferred(NamedTuple):
    """Experiments that stay STAGED until `watch` can submit them."""

    ids: list[int]
    reason: Deferral
    blocker: Blocker | None = None  # of a dependency
    refusal: str | None = None  # the scheduler's words about a quota


class SchedulerWords(NamedTuple):
    ids: list[int]
    message: str  # the scheduler's words, or the text of an error


class RefusedAlternative(NamedTuple):
    """An entry of `slurm` that the scheduler refused, while it may have taken another."""

    number: int  # counted from 1
    message: str


@dataclass(frozen=True)
class Started:
    ids: list[int] = field(default_factory=list)  # a scheduler has them, or they wait for a local worker
    arrays: list[SubmittedArray] = field(default_factory=list)
    deferred: list[Deferred] = field(default_factory=list)
    skipped: list[int] = field(default_factory=list)  # followers of a parent that was stopped early
    refused: list[SchedulerWords] = field(default_factory=list)
    unsure: list[SchedulerWords] = field(default_factory=list)  # a later look adopts or withdraws them
    damaged: list[int] = field(default_factory=list)  # they lack a script, config or resources
    refused_alternatives: list[RefusedAlternative] = field(default_factory=list)
    freed: "list[FreedTasks]" = field(default_factory=list)  # of those that were cancelled on their way
    changed_code: "list[ChangedCode]" = field(default_factory=list)  # the project's files are not the frozen ones
    inheriting: list[int] = field(default_factory=list)  # they will find a checkpoint of other code
    warnings: list[Problem] = field(default_factory=list)

    @property
    def is_empty(self) -> bool:
        return not any((self.ids, self.arrays, self.deferred, self.skipped, self.refused, self.unsure, self.damaged))

    @property
    def over_quota(self) -> bool:
        return any(deferred.reason is Deferral.QUOTA for deferred in self.deferred)

    @property
    def deferred_ids(self) -> list[int]:
        return _ids_of(self.deferred)

    @property
    def refused_ids(self) -> list[int]:
        return _ids_of(self.refused)

    @property
    def unsure_ids(self) -> list[int]:
        return _ids_of(self.unsure)

    def is_incomplete(self, watched: bool = False) -> bool:
        """Whether the user must still act. With `watched`, a `watch` follows and will see to what is left open."""
        is_left_open = bool(self.unsure) or (self.over_quota and not self.ids)
        return bool(self.refused or self.damaged) or (is_left_open and not watched)


def _ids_of(parts: list[Deferred] | list[SchedulerWords]) -> list[int]:
    return sorted({experiment_id for part in parts for experiment_id in part.ids})
