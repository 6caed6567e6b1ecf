"""Delivers in the background, so that a receiver that hangs keeps no round waiting.

An outcome is noted as delivered only after the receiver has taken it. So a kill may repeat an event, but loses none.
"""

import threading
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

from seml_like.model.documents import to_date
from seml_like.model.errors import SemlLikeError
from seml_like.operations.context import Context
from seml_like.operations.watch.delivery.event import Final, read_event
from seml_like.operations.watch.delivery.receiver import Receiver
from seml_like.store.connection.connect import database_errors
from seml_like.store.outcomes import note_delivered, note_tried

# After this many failures in a row the receiver counts as down, and the rest waits for the next pass.
_MOST_FAILURES = 5


@dataclass(frozen=True)
class News:
    delivered: list[int]  # since the last news
    problem: str | None  # of the last pass


class Sender:
    """Makes one pass at a time over the outcomes that are due. Its methods are for one thread, that of the rounds."""

    def __init__(self, receiver: Receiver) -> None:
        self._receiver = receiver
        self._context: Context | None = None
        self._due: Sequence[Final] = ()
        self._in_pass: Sequence[Final] = ()  # what was due when the last pass began
        self._settled: set[Final] = set()  # delivered, or no longer due
        self._delivered = deque[int]()
        self._problem: str | None = None
        self._thread: threading.Thread | None = None
        self._is_closed = False

    @property
    def undelivered(self) -> list[Final]:
        return [final for final in self._due if final not in self._settled]

    def offer(self, context: Context, due: Sequence[Final]) -> None:
        """Replaces what is due, and begins a pass unless one is under way."""
        self._context, self._due = context, due
        if not (self._thread and self._thread.is_alive()):
            self._settled = set()
            self._begin_pass()

    def finish(self, pauses: Sequence[float] = ()) -> None:
        """Waits until what is due has been tried, and tries again after each of the pauses.

        A receiver that hangs is waited for only once.
        """
        deadline = time.monotonic() + self._receiver.timeout
        self._wait()
        was_earlier_pass = self._in_pass is not self._due
        for pause in (0, *pauses) if was_earlier_pass else pauses:
            if not self.undelivered or (self._problem and time.monotonic() + pause >= deadline):
                return
            time.sleep(pause)
            self._begin_pass()
            self._wait()

    def take_news(self) -> News:
        return News([self._delivered.popleft() for _ in range(len(self._delivered))], self._problem)

    def close(self) -> None:
        self._is_closed = True
        self._receiver.abort()

    def _begin_pass(self) -> None:
        self._in_pass = self._due
        if due := self.undelivered:
            self._thread = threading.Thread(target=self._make_pass, args=(self._context, due), daemon=True)
            self._thread.start()
        else:
            self._problem = None

    def _wait(self) -> None:
        if self._thread:
            self._thread.join()

    def _make_pass(self, context: Context, due: Sequence[Final]) -> None:
        problem, failures, failing_since = None, 0, time.monotonic()
        for final in due:
            has_hung = failures and time.monotonic() - failing_since >= self._receiver.timeout
            if self._is_closed or has_hung or failures == _MOST_FAILURES:
                break
            try:
                with database_errors():
                    failure = self._deliver(context, final)
            except SemlLikeError as error:
                failure = str(error)
            except Exception as error:  # a thread has nobody to raise it to
                failure = f"unexpected {type(error).__name__}"
            if failure:
                problem, failures = failure, failures + 1
            else:
                failures, failing_since = 0, time.monotonic()
        self._problem = problem

    def _deliver(self, context: Context, final: Final) -> str | None:
        if (event := read_event(context.collection, final)) is not None:
            # Beforehand, in case it is this very event that gets us killed.
            note_tried(context.collection, final.id, to_date(context.now()))
            if problem := self._receiver.send(event):
                return problem
            note_delivered(context.collection, final.id, final.stamp)
            self._delivered.append(final.id)
        self._settled.add(final)
        return None
