"""Runs real commands on the world's clock, as one of its users, and lets something else happen in the midst of one."""

import os
import threading
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from types import SimpleNamespace
from unittest.mock import patch

from pymongo.collection import Collection

from tests.proof import adapter
from tests.proof.world import OWNER

_WRITES = ("update_one", "update_many", "bulk_write", "find_one_and_update")
_READS = ("find", "aggregate")


@dataclass
class Race:
    """`rival` runs just before a command's step of this number. A step writes, or with `at_reads` may also read."""

    rival: object
    step: int
    at_reads: bool = False
    has_run: bool = False

    def reach(self, is_read):
        if self.has_run or (is_read and not self.at_reads):
            return
        self.step -= 1
        if self.step < 0:
            self.has_run = True
            self.rival()


class LoginNode:
    def __init__(self, world, disk, collection_name, run_locally):
        self.world, self.disk, self.collection_name, self.run_locally = world, disk, collection_name, run_locally
        self._race = None

    def run(self, words, user=OWNER, race=None):
        """The exit code and the output."""
        outer = self.world.user, self._race
        self.world.user, self._race = user, race
        try:
            return adapter.command_line(self.collection_name, *words)
        finally:
            self.world.user, self._race = outer

    @contextmanager
    def installed(self):
        with ExitStack() as stack:
            stack.enter_context(adapter.connected_to(self.world, self.run_locally))
            stack.enter_context(self.disk.refusing(may_write=lambda: self.world.user == OWNER))
            for one in (*self._clock(), *self._steps()):
                stack.enter_context(one)
            yield

    def _clock(self):
        """The context has the database's clock. This is the host's, by which files age and commands wait."""
        sleep = time.sleep

        def sleep_on_our_clock(seconds):
            (sleep if threading.current_thread().daemon else self.world.pass_time)(seconds)

        yield patch("time.time", lambda: self.world.now)
        yield patch("time.sleep", sleep_on_our_clock)
        # Only here, as the driver's time-outs go by the monotonic clock too.
        yield patch(
            "seml_like.util.backoff.time", SimpleNamespace(monotonic=lambda: self.world.now, sleep=sleep_on_our_clock)
        )

    def _steps(self):
        def as_step(holder, name, is_read=False):
            original = getattr(holder, name)

            def step(*arguments, **options):
                if self._race:
                    self._race.reach(is_read)
                return original(*arguments, **options)

            return patch.object(holder, name, step)

        yield from (as_step(Collection, name, name in _READS) for name in (*_WRITES, *_READS))
        yield as_step(os, "symlink")
        # A submission asks for the array limit after it has chosen its experiments, and before it reads them.
        yield from (as_step(self.world, name) for name in ("array_limit", "submit", "cancel"))
