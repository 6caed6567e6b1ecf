"""Whether the job has been told that it is about to end."""

from __future__ import annotations

import os
import signal
import threading
import time
from contextlib import suppress
from types import FrameType
from typing import Any

from seml_like.journal.ranks import RankFiles, refresh

# A script may ask at every step, and the file is on a file system that a whole cluster shares.
_LOOK_SECONDS = 0.2
# The time that all ranks need to hear of a warning.
_SPREAD_SECONDS = 1


def ending_signals() -> list[int]:
    """The signals that end a job. LSF sends every process SIGINT first, or SIGUSR2 at the run limit."""
    return [signal.SIGTERM, *((signal.SIGINT, signal.SIGUSR2) if "LSB_JOBID" in os.environ else ())]


class SignalWitness:
    """Sees the signals that the script, or a library such as Lightning, handles by itself."""

    def __init__(self, files: RankFiles) -> None:
        self._files = files
        self._seen = b""
        self._source, self._sink = os.pipe()
        for descriptor in (self._source, self._sink):
            os.set_blocking(descriptor, False)
        signal.set_wakeup_fd(self._sink, warn_on_full_buffer=False)
        os.register_at_fork(after_in_child=self._forget)

    def look(self) -> bool:
        """Whether a signal that means the end has come. asyncio can take the pipe's place, hence also the file."""
        with suppress(OSError):
            self._seen += os.read(self._source, 2**16)
        return any(number in self._seen for number in ending_signals()) or os.path.exists(self._files.signalled)

    def _forget(self) -> None:
        """Stops listening in a forked child: a pool ends its workers with SIGTERM, which says nothing of the job."""
        if (earlier := signal.set_wakeup_fd(-1)) != self._sink:
            signal.set_wakeup_fd(earlier)


class EndWarning:
    """Ranks that ask in step are all told at the same call. One that was told later would wait for those that left."""

    def __init__(self, files: RankFiles | None) -> None:
        self.was_heard = False
        self._files = files
        self._is_signalled = False
        self._calls = self._calls_at_look = 0
        self._looked_at = float("-inf")
        self._due_at_call: int | None = None
        self._earlier_handlers: dict[int, Any] = {}

    def ask(self, in_step: bool = False) -> bool:
        self._calls += 1
        now = time.monotonic()
        if self._due_at_call is None and (now >= self._looked_at + _LOOK_SECONDS or self._is_signalled):
            calls_per_second = (self._calls - self._calls_at_look) / max(now - self._looked_at, _LOOK_SECONDS)
            self._looked_at, self._calls_at_look = now, self._calls
            if self._is_signalled or self._is_on_file():
                self._due_at_call = self._agree(int(calls_per_second * _SPREAD_SECONDS)) if in_step else self._calls
        self.was_heard = self._due_at_call is not None and self._calls >= self._due_at_call
        return self.was_heard

    def _is_on_file(self) -> bool:
        if self._files is None:
            return False
        refresh(self._files.journal.path)
        return os.path.exists(self._files.journal.warning)

    def _agree(self, margin: int) -> int:
        assert self._files is not None
        agreed = self._files.agree_on_call(self._calls + margin)
        # A rank whose count is far from the agreed one is not in step with the others.
        return agreed if agreed <= self._calls + 3 * margin + 1 else self._calls

    def listen_for_sigterm(self) -> None:
        """Makes SIGTERM a warning, which leaves the script the time until SIGKILL."""
        if self._earlier_handlers or threading.current_thread() is not threading.main_thread():
            return
        for number in ending_signals():
            self._earlier_handlers[number] = signal.signal(number, self._on_signal)
        os.register_at_fork(after_in_child=self._stop_listening)

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        self._is_signalled = True
        earlier = self._earlier_handlers.get(number)
        if callable(earlier) and earlier is not signal.default_int_handler:
            earlier(number, frame)

    def _stop_listening(self) -> None:
        """Process pools and data loaders end their forked workers with SIGTERM."""
        for number, earlier in self._earlier_handlers.items():
            if signal.getsignal(number) == self._on_signal:
                signal.signal(number, earlier or signal.SIG_DFL)
