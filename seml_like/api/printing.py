"""Verbs that fetch what the `print-` commands print. Like all verbs they print nothing: their answers display."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

from typing_extensions import Unpack

from seml_like.api.answers import Answer
from seml_like.api.base import Verbs, journal_warnings, look_warnings, no_match, nothing_in
from seml_like.api.filters import Filters, select
from seml_like.api.options import as_list, as_variables, check_counts
from seml_like.model.errors import UsageError
from seml_like.model.states import ENDED, UNSUCCESSFUL, State
from seml_like.util.text import counted
from seml_like.views.blocks import Line, message

if TYPE_CHECKING:
    from seml_like.operations.inspect.output import Printed

_DOCUMENTS_DISPLAYED = 10


@dataclass(frozen=True, kw_only=True, repr=False)
class Texts(Answer):
    texts: dict[int, str]  # by the experiment's id


@dataclass(frozen=True, kw_only=True, repr=False)
class Documents(Answer):
    documents: list[dict[str, Any]]


class OutputBegins(NamedTuple):
    """Opens a stream of output."""

    of_several: bool


class PrintingVerbs(Verbs):
    def print_output(
        self,
        *,
        of_scheduler: bool = False,
        head: int | None = None,
        tail: int | None = None,
        follow: bool = False,
        **filters: Unpack[Filters],
    ) -> Texts:
        """Fetches what the scripts have printed, by default of all that have run.

        `head` and `tail` take the first or last lines, and `of_scheduler` the task's log instead.
        With `follow` it returns only once the experiments have ended.
        """
        from seml_like.views.printing import output_heading

        pieces: dict[int, list[str]] = defaultdict(list)
        notices: list[Line] = []
        for item in self._stream_output(of_scheduler, head, tail, follow, filters):
            if isinstance(item, Line):
                notices.append(item)
            elif not isinstance(item, OutputBegins):
                pieces[item.experiment_id].append(item.text)
        texts = {experiment_id: "".join(pieces[experiment_id]) for experiment_id in sorted(pieces)}
        report = [Line(f"{output_heading(number)}\n{text.rstrip()}") for number, text in texts.items()]
        return Texts(texts=texts, _blocks=notices + report, _json=texts)

    def _stream_output(
        self, of_scheduler: bool, head: int | None, tail: int | None, follow: bool, filters: Filters
    ) -> Iterator["Line | OutputBegins | Printed"]:
        """`print_output` piece by piece, so that the command can show a file of any size, and as it grows."""
        from seml_like.operations.inspect.output import OutputOptions, Unreadable, read_output
        from seml_like.store.experiments import select_ids
        from seml_like.views.printing import unreadable_warning

        check_counts(head=head, tail=tail)
        if head is not None and (tail is not None or follow):
            raise UsageError("--head cannot be combined with --tail or --follow; choose one.")
        selection, have_run = select(filters), (State.RUNNING, *ENDED)
        states = (State.PENDING, *have_run) if follow else have_run
        with self._open() as context:
            yield from look_warnings(context)
            ids = select_ids(context.collection, selection.with_default_states(*states))
            if not ids:
                yield nothing_in(context, "Nothing to print.", selection, can_name_states=True)
                yield from no_match(context, selection)
            yield OutputBegins(of_several=len(ids) > 1)
            for item in read_output(context, ids, OutputOptions(of_scheduler, head, tail, follow)):
                yield unreadable_warning(item) if isinstance(item, Unreadable) else item

    def print_fail_trace(self, *, fields: str | Iterable[str] = (), **filters: Unpack[Filters]) -> Texts:
        """Fetches the traceback of each experiment that ended without success, or else the end of its output.

        `fields`, such as "config.model", are displayed with each.
        """
        from seml_like.store.inspection import load_fail_traces
        from seml_like.views.printing import trace_text

        selection = select(filters)
        with self._open() as context:
            warnings = look_warnings(context)
            unsuccessful = selection.with_default_states(*UNSUCCESSFUL)
            failures = list(load_fail_traces(context.collection, unsuccessful, as_list(fields)))
        if failures:
            report = Line("\n\n".join(map(trace_text, failures)))
        else:
            report = message("No selected experiment has failed.")
        return Texts(
            texts={failure.id: failure.trace for failure in failures},
            _blocks=[*warnings, report],
            _json=list(map(vars, failures)),
        )

    def print_experiment(self, *, fields: str | Iterable[str] = (), **filters: Unpack[Filters]) -> Documents:
        """Fetches the stored documents (docs/stored-format.md), whole or with only these `fields`."""
        from seml_like.views.printing import document_yaml

        items = list(self._stream_documents(fields, filters))
        documents = [item for item in items if not isinstance(item, Line)]
        blocks = [item for item in items if isinstance(item, Line)]
        blocks += map(document_yaml, documents[:_DOCUMENTS_DISPLAYED])
        if more := documents[_DOCUMENTS_DISPLAYED:]:
            blocks.append(message(f"`.documents` has these and {counted(len(more), 'other')}."))
        return Documents(documents=documents, _blocks=blocks, _json=documents)

    def _stream_documents(self, fields: str | Iterable[str], filters: Filters) -> Iterator[Line | dict[str, Any]]:
        """`print_experiment` one document at a time, so that the command need not hold them all."""
        from seml_like.store.inspection import read_documents

        selection, document = select(filters), None
        with self._open() as context:
            yield from journal_warnings(context)
            for document in read_documents(context.collection, selection, as_list(fields)):
                yield document
            if document is None:
                yield from no_match(context, selection) or [message("Nothing to print.")]

    def print_command(
        self,
        *,
        limit: int = 0,
        resolved: bool = True,
        interpolated: bool = True,
        variables: Mapping[str, str] | None = None,
        **filters: Unpack[Filters],
    ) -> Texts:
        """Makes a shell command that runs each experiment by hand and records nothing; by default the STAGED ones.

        With `resolved=False` it passes only what the sweep file gave, and then `interpolated=False` keeps ${...}
        as written. `variables` are added to the environment. A `limit` of 0 takes all.
        """
        from seml_like.operations.inspect.print_command import shell_commands

        check_counts(limit=limit)
        if resolved and not interpolated:
            raise UsageError("--no-interpolation goes with --unresolved (resolved=False in Python); add that.")
        selection, environment = select(filters), as_variables("variables", variables or {})
        with self._open() as context:
            staged = selection.with_default_states(State.STAGED)
            every_command = shell_commands(context, staged, environment, resolved=resolved, interpolated=interpolated)
            commands = dict(islice(every_command, limit or None))
            if commands:
                report = Line("\n".join(commands.values()))
            else:
                report = nothing_in(context, "No command to print.", selection, can_name_states=True)
        json = [{"id": experiment_id, "command": command} for experiment_id, command in commands.items()]
        return Texts(texts=commands, _blocks=[report], _json=json)
