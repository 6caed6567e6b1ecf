"""Steps that several of these tests take with a project."""

import os
import signal
import time
from pathlib import Path

from seml_like.model.documents import to_seconds
from tests.support.project import parent_of
from tests.support.waiting import wait_for

# Three missed beats of one second, and one more for the margin.
_SILENCE_SECONDS = 4
_LOOK_SECONDS = 2


def kill_runner(project, n):
    """Leaves nobody to write an exit record."""
    runner = parent_of(project.runs(n)[-1])
    assert b"-m\0seml_like" in Path(f"/proc/{runner}/cmdline").read_bytes()
    os.kill(runner, signal.SIGKILL)


def outcomes(project):
    """The state and the cause of each experiment, in the order of their ids."""
    found = project.collection.find(sort=[("_id", 1)])
    return [(one["status"], (one.get("outcome") or {}).get("cause")) for one in found]


def wait_for_outcomes(project, *expected):
    """A first verdict may be vague until accounting has caught up."""
    next_look = 0

    def has_them():
        nonlocal next_look
        # A look runs several commands, and most outcomes are stored without one.
        if outcomes(project) != list(expected) and time.monotonic() > next_look:
            project.look()
            next_look = time.monotonic() + _LOOK_SECONDS
        return outcomes(project) == list(expected)

    try:
        wait_for(has_them, timeout=120)
    except TimeoutError:
        raise AssertionError([(one["status"], one.get("outcome")) for one in project.collection.find()]) from None


def wait_for_silence(project, n):
    """Until its heartbeat no longer shows that it lives, so that only the scheduler's word is left."""

    def is_silent():
        return time.time() - to_seconds(project.document(n)["attempts"][-1]["heartbeat"]) > _SILENCE_SECONDS

    wait_for(lambda: is_silent() and project.look() and is_silent())
