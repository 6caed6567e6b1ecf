"""Watches one running script: beats for it, passes on warnings, and ends it when it must end."""

import signal
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from seml_like.journal.claims import Claims
from seml_like.journal.folder import Journal, size_of
from seml_like.journal.stream import StreamWriter, is_disk_full
from seml_like.model.outcome import EndedBy
from seml_like.runner.child import Child
from seml_like.runner.memory import OomLedger
from seml_like.runner.signals import Alarms

_TICK_SECONDS = 0.25
# How often the shared file system is asked about the claim and the script's activity, at most.
_CHECK_SECONDS = 5
# The signal that starts the end, and the seconds until SIGKILL. A scheduler kills by itself, once the site's own
# grace time is over. SIGABRT makes faulthandler write the stack.
_ENDINGS = {
    EndedBy.SCHEDULER: (signal.SIGTERM, float("inf")),
    EndedBy.INTERRUPT: (signal.SIGTERM, 5),
    EndedBy.SUPERSEDED: (signal.SIGTERM, 3),
    EndedBy.STALL: (signal.SIGABRT, 5),
}


@dataclass
class Supervisor:
    child: Child
    journal: Journal
    stream: StreamWriter
    claims: Claims
    generation: int
    alarms: Alarms
    ledger: OomLedger
    heartbeat_seconds: float
    stall_timeout: float | None
    output: Path | None
    echo_from: int | None  # the offset from which to copy the output file to the terminal

    ended_by: EndedBy | None = None
    signalled_at: float = 0  # seconds since the epoch
    disk_full: bool = False
    _kill_at: float = float("inf")
    _idle_seconds: float = 0
    _activity: tuple[int, int] = (0, 0)

    def watch(self) -> None:
        check_seconds = min(_CHECK_SECONDS, self.heartbeat_seconds, (self.stall_timeout or float("inf")) / 4)
        last_check = last_beat = time.monotonic()
        told = False
        while not self.child.ended.wait(_TICK_SECONDS):
            now = time.monotonic()
            self._echo()
            self.child.footprint.sample_if_due()
            if (self.alarms.warned or self.alarms.ended_by is EndedBy.SCHEDULER) and not told:
                with suppress(OSError):
                    self.journal.warning.touch()
                    told = True
            if self.alarms.ended_by:
                self._end(self.alarms.ended_by)
            if now - last_check >= check_seconds:
                # A much longer gap means that we were suspended along with the script.
                self._check(min(now - last_check, check_seconds + 2 * _TICK_SECONDS))
                last_check = now
            if now - last_beat >= self.heartbeat_seconds:
                self._beat()
                last_beat = now
            if now >= self._kill_at:
                self.child.send(signal.SIGKILL)
        self._echo()

    def _check(self, elapsed: float) -> None:
        self.ledger.poll()
        with suppress(OSError):  # a file system that does not answer has revoked nothing
            if self.claims.is_superseded(self.generation):
                self._end(EndedBy.SUPERSEDED)
        if self.stall_timeout is None or self.child.is_stopped():
            return
        activity = (size_of(self.journal.script_stream), size_of(self.output) if self.output else 0)
        self._idle_seconds = self._idle_seconds + elapsed if activity == self._activity else 0
        self._activity = activity
        if self._idle_seconds >= self.stall_timeout:
            self._end(EndedBy.STALL)

    def _beat(self) -> None:
        try:
            self.stream.write("beat")
            self.stream.sync()
            self.journal.sync_script_stream()
            self.disk_full = False
        except OSError as error:
            self.disk_full = is_disk_full(error)

    def _end(self, reason: EndedBy) -> None:
        number, patience = _ENDINGS[reason]
        self._kill_at = min(self._kill_at, time.monotonic() + patience)
        if self.ended_by is None:
            self.ended_by, self.signalled_at = reason, time.time()
            self.child.send(number, whole_group=reason is not EndedBy.STALL)
            self.child.send(signal.SIGCONT)

    def _echo(self) -> None:
        if self.output is not None and self.echo_from is not None:
            with suppress(OSError), self.output.open("rb") as file:
                file.seek(self.echo_from)
                self.echo_from += sys.stdout.buffer.write(file.read())
                sys.stdout.flush()
