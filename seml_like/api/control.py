"""Verbs that cancel, hold, reset and delete experiments."""

import re
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Literal

from seml_like.api.answers import Answer, Changed, unless_incomplete
from seml_like.api.base import Verbs, look_warnings, nothing_in
from seml_like.api.filters import Filters, select
from seml_like.model.errors import SchedulerUnavailableError
from seml_like.model.selection import EVERYTHING, Selection
from seml_like.model.states import UNSUCCESSFUL, State
from seml_like.operations.context import Context
from seml_like.store.connection.connect import connect
from seml_like.store.counts import has_searches
from seml_like.store.watch_jobs import load_watch_records
from seml_like.views.blocks import Block, Kind, Line, message, warning

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from seml_like.operations.control.hold import Action


@dataclass(frozen=True, kw_only=True, repr=False)
class Controlled(Changed):
    left: list[int]  # those that the verb chose, and could not change


@dataclass(frozen=True, kw_only=True, repr=False)
class Dropped(Answer):
    names: list[str]  # the collections that are gone


class ControlVerbs(Verbs):
    def cancel(self, *, wait: bool = True, **filters: "Unpack[Filters]") -> Controlled:
        """Stops PENDING and RUNNING experiments, which become INTERRUPTED, and waits until their jobs have gone.

        It also keeps `wait` and `watch` from submitting what is held back and from retrying failures, until you
        `start` or `retry` them. `ids` of the answer has both kinds. With `wait=False` it returns once the scheduler
        has been told. Raises `IncompleteError` if something may go on.

        With no filter it also ends your watch job.
        """
        from seml_like.operations.control.cancel import cancel, cancellable
        from seml_like.operations.reconcile.look import look
        from seml_like.views import control as view

        selection = select(filters)
        with self._open() as context:
            look(context)
            chosen = cancellable(context, selection)
            if chosen and len(chosen) >= context.settings.confirm_threshold.cancel:
                self._audience.confirm(view.cancel_question(chosen))
            if ended := _end_searches(context, selection):
                chosen = cancellable(context, selection)
            cancelled = cancel(context, chosen, wait) if chosen else None
            ended += _end_watch_jobs(context, selection, wait)
            if cancelled is None:
                return _controlled([*ended] or [nothing_in(context, "Nothing to cancel.", selection)])
        lines = [*ended, *view.cancel_lines(cancelled)]
        ids = sorted({*cancelled.ids, *cancelled.not_submitted, *cancelled.not_retried})
        answer = _controlled(lines, ids, sorted(set(chosen).difference(ids)))
        return unless_incomplete(answer, any(line.kind is Kind.ERROR for line in lines))

    def reset(self, *, cancel: bool = True, **filters: "Unpack[Filters]") -> Controlled:
        """Stages experiments afresh: results, metrics, checkpoints and folders go, and the history of attempts stays.

        Unless you give `ids` or `states`, it takes only FAILED, KILLED and INTERRUPTED ones. With `cancel=False` the
        scheduler is not told, though a running script is still stopped. Raises `IncompleteError` if any is left.
        """
        return self._clear("reset", select(filters), UNSUCCESSFUL, cancel)

    def delete(self, *, cancel: bool = True, **filters: "Unpack[Filters]") -> Controlled:
        """Deletes experiments with their metrics, artifacts, checkpoints and folders. Output files stay.

        Unless you give `ids` or `states`, it takes only STAGED, FAILED, KILLED and INTERRUPTED ones. `cancel` is as
        in `reset`. Raises `IncompleteError` if any is left.
        """
        return self._clear("delete", select(filters), (State.STAGED, *UNSUCCESSFUL), cancel)

    def drop(self, *, cancel: bool = True) -> Dropped:
        """Deletes the whole collection, results included. Output files stay.

        `cancel` is as in `reset`. Raises `IncompleteError`, and keeps the collection, if an experiment is left.
        """
        with self._open() as context:
            return self._drop_all([context], cancel)

    def hold(self, **filters: "Unpack[Filters]") -> Controlled:
        """Keeps PENDING experiments from starting, until `release`. Others in the same tasks are held too."""
        return self._hold_or_release("hold", select(filters))

    def release(self, **filters: "Unpack[Filters]") -> Controlled:
        """Lets held experiments start."""
        return self._hold_or_release("release", select(filters))

    def _clear(
        self, verb: Literal["reset", "delete"], selection: Selection, default_states: Sequence[State], cancel: bool
    ) -> Controlled:
        from seml_like.operations.control.followers import refuse_if_needed
        from seml_like.operations.control.reset_delete import choose, delete, reset
        from seml_like.views import control as view

        with self._open() as context:
            warnings = look_warnings(context)
            choice = choose(context, selection.with_default_states(*default_states))
            if not choice:
                return _controlled(
                    [*warnings, nothing_in(context, f"Nothing to {verb}.", selection, can_name_states=True)]
                )
            refuse_if_needed(context, (number for number in choice if choice[number].has_result), choice, verb)
            if len(choice) >= getattr(context.settings.confirm_threshold, verb):
                self._audience.confirm(view.clear_question(verb, choice))
            operation = reset if verb == "reset" else delete
            cleared = operation(context, choice, cancel)
        left = sorted(choice.keys() - cleared.ids)
        answer = _controlled(warnings + view.clear_lines(verb, cleared), cleared.ids, left)
        return unless_incomplete(answer, left)

    def _drop_matching(self, pattern: re.Pattern[str] | None, cancel: bool) -> Dropped:
        """Drops many collections after one question, for the command line."""
        from seml_like.operations.control.drop import matching_names

        database = connect(self._settings)
        contexts = [Context.of(database[name], self._settings) for name in matching_names(database, pattern)]
        return self._drop_all(contexts, cancel)

    def _drop_all(self, contexts: Sequence[Context], cancel: bool) -> Dropped:
        from seml_like.operations.control.drop import check_droppable, drop
        from seml_like.operations.control.followers import refuse_if_needed
        from seml_like.operations.control.reset_delete import choose
        from seml_like.views import control as view

        lines, choices, gone = [], {}, []
        for context in contexts:
            check_droppable(context)
            lines += look_warnings(context)
            choices[context.collection.name] = choose(context, EVERYTHING)
        for context in contexts:
            refuse_if_needed(context, choices[context.collection.name], (), "drop", other_collections=choices)
        if choices:
            self._audience.confirm(view.drop_question(choices))
        else:
            lines.append(message("No collections to drop."))
        for context in contexts:
            dropped = drop(context, choices[context.collection.name], cancel)
            lines += view.drop_lines(dropped)
            if dropped.is_gone:
                gone.append(dropped.name)
        left = [name for name in choices if name not in gone]
        return unless_incomplete(Dropped(names=gone, _blocks=lines, _json={"names": gone, "left": left}), left)

    def _hold_or_release(self, action: "Action", selection: Selection) -> Controlled:
        from seml_like.operations.control.hold import hold_or_release
        from seml_like.views import control as view

        with self._open() as context:
            held = hold_or_release(context, selection, action)
            lines = list(view.hold_lines(action, held))
            if not held.ids and not held.missed:
                lines.append(nothing_in(context, f"Nothing to {action}.", selection))
        answer = _controlled(lines, sorted(held.ids + held.bystanders), held.missed)
        return unless_incomplete(answer, held.problems, SchedulerUnavailableError.exit_code)


def _end_searches(context: Context, selection: Selection) -> list[Line]:
    if not has_searches(context.collection):
        return []
    from seml_like.operations.search.cancel import cancel_searches
    from seml_like.views.search import cancelled_lines

    return cancelled_lines(cancel_searches(context, selection))


def _end_watch_jobs(context: Context, selection: Selection, wait: bool) -> list[Line]:
    """Ends the user's watch jobs and makes a last round, since none is left to tell how the sweep has ended."""
    if not selection.is_everything or not load_watch_records(context.collection):
        return []
    from seml_like.operations.watch.job.status import end_own_chains
    from seml_like.operations.watch.round import Watcher
    from seml_like.views.watch import chat_line
    from seml_like.views.watch_job import ended_line

    lines = list(map(ended_line, end_own_chains(context, wait)))
    if lines:
        with closing(Watcher(EVERYTHING, partial(chat_line, context.collection.name))) as watcher:
            watcher.round(context)
            lines += map(warning, watcher.conclude(is_patient=False).report.warnings)
    return lines


def _controlled(blocks: Sequence[Block], ids: Sequence[int] = (), left: Sequence[int] = ()) -> Controlled:
    return Controlled(ids=list(ids), left=list(left), _blocks=blocks, _json={"ids": list(ids), "left": list(left)})
