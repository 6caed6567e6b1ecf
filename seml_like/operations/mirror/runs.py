"""An experiment in the terms that all the tools share: names with plain values, and curves."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from itertools import count, islice
from typing import Any, NamedTuple

from seml_like.model.documents import to_seconds
from seml_like.model.mirror import Cursor
from seml_like.model.selection import Selection
from seml_like.model.states import IN_FLIGHT, State
from seml_like.results.metrics import read_series
from seml_like.results.record import ExperimentRecord, find_record
from seml_like.results.runs import as_number, as_text, parameters_of
from seml_like.store.connection.connect import MongoCollection
from seml_like.store.curves import list_series
from seml_like.store.mirrors import digest_of, read_timed_points
from seml_like.store.reading import Series
from seml_like.util.shapes import is_number
from seml_like.values.decode import decode

Plain = bool | int | float | str

OURS = "seml_like."  # before the names of the facts
STATE = f"{OURS}state"
_MOST_VALUES = 1000  # of a config, and of a result
_LONGEST_TEXT = 5000
_HIDDEN = "<hidden>"
_SECRET_NAME = re.compile(r"(?i)[._-](password|passwd|secret|(api|access|secret)_?key|(access|api|auth|hf)_?token)$")
_LOGIN = re.compile(r"(?<=://)[^/\s]*@")


@dataclass(frozen=True)
class Run:
    """An experiment's attempts since its last reset."""

    id: int
    lineage: str | None  # None if seml ran it
    uid: str
    state: State | None
    config: Mapping[str, Plain]  # by dotted names
    result: Mapping[str, Plain]  # by names such as `result.accuracy`
    facts: Mapping[str, Plain]  # by names such as `seml_like.cause`
    tags: Sequence[str]
    description: str
    start_time: float
    stop_time: float
    attempt_starts: Sequence[float | None]  # of all the experiment's attempts

    @property
    def name(self) -> str:
        return f"{self.id}-{self.uid[:6]}"

    @property
    def has_ended(self) -> bool:
        return self.state not in (State.STAGED, *IN_FLIGHT)

    def result_numbers(self) -> dict[str, float]:
        return {name: value for name, value in self.result.items() if not isinstance(value, str | bool)}


def load_run(collection: MongoCollection, experiment_id: int) -> Run | None:
    record = find_record(collection, experiment_id, with_result=True)
    return as_run(record) if record else None


def as_run(record: ExperimentRecord) -> Run:
    own_attempts = [attempt for attempt in record.attempts if attempt.lineage == record.lineage]
    earlier = own_attempts[:-1] if record.has_outcome else own_attempts
    facts = {
        "id": record.id,
        "batch": record.batch_id,
        "state": str(record.state or record.status),
        "cause": record.cause,
        "detail": record.detail if record.cause else None,
        "attempts": len(own_attempts),
        "earlier_causes": ", ".join(attempt.cause for attempt in earlier if attempt.cause),
        "commit": record.commit,
    }
    starts = (*(attempt.start_time for attempt in own_attempts), record.start_time)
    start_time = next(filter(None, map(_seconds, starts)), 0)
    config = _plain_values(parameters_of(record.config))
    return Run(
        id=record.id,
        lineage=record.lineage,
        # seml's own `reset` leaves no trace but a new start.
        uid=digest_of(record.id, record.lineage or start_time),
        state=record.state,
        config={name.removeprefix("config."): value for name, value in config.items()},
        result=_plain_values(record.result),
        facts=_plain_values({OURS + name: value for name, value in facts.items() if value}),
        tags=record.tags,
        description=_plain_text(record.description),
        start_time=start_time,
        stop_time=_seconds(record.stop_time) or start_time,
        attempt_starts=[_seconds(attempt.start_time) for attempt in record.attempts],
    )


def _seconds(date: object) -> float | None:
    return max(0, to_seconds(date)) if isinstance(date, datetime) else None


def _plain_values(values: Mapping[str, Any]) -> dict[str, Plain]:
    return {_plain_text(name): _plain(name, value) for name, value in islice(values.items(), _MOST_VALUES)}


def _plain(name: str, value: Any) -> Plain:
    if isinstance(value, bool):
        return value
    if value is not None and _SECRET_NAME.search(name):
        return _HIDDEN
    number = as_number(value)
    # The tools hold numbers as doubles, which would change a long seed.
    is_exact = number is not None and (isinstance(number, float) or abs(number) <= 2**53)
    return number if number is not None and is_exact else _plain_text(value)


def _plain_text(value: Any) -> str:
    # No tool takes a lone surrogate, and PostgreSQL behind MLflow takes no NUL.
    text = without_logins(as_text(value)).encode(errors="backslashreplace").decode().replace("\0", r"\0")
    return text if len(text) <= _LONGEST_TEXT else text[: _LONGEST_TEXT - 3] + "..."


def without_logins(text: str) -> str:
    """Takes the user and the password out of each URL."""
    return _LOGIN.sub("", text)


def fitted(name: str, forbidden: str, longest: int) -> str:
    """A name without what the pattern matches. If that changes it, a suffix keeps it apart from all others."""
    allowed = re.sub(forbidden, "_", name)
    return name if allowed == name and 0 < len(name) <= longest else f"{allowed[: longest - 7]}-{digest_of(name)[:6]}"


class Point(NamedTuple):
    time: float
    step: float
    value: float


@dataclass(frozen=True)
class Curve:
    """One metric of a run. Its points are read as they are asked for, since there can be millions."""

    name: str
    sent: Cursor
    end: Cursor
    read: Callable[[int], Iterator[tuple[Any, ...]]]  # as `read_timed_points`, from an index on
    # When the first attempt began that is later than all the points sent.
    restart_time: float = math.inf

    @property
    def is_recomputed(self) -> bool:
        """Whether a later attempt has taken it over, so that some of the points sent may no longer hold."""
        return self.sent.points > 0 and self.sent.attempt != self.end.attempt

    def all_points(self) -> Iterator[Point]:
        return (point for _, point in self._points(0))

    def new_points(self) -> Iterator[Point]:
        points = self._points(0 if self.is_recomputed else self.sent.points)
        return (point for index, point in points if index >= self.sent.points or point.time >= self.restart_time)

    def _points(self, start: int) -> Iterator[tuple[int, Point]]:
        for index, step, stored, date in self.read(start):
            value, time = as_number(stored if type(stored) is float else decode(stored)), _seconds(date)
            if value is not None and time is not None:
                # Sacred takes anything for a step.
                yield index, Point(time, step if is_number(step) and abs(step) < 2**63 else index, float(value))


def load_curves(collection: MongoCollection, run: Run, sent: Mapping[str, Cursor]) -> Iterator[Curve]:
    if run.lineage is None:
        for whole in read_series(collection, Selection.of_ids([run.id])):
            yield Curve(whole.name, sent.get(whole.name, Cursor()), Cursor(len(whole.values)), partial(_rest, whole))
        return
    for series in list_series(collection, {run.id: run.lineage}):
        cursor, end = sent.get(series.name, Cursor()), Cursor(series.length, series.attempts[1])
        restart_time = next(filter(None, run.attempt_starts[cursor.attempt :]), math.inf)
        yield Curve(series.name, cursor, end, partial(read_timed_points, collection, series), restart_time)


def _rest(series: Series, start: int) -> Iterator[tuple[Any, ...]]:
    return islice(zip(count(), series.steps, series.values, series.times), start, None)
