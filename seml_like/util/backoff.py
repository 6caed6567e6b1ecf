"""Pauses that grow while something keeps failing, or keeps us waiting."""

import time
from collections.abc import Iterator


def pauses(first: float, longest: float, factor: float = 2) -> Iterator[float]:
    """Seconds to pause, without end. Start a new sequence once the wait is over."""
    pause = first
    while True:
        yield min(pause, longest)
        pause = min(pause * factor, longest)


def polls(seconds: float, first: float = 0.2, longest: float = 5, factor: float = 1.5) -> Iterator[None]:
    """Yields at once, and then after each of the `pauses`, until the time is up."""
    deadline = time.monotonic() + seconds
    for pause in pauses(first, longest, factor):
        yield
        if time.monotonic() >= deadline:
            return
        time.sleep(pause)
