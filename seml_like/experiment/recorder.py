"""Writes an attempt's script stream (docs/stored-format.md). Only a lost last event may stop the script."""

from __future__ import annotations

import hashlib
import json
import mimetypes
import os
import shutil
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import count
from pathlib import Path
from typing import IO, Any, Protocol

from seml_like.experiment.script import summary, without_our_frames
from seml_like.experiment.stats import collect_stats
from seml_like.journal.folder import Journal
from seml_like.journal.stream import StreamWriter
from seml_like.journal.tracked import Tracked
from seml_like.model.exit_codes import CANNOT_WRITE, COMPLETED, FAILED, INTERRUPTED, RESCHEDULED, TERMINATED
from seml_like.model.word import ProcessWord
from seml_like.values.encode import encode, encode_with_losses, load_encoders

_INLINE_BYTES = 2**20
_INLINE_LEVELS = 50
_PROGRESS_SECONDS = 0.5
# Each version of `info` is written whole, so a large one is written less often.
_INFO_BYTES_PER_SECOND = 20_000
# With the rest of the event, these fit in the space that the stream sets aside for a full disk.
_ERROR_CHARACTERS = 4000
_TRACE_CHARACTERS = 40_000


class Peers(Protocol):
    """How the recorder reaches the other processes of the attempt."""

    def show_activity(self) -> None: ...
    def leave_word(self, word: ProcessWord) -> None: ...
    def look_for_signal(self) -> bool: ...


class Recorder:
    """Records what a script reports.

    With no journal, as in a task other than the first or a run by hand, it only keeps track of the ending.
    One that `joins` adds to the stream of another process, which writes the last event.
    """

    def __init__(self, journal: Journal | None, peers: Peers | None = None, joins: bool = False) -> None:
        self.exit_code: int | None = None  # set once the attempt has ended
        self._journal = journal
        self._peers = peers
        self._is_fork = False
        self._stream = StreamWriter(journal.script_stream, joins) if journal else None
        self._started = time.monotonic()
        self._file_numbers = count(1)
        self._file_prefix = f"{os.urandom(4).hex()}-" if joins else ""
        self._dropped = 0
        self._lossy: set[str] = set()
        self._info_lock = threading.Lock()
        self._info_text = "{}"
        self._next_info = self._next_progress = 0.0
        self._unsent_progress: tuple[Any, Any] | None = None
        os.register_at_fork(after_in_child=self._fall_silent)

    def _fall_silent(self) -> None:
        """Stops recording in a fork: a worker's end is not the experiment's."""
        self._journal = self._stream = None
        self._is_fork = True

    def write(self, kind: str, **fields: Any) -> bool:
        """Appends an event, and returns whether it is in the stream."""
        if self._stream is None:
            if self._peers:
                self._peers.show_activity()
            return False
        try:
            self._stream.write(kind, **fields)
        except OSError as error:
            self._drop(error)
            return False
        if self._dropped:
            self._report_dropped()
        return True

    def _drop(self, error: OSError) -> None:
        if not self._dropped:
            say(f"The journal cannot be written ({error}). Metrics and progress are dropped until it can.")
        self._dropped += 1

    def _report_dropped(self) -> None:
        dropped, self._dropped = self._dropped, 0
        if not self.write(
            "note", text=f"{dropped} metric, progress or info events were lost: the journal could not be written."
        ):
            self._dropped += dropped - 1

    def note(self, text: str) -> None:
        say(text)
        self.write("note", text=_printable(text))

    def encoded(self, name: str, value: Any) -> Any:
        """The value as it is stored. The first time that a value of this name loses something, a note says what."""
        encoded, losses = encode_with_losses(value)
        if losses and self._stream is not None and name not in self._lossy:
            self._lossy.add(name)
            parts = "; ".join(f"{name}{loss.place}, a {loss.kind} ({loss.reason})" for loss in losses)
            self.note(f"Not stored whole, but as text where it could not be encoded: {parts}.")
        return encoded

    def sync(self) -> None:
        if self._stream is not None:
            with suppress(OSError):
                self._stream.sync()

    def start(self, **fields: Any) -> None:
        self._started = time.monotonic()
        load_encoders()
        self.write("started", **encode(fields))
        self.sync()

    def progress(self, step: Any, total: Any) -> None:
        self._unsent_progress = (step, total)
        if time.monotonic() >= self._next_progress or step == total:
            self.flush_progress()

    def flush_progress(self) -> None:
        unsent, self._unsent_progress = self._unsent_progress, None
        if unsent:
            self._next_progress = time.monotonic() + _PROGRESS_SECONDS
            self.write("progress", step=unsent[0], total=unsent[1])

    def info(self, info: Any, last: bool = False) -> None:
        if self._stream is None or (not last and time.monotonic() < self._next_info):
            return
        with self._info_lock:
            value = self.encoded("info", info)
            text = json.dumps(value)
            if text == self._info_text or self.exit_code is not None:
                return
            try:
                if self.write("info", **self._value_fields("info", value, text)):
                    self._info_text = text
                    self._next_info = time.monotonic() + len(text) / _INFO_BYTES_PER_SECOND
            except OSError as error:
                self._drop(error)

    def artifact(self, name: Any, path: str, metadata: Any, content_type: str | None) -> None:
        if self._stream is None:
            return
        is_folder = os.path.isdir(path)
        try:
            file = self._store("artifact", "", partial(_zip_folder if is_folder else _copy_file, path))
        except (OSError, UnicodeError) as error:
            self.note(f"The artifact '{name}' was not stored: {error}")
            return
        content_type = "application/zip" if is_folder else content_type or mimetypes.guess_type(path)[0]
        self.write(
            "artifact",
            name=_printable(str(name)),
            file=file,
            content_type=encode(content_type),
            metadata=self.encoded("artifact metadata", metadata),
        )

    def resource(self, path: str) -> None:
        if self._stream is None:
            return
        digest = new_md5()
        try:
            with open(path, "rb") as file:
                while block := file.read(2**20):
                    digest.update(block)
        except OSError as error:
            self.note(f"The resource {path} was not recorded: {error}")
            return
        self.write("resource", path=_printable(path), md5=digest.hexdigest())

    def keep_result(self, result: Any) -> None:
        """Sets the result for the case that the attempt completes without another."""
        if self._journal is not None:
            Tracked(self._journal).leave_result(self.encoded("result", result))

    def complete(self, result: Any) -> None:
        def fields() -> dict[str, Any]:
            assert self._journal is not None
            tracked = Tracked(self._journal)
            value = tracked.result() if result is None and tracked.has_result() else self.encoded("result", result)
            return {**self._value_fields("result", value, json.dumps(value)), "stats": self._stats()}

        after_signal = bool(self._peers and self._peers.look_for_signal())
        self._end(ProcessWord("completed", time.time(), after_signal=after_signal), COMPLETED, fields)

    def fail(self, error: BaseException) -> None:
        trace = _shortened(traceback.format_exception(type(error), error, without_our_frames(error.__traceback__)))
        text = _printable(summary(error))[:_ERROR_CHARACTERS]
        word = ProcessWord("failed", time.time(), error=text, trace="".join(trace))
        self._end(word, FAILED, lambda: {"error": text, "trace": trace, "stats": self._stats()})

    def interrupt(self, after_signal: bool = False) -> None:
        word = ProcessWord("interrupted", time.time(), after_signal=after_signal)
        self._end(word, TERMINATED if after_signal else INTERRUPTED, dict)

    def reschedule(self, config_update: dict[str, Any]) -> None:
        word = ProcessWord("rescheduled", time.time())
        self._end(word, RESCHEDULED, lambda: {"config_update": self.encoded("config_update", config_update)})

    def _end(self, word: ProcessWord, exit_code: int, fields: Callable[[], dict[str, Any]]) -> None:
        """Writes the last event, unless the attempt has already ended."""
        if self.exit_code is not None:
            return
        if self._stream is not None:
            self.flush_progress()
            if self._dropped:
                self._stream.free_reserve()
                self._report_dropped()
            marks = {"after_signal": True} if word.after_signal else {}
            try:
                self._stream.write_last(word.event, **fields(), **marks)
            except OSError as error:
                say(
                    f"The experiment {word.event}, but that could not be written to its journal: {error}. "
                    "Make room in seml.output_dir, then retry the experiment."
                )
                exit_code = CANNOT_WRITE
        if self._peers and not self._is_fork and exit_code != CANNOT_WRITE:
            self._peers.leave_word(word)
        self.exit_code = exit_code

    def _stats(self) -> dict[str, Any]:
        return collect_stats(time.monotonic() - self._started)

    def _value_fields(self, name: str, value: Any, text: str) -> dict[str, Any]:
        if len(text) <= _INLINE_BYTES and not is_deeper(value, _INLINE_LEVELS):
            return {"value": value}
        try:
            return {"file": self._store(name, ".json", lambda target: target.write(text.encode()))}
        except FileNotFoundError:
            return {"value": value}  # the run folder was purged, but the runner still holds the stream open

    def _store(self, stem: str, suffix: str, fill: Callable[[IO[bytes]], object]) -> str:
        assert self._journal is not None
        path = self._journal.path / f"{self._file_prefix}{stem}-{next(self._file_numbers)}{suffix}"
        try:
            with path.open("wb") as file:
                fill(file)
                file.flush()
                os.fsync(file.fileno())
        except Exception:
            path.unlink(missing_ok=True)
            raise
        return path.name


def _copy_file(path: str, target: IO[bytes]) -> None:
    with open(path, "rb") as source:
        shutil.copyfileobj(source, target)


def _zip_folder(path: str, target: IO[bytes]) -> None:
    """Does not compress: weights hardly shrink, and the script is waiting."""
    from zipfile import ZipFile

    def refuse(error: OSError) -> None:
        raise error

    with ZipFile(target, "w", strict_timestamps=False) as archive:
        for parent, folders, files in os.walk(path, onerror=refuse):
            # A folder such as `.` holds the journal, and with it this very archive.
            folders[:] = sorted(name for name in folders if name != ".seml-like")
            for member in (Path(parent, name) for name in (*folders, *sorted(files))):
                if member.is_file() or member.is_dir():
                    archive.write(member, member.relative_to(path))


def new_md5() -> Any:
    """An MD5 hash, also on a system that forbids it for security."""
    return hashlib.md5(usedforsecurity=False) if sys.version_info >= (3, 9) else hashlib.md5()


def say(text: str) -> None:
    # The log may be on the disk that has filled.
    with suppress(OSError, ValueError):
        print(f"seml-like: {text}", file=sys.stderr, flush=True)


def is_deeper(value: Any, levels: int) -> bool:
    if not isinstance(value, (dict, list)):
        return False
    items = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(is_deeper(item, levels - 1) for item in items if isinstance(item, (dict, list)))


def _printable(text: str) -> str:
    """The text without the lone surrogates that BSON refuses."""
    return text.encode(errors="backslashreplace").decode()


def _shortened(trace: list[str]) -> list[str]:
    kept: list[str] = []
    room = _TRACE_CHARACTERS
    for entry in reversed(trace):
        kept.append(_printable(entry)[: _TRACE_CHARACTERS // 4])
        room -= len(kept[-1])
        if room < 0:
            kept.append("[earlier lines left out]\n")
            break
    return kept[::-1]
