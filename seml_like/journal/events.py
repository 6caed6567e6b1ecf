"""Reads the lines of a journal as typed events, so that what follows can rely on their types and their size.

The names in this module are the stored format (docs/stored-format.md). Queued jobs go on writing them.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from seml_like.journal.folder import FORMAT, LAST_WORDS, Journal
from seml_like.journal.stream import read_events
from seml_like.model import events
from seml_like.model.documents import Document
from seml_like.model.errors import SemlLikeError
from seml_like.model.events import Event, Exited, Point
from seml_like.model.outcome import ExitRecord
from seml_like.model.packing import Turn
from seml_like.model.repairs import EXIT_FIELDS, MOST_JOBS
from seml_like.model.replies import Phase, TaskReport
from seml_like.model.states import Cause
from seml_like.util.shapes import (
    Fields,
    Flaws,
    conform,
    having,
    is_count,
    is_integer,
    is_mapping,
    is_number,
    is_path,
    is_text,
    list_of,
    or_null,
)

# Whether the database can hold a value in this many bytes.
Fits = Callable[[Any, int], bool]

_SLICE_BYTES = 2**20
_LARGEST_FIELD_BYTES = 2**18
# These can hold a whole config.
_LARGER_FIELDS = {"meta": 2**21, "config_update": 2**20}
_LONGEST_NAME = 1000


def _is_name(value: Any) -> bool:
    return is_text(value) and len(value) <= _LONGEST_NAME


_REQUEUE = having({"line": is_text, "cause": lambda cause: cause in (None, *Cause)}, "line", "cause")
_ENDING: Fields = {
    **dict.fromkeys(("stats", "config_update"), is_mapping),
    "file": is_path,
    "error": is_text,
    "trace": list_of(is_text),
}
_FIELDS: dict[str, Fields] = {
    "claimed": {
        **dict.fromkeys(("format", "task", "log_offset"), is_count),
        **dict.fromkeys(("output_file", "log_file"), or_null(is_path)),
        "job": lambda value: is_count(value) and value < MOST_JOBS,
        "job_id": lambda value: is_path(value) and _is_name(value),
        "node": or_null(_is_name),
        "requeued_after": _REQUEUE,
        "turn": is_mapping,
    },
    "exit": EXIT_FIELDS,
    "started": {"command": is_text, **dict.fromkeys(("experiment", "host", "meta"), is_mapping)},
    "progress": {"step": is_number, "total": or_null(is_number)},
    "info": {"file": is_path},
    "artifact": {"name": _is_name, "file": is_path},
    "resource": {"path": is_path, "md5": _is_name},
    "checkpoint": {"step": is_number},
    "note": {"text": is_text},
    **dict.fromkeys(LAST_WORDS, _ENDING),
}


@dataclass
class Slice:
    """Consecutive lines of a stream."""

    end: int | None = None  # the offset after the last line; None if there was no line to read
    events: dict[int, Event] = field(default_factory=dict)  # by the offset of each one's end
    points: dict[str, list[Point]] = field(default_factory=dict)  # by the metric's name
    harvested: set[str] = field(default_factory=set)  # the metrics that the runner read from output or files
    is_left_over: bool = False  # its points are those that an earlier attempt had left unread
    flaws: list[str] = field(default_factory=list)  # what was left out
    exit: Exited | None = None

    @property
    def has_lines(self) -> bool:
        return self.end is not None


def read_runner_slice(journal: Journal, start: int, fits: Fits) -> Slice:
    """The runner's lines before the exit record. If there are none, the slice has only `exit`."""
    lines = Slice()
    for end, line in read_events(journal.runner_stream, start):
        if line["event"] == "exit" and lines.has_lines:
            break
        event = _screened_event(line, lines.flaws, fits)
        if isinstance(event, Exited):
            lines.exit = event
            break
        lines.end = end
        if isinstance(event, events.Claimed | events.Heartbeat | events.Note):
            lines.events[end] = event
    return lines


def read_script_slice(journal: Journal, start: int, fits: Fits) -> Slice:
    """About a megabyte of the script's lines. Its points are all this attempt's own, or all left over."""
    lines = Slice()
    for end, line in read_events(journal.script_stream, start):
        if line["event"] != "metric":
            if event := _screened_event(line, lines.flaws, fits):
                lines.events[end] = event
        elif flaw := _flaw_of_point(line, fits):
            lines.flaws.append(flaw)
        else:
            is_left_over = line.get("source") == "left_over"
            if lines.points and is_left_over != lines.is_left_over:
                break
            lines.is_left_over = is_left_over
            if "source" in line:
                lines.harvested.add(line["name"])
            lines.points.setdefault(line["name"], []).append(Point(end, line["time"], line["step"], line["value"]))
        lines.end = end
        if end - start >= _SLICE_BYTES:
            break
    return lines


def _flaw_of_point(line: Document, fits: Fits) -> str | None:
    name = line.get("name")
    if type(name) is not str or len(name) > _LONGEST_NAME or not (name.isascii() or fits(name, _LARGEST_FIELD_BYTES)):
        return f"a point was left out, as its metric has no name of up to {_LONGEST_NAME} characters"
    for key in ("step", "value"):
        value = line.get(key)
        is_plain = type(value) is float or is_integer(value)
        if not is_plain and not (key in line and fits(value, _LARGEST_FIELD_BYTES)):
            return f"a {key} of the metric {name} was too large to store, or unreadable; use an artifact"
    return None


def _screened_event(line: Document, flaws: list[str], fits: Fits) -> Event | None:
    """The event without its malformed fields, which are named in `flaws`. None if it is unknown, or says nothing."""
    kind = line["event"]
    if kind == "beat":
        return events.Heartbeat(line["time"])
    if kind not in _FIELDS:
        return None
    left_out: Flaws = {}
    kept = {}
    for name, value in conform(line, _FIELDS[kind], left_out).items():
        # A `value` that does not fit in a document goes to a file.
        if name == "value" or fits({name: value}, _LARGER_FIELDS.get(name, _LARGEST_FIELD_BYTES)):
            kept[name] = value
        else:
            left_out[name] = value
    try:
        event = _as_event(kept)
    except KeyError:
        flaws.append(f"a malformed {kind!a} event was left out")
        return None
    if left_out:
        names = ", ".join(ascii(name[:50]) for name in list(left_out)[:5])
        flaws.append(f"{names} of a {kind!a} event was too large or malformed, and was left out")
    return event


def _as_event(line: Document) -> Event:
    """Reads the line. Raises KeyError if it lacks a field without which it says nothing."""
    match line["event"]:
        case "claimed":
            return _as_claim(line)
        case "exit":
            return Exited(line["time"], ExitRecord.read(line), line.get("script_bytes", 0))
        case "started":
            return events.Started(line.get("command"), line.get("experiment", {}), line.get("host"), line.get("meta"))
        case "progress":
            return events.Progressed(line["time"], line["step"], line.get("total"))
        case "info":
            return events.Info(_inline_value(line), line.get("file"))
        case "artifact":
            name = line.get("name", "artifact")
            return events.Artifact(name, line["file"], line.get("content_type"), line.get("metadata"))
        case "resource":
            return events.Resource(line["path"], line["md5"])
        case "checkpoint":
            return events.Checkpointed(line["step"])
        case "note":
            return events.Note(line.get("text", "a note could not be read"))
    return events.Ended(
        kind=line["event"],
        after_signal=bool(line.get("after_signal")),
        stats=line.get("stats"),
        value=_inline_value(line) if line["event"] == "completed" else None,
        file=line.get("file"),
        error=line.get("error", ""),
        trace=line.get("trace", ()),
        config_update=line.get("config_update", {}),
    )


def _inline_value(line: Document) -> object:
    return None if "file" in line else line["value"]


def _as_claim(line: Document) -> events.Claimed:
    if line.get("format", FORMAT) > FORMAT:
        raise SemlLikeError("a newer seml-like wrote it; upgrade to read it")
    report = None
    if logged := line.get("requeued_after"):
        report = TaskReport(Phase.ENDED, logged["line"], cause=logged["cause"] and Cause(logged["cause"]))
    return events.Claimed(
        time=line["time"],
        job_index=line.get("job", 0),
        job_id=line.get("job_id"),
        task=line.get("task", 0),
        node=line.get("node"),
        output_file=line.get("output_file"),
        log_file=line.get("log_file"),
        log_offset=line.get("log_offset", 0),
        requeued_after=report,
        turn=Turn.read(line.get("turn", {})),
    )
