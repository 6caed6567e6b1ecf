"""Stores the runner's journals in the background. The job never fails, and hardly waits, for the database."""

import logging
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from seml_like.journal.folder import RunFolder
from seml_like.journal.rescue import JournalRescue
from seml_like.runner.handover import SHORT_SECONDS, Handover

if TYPE_CHECKING:
    from seml_like.store.connection.connect import MongoCollection

# What is not stored by then is stored by the next command that looks.
_LAST_SYNC_SECONDS = 5
_LONGEST_PAUSE_BEATS = 10
# The least time between two rounds, in which the journals of short experiments gather.
_GATHERING_SECONDS = 0.5
# While experiments keep ending, one is stored as running only from this age on. Most then take half the requests.
_YOUNG_SECONDS = 3

_log = logging.getLogger(__name__)


class Uplink:
    """Use as a context manager. `open_collection` runs in the background too, and returns None for no database."""

    def __init__(
        self, open_collection: "Callable[[], MongoCollection | None]", interval: float, handover: Handover | None = None
    ) -> None:
        self._open_collection = open_collection
        self._interval, self._handover = interval, handover
        self._attempts: dict[tuple[RunFolder, int, int], bool] = {}  # whether each has ended
        self._began: dict[tuple[RunFolder, int, int], float] = {}  # of those that have not ended
        self._rescues: dict[tuple[RunFolder, int, int], JournalRescue] = {}
        self._wake = threading.Event()
        self._closing = threading.Event()
        self._failures = 0
        self._thread = threading.Thread(target=self._work, daemon=True)

    def __enter__(self) -> "Uplink":
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._closing.set()
        self._wake.set()
        if not self._failures:
            self._thread.join(_LAST_SYNC_SECONDS)

    def report(self, folder: RunFolder, experiment_id: int, generation: int, ended: bool = False) -> None:
        """Has the attempt's journal stored. Call when it is begun, and again when its exit record is written."""
        attempt = (folder, experiment_id, generation)
        if not ended:
            self._began[attempt], self._rescues[attempt] = time.monotonic(), JournalRescue(*attempt)
        elif attempt in self._rescues:
            del self._began[attempt]
            rescued = self._rescues.pop(attempt).finish()
            if rescued != folder:
                self._attempts[rescued, experiment_id, generation] = True
                message = f"{folder.path} is gone, so the journal of experiment {experiment_id} went to {rescued.path}"
                with suppress(OSError):
                    print(f"seml-like: {message}", file=sys.stderr, flush=True)
        self._attempts[attempt] = ended
        self._wake.set()

    def _work(self) -> None:
        if self._handover and self._closing.wait(SHORT_SECONDS) and self._handover.leave(self._attempts):
            return
        collection = None
        while True:
            self._wake.wait(self._interval * min(2**self._failures, _LONGEST_PAUSE_BEATS))
            self._wake.clear()
            closing = self._closing.is_set()
            try:
                collection = self._open_collection() if collection is None else collection
                if collection is None:
                    return
                self._store(collection)
                self._failures = 0
            except Exception as error:  # whatever it is, the journal has the data
                _log.debug("The journal was not stored: %s", type(error).__name__)
                self._failures = min(self._failures + 1, _LONGEST_PAUSE_BEATS)
            if closing or (self._closing.is_set() and self._failures):
                return
            self._closing.wait(_GATHERING_SECONDS)

    def _store(self, collection: "MongoCollection") -> None:
        from seml_like.store.connection.outages import is_about_the_record
        from seml_like.store.ingest.many_journals import store_together
        from seml_like.store.ingest.one_journal import store_journals
        from seml_like.store.run_folders import release_folder

        self._attempts.update(dict.fromkeys(self._handover.take() if self._handover else (), True))
        attempts = dict(self._attempts)
        finished = [attempt for attempt, ended in attempts.items() if ended]
        folders = {folder for folder, _, _ in finished}
        for folder in folders:
            generations = {number: generation for home, number, generation in finished if home == folder}
            for number in store_together(collection, folder, generations):
                del attempts[folder, number, 0], self._attempts[folder, number, 0]
        for attempt, ended in attempts.items():
            if finished and not ended and self._is_young(attempt):
                self._wake.set()  # for another round
                continue
            try:
                store_journals(collection, *attempt)
            except Exception as error:
                if not is_about_the_record(error):
                    raise
                _log.debug("A journal is left to the next look: %s", type(error).__name__)
            if ended:
                del self._attempts[attempt]
        for folder in folders:
            release_folder(collection, folder)

    def _is_young(self, attempt: tuple[RunFolder, int, int]) -> bool:
        began = self._began.get(attempt)
        return began is None or time.monotonic() - began < _YOUNG_SECONDS
