"""The verb that gives a search to a notebook."""

from importlib.util import find_spec
from typing import TYPE_CHECKING

from seml_like.api.base import Verbs
from seml_like.model.errors import UsageError

if TYPE_CHECKING:
    import optuna


class SearchVerbs(Verbs):
    def study(self, experiment_id: int | None = None) -> "optuna.Study":
        """The collection's search as an Optuna study in memory, for Optuna's plots and tables.

        Where there are several, name any experiment of the one that you want. Each trial has the ids of its
        experiments in `user_attrs["ids"]`. Changing the study does not change the search.
        """
        if find_spec("optuna") is None:
            raise UsageError("A study needs Optuna. Install it: pip install 'seml-like[search]'")
        from seml_like.operations.reconcile.look import look
        from seml_like.operations.search.status import read_searches
        from seml_like.operations.search.study import as_study

        with self._open() as context:
            look(context)
            statuses = read_searches(context)
        if not statuses:
            raise UsageError(f"'{self.name}' has no search. A sweep file makes one with `seml.search`.")
        if experiment_id is None and len(statuses) > 1:
            raise UsageError(f"'{self.name}' has {len(statuses):,} searches. Give the id of an experiment in one.")
        # An experiment can also warm later searches, and its own comes first.
        chosen = next((each for each in statuses if experiment_id is None or experiment_id in each.ids), None)
        if chosen is None:
            raise UsageError(f"Experiment {experiment_id} is in no search of '{self.name}'.")
        return as_study(chosen)
