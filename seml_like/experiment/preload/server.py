"""The boot file's `preload`. Its standard input is a socket to the runner, with one JSON object a line each way.

The server says {"space"} once it is ready, or {"refused"} with the reason. It answers each request with {"started"},
the id of the fork, and later says {"ended", "status", "peak", "cpu_seconds"} of it.
"""

from __future__ import annotations

import gc
import json
import os
import select
import signal
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from seml_like.experiment.attempt import Attempt, NeedsAttempt
from seml_like.experiment.preload.hazards import Descriptors, fork_hazard, refusing_variables
from seml_like.experiment.preload.leaving import Leftovers
from seml_like.experiment.preload.randomness import Randomness
from seml_like.experiment.process import die_with_parent
from seml_like.experiment.script import summary
from seml_like.experiment.search_path import set_search_path
from seml_like.journal.order import ScriptOrder, process_space
from seml_like.values.encode import load_encoders

# The module whose `preload` imports each kind of program.
_KINDS = {"run": "seml_like.experiment.sacred.launch", "call": "seml_like.experiment.function"}
# A scheduler sends these to every process of a job. The server must stay to tell how the forks end.
_FOR_THE_FORKS = {signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2}


def main(kind: str, first_order: str) -> int:
    """Imports the program and serves forks. Of the order it takes only what all share: which program, and where."""
    die_with_parent()
    runner = _Connection()
    order = ScriptOrder.read(Path(first_order))
    try:
        loaded = _Loaded(kind, order)
    except NeedsAttempt as error:
        refusal: str | None = f"it uses {error} while it is imported"
    except BaseException as error:
        refusal = f"importing it raised {summary(error)}"
    else:
        refusal = fork_hazard(loaded.descriptors)
    if refusal:
        runner.send(refused=refusal)
        os._exit(0)
    runner.send(space=process_space())
    request = _fork_on_request(runner)
    if request is None:
        loaded.leftovers.remove_folders()
        os._exit(0)
    return loaded.run(request)


class _Connection:
    def __init__(self) -> None:
        self.descriptor = os.dup(0)
        self._unread = b""
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), 0)

    def send(self, **message: Any) -> None:
        line = json.dumps(message).encode() + b"\n"
        while line:
            line = line[os.write(self.descriptor, line) :]

    def receive(self) -> list[dict[str, Any]] | None:
        """The requests that are complete. None if the runner has left."""
        chunk = os.read(self.descriptor, 2**16)
        *lines, self._unread = (self._unread + chunk).split(b"\n")
        return list(map(json.loads, lines)) if chunk else None


class _Loaded:
    """The imported program, and what a fork must put right to be as a process that has just imported it."""

    def __init__(self, kind: str, order: ScriptOrder) -> None:
        self._given_variables = dict(os.environ)
        self._terminal = [os.dup(1), os.dup(2)]
        with tempfile.TemporaryFile() as printed:
            for descriptor in (1, 2):
                os.dup2(printed.fileno(), descriptor)
        self.descriptors = Descriptors()
        self._randomness = Randomness()
        path = os.path.normpath(os.path.join(order.source_dir, order.executable))
        set_search_path(order.source_dir, order.working_dir, path)
        Attempt.is_awaited = True
        with self._randomness.watching(), refusing_variables():
            self._launch: Callable[[str], int] = import_module(_KINDS[kind]).preload(order, path)
        Attempt.is_awaited = False
        load_encoders()
        for stream in (sys.stdout, sys.stderr):
            stream.flush()
        self._printed = os.pread(1, os.fstat(1).st_size, 0)
        self.descriptors.take_stock()
        gc.unfreeze()
        objects = gc.get_objects()
        self._randomness.take_stock(objects)
        self.leftovers = Leftovers(objects, order.source_dir)
        gc.freeze()  # or each fork's collector would copy every page

    def run(self, request: dict[str, Any]) -> int:
        """Carries out an order in this fork."""
        self._open_output(request["output"])
        self._set_variables(request["environment"])
        self.descriptors.reopen()
        self._randomness.renew()
        self.leftovers.exit(self._launch(request["order"]))

    def _open_output(self, path: str | None) -> None:
        for descriptor, terminal in enumerate(self._terminal, start=1):
            target = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o666) if path else terminal
            os.dup2(target, descriptor)
            for spent in {target, terminal}:
                os.close(spent)
        with suppress(OSError):
            os.write(1, self._printed)

    def _set_variables(self, differences: dict[str, str]) -> None:
        """What the import has set stays, as it would have come later."""
        for name, value in differences.items():
            if os.environ.get(name) == self._given_variables.get(name):
                os.environ[name] = value


def _fork_on_request(runner: _Connection) -> dict[str, Any] | None:
    """Returns its request in each fork, and None in the server once the runner has left."""
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    handler = signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.set_wakeup_fd(wake, warn_on_full_buffer=False)
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, _FOR_THE_FORKS)
    server = os.getpid()
    while True:
        ready = select.select([runner.descriptor, woken], [], [])[0]
        if woken in ready:
            os.read(woken, 2**16)
            _report_ends(runner)
        if (requests := runner.receive() if runner.descriptor in ready else []) is None:
            return None
        for request in requests:
            if fork := os.fork():
                runner.send(started=fork)
                continue
            os.setsid()
            die_with_parent(server)
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGCHLD, handler or signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            for descriptor in (runner.descriptor, woken, wake):
                os.close(descriptor)
            return request


def _report_ends(runner: _Connection) -> None:
    with suppress(ChildProcessError):
        while (end := os.wait4(-1, os.WNOHANG))[0]:
            fork, status, usage = end
            runner.send(ended=fork, status=status, peak=usage.ru_maxrss, cpu_seconds=usage.ru_utime + usage.ru_stime)
