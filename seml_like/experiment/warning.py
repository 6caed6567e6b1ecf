"""Whether the job has been told that it is about to end."""

import os
import signal
import threading
import time
from pathlib import Path
from types import FrameType
from typing import Any

# A script may ask at every step, and the file is on a file system that a whole cluster shares.
_LOOK_SECONDS = 0.2


class EndWarning:
    def __init__(self, file: Path | None) -> None:
        self._file = file
        self._has_come = False
        self._next_look = 0.0
        self._is_listening = False
        self._earlier_handler: Any = None

    def has_come(self) -> bool:
        if not self._has_come and self._file and (now := time.monotonic()) >= self._next_look:
            self._next_look = now + _LOOK_SECONDS
            # Never assign False: the signal handler may run in between.
            if os.path.exists(self._file):
                self._has_come = True
        return self._has_come

    def listen_for_sigterm(self) -> None:
        """From now on SIGTERM is a warning, and leaves the script the time until SIGKILL."""
        if self._is_listening or threading.current_thread() is not threading.main_thread():
            return
        self._is_listening = True
        self._earlier_handler = signal.signal(signal.SIGTERM, self._on_sigterm)
        os.register_at_fork(after_in_child=self._stop_listening)

    def _on_sigterm(self, number: int, frame: FrameType | None) -> None:
        self._has_come = True
        if callable(self._earlier_handler):
            self._earlier_handler(number, frame)

    def _stop_listening(self) -> None:
        """Process pools and data loaders end their forked workers with SIGTERM."""
        if signal.getsignal(signal.SIGTERM) == self._on_sigterm:
            signal.signal(signal.SIGTERM, self._earlier_handler or signal.SIG_DFL)
