"""Stores the runner's journals in the background. The job never fails, and hardly waits, for the database."""

import logging
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from seml_like.journal.folder import RunFolder

if TYPE_CHECKING:
    from seml_like.store.connection import Collection

# What is not stored by then is stored by the next command that looks.
_LAST_SYNC_SECONDS = 5
_LONGEST_PAUSE_BEATS = 10

_log = logging.getLogger(__name__)


class Uplink:
    """Use as a context manager. `open_collection` runs in the background too, and returns None for no database."""

    def __init__(self, open_collection: "Callable[[], Collection | None]", interval: float) -> None:
        self._open_collection = open_collection
        self._interval = interval
        self._attempts: dict[tuple[RunFolder, int, int], bool] = {}  # whether each has ended
        self._wake = threading.Event()
        self._closing = False
        self._failures = 0
        self._thread = threading.Thread(target=self._work, daemon=True)

    def __enter__(self) -> "Uplink":
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._closing = True
        self._wake.set()
        if not self._failures:
            self._thread.join(_LAST_SYNC_SECONDS)

    def report(self, folder: RunFolder, experiment_id: int, generation: int, ended: bool = False) -> None:
        self._attempts[folder, experiment_id, generation] = ended
        self._wake.set()

    def _work(self) -> None:
        collection = None
        while True:
            self._wake.wait(self._interval * min(2**self._failures, _LONGEST_PAUSE_BEATS))
            self._wake.clear()
            closing = self._closing
            try:
                collection = self._open_collection() if collection is None else collection
                if collection is None:
                    return
                self._store(collection)
                self._failures = 0
            except Exception as error:  # whatever it is, the journal has the data
                _log.debug("The journal was not stored: %s", type(error).__name__)
                self._failures = min(self._failures + 1, _LONGEST_PAUSE_BEATS)
            if closing or (self._closing and self._failures):
                return

    def _store(self, collection: "Collection") -> None:
        from seml_like.store.ingest import release_folder, store_journals

        for attempt, ended in list(self._attempts.items()):
            store_journals(collection, *attempt)
            if ended:
                del self._attempts[attempt]
                release_folder(collection, attempt[0])
