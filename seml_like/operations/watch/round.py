"""One round of `watch`: a look, the steps, an overview, the notices. All that must last is in the database."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from seml_like.model.selection import Selection
from seml_like.model.states import DEAD, IN_FLIGHT, State
from seml_like.operations.context import Context
from seml_like.operations.inspect.overview import Overview, Waiting, read_overview
from seml_like.operations.inspect.progress import ExperimentRow, read_rows
from seml_like.operations.ownership import Ownership
from seml_like.operations.reconcile.look import look
from seml_like.operations.watch.forecast import Forecast, awaiting_submission, forecast
from seml_like.operations.watch.step import Describe, Event, ExperimentEvent, LeftAlone, Report, Snapshot
from seml_like.operations.watch.steps import NOTICES, STEPS
from seml_like.operations.watch.steps.on_end import sender_report
from seml_like.operations.watch.steps.retry import Failed, jobs_to_ask_about
from seml_like.store.failures import load_failures

if TYPE_CHECKING:
    from seml_like.operations.mirror.following import Mirroring
    from seml_like.operations.watch.delivery.sender import Sender

_RUNNING_SHOWN = 10
# Between the last tries to deliver, once the sweep has ended.
_LAST_PAUSES = (1, 2, 4)


@dataclass(frozen=True)
class Waits(ExperimentEvent):
    lasts = True
    waiting: Waiting = field(hash=False)  # without its ids


@dataclass(frozen=True)
class Entered(ExperimentEvent):
    """It is in a new state. Failures and submissions have events of their own, so PENDING means requeued."""

    state: State
    cause: str | None = None  # of an interruption


@dataclass(frozen=True)
class Round:
    report: Report
    overview: Overview | None = None  # None if the database could not be read
    forecast: Forecast | None = None
    news: Sequence[Event] = ()  # what the round before had not told
    running: Sequence[ExperimentRow] = ()  # the first few

    @property
    def ended(self) -> bool:
        """Whether nothing more will happen unaided."""
        return self.overview is not None and not self.report.work_is_due


class Watcher:
    """Makes the rounds of one `watch`. It remembers the last one, only so as to tell nothing twice."""

    def __init__(self, selection: Selection, describe: Describe) -> None:
        self.selection, self.describe = selection, describe
        self._ownership: Ownership | None = None
        self._last: Round | None = None
        self._sender: Sender | None = None
        self._mirroring: Mirroring | None = None

    def ownership(self, context: Context) -> Ownership:
        """Whom it acts for. That is kept, since in an outage the scheduler cannot say which cluster this is."""
        self._ownership = self._ownership or Ownership(context)
        return self._ownership

    def round(self, context: Context) -> Round:
        self.ownership(context).ask_again()
        self._set_up_background(context)
        snapshot, report, overview = self._run_steps(context)
        if not report.work_is_due:
            # The reads are not one transaction: a failure, or another watcher's retry, can fall between two of them.
            happened = Report([event for event in report.events if not event.lasts])
            snapshot, report, overview = self._run_steps(context)
            report = happened + report
        if not report.work_is_due:
            report = replace(report, trouble=(), warnings=[*report.warnings, *report.trouble])
        for notice in NOTICES:
            report += notice(snapshot, report, overview)
        if self._mirroring:
            self._mirroring.advance()
        first = sorted(overview.ids_in(State.RUNNING))[:_RUNNING_SHOWN]
        running = list(read_rows(context, Selection.of_ids(first))) if first else []
        self._last = Round(report, overview, forecast(context, overview), _news(self._last, report, overview), running)
        return self._with_background(self._last)

    def conclude(self, is_patient: bool) -> Round:
        """Waits for what the last round has left to the background. Returns that round, with only the news since."""
        assert self._last is not None
        if self._sender:
            self._sender.finish(_LAST_PAUSES if is_patient else ())
        if self._mirroring:
            self._mirroring.finish()
        return self._with_background(replace(self._last, news=()))

    @property
    def has_undelivered(self) -> bool:
        return bool(self._sender and self._sender.undelivered)

    def close(self) -> None:
        """Ends a delivery that is under way. The next `watch` repeats it."""
        if self._sender:
            self._sender.close()
            self._sender = None

    def _set_up_background(self, context: Context) -> None:
        """What talks to other services runs beside the rounds, so that none of them can hold up a retry."""
        settings = context.settings
        if settings.on_end and self._sender is None:
            from seml_like.operations.watch.delivery.receiver import Receiver
            from seml_like.operations.watch.delivery.sender import Sender

            self._sender = Sender(Receiver(settings.on_end))
        if settings.mirrors and self._mirroring is None:
            from seml_like.operations.mirror.following import Mirroring

            self._mirroring = Mirroring(settings, context.collection.name, self.selection)

    def _with_background(self, latest: Round) -> Round:
        report = sender_report(self._sender) if self._sender else Report()
        if self._mirroring:
            report += Report(warnings=self._mirroring.warnings)
        return replace(latest, report=latest.report + report, news=[*latest.news, *report.events])

    def _run_steps(self, context: Context) -> tuple[Snapshot, Report, Overview]:
        ownership, dead = self.ownership(context), self.selection.within(*DEAD)
        seen = look(context, also_ask=lambda: jobs_to_ask_about(context, dead, ownership))
        failures = load_failures(context.collection, dead)
        snapshot = Snapshot(context, self.selection, ownership, seen, failures, self.describe, self._sender)
        report = Report()
        for step in STEPS:
            report += step(snapshot, report)
        overview = read_overview(context, self.selection, seen)
        return snapshot, _with_what_waits(report, overview), overview


def _with_what_waits(report: Report, overview: Overview) -> Report:
    """Adds the work that is in flight or has yet to be submitted."""
    is_busy = report.work_is_due or any(state in overview.states for state in IN_FLIGHT)
    to_submit = awaiting_submission(overview).difference(event.id for event in report.events_of(LeftAlone))
    return replace(
        report,
        events=[*report.events, *_waits(overview)],
        work_is_due=is_busy or bool(to_submit),
        lacks_scheduler=report.lacks_scheduler and bool(to_submit) and not is_busy,
    )


def _waits(overview: Overview) -> Iterator[Waits]:
    for group in overview.waiting:
        # The scheduler's ordinary reasons for waiting change all the time.
        if group.stuck or group.state is State.STAGED:
            waiting = group._replace(ids=[])
            yield from (Waits(number, waiting) for number in group.ids)


def _news(last: Round | None, report: Report, overview: Overview) -> list[Event]:
    if last is None or last.overview is None:
        return list(report.events)
    told = {event for event in last.report.events if event.lasts}
    news = [event for event in report.events if not (event.lasts and event in told)]
    failed = {event.id for event in report.events_of(Failed)}
    interruptions = (group for group in overview.failures if group.state == State.INTERRUPTED)
    causes = {number: group.cause for group in interruptions for number in group.ids}
    for state in (State.RUNNING, State.COMPLETED, State.INTERRUPTED):
        entered = set(overview.ids_in(state)) - (set(last.overview.ids_in(state)) - failed)
        cause_of = causes if state is State.INTERRUPTED else {}
        news += [Entered(number, state, cause_of.get(number)) for number in sorted(entered)]
    were_running = set(last.overview.ids_in(State.RUNNING)) - failed
    news += (Entered(number, State.PENDING) for number in overview.ids_in(State.PENDING) if number in were_running)
    return news
