"""An append-only file of JSON events, one a line, written from a single host (docs/stored-format.md)."""

from __future__ import annotations

import errno
import json
import os
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Dict, NamedTuple

# An event as it is stored. `journal.events` gives it a type.
Line = Dict[str, Any]

_RESERVE_BYTES = 64 * 1024
_LATEST_TIME = 2**35  # in the year 3058
_encode = json.JSONEncoder(separators=(",", ":")).encode


def is_disk_full(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class StreamWriter:
    """Hands each event to the kernel at once, so that a kill loses nothing that was written.

    Several processes of one host may append. One that `joins` leaves the last event to another.
    """

    def __init__(self, path: Path, joins: bool = False) -> None:
        self._descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o666)
        self._path = path
        self._lock = threading.RLock()
        self._torn = False
        # Disk space set aside so that the last event fits on a disk that has filled meanwhile.
        self._reserve = path.with_suffix(".reserve")
        if not joins:
            with suppress(OSError):
                self._reserve.write_bytes(os.urandom(_RESERVE_BYTES))

    def write(self, kind: str, **fields: Any) -> None:
        """Appends the event, or raises OSError. The stream stays usable."""
        line = (_encode({"event": kind, "time": time.time(), **fields}) + "\n").encode()
        with self._lock:
            if self._torn:
                line = b"\n" + line
            self._torn = True
            while line:
                line = line[os.write(self._descriptor, line) :]
            self._torn = False

    def write_last(self, kind: str, **fields: Any) -> None:
        """Writes an event that must not be lost, and waits until it is on disk."""
        self.free_reserve()
        self._torn = self._torn or self._ends_in_mid_line()
        self.write(kind, **fields)
        self.sync()

    def _ends_in_mid_line(self) -> bool:
        """Whether another writer was killed, or met a full disk, within an event."""
        with suppress(OSError), self._path.open("rb") as file:
            file.seek(-1, os.SEEK_END)
            return file.read(1) != b"\n"
        return False

    def free_reserve(self) -> None:
        with suppress(OSError):
            self._reserve.unlink()

    def sync(self) -> None:
        """Makes what was written durable, and visible to other hosts."""
        os.fsync(self._descriptor)

    def close(self) -> None:
        with suppress(OSError):  # NFS reports a failed write again here
            os.close(self._descriptor)


def read_events(path: Path, offset: int = 0) -> Iterator[tuple[int, Line]]:
    """Each event after `offset`, with the offset of its end. A missing file has none.

    A last line with no newline is still being written, or was torn by a kill, and is left unread.
    """
    try:
        file = path.open("rb")
    except FileNotFoundError:
        return
    with file:
        file.seek(offset)
        for line in file:
            # NFS can show a block of zeros where data has yet to arrive; read it again later.
            if not line.endswith(b"\n") or b"\0" in line:
                return
            offset += len(line)
            try:
                event = json.loads(line)
            except (ValueError, RecursionError):
                continue  # the remains of a write that hit a full disk
            if isinstance(event, dict) and isinstance(event.get("event"), str):
                if type(event.get("time")) not in (int, float) or not 0 <= event["time"] < _LATEST_TIME:
                    event["time"] = os.fstat(file.fileno()).st_mtime
                yield offset, event


class Zeros(NamedTuple):
    end: int  # the offset just after the last zero of the line
    written_at: float  # when the file last changed


def zeros_since(path: Path, offset: int) -> Zeros | None:
    """The zeros at which `read_events` stops, if it does."""
    with suppress(FileNotFoundError), path.open("rb") as file:
        file.seek(offset)
        for line in file:
            if b"\0" in line:
                return Zeros(offset + line.rindex(b"\0") + 1, os.fstat(file.fileno()).st_mtime)
            offset += len(line)
    return None
