"""Notices that most of a batch has failed the same way at once, which retrying would only repeat."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from typing import NamedTuple

from seml_like.model.documents import to_seconds
from seml_like.model.retry.decisions import BatchFailed
from seml_like.model.retry.failure import Failure
from seml_like.model.states import DEAD, Cause

LEAST_BATCH = 8
AT_ONCE_SECONDS = 600
# Long runs that save their work are meant to end like this, and often all together.
_INTERRUPTIONS = (Cause.TIME_LIMIT, Cause.PREEMPTED, Cause.NODE_FAILURE)


class _Way(NamedTuple):
    cause: Cause | None
    exception: str


class CircuitBreaker:
    def __init__(self, batch_id: int, batch_size: int, unfinished: Iterable[Failure]) -> None:
        """Notes when each has died, also those that are being retried: failures seldom arrive within one look."""
        self._batch_id, self._batch_size = batch_id, batch_size
        self._times: dict[_Way, list[float]] = {}
        for way, time in filter(None, map(_last_death, unfinished)):
            self._times.setdefault(way, []).append(time)
        for times in self._times.values():
            times.sort()

    def objection(self, failure: Failure) -> BatchFailed | None:
        if self._batch_size < LEAST_BATCH or (death := _last_death(failure)) is None:
            return None
        way, time = death
        times = self._times.get(way, [])
        alike = bisect_right(times, time + AT_ONCE_SECONDS) - bisect_left(times, time - AT_ONCE_SECONDS)
        return BatchFailed(self._batch_id, alike, self._batch_size) if 2 * alike > self._batch_size else None


def _last_death(failure: Failure) -> tuple[_Way, float] | None:
    """How and when it last died. None if that was an interruption that it had saved its work for, or has an excuse."""
    dead = (attempt for attempt in reversed(failure.history) if attempt.state in DEAD)
    attempt = next(dead, None)
    if attempt is None or attempt.outcome is None or attempt.outcome.excuse or attempt.stop_time is None:
        return None
    cause = attempt.outcome.cause
    if cause in _INTERRUPTIONS and attempt.checkpoint_step is not None:
        return None
    exception = attempt.outcome.detail.partition(":")[0] if cause is Cause.ERROR else ""
    return _Way(cause, exception), to_seconds(attempt.stop_time)
