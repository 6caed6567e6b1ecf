"""Finds and reads what scripts and schedulers have printed."""

import codecs
import io
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import BinaryIO, NamedTuple

from seml_like.journal.job_output import open_output
from seml_like.model.attempt import Attempt
from seml_like.model.states import IN_FLIGHT
from seml_like.operations.context import Context
from seml_like.operations.reconcile.look import look
from seml_like.schedulers.registry import backend
from seml_like.store.ingest.journals import ingest_journals
from seml_like.store.inspection import OutputFiles, load_captured_output, load_output_files

_BLOCK_BYTES = 2**16
_PAUSE_SECONDS = 1


@dataclass(frozen=True)
class OutputOptions:
    of_scheduler: bool = False  # the task's log, and not the script's own output
    head: int | None = None
    tail: int | None = None
    follow: bool = False


@dataclass(frozen=True)
class Printed:
    """The next piece of an experiment's output. It may end within a line."""

    experiment_id: int
    text: str


@dataclass(frozen=True)
class Unreadable:
    experiment_id: int
    path: str | None  # None if it has no output file
    error: str | None  # the system's words; None if the file is not here
    has_stored_end: bool  # the end that the database keeps comes next


class _Reading(NamedTuple):
    path: str
    token: str | None
    reader: "Reader"


def read_output(context: Context, ids: list[int], options: OutputOptions) -> Iterator[Printed | Unreadable]:
    """Yields the output of these experiments piece by piece, and with `follow` goes on until they have ended."""
    readers: dict[int, _Reading] = {}
    last_look = time.monotonic()
    while True:
        # The states are read before the files, so the last reading of a file comes after its experiment's end.
        outputs, ids = list(load_output_files(context.collection, ids)), []
        for files in outputs:
            experiment_id, path = files.experiment.id, _choose_file(context, files, options.of_scheduler)
            may_grow = options.follow and files.experiment.state in IN_FLIGHT
            if may_grow:
                ids.append(experiment_id)
            error = None
            if path and os.path.isfile(path):
                attempt, token = files.experiment.attempt, files.experiment.token
                part = attempt.output_part if attempt and not options.of_scheduler else None
                last = readers.get(experiment_id)
                # A packed job moves the output to its own file when the attempt ends.
                goes_on = last is not None and (last.path == path or (part is not None and last.token == token))
                reader = last.reader if last and goes_on else Reader(options.head, options.tail)
                readers[experiment_id] = _Reading(path, token, reader)
                try:
                    with open_output(path, part) as file:
                        yield from (Printed(experiment_id, text) for text in reader.read_on(file))
                    continue
                except OSError as failure:
                    error = failure.strerror
            if not may_grow:
                yield from _stored_end(context, experiment_id, path, error, options)
        if not ids:
            return
        time.sleep(_PAUSE_SECONDS)
        ingest_journals(context.collection)
        if time.monotonic() - last_look > context.settings.liveness.heartbeat_seconds:
            look(context)  # a job that dies with its runner leaves no word in the journal
            last_look = time.monotonic()


def _choose_file(context: Context, files: OutputFiles, of_scheduler: bool) -> str | None:
    """The file to read. For a task that died before it started the script, the scheduler's log stands in."""
    may_yet_start = files.experiment.state in IN_FLIGHT
    if not of_scheduler and (files.of_script is not None or may_yet_start):
        return files.of_script
    return files.of_scheduler or _find_scheduler_log(context, files.experiment.attempt)


def _find_scheduler_log(context: Context, attempt: Attempt | None) -> str | None:
    if attempt is None or not backend(attempt.launch.scheduler).has_queue:
        return None
    scheduler = context.backends.scheduler(attempt.launch.scheduler)
    for slot in attempt.slots():
        if slot.log_stem and slot.job.id:
            log = scheduler.log_path(Path(slot.log_stem), slot.job.id, slot.task)
            if log.is_file():
                return str(log)
    return None


def _stored_end(
    context: Context, experiment_id: int, path: str | None, error: str | None, options: OutputOptions
) -> Iterator[Printed | Unreadable]:
    stored = "" if options.of_scheduler else load_captured_output(context.collection, experiment_id)
    yield Unreadable(experiment_id, path, error, has_stored_end=bool(stored))
    for text in Reader(options.head, options.tail).read_on(io.BytesIO(stored.encode())):
        yield Printed(experiment_id, text)


class Reader:
    """Reads a growing file piece by piece. A character may be split between two pieces."""

    def __init__(self, head: int | None = None, tail: int | None = None) -> None:
        self._head, self._tail = head, tail
        self._offset: int | None = None
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")

    def read_on(self, file: BinaryIO) -> Iterator[str]:
        size = file.seek(0, os.SEEK_END)
        if self._offset is None and self._tail is not None:
            self._offset = _start_of_last_lines(file, size, self._tail)
        file.seek(self._offset if self._offset and self._offset <= size else 0)
        blocks = iter(lambda: file.read(_BLOCK_BYTES), b"") if self._head is None else islice(file, self._head)
        yield from filter(None, map(self._decoder.decode, blocks))
        self._offset = file.tell()


def _start_of_last_lines(file: BinaryIO, size: int, lines: int) -> int:
    end = size - 1  # a line break at the very end starts no line
    while lines and end > 0:
        start = file.seek(max(0, end - _BLOCK_BYTES))
        pieces = file.read(end - start).rsplit(b"\n", lines)
        if len(pieces) > lines:
            return start + len(pieces[0]) + 1
        lines, end = lines - (len(pieces) - 1), start
    return 0 if lines else size
