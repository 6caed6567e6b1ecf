"""The runner's side of `preload: true`: starts a server that imports the program, and has it fork."""

import json
import os
import signal
import socket
import subprocess
import threading
from collections import deque
from collections.abc import Mapping
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from seml_like.journal.order import OWN_VARIABLES, process_space
from seml_like.runner.child import ProcessEnd, child_environment
from seml_like.runner.invocation import Invocation


class Fork(NamedTuple):
    pid: int
    end: Future[ProcessEnd]

    def wait(self) -> ProcessEnd:
        return self.end.result()


class ForkServer:
    """A process that `experiment/preload/server.py` runs in. It is started when this is made, and dies with us."""

    def __init__(self, invocation: Invocation, environment: Mapping[str, str]) -> None:
        """The invocation and the environment are those of the first experiment that needs it."""
        self.settled = threading.Event()  # it is ready, or `refusal` says why not
        self.refusal: str | None = None
        self._environment = {
            name: value for name, value in child_environment(environment).items() if not name.endswith(OWN_VARIABLES)
        }
        self._socket, theirs = socket.socketpair()
        self._lock = threading.Lock()
        self._requested: deque[Future[Fork]] = deque()
        self._running: dict[int, Fork] = {}
        self._process: subprocess.Popen[bytes] | None = None
        threading.Thread(target=self._attend, args=(invocation, theirs), daemon=True).start()

    @property
    def is_idle(self) -> bool:
        return self.settled.is_set() and not (self._requested or self._running)

    def fork(self, order: Path, environment: Mapping[str, str], output: Path | None) -> Fork | None:
        """Starts the experiment as a fork. None if the server does not serve; it has then not begun."""
        differences = {name: value for name, value in environment.items() if self._environment.get(name) != value}
        request = {"order": str(order), "environment": differences, "output": output and str(output)}
        answer: Future[Fork] = Future()
        with self._lock:
            if self.refusal:
                return None
            self._requested.append(answer)
            with suppress(OSError):  # `_attend` finds it gone
                self._socket.sendall(json.dumps(request).encode() + b"\n", getattr(socket, "MSG_NOSIGNAL", 0))
        return answer.result()

    def dismiss(self, reason: str) -> None:
        """Serves no more. Forks that still run die with the server."""
        self.refusal = self.refusal or reason
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_WR if self.settled.is_set() else socket.SHUT_RDWR)

    def _attend(self, invocation: Invocation, theirs: socket.socket) -> None:
        """Lives as long as the server, which the kernel kills when the thread that started it ends."""
        *interpreter, kind, order = invocation.command
        try:
            with theirs:
                self._process = subprocess.Popen(
                    [*interpreter, "preload", kind, order],
                    cwd=invocation.working_dir,
                    env=self._environment,
                    stdin=theirs.fileno(),
                    start_new_session=True,
                )
            with self._socket.makefile("rb") as lines:
                for line in lines:
                    self._hear(json.loads(line))
        except (OSError, ValueError) as error:
            self.refusal = self.refusal or f"its server failed: {error}"
        finally:
            self._close()

    def _hear(self, message: dict[str, Any]) -> None:
        if "started" in message:
            fork = self._running[message["started"]] = Fork(message["started"], Future())
            self._requested.popleft().set_result(fork)
        elif "ended" in message:
            if ended := self._running.pop(message["ended"], None):  # or else a process that the import started
                ended.end.set_result(ProcessEnd(message["status"], message["peak"], message["cpu_seconds"]))
        else:
            if message.get("space") != process_space():
                self.dismiss(message.get("refused") or "its container numbers the processes by itself")
            self.settled.set()

    def _close(self) -> None:
        if self._process:
            for group in (self._process.pid, *self._running):
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(group, signal.SIGKILL)
            self._process.wait()
        with self._lock:
            self.refusal = self.refusal or "the process that imports it has died"
            self._socket.close()
        self.settled.set()
        while self._requested:
            # It may have forked before it died. Such an experiment is over, and must not be started again.
            self._requested.popleft().set_exception(ChildProcessError(f"preload: {self.refusal}"))
        while self._running:
            self._running.popitem()[1].end.set_result(ProcessEnd(signal.SIGKILL, 0, 0.0))
