"""The layout of a run folder (docs/stored-format.md)."""

import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from seml_like.journal.claims import Claims

FORMAT = 1

_JOURNAL_NAME = re.compile(r"(\d+)\.(\d+)")


@dataclass(frozen=True)
class Journal:
    """The files of one attempt. The runner and the script have a stream each: NFS cannot append for two writers."""

    path: Path

    @property
    def runner_stream(self) -> Path:
        return self.path / "runner.jsonl"

    @property
    def script_stream(self) -> Path:
        return self.path / "script.jsonl"

    @property
    def order(self) -> Path:
        """What the script is to run; see `ScriptOrder`."""
        return self.path / "order.json"

    @property
    def stack(self) -> Path:
        """Where faulthandler writes."""
        return self.path / "stack.txt"

    @property
    def warning(self) -> Path:
        """Exists once the scheduler has warned that the job is about to end."""
        return self.path / "warning"

    def remove(self) -> None:
        # Whatever cannot go now (another owner, a file still open on NFS) is found by the next look.
        shutil.rmtree(self.path, ignore_errors=True)


@dataclass(frozen=True)
class RunFolder:
    """Everything that the jobs of one launch read and write."""

    path: Path

    def create(self) -> None:
        for name in ("claims", "journals"):
            (self.path / name).mkdir(parents=True, exist_ok=True)

    def claims(self, experiment_id: int) -> Claims:
        return Claims(self.path / "claims", experiment_id)

    def journal(self, experiment_id: int, generation: int) -> Journal:
        return Journal(self.path / "journals" / f"{experiment_id}.{generation}")

    def journals(self) -> dict[int, list[int]]:
        """The generations, in order, of each experiment's journals that are still here."""
        try:
            names = os.listdir(self.path / "journals")
        except FileNotFoundError:
            return {}
        found: dict[int, list[int]] = {}
        for match in filter(None, map(_JOURNAL_NAME.fullmatch, names)):
            found.setdefault(int(match[1]), []).append(int(match[2]))
        return {experiment_id: sorted(generations) for experiment_id, generations in found.items()}

    def remove(self) -> None:
        shutil.rmtree(self.path, ignore_errors=True)
