"""What runs in a job of the chain: the rounds of `watch`, and before each one the care for the successor."""

import math
import os
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace

from seml_like.model.errors import DatabaseError, SchedulerError, SemlLikeError
from seml_like.model.resources import requested_seconds
from seml_like.model.settings import Settings
from seml_like.operations.context import Context
from seml_like.operations.watch.job import chain as jobs
from seml_like.operations.watch.job.chain import Order
from seml_like.operations.watch.loop import GaveUp, OpenContext, Stop, WatchOptions, watch
from seml_like.operations.watch.round import Round, Watcher
from seml_like.operations.watch.step import Report
from seml_like.schedulers.base import Accepted, Refused
from seml_like.schedulers.registry import get_scheduler
from seml_like.store.connection.connect import database_errors
from seml_like.store.watch_jobs import check_in, delete_chain, is_recorded

# A chain whose jobs get nothing done, as when they crash or the receiver of ON_END is gone, must not go on for ever.
MOST_IDLE_JOBS = 5
# How long the first job tries the database. Until it has got there, nothing says that any node can.
_FIRST_CONTACT_SECONDS = 600
# A job makes way this long before its time limit, so that it is not killed in the middle of a submission.
_HANDOVER_SECONDS = 120


class _Dismissed(Exception):
    """This job is not the one to watch."""


class JobWatcher:
    def __init__(self, order: Order, settings: Settings, open_context: OpenContext, watcher: Watcher) -> None:
        self._order, self._settings, self._open_context, self._watcher = order, settings, open_context, watcher
        self._chain, self._scheduler = order.chain, get_scheduler(settings, order.chain.scheduler)
        task = self._scheduler.own_task(os.environ)
        if task is None:
            raise SemlLikeError("This runs only in the job that `watch --as-job` submits.")
        self.job_id, self._node, self._began = task.job_id, task.node, time.monotonic()
        self._worked = order.worked
        self._asked: int | None = None  # known once it has checked in
        self._has_successor = False
        self._successor_problem: str | None = None
        self._word: str | None = None

    def run(self, show: Callable[[Round], None]) -> Stop | GaveUp | None:
        """Watches until the sweep ends or its successor is due. Returns why it has stopped, or None if it had to."""

        def note_and_show(latest: Round) -> None:
            only_delivers = latest.ended and self._watcher.has_undelivered
            if latest.overview and not (latest.report.trouble or only_delivers):
                self._worked = self._order.number
            warnings = [self._successor_problem] if self._successor_problem else []
            show(replace(latest, report=latest.report + Report(warnings=warnings)))

        order, limit = self._order, requested_seconds(self._order.options) or math.inf
        options = WatchOptions(
            interval=order.interval,
            timeout=limit - min(_HANDOVER_SECONDS, limit / 4),
            give_up_after=order.give_up_after or math.inf,
            cancel_on_give_up=order.cancel_on_give_up,
            may_end=self._release,
        )
        with closing(self._watcher), suppress(_Dismissed):
            last, stop = watch(self._open, self._settings, self._watcher, options, note_and_show)
            if stop is Stop.TIMED_OUT and not self._has_successor:
                options = replace(options, timeout=math.inf)
                last, stop = watch(self._open, self._settings, self._watcher, options, note_and_show)
            if stop is Stop.DONE:
                self._end_chain()
            elif stop is not Stop.TIMED_OUT:
                self._leave_word(" ".join(["It gave up.", *last.report.trouble]))
                self._cancel_successor()
            return stop
        return None

    @contextmanager
    def _open(self) -> Iterator[Context]:
        """The successor comes before the round, which may fill the last place under a submit limit."""
        try:
            with self._open_context() as context:
                with database_errors():
                    self._check_in(context)
                self._keep_successor()
                self._leave_word(self._successor_problem or "")
                yield context
        except DatabaseError as error:
            self._leave_word(f"Node {self._node} cannot reach the database. {error}")
            if self._order.number > 1 or self._asked is not None:
                self._keep_successor()
            elif time.monotonic() - self._began > _FIRST_CONTACT_SECONDS:
                raise _Dismissed from error
            raise

    def _check_in(self, context: Context) -> None:
        record = check_in(context.collection, self._chain, self._order.number, self.job_id, self._worked)
        if record is None:
            if not is_recorded(context.collection, self._chain):
                self._end_chain()
            raise _Dismissed
        self._asked, self._worked = record.asked, record.worked

    def _keep_successor(self) -> None:
        """Submits it unless it is in the queue. Someone may have cancelled it, or the scheduler refused it."""
        successor = replace(self._order, number=self._order.number + 1, worked=self._worked)
        if self._order.number - self._worked > MOST_IDLE_JOBS:
            self._successor_problem = f"{MOST_IDLE_JOBS} jobs in a row got nothing done, so this one has no successor."
            return
        try:
            self._has_successor = bool(jobs.live_jobs(self._chain, self._scheduler, successor.number))
            self._successor_problem = None
            if not self._has_successor:
                reply = jobs.submit(successor, self._scheduler, self._settings, after=self.job_id)
                self._has_successor = isinstance(reply, Accepted)
                if not isinstance(reply, Accepted):
                    may_pass = not isinstance(reply, Refused) or reply.quota
                    what = jobs.NO_SUCCESSOR_YET if may_pass else "Its node cannot submit the next job."
                    self._successor_problem = f"{what} {reply.message}"
        except (SchedulerError, OSError) as error:
            self._successor_problem = f"Node {self._node} cannot see to the next job. {error}"

    def _release(self) -> bool:
        """Whether the chain may end, now that the sweep has. Someone may just have started more, and rely on it."""
        if self._watcher.has_undelivered:
            return False
        with suppress(DatabaseError), self._open_context() as context:
            return delete_chain(context.collection, self._chain, self._asked)
        return False

    def _end_chain(self) -> None:
        self._cancel_successor()
        jobs.remove_files(self._chain)

    def _cancel_successor(self) -> None:
        with suppress(SchedulerError):  # it then starts, and finds out for itself
            jobs.cancel_jobs(self._chain, self._scheduler, self._order.number + 1)

    def _leave_word(self, problem: str) -> None:
        if problem != self._word:
            jobs.leave_word(self._chain, problem)
            self._word = problem
