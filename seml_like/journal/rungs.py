"""What each run had reached at each rung of early stopping, shared through the file system (docs/stored-format.md).

A decision is an empty file, and its name is all that it says. So it appears at once or not at all, and one listing
reads a whole rung, with no lock and no database.
"""

import os
import re
from collections.abc import Container
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from seml_like.journal.folder import work_area
from seml_like.journal.ranks import refresh

_FORMAT = 1
_NAME = re.compile(r"([0-9]+)_(\w+)_([0-9a-f]*)_(go|stop)_(-?(?:[0-9]+(?:\.[0-9]+)?(?:e[-+][0-9]+)?|inf|nan))")


class Contestant(NamedTuple):
    """A run that is compared with others."""

    experiment_id: int
    lineage: str
    code_version: str  # empty if its code is not frozen


class Decision(NamedTuple):
    run: Contestant
    stops: bool
    value: float

    @property
    def file_name(self) -> str:
        return "_".join([*map(str, self.run), "stop" if self.stops else "go", repr(self.value)])


class Rungs:
    """The rungs of one group of runs, numbered from 0."""

    def __init__(self, output_dir: str, group: str) -> None:
        self._path = work_area(output_dir) / "rungs" / f"{group}.{_FORMAT}"

    def decisions(self, rung: int) -> list[Decision]:
        folder = self._folder(rung)
        refresh(folder)
        try:
            names = [match.groups() for match in map(_NAME.fullmatch, os.listdir(folder)) if match]
        except FileNotFoundError:
            return []
        return [
            Decision(Contestant(int(experiment_id), lineage, code), verdict == "stop", float(value))
            for experiment_id, lineage, code, verdict, value in names
        ]

    def add(self, rung: int, decision: Decision) -> None:
        self._folder(rung).mkdir(parents=True, exist_ok=True)
        (self._folder(rung) / decision.file_name).touch()

    def remove(self, rung: int, decision: Decision) -> None:
        with suppress(FileNotFoundError):
            (self._folder(rung) / decision.file_name).unlink()

    def withdraw(self, runs: Container[tuple[int, str]]) -> None:
        """Removes the decisions on these runs, given by id and lineage, so that no other is judged by their values."""
        for rung in map(int, filter(str.isdecimal, os.listdir(self._path))):
            for decision in self.decisions(rung):
                if (decision.run.experiment_id, decision.run.lineage) in runs:
                    self.remove(rung, decision)

    def _folder(self, rung: int) -> Path:
        return self._path / str(rung)
