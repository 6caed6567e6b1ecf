"""Copies what a program writes for itself into its journal: metrics from its output and its folder, and its result."""

import json
import math
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from seml_like.journal.folder import Journal
from seml_like.journal.order import ScriptOrder
from seml_like.journal.stream import StreamWriter, read_events
from seml_like.model.request import Program
from seml_like.programs.metric_patterns import PatternReader
from seml_like.programs.points import Reader, Reading
from seml_like.programs.readers import POSITIONS_FILE, resume_readers
from seml_like.programs.result_file import RESULT_FILE, read_result, result_stamp
from seml_like.util.files import write_atomically

_SECONDS_BETWEEN_POLLS = (0.5, 5)  # at first, and in a long run


class Harvest:
    """Appends to the script's stream, which is safe only on the node of the first task, or once it has ended."""

    def __init__(self, program: Program, order: ScriptOrder, journal: Journal) -> None:
        assert order.folder is not None
        self._journal, self._order, self._folder = journal, order, Path(order.folder)
        self._patterns = program.metric_patterns
        self._owns_stream = bool(program.command)
        self._longest_pause = min(_SECONDS_BETWEEN_POLLS[1], (program.stall_timeout or math.inf) / 4)
        self._stream: StreamWriter | None = None
        self._began = self._next_poll = time.monotonic()
        self._is_tracked: dict[str, bool] = {}
        self._in_stream: dict[str, Any] = {}
        self._stream_offset = 0
        self._saved: dict[str, Any] = {}
        self._readers: dict[str, Reader] = {}
        self._earlier_result: tuple[int, int] | None = None
        self._has_begun = False  # until then, what the readers find is an earlier attempt's

    def begin(self) -> None:
        """Reads what an attempt that died with its runner has left. Call it before the program starts."""
        self._readers = resume_readers(self._folder, self._patterns)
        self._saved = {name: reader.position() for name, reader in self._readers.items()}
        while self._poll(final=True):
            pass
        self._has_begun, self._earlier_result = True, result_stamp(self._folder)
        self._stream_offset = self._journal.script_bytes() if self._stream else 0
        with suppress(OSError):
            self._journal.unread_mark.touch()
        if self._patterns and (output := self._order.output_file):
            earlier = self._readers["output"].position() if "output" in self._readers else None
            self._readers["output"] = PatternReader(Path(output), self._patterns, earlier, self._order.output_start)
            self._save_positions()
        elif self._patterns:
            self.write("note", text="metric_patterns found nothing, because the output went to no file.")

    def poll_if_due(self) -> None:
        now = time.monotonic()
        if now >= self._next_poll and not self._poll(final=False):
            pause = min(_SECONDS_BETWEEN_POLLS[0] + (now - self._began) / 10, self._longest_pause)
            self._next_poll = time.monotonic() + max(pause, 10 * (time.monotonic() - now))

    def drain(self, seconds: float = math.inf) -> None:
        """Reads to the end. What there is no time for is left to whoever stores the journal."""
        deadline = time.monotonic() + seconds
        while self._poll(final=True):
            if time.monotonic() >= deadline:
                return
        with suppress(OSError):
            self._journal.unread_mark.unlink()

    def result(self, with_tracked: bool) -> Any:
        """What `result.json` holds, or else the last value of each metric. None if there is neither.

        `with_tracked` includes the metrics that the program has logged to us itself.
        """
        file = read_result(self._folder)
        if file.note:
            self.write("note", text=file.note)
        if file.found:
            if self._earlier_result and self._earlier_result == result_stamp(self._folder):
                self.write("note", text=f"The result is the {RESULT_FILE} of an earlier attempt: this one wrote none.")
            return file.value
        last = {name: value for reader in self._readers.values() for name, value in reader.last_values().items()}
        return last | (self._logged() if with_tracked else {}) or None

    def write(self, kind: str, **fields: Any) -> None:
        """Appends an event that may be lost on a full disk."""
        with suppress(OSError):
            self.stream().write(kind, **fields)

    def stream(self) -> StreamWriter:
        self._stream = self._stream or StreamWriter(self._journal.script_stream, joins=not self._owns_stream)
        return self._stream

    def close(self) -> None:
        if self._stream:
            self._stream.close()

    def _poll(self, final: bool) -> bool:
        """Passes on the new points, and returns whether more are waiting."""
        has_more = has_news = False
        for name, reader in list(self._readers.items()):
            try:
                reading = reader.poll(final=final)
                self._record(reading)
            except Exception as error:  # no file that a program writes may cost it its runner
                del self._readers[name]
                self.write("note", text=f"Reading the program's {name} has stopped: {error!r}")
                continue
            has_more |= reading.more
            has_news |= bool(reading.points or reading.notes)
        if has_news:
            self._save_positions()
        return has_more

    def _record(self, reading: Reading) -> None:
        if self._has_begun:
            self._look_for_tracked({point.name for point in reading.points} - self._is_tracked.keys())
        source = "harvested" if self._has_begun else "left_over"
        for name, step, value, written_at in reading.points:
            if not self._is_tracked.get(name):
                self.stream().write("metric", name=name, step=step, value=value, time=written_at, source=source)
        for text in reading.notes:
            self.write("note", text=text.encode(errors="backslashreplace").decode())

    def _look_for_tracked(self, names: set[str]) -> None:
        """Finds out which of these new metrics the program also logs to us itself, so that no point comes twice."""
        if names:
            self._is_tracked |= dict.fromkeys(names, False) | dict.fromkeys(names & self._logged().keys(), True)

    def _logged(self) -> dict[str, Any]:
        """The last value of each metric in the stream."""
        for end, event in read_events(self._journal.script_stream, self._stream_offset):
            self._stream_offset = end
            if event["event"] == "metric" and isinstance(event.get("name"), str):
                self._in_stream[event["name"]] = event.get("value")
        return self._in_stream

    def _save_positions(self) -> None:
        """Saves how far it has read, after the points. If that is lost, the next attempt's points replace them."""
        self._saved |= {name: reader.position() for name, reader in self._readers.items()}
        with suppress(OSError):
            self._journal.sync_script_stream()
            write_atomically(self._folder / POSITIONS_FILE, json.dumps(self._saved).encode())
