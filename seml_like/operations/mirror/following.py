"""Keeps the mirrors of the setting MIRRORS current from `watch`, whose rounds never wait for a pass."""

import time

from seml_like.model.errors import UsageError
from seml_like.model.mirror import TOOLS
from seml_like.model.problems import MirrorBehind
from seml_like.model.selection import Selection
from seml_like.model.settings import Settings
from seml_like.operations.mirror.copying import Copied, MirrorRequest
from seml_like.operations.mirror.destination import choose_mirror
from seml_like.operations.mirror.worker import MirrorProcess

_LAST_WAIT_SECONDS = 20
# Less than the pause of a cron line, so that its passes do not pile up behind a long one.
_PATIENCE_SECONDS = 270


class Mirroring:
    """The passes of one `watch`. It shares with the rounds nothing but the database."""

    def __init__(self, settings: Settings, collection: str, selection: Selection) -> None:
        self._settings, self._collection, self._selection = settings, collection, selection
        self._workers: dict[str, MirrorProcess] = {}
        self._latest: dict[str, Copied] = {}
        self._outdated: list[str] = []  # the tools whose pass began before the latest round
        self._has_finished = False

    def advance(self) -> None:
        """After a round, starts a pass for each mirror that has none going on."""
        self._collect(0)
        self._outdated, self._has_finished = list(self._workers), False
        for tool in self._settings.mirrors.keys() - self._outdated:
            self._start(tool)

    def finish(self) -> None:
        """After the last round, sees to it that a pass will send its news, and waits a little."""
        for tool in self._outdated:
            self._start(tool)
        self._outdated, self._has_finished = [], True
        self._collect(_LAST_WAIT_SECONDS)

    @property
    def warnings(self) -> list[MirrorBehind]:
        failed = [MirrorBehind(TOOLS[tool].title, last.problem) for tool, last in self._latest.items() if last.problem]
        unfinished = self._workers if self._has_finished else ()
        return failed + [MirrorBehind(TOOLS[tool].title, None) for tool in unfinished]

    def _collect(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        for tool, worker in list(self._workers.items()):
            if copied := worker.wait(deadline - time.monotonic()):
                self._latest[tool] = copied
                del self._workers[tool]

    def _start(self, tool: str) -> None:
        try:
            request = MirrorRequest(
                choose_mirror(self._settings, tool),
                self._selection,
                skips_imported=True,
                patience=_PATIENCE_SECONDS,
                last_place=self._latest.get(tool, Copied()).place,
            )
            self._workers[tool] = MirrorProcess(self._settings, self._collection, request)
        except (UsageError, OSError) as error:
            self._latest[tool] = Copied(problem=str(error))
