"""A script's process: starting it, signalling it, and learning how it ended."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from seml_like.runner.footprint import Footprint
from seml_like.runner.memory import offer_to_oom_killer


class Child:
    """With no `output` it shares our terminal; with `interactive` also our keyboard."""

    def __init__(
        self, command: Sequence[str], cwd: str, environment: Mapping[str, str], output: Path | None, interactive: bool
    ) -> None:
        with ExitStack() as files:
            sink = files.enter_context(output.open("ab")) if output else None
            self._process = subprocess.Popen(
                command,
                cwd=cwd,
                env=environment,
                stdin=None if interactive else subprocess.DEVNULL,
                stdout=sink,
                stderr=sink,
                start_new_session=not interactive,
            )
        self._leads_group = not interactive
        self.ended = threading.Event()
        self.exit_code: int | None = None
        self.signal: int | None = None
        self.peak_memory_bytes: int | None = None
        self.cpu_seconds: float | None = None
        self.footprint = Footprint(self._process.pid)
        offer_to_oom_killer(self._process.pid)
        threading.Thread(target=self._reap, daemon=True).start()

    def send(self, number: int, whole_group: bool = True) -> None:
        with suppress(ProcessLookupError, PermissionError):
            if whole_group and self._leads_group:
                os.killpg(self._process.pid, number)
            elif not self.ended.is_set():
                os.kill(self._process.pid, number)

    def is_stopped(self) -> bool:
        with suppress(OSError):
            return Path(f"/proc/{self._process.pid}/stat").read_bytes().rpartition(b")")[2].split()[0] in b"Tt"
        return False

    def _reap(self) -> None:
        _, status, usage = os.wait4(self._process.pid, 0)
        code = self._process.returncode = os.waitstatus_to_exitcode(status)
        self.exit_code, self.signal = (None, -code) if code < 0 else (code, None)
        largest_process = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        self.peak_memory_bytes = max(largest_process, self.footprint.peak_bytes)
        self.cpu_seconds = usage.ru_utime + usage.ru_stime
        self.ended.set()

    def kill_leftovers(self) -> None:
        """Workers that outlive the script would go on writing files for an attempt that is over."""
        self.send(signal.SIGKILL)
