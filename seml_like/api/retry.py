"""The verbs that run experiments again."""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any, cast

from typing_extensions import Unpack

from seml_like.api.answers import Changed, IncompleteError, unless_incomplete
from seml_like.api.base import Verbs, look_warnings
from seml_like.api.filters import Filters, select
from seml_like.api.launch import LaunchVerbs, StartResult
from seml_like.api.options import check_place, whole_number
from seml_like.model.resources import read_changes
from seml_like.model.retry.rules import parse_cause
from seml_like.model.states import DEAD, UNSUCCESSFUL, Cause
from seml_like.views.blocks import Block, message


@dataclass(frozen=True, kw_only=True, repr=False)
class RetryResult(Changed):
    jobs: list[str]  # the id of each job array
    refused: list[int]  # STAGED with their earlier options; the scheduler refused them
    not_retried: list[int]  # they keep their state, for the reasons that the result displays


@dataclass(frozen=True, kw_only=True, repr=False)
class RerunResult(Changed):
    jobs: list[str]  # the id of each job array
    left: list[int]  # chosen, and not staged afresh


class RetryVerbs(Verbs):
    def retry(
        self,
        *,
        cause: str | Iterable[str] | None = None,
        set: Mapping[str, Any] | None = None,
        fresh: bool = False,
        local: bool = False,
        workers: int = 1,
        progress: bool = False,
        **filters: Unpack[Filters],
    ) -> RetryResult:
        """Runs FAILED and KILLED experiments again, and INTERRUPTED ones that `ids` or `states` name.

        They keep their frozen code and history, and unless `fresh`, their checkpoints, metrics and folder.
        `cause` selects by how they ended, such as "out_of_memory".
        `set` changes sbatch options, such as `{"mem": "32G"}`. With `local=True` it runs them on this machine,
        `workers` at a time, and returns when they have ended. Without it, those that ran locally are only staged.

        Raises IncompleteError if it has to leave any, or if `start` would.
        """
        from seml_like.operations.retry.manual import retry
        from seml_like.store.counts import count_by_state
        from seml_like.views import retry as view

        selection, changes = replace(select(filters), causes=_causes(cause)), read_changes(set)
        check_place(local, whole_number("workers", workers, least=1), changes)
        if Cause.STOPPED_EARLY in (selection.causes or ()):
            selection = selection.with_default_states(*UNSUCCESSFUL)
        with self._open() as context:
            retried = retry(context, selection.with_default_states(*DEAD), changes, locally=local, afresh=fresh)
            blocks = list(view.retry_blocks(retried))
            if not retried.restaged.ids and not retried.not_retried:
                blocks.append(view.nothing_to_retry(selection, count_by_state(context.collection, selection)))
        is_incomplete = retried.started.is_incomplete()
        if retried.unsent and local:
            ran, is_incomplete = self._start_staged(retried.unsent, local, workers, progress, so_far=blocks)
            blocks += ran._blocks
        elif retried.unsent:
            blocks.append(view.only_staged(self.name, retried.unsent))
        json = view.retry_json(retried)
        result = RetryResult(
            ids=json["ids"],
            jobs=json["jobs"],
            refused=json["refused"],
            not_retried=sorted(retried.not_retried),
            _blocks=blocks,
            _json=json,
        )
        return unless_incomplete(result, retried.not_retried or is_incomplete)

    def rerun(
        self,
        *,
        local: bool = False,
        workers: int = 1,
        check: bool = True,
        progress: bool = False,
        **filters: Unpack[Filters],
    ) -> RerunResult:
        """Runs experiments afresh, whatever their state, on the code that is in the project folder now.

        Those in flight are cancelled. Checkpoints, metrics, artifacts and the folder go, and a result moves to the
        history, which `why` shows. If the code cannot be loaded, nothing changes. `local` and `workers` are as in
        `retry`, and `check` is as in `add`. Raises IncompleteError if it has to leave any, or if `start` would.
        """
        from seml_like.operations.retry.rerun import marked_as_under_way, plan_rerun, stage_afresh
        from seml_like.views.rerun import rerun_blocks, rerun_question
        from seml_like.views.retry import only_staged

        selection = select(filters)
        check_place(local, whole_number("workers", workers, least=1))
        with self._open() as context:
            if local:
                from seml_like.operations.launch.workers import refuse_login_node

                refuse_login_node(context.settings)
            blocks: list[Block] = [*look_warnings(context)]
            plan = plan_rerun(context, selection, check=check)
            if len(plan.choice) >= max(1, context.settings.confirm_threshold.reset):
                self._audience.confirm(rerun_question(plan))
            with ExitStack() as marks:
                marks.enter_context(marked_as_under_way(context, plan))
                restarted = stage_afresh(context, plan)
                blocks += rerun_blocks(plan, restarted) if plan.choice else [message("Nothing to rerun.")]
                if local:
                    marks.close()  # its outcomes are to be delivered as they come
                unsent = [] if local else restarted.local
                jobs, is_incomplete = [], False
                if to_start := sorted({*restarted.ids}.difference(unsent)):
                    started, is_incomplete = self._start_staged(to_start, local, workers, progress, so_far=blocks)
                    blocks += started._blocks
                    jobs = started.jobs
        if unsent:
            blocks.append(only_staged(self.name, unsent))
        data: dict[str, Any] = {"ids": restarted.ids, "jobs": jobs, "left": sorted(plan.choice.keys() - restarted.ids)}
        result = RerunResult(**data, _blocks=blocks, _json=data)
        return unless_incomplete(result, result.left or is_incomplete)

    def _start_staged(
        self, ids: list[int], local: bool, workers: int, progress: bool, so_far: list[Block]
    ) -> tuple[StartResult, bool]:
        """What `start` answers, and whether it is incomplete."""
        try:
            return cast(LaunchVerbs, self).start(ids=ids, local=local, workers=workers, progress=progress), False
        except IncompleteError as error:
            return cast(StartResult, error.result), True
        except BaseException:
            self._audience.tell(*so_far)  # they have been staged all the same
            raise


def _causes(given: str | Iterable[str] | None) -> frozenset[Cause] | None:
    if given is None:
        return None
    if isinstance(given, str):
        return frozenset(map(parse_cause, given.replace(",", " ").split()))
    return frozenset(map(parse_cause, given if isinstance(given, Iterable) else [given]))
