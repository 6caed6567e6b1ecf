"""Verbs that see a sweep through."""

import math
import time
from collections import deque
from collections.abc import Iterable, Mapping
from contextlib import closing, nullcontext
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import TYPE_CHECKING, Any

from seml_like.api.answers import Answer
from seml_like.api.base import Audience, Redraw
from seml_like.api.filters import Filters, select
from seml_like.api.retry import RetryVerbs
from seml_like.api.status import Status, as_status
from seml_like.model.errors import SchedulerUnavailableError, SemlLikeError, UsageError
from seml_like.model.resources import read_changes
from seml_like.model.selection import EVERYTHING
from seml_like.model.settings import Options
from seml_like.operations.context import ReportProgress, no_progress
from seml_like.views.blocks import Line, message, warning
from seml_like.views.selection import no_match_text

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from seml_like.operations.watch.job.chain import Order
    from seml_like.operations.watch.round import Round

_RECENT_LINES = 10


@dataclass(frozen=True, kw_only=True, repr=False)
class FinalStatus(Status):
    """Where the experiments stood when `wait` returned."""

    ended: bool  # nothing more will happen unaided; false only after `once` or `as_job`
    incomplete: list[int]  # once all have ended, those that did not complete

    @property
    def warnings(self) -> list[str]:
        return list(self._json["warnings"])

    @property
    def _has_matched(self) -> bool:
        return any(self.counts.values())


class WatchAbandonedError(SchedulerUnavailableError):
    """`wait` could not reach the scheduler or the database, and has stopped trying."""

    _json: Any = None  # what the command prints with --json


class WaitTimeoutError(SemlLikeError, TimeoutError):
    """The time for `wait` is up. The jobs go on."""


class WatchVerbs(RetryVerbs):
    def wait(
        self,
        *,
        interval: float = 30,
        timeout: float | None = None,
        once: bool = False,
        give_up_after: float | None = None,
        cancel_on_give_up: bool = False,
        as_job: bool = False,
        set: Mapping[str, Any] | None = None,
        progress: bool = False,
        **filters: "Unpack[Filters]",
    ) -> FinalStatus:
        """Sees the experiments through, as the `watch` command does, and returns their status once all have ended.

        Every `interval` seconds it records deaths, retries by the rules and submits what was held back. Failures
        raise nothing: look at `counts` or `incomplete`. With `once` it returns after one round.

        After `timeout` seconds it raises TimeoutError. That, like an interrupt, leaves the jobs alone. It rides out
        outages of the scheduler and the database, unless one lasts `give_up_after` seconds: it then raises a
        `SemlLikeError`, and with `cancel_on_give_up` cancels your experiments first.

        With `as_job` it returns at once, and a small job on the cluster watches the whole collection until all have
        ended. `set` changes that job's sbatch options, such as `{"partition": "cpu"}`.
        """
        from seml_like.operations.watch.loop import GaveUp, Stop, WatchOptions, watch
        from seml_like.operations.watch.round import Watcher
        from seml_like.views import watch as view

        selection = select(filters)
        if cancel_on_give_up and give_up_after is None:
            raise UsageError(
                "To cancel on giving up, it must know when; add --give-up-after (give_up_after= in Python)."
            )
        if once and give_up_after is not None:
            raise UsageError(
                "One round cannot tell how long trouble lasts; drop --give-up-after (give_up_after= in Python)."
            )
        options = WatchOptions(
            interval=_seconds("interval", interval),
            once=once,
            timeout=math.inf if timeout is None else _seconds("timeout", timeout, may_be_zero=True),
            give_up_after=math.inf if give_up_after is None else _seconds("give_up_after", give_up_after),
            cancel_on_give_up=cancel_on_give_up,
        )
        if as_job:
            if once or timeout is not None or selection != EVERYTHING:
                raise UsageError(
                    "The watch job sees the whole collection to its end; drop the filters, once or timeout."
                )
            return self._begin_watch_job(read_changes(set), options.interval, give_up_after, cancel_on_give_up)
        if set:
            raise UsageError("Only a watch job has sbatch options. Add --as-job (as_job=True), or see `update --set`.")
        watcher = Watcher(selection, partial(view.chat_line, self.name))
        live_view = nullcontext() if once else self._audience.live_view()
        with closing(watcher), live_view as redraw, self._audience.progress_bar(progress) as move_bar:
            display = _Display(self._audience, redraw, move_bar)
            last, stop = watch(self._open, self._settings, watcher, options, display.show)

        json = view.ending_json(self.name, last)
        if stop is Stop.TIMED_OUT:
            waited = f"The experiments of '{self.name}' have not ended within {timeout} s. Their jobs go on."
            raise WaitTimeoutError(" ".join([waited, *last.report.trouble]))
        if stop is not Stop.DONE or last.overview is None:
            gave_up = [view.event_text(stop)] if isinstance(stop, GaveUp) else []
            error = WatchAbandonedError(" ".join([*gave_up, *last.report.trouble]))
            error._json = json
            raise error
        blocks = list(view.ending_blocks(last))
        if not last.overview.states and (selection.ids or selection.batches or selection.tags):
            raise UsageError(f"{no_match_text(self.name, selection)} There is nothing to watch.")
        if not last.overview.states and selection.where:
            blocks.append(message("Nothing to watch."))
        incomplete = sorted(row["id"] for row in json["incomplete"])
        return FinalStatus(**vars(as_status(last.overview, blocks, json)), ended=last.ended, incomplete=incomplete)

    def _begin_watch_job(
        self, changes: Options, interval: float, give_up_after: float | None, cancel_on_give_up: bool
    ) -> FinalStatus:
        from seml_like.operations.inspect.overview import read_overview
        from seml_like.operations.reconcile.look import Look
        from seml_like.operations.watch.job.begin import JobRequest, begin_watch_job
        from seml_like.views.status import overview_json
        from seml_like.views.watch_job import begun_lines, watch_job_json

        request = JobRequest(changes, interval, give_up_after and float(give_up_after), cancel_on_give_up)
        with self._open() as context:
            job, is_new = begin_watch_job(context, request)
            overview = read_overview(context, EVERYTHING, Look())
        json = {"collection": self.name, "ended": False, "warnings": [], **overview_json(overview), "incomplete": []}
        json["watch_jobs"] = [watch_job_json(job)] if job else []
        return FinalStatus(**vars(as_status(overview, begun_lines(job, is_new), json)), ended=False, incomplete=[])

    def _watch_in_job(self, order: "Order") -> None:
        """The work of one job of `watch --as-job`."""
        from seml_like.operations.watch.job.rounds import JobWatcher
        from seml_like.operations.watch.round import Watcher
        from seml_like.views import watch as view

        display = _Display(self._audience, None, no_progress)
        watcher = Watcher(EVERYTHING, partial(view.chat_line, self.name))
        # A collection that was dropped is no error: the record has gone with it, which is what stops the job.
        job_watcher = JobWatcher(order, self._settings, partial(self._open, create=True), watcher)
        display.log([f"Job {job_watcher.job_id} watches."])
        display.log([view.job_ending_text(job_watcher.run(display.show))])

    def _cron_line(self, words: Iterable[str]) -> Answer:
        """The crontab line that runs the command line of these words, for `watch --print-cron`."""
        from seml_like.operations.watch.cron import prepare_cron

        with self._open() as context:
            cron = prepare_cron(context, list(words), self.cluster)
        advice = message("Add this line with `crontab -e` on this host, and remove it when the sweep has ended.")
        blocks = [Line(cron.line), advice]
        if cron.scheduler_problem:
            blocks.insert(0, warning(f"The line may not find the scheduler. {cron.scheduler_problem}"))
        return Answer(_blocks=blocks, _json={"collection": self.name, "line": cron.line, "log": str(cron.log)})


class _Display:
    """Shows each round: as a live picture where the audience has one, and otherwise as a line for each event."""

    def __init__(self, audience: Audience, redraw: Redraw | None, move_bar: ReportProgress) -> None:
        self._audience, self._redraw, self._move_bar = audience, redraw, move_bar
        self._recent = deque[str](maxlen=_RECENT_LINES)
        self._last: Round | None = None
        self._last_with_overview: Round | None = None

    def log(self, lines: Iterable[str]) -> None:
        self._audience.tell(*(Line(f"{time.strftime('%Y-%m-%d %H:%M:%S')}  {line}") for line in lines))

    def show(self, latest: "Round") -> None:
        from seml_like.views.watch import live_picture, news_lines

        lines = news_lines(latest, self._last)
        self._last = latest
        if latest.overview and latest.forecast:
            self._last_with_overview = latest
            total = sum(latest.overview.counts.values())
            self._move_bar("Waiting", round(latest.forecast.progress * total), total)
        if self._redraw is None:
            self.log(lines)
            return
        self._recent.extend(f"{time.strftime('%H:%M:%S')}  {line}" for line in lines)
        self._redraw(list(live_picture(self._last_with_overview or latest, latest.report.trouble, self._recent)))


def _seconds(name: str, given: Any, may_be_zero: bool = False) -> float:
    is_number = isinstance(given, Real) and not isinstance(given, bool)
    if not (is_number and (given > 0 or (may_be_zero and given == 0)) and math.isfinite(given)):
        raise UsageError(f"{name} is {given!r}; give a number of seconds above 0.")
    return float(given)
