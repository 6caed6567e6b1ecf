"""A script's process: starting it, signalling it, and learning how it ended."""

import os
import re
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple, Protocol

from seml_like.journal.folder import Journal
from seml_like.journal.order import PYTHON_VARIABLE, RUNNER_VARIABLE, runner_mark
from seml_like.journal.ranks import RankFiles
from seml_like.model.outcome import EndedBy
from seml_like.runner.footprint import Footprint
from seml_like.runner.lifeline import LIFELINE
from seml_like.runner.memory import offer_to_oom_killer


class ProcessEnd(NamedTuple):
    """What `wait4` says."""

    status: int
    largest_process: int  # in the unit of `ru_maxrss`
    cpu_seconds: float


class Process(Protocol):
    @property
    def pid(self) -> int: ...
    def wait(self) -> ProcessEnd: ...


def child_environment(environment: Mapping[str, str]) -> dict[str, str]:
    return {**environment, RUNNER_VARIABLE: runner_mark(), PYTHON_VARIABLE: sys.executable}


class _Spawned:
    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        self.pid, self._process = process.pid, process

    def wait(self) -> ProcessEnd:
        _, status, usage = os.wait4(self.pid, 0)
        self._process.returncode = os.waitstatus_to_exitcode(status)
        return ProcessEnd(status, usage.ru_maxrss, usage.ru_utime + usage.ru_stime)


class Child:
    """The process of a script. `warning_signal` is what the user wants it to be sent before the time limit."""

    def __init__(self, process: Process, warning_signal: int | None, leads_group: bool = True) -> None:
        self._process = process
        self._leads_group = leads_group
        self._warning_signal = warning_signal
        self._is_tied = False
        self.was_warned = False
        self.ended = threading.Event()
        self.exit_code: int | None = None
        self.signal: int | None = None
        self.peak_memory_bytes: int | None = None
        self.cpu_seconds: float | None = None
        self.footprint = Footprint(process.pid)
        offer_to_oom_killer(process.pid)
        threading.Thread(target=self._reap, daemon=True).start()

    @classmethod
    def start(
        cls,
        command: Sequence[str],
        cwd: str,
        environment: Mapping[str, str],
        output: Path | int | None,
        interactive: bool,
        warning_signal: int | None = None,
        is_command: bool = False,
    ) -> "Child":
        """Starts the process. With no `output` it shares our terminal; with `interactive` also our keyboard.

        `is_command` says that none of our code runs in it.
        """
        if needs_lifeline := is_command and not interactive:
            LIFELINE.prepare()
        with ExitStack() as files:
            sink = files.enter_context(output.open("ab", 0)) if isinstance(output, Path) else output
            process = subprocess.Popen(
                command,
                cwd=cwd,
                env=child_environment(environment),
                stdin=None if interactive else subprocess.DEVNULL,
                stdout=sink,
                stderr=sink,
                start_new_session=not interactive,
            )
        if needs_lifeline:
            LIFELINE.tie(process.pid)
        child = cls(_Spawned(process), warning_signal, leads_group=not interactive)
        child._is_tied = needs_lifeline
        return child

    def tick(self) -> None:
        self.footprint.sample_if_due()

    def warn(self, journal: Journal) -> None:
        """Warns the script of its time limit. Call it repeatedly: a signal would kill until there is a handler."""
        with suppress(OSError):
            if not self.was_warned:
                journal.warning.touch()
                self.was_warned = True
        if self._warning_signal and self._handles(self._warning_signal):
            _touch(RankFiles(journal).signalled)
            self.send(self._warning_signal, whole_group=False)
            self._warning_signal = None

    def end(self, reason: EndedBy, journal: Journal) -> None:
        _touch(RankFiles(journal).signalled)
        if reason is EndedBy.SCHEDULER:
            _touch(journal.warning)
        if reason is EndedBy.STALL:
            self.send(signal.SIGABRT, whole_group=False)  # makes faulthandler write the stack
        else:
            self.send(signal.SIGTERM)
        self.send(signal.SIGCONT)

    def kill(self) -> None:
        self.send(signal.SIGKILL)

    def _handles(self, number: int) -> bool:
        with suppress(OSError):
            if caught := re.search(rb"^SigCgt:\s*(\w+)", Path(f"/proc/{self._process.pid}/status").read_bytes(), re.M):
                return bool(int(caught[1], 16) >> (number - 1) & 1)
        return True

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
        end = self._process.wait()
        code = os.waitstatus_to_exitcode(end.status)
        self.exit_code, self.signal = (None, -code) if code < 0 else (code, None)
        largest_process = end.largest_process * (1 if sys.platform == "darwin" else 1024)
        self.peak_memory_bytes = max(largest_process, self.footprint.peak_bytes)
        self.cpu_seconds = end.cpu_seconds
        self.ended.set()

    def await_workers(self, seconds: float) -> None:
        """Waits for ranks that the script started itself, which may be saving after it has left."""
        deadline = time.monotonic() + seconds
        with suppress(ProcessLookupError, PermissionError):
            while self._leads_group and time.monotonic() < deadline:
                os.killpg(self._process.pid, 0)
                time.sleep(0.1)

    def kill_leftovers(self) -> None:
        """Kills the workers that outlive the script, which would go on writing files for an attempt that is over."""
        self.kill()
        if self._is_tied:
            LIFELINE.release(self._process.pid)


def _touch(path: Path) -> None:
    with suppress(OSError):
        path.touch()
