"""Makes a pass in a process of its own.

The tools' libraries can hang, take seconds to load, print, and read their settings from the environment. None of that
should happen inside `watch`, or in a user's notebook.
"""

import json
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from seml_like.model.settings import Settings
from seml_like.operations.context import Context, ReportProgress, no_progress
from seml_like.operations.mirror.copying import Copied, MirrorRequest, copy_news, describe
from seml_like.operations.mirror.lease import STALL_SECONDS, Stopped
from seml_like.store.collections import open_collection
from seml_like.store.connection.connect import connect, database_errors

# With our own search path, no file of the working directory can shadow a module.
_START = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import main; main()"
_REPORT_SECONDS = 0.5
_CLEAN_UP_SECONDS = 30
_UNLESS_SET = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
    "WANDB_ERROR_REPORTING": "false",
}
# The library would repeat a request that makes a run, which can make two. The next pass is our retry.
_ALWAYS = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0"}
# These would tie our runs to one that the calling program has open.
_NEVER = ("WANDB_SERVICE", "WANDB_SWEEP_ID", "WANDB_RESUME_FROM", "WANDB_FORK_FROM", "MLFLOW_ACTIVE_MODEL_ID")


class MirrorProcess:
    """Starts a pass, which goes on even if this process ends."""

    def __init__(self, settings: Settings, collection: str, request: MirrorRequest) -> None:
        environment = _UNLESS_SET | {name: text for name, text in os.environ.items() if name not in _NEVER} | _ALWAYS
        # Files, since a pipe would tie the worker to us. They are private and have no name: settings hold secrets.
        self._reports = tempfile.TemporaryFile()  # noqa: SIM115
        self._read_bytes = 0
        self._copied: Copied | None = None
        with tempfile.TemporaryFile() as order:
            pickle.dump((settings, collection, request), order)
            order.seek(0)
            self._process = subprocess.Popen(
                [sys.executable, "-c", _START, *filter(None, sys.path)],
                stdin=order,
                stdout=self._reports,
                stderr=subprocess.DEVNULL,
                env=environment,
                start_new_session=True,
            )

    def wait(self, seconds: float, progress: ReportProgress = no_progress) -> Copied | None:
        """Waits for the pass. Returns None while it is going on, and then, once, how it went."""
        deadline = time.monotonic() + seconds
        while True:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(max(0, min(_REPORT_SECONDS, deadline - time.monotonic())))
            exit_code = self._process.returncode
            for report in self._new_reports():
                if "copied" in report:
                    self._copied = Copied(**report["copied"])
                else:
                    progress(*report["progress"])
            if exit_code is not None:
                self._reports.close()
                return self._copied or Copied(problem=f"its process ended with code {exit_code}")
            if time.monotonic() >= deadline:
                return None

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()

    def _new_reports(self) -> list[dict[str, Any]]:
        # `pread` leaves alone the position in the file, which the worker shares.
        descriptor = self._reports.fileno()
        text = os.pread(descriptor, os.fstat(descriptor).st_size - self._read_bytes, self._read_bytes)
        lines = text.split(b"\n")[:-1]
        self._read_bytes += sum(len(line) + 1 for line in lines)
        return list(map(json.loads, lines))


def main() -> None:
    settings, name, request = pickle.load(sys.stdin.buffer)
    with open(os.dup(sys.stdout.fileno()), "w") as reports:
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        copied, reported = Copied(), time.monotonic()

        def report_progress(*step: object) -> None:
            nonlocal reported
            if time.monotonic() - reported > _REPORT_SECONDS:
                reported = time.monotonic()
                signal.alarm(STALL_SECONDS)
                print(json.dumps({"progress": step}), file=reports, flush=True)

        signal.signal(signal.SIGALRM, _stall)
        signal.alarm(STALL_SECONDS)
        try:
            with database_errors():
                collection = open_collection(connect(settings), name)
                copy_news(Context.of(collection, settings, report_progress), request, copied)
        except (Exception, Stopped) as error:
            copied.problem = describe(error)
        print(json.dumps({"copied": asdict(copied)}), file=reports)
    _end_soon()


def _stall(*_: object) -> None:
    _end_soon()
    raise Stopped(f"no answer for {STALL_SECONDS} s")


def _end_soon() -> None:
    """A library that hangs may do so again as it cleans up."""
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.alarm(_CLEAN_UP_SECONDS)
