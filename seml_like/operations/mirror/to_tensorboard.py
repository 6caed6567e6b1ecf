"""A run is a folder whose last event file holds all of it, and each step once.

New points are appended. Anything else, such as a new state, recomputed steps or a torn file, makes a new file with a
later name: a TensorBoard that is running reads no file twice, and lets a later file's steps replace an earlier one's.
"""

import math
import os
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path
from textwrap import indent

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.hparams.summary_v2 import hparams_pb
from tensorboard.plugins.text.summary_v2 import text_pb
from tensorboard.summary.writer.record_writer import RecordWriter

from seml_like.journal.folder import as_file_name
from seml_like.model.documents import Json
from seml_like.model.mirror import Sent
from seml_like.operations.mirror.destination import Destination, Update
from seml_like.operations.mirror.runs import OURS, STATE, Point, Run
from seml_like.util.files import write_atomically

_FILES = "events.out.tfevents.{}.seml-like"
_DIGITS = 10


def connect(options: Mapping[str, str], name: str) -> Destination:
    return _Folder(Path(options["OUTPUT"], as_file_name(name)))


class _Folder:
    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        # By this we know a folder that was emptied or made again.
        stamp = folder / ".seml-like-mirror.1"
        if not stamp.exists():
            write_atomically(stamp, os.urandom(8).hex().encode())
        self._folder = folder
        self.place, self.location = f"{folder.resolve()} {stamp.read_bytes().hex()}", str(folder)

    def send(self, update: Update) -> Json:
        run, curves, folder = update.run, update.curves, self._folder / update.run.name
        folder.mkdir(exist_ok=True)
        files = _files_in(folder)
        is_as_left = bool(files) and _handle(files[-1]) == update.sent.handle
        if is_as_left and update.has_only_points and not any(curve.is_recomputed for curve in curves):
            _append(files[-1], (_scalar(curve.name, point) for curve in curves for point in curve.new_points()))
            return _handle(files[-1])
        points = (_scalar(curve.name, point) for curve in curves for point in curve.all_points())
        path = _next_file(folder)
        _append(path, chain(_opening(run), points))
        for old in files:
            # Not removed: TensorBoard's Python reader never gets past a file that has vanished under it.
            os.truncate(old, 0)
        return _handle(path)

    def retire(self, sent: Sent, state: str) -> None:
        folder = self._folder / sent.name
        if folder.is_dir():
            _append(_next_file(folder), [_text(STATE, state, folder.stat().st_mtime)])


def _files_in(folder: Path) -> list[Path]:
    return sorted(folder.glob(_FILES.format("[0-9]" * _DIGITS)))


def _next_file(folder: Path) -> Path:
    last = max((int(path.name.split(".")[3]) for path in _files_in(folder)), default=0)
    return folder / _FILES.format(f"{last + 1:0{_DIGITS}}")


def _handle(path: Path) -> Json:
    return {"file": path.name, "bytes": path.stat().st_size}


def _append(path: Path, events: Iterable[Event]) -> None:
    with path.open("ab") as file:
        writer = RecordWriter(file)
        for event in events:
            writer.write(event.SerializeToString())


def _opening(run: Run) -> Iterator[Event]:
    yield Event(wall_time=run.start_time, file_version="brain.Event:2")
    # TensorBoard's Python reader forgets the earlier files here. Its faster one does so at each repeated step.
    yield Event(wall_time=run.start_time, session_log=SessionLog(status=SessionLog.START))
    # The HParams page cannot put a number that is not finite into its JSON.
    config = {name: str(value) if _is_not_finite(value) else value for name, value in run.config.items()}
    yield Event(wall_time=run.start_time, summary=hparams_pb(config, run.name, run.start_time))
    numbers = run.result_numbers()
    texts = {**run.facts, f"{OURS}tags": ", ".join(run.tags), f"{OURS}description": run.description, **run.result}
    texts["config"] = "\n".join(f"{name}: {value}" for name, value in run.config.items())
    yield from (
        _text(name, str(text), run.stop_time) for name, text in texts.items() if name not in numbers and text != ""
    )
    yield from (_scalar(name, Point(run.stop_time, 0, value)) for name, value in numbers.items())


def _is_not_finite(value: object) -> bool:
    return isinstance(value, float) and not math.isfinite(value)


def _text(name: str, text: str, time: float) -> Event:
    # TensorBoard reads text as Markdown, where an indented block stays as it is.
    return Event(wall_time=time, summary=text_pb(name, indent(text, "    ")))


def _scalar(name: str, point: Point) -> Event:
    summary = Summary(value=[Summary.Value(tag=name, simple_value=point.value)])
    return Event(wall_time=point.time, step=int(point.step), summary=summary)
