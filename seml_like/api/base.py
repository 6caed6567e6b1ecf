"""What the verbs of `Collection` share: the way to the database, and to a person if there is one."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from functools import cached_property, wraps
from types import FunctionType
from typing import Any, cast

from seml_like.api.answers import Answer
from seml_like.api.calls import checked_call
from seml_like.api.filters import Filters, select
from seml_like.model.errors import SemlLikeError, UsageError
from seml_like.model.selection import Selection
from seml_like.model.settings import Settings
from seml_like.operations.context import Context, ReportProgress, no_progress
from seml_like.settings.load import load_settings
from seml_like.store.collections import check_name, open_collection
from seml_like.store.connection.connect import connect, database_errors
from seml_like.store.counts import count_by_state
from seml_like.store.experiments import select_ids
from seml_like.store.ingest.journals import catch_up
from seml_like.views.blocks import Block, Line, message, warning
from seml_like.views.selection import no_match_text, nothing_matched

Redraw = Callable[[Sequence[Block]], None]


class Audience:
    """Who hears of a verb while it runs. This one is a program: it is shown nothing, and agrees to everything."""

    def confirm(self, question: str) -> None:
        """Returns only if the verb may go ahead."""

    def offer(self, question: str) -> bool:
        """Whether a person wants a better way than the one that was asked for. Nobody else does."""
        return False

    def tell(self, *blocks: Block) -> None:
        """Gets news that cannot wait until the verb returns."""

    def live_view(self) -> AbstractContextManager[Redraw | None]:
        """Yields a function that replaces what it last showed, or None where nothing can be redrawn."""
        return nullcontext()

    def progress_bar(self, wanted: bool) -> AbstractContextManager[ReportProgress]:
        if not wanted:
            return nullcontext(no_progress)
        from seml_like.views.progress import progress_bar

        return progress_bar()


class Verbs:
    """The base of each group of verbs. A verb imports its operation when it runs, so `status` loads only its own."""

    def __init_subclass__(cls) -> None:
        for name, member in list(vars(cls).items()):
            if isinstance(member, FunctionType) and not name.startswith("_"):
                setattr(cls, name, _as_verb(member))

    def __init__(self, name: str, *, cluster: str | None = None, remote: str | None = None) -> None:
        checked_call(Verbs.__init__, (self, name), {"cluster": cluster, "remote": remote})
        self.name = name
        self.cluster = cluster
        self.remote = remote
        self._audience = Audience()
        if remote is not None:
            from seml_like.remote.verbs import forward_verbs

            forward_verbs(self, remote)

    @cached_property
    def _settings(self) -> Settings:
        return load_settings(self.cluster)

    @contextmanager
    def _open(self, *, create: bool = False, progress: ReportProgress = no_progress) -> Iterator[Context]:
        """Yields the context for one verb, and turns the driver's and the system's errors into ours."""
        if create:
            check_name(self.name)
        try:
            with database_errors():
                database = connect(self._settings)
                collection = database[self.name] if create else open_collection(database, self.name)
                yield Context.of(collection, self._settings, progress)
        except (BrokenPipeError, TimeoutError):
            raise
        except OSError as error:
            raise SemlLikeError(str(error)) from error


def _as_verb(method: Callable[..., Any]) -> Callable[..., Any]:
    """Adds what every verb does: it checks its arguments, and says so if its filters match nothing."""

    @wraps(method)
    def verb(runs: Verbs, *arguments: Any, **options: Any) -> Any:
        # The filters are read twice.
        options = {name: list(value) if isinstance(value, Iterator) else value for name, value in options.items()}
        call = checked_call(method, (runs, *arguments), options)
        answer = method(*call.args, **call.kwargs)
        if not isinstance(answer, Answer) or answer._has_matched:
            return answer
        selection = select(cast(Filters, {name: options.get(name) for name in Filters.__annotations__}))
        if selection.is_everything:
            return answer
        with runs._open() as context:
            notes = [line for line in no_match(context, selection) if line not in answer._blocks]
        return replace(answer, _blocks=[*answer._blocks, *notes])

    return verb


def no_match(context: Context, selection: Selection) -> list[Line]:
    """A line that names the filters, if there are some and they match no experiment."""
    if selection.is_everything or select_ids(context.collection, selection, limit=1):
        return []
    return [message(no_match_text(context.collection.name, selection))]


def look_warnings(context: Context) -> list[Line]:
    """Brings the documents in line with the journals and the schedulers, and returns what it has to warn of."""
    from seml_like.operations.reconcile.look import look

    return list(map(warning, look(context).warnings))


def journal_warnings(context: Context) -> list[Line]:
    """As `look_warnings`, without asking a scheduler."""
    return list(map(warning, catch_up(context.collection)))


def require_match(context: Context, selection: Selection, consequence: str) -> None:
    """Raises if the filters match no experiment, for a verb that then has no answer."""
    if lines := no_match(context, selection):
        raise UsageError(f"{lines[0].text} {consequence}")


def nothing_in(context: Context, lead: str, selection: Selection, *, can_name_states: bool = False) -> Line:
    """Says `lead`, and why the selection has left a verb with nothing to do."""
    counts = count_by_state(context.collection, selection)
    return nothing_matched(lead, selection, counts, can_name_states=can_name_states)
