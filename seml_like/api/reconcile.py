"""The verb that asks the scheduler which jobs have died."""

from dataclasses import dataclass

from seml_like.api.answers import Changed, unless_incomplete
from seml_like.api.base import Verbs
from seml_like.model.errors import SchedulerUnavailableError


@dataclass(frozen=True, kw_only=True, repr=False)
class Deaths(Changed):
    """`ids` are the experiments whose death this call has recorded."""

    causes: dict[int, str]  # of each of those deaths, such as "out_of_memory"
    unconfirmed: list[int]  # missing from the scheduler's queue, but not yet known to have died


class ReconcileVerbs(Verbs):
    def detect_killed(self) -> Deaths:
        """Asks the scheduler which jobs have died, and records why. `status` and `wait` do this too.

        Raises `IncompleteError` if the scheduler cannot be asked. Its experiments then keep their states.
        """
        from seml_like.operations.reconcile.look import look
        from seml_like.views.reconcile import death_blocks, deaths_json, deaths_of

        with self._open() as context:
            seen = look(context)
        causes = {experiment_id: str(outcome.cause) for experiment_id, outcome in deaths_of(seen).items()}
        deaths = Deaths(
            ids=list(causes),
            causes=causes,
            unconfirmed=sorted(seen.unconfirmed),
            _blocks=death_blocks(seen),
            _json=deaths_json(self.name, seen),
        )
        return unless_incomplete(deaths, seen.scheduler_failed, SchedulerUnavailableError.exit_code)
