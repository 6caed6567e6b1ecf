"""The stored metrics as the plots need them, with the places where a run died or resumed."""

import math
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import lru_cache
from itertools import zip_longest

import numpy as np

from seml_like.dashboard.records import Mark, Series
from seml_like.dashboard.thinning import Numbers, Points
from seml_like.model.selection import Selection
from seml_like.results.metrics import read_series
from seml_like.results.runs import as_number
from seml_like.store.connection.connect import MongoCollection
from seml_like.store.curves import StoredSeries, last_step_before, list_series
from seml_like.store.outlines import Outline, read_outlines
from seml_like.store.points import Stored, read_points
from seml_like.values.decode import decode


def load_series(collection: MongoCollection, ids: Sequence[int]) -> Iterator[Series]:
    outlines = {outline.id: outline for outline in read_outlines(collection, ids)}
    for stored in list_series(collection, {run: outline.lineage for run, outline in outlines.items()}):
        marks = list(_marks(collection, stored, outlines[stored.run]))
        yield Series(stored.run, stored.name, stored.length, f"{stored.lineage} {stored.attempts}", marks, stored)
    if by_seml := [run for run, outline in outlines.items() if outline.lineage is None]:
        for whole in read_series(collection, Selection.of_ids(by_seml)):
            causes = [attempt.cause for attempt in outlines[whole.id].attempts[-1:] if attempt.cause]
            yield Series(
                whole.id,
                whole.name,
                len(whole.steps),
                str(whole.times[0]),
                [Mark("death", None, cause) for cause in causes],
            )


def load_points(collection: MongoCollection, series: Series, start: int) -> Iterator[Points]:
    if series.stored:
        for steps, values in read_points(collection, series.stored, start):
            yield Points(_numbers(steps), _numbers(values))
    else:
        for whole in read_series(collection, Selection.of_ids([series.run]), [series.metric]):
            yield Points(_numbers(whole.steps[start:]), _numbers(whole.values[start:]))


def _numbers(stored: Stored) -> Numbers:
    if isinstance(stored, np.ndarray):
        return stored
    if not set(map(type, stored)) <= {int, float}:
        stored = [math.nan if (number := as_number(value)) is None else number for value in decode(stored)]
    return np.array(stored, float)


def _marks(collection: MongoCollection, series: StoredSeries, outline: Outline) -> Iterator[Mark]:
    """The deaths to draw on a curve. Each stands where the next attempt took it up, as later points are replaced."""
    started = [each for each in outline.attempts if each.lineage in (outline.lineage, None) and each.start_time]
    for attempt, following in zip_longest(started, started[1:]):
        step = None
        if following and following.number <= series.attempts[-1]:
            step = _step_before(collection, series._replace(parts=()), following.start_time)
        if attempt.cause:
            yield Mark("death", step, f"attempt {attempt.number} ended: {attempt.cause.replace('_', ' ')}")
        if step is not None:
            yield Mark("resume", step, f"attempt {following.number} went on from here")


@lru_cache(maxsize=10_000)
def _step_before(collection: MongoCollection, series: StoredSeries, time: datetime) -> float | None:
    """The last step logged before then, which cannot change until the series' lineage or attempts do."""
    return as_number(last_step_before(collection, series, time))
