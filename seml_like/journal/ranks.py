"""The files through which the processes of one attempt talk, on whichever nodes they run (docs/stored-format.md).

Each file has one writer and appears whole. They matter only until the runner has written the exit record.
"""

from __future__ import annotations

import json
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from seml_like.journal.folder import Journal
from seml_like.model.word import ProcessWord
from seml_like.util.files import write_atomically

if TYPE_CHECKING:
    from seml_like.model.documents import Document
    from seml_like.model.ranks import RankEnd


def refresh(folder: Path) -> None:
    """Makes NFS ask the server about the folder again. It remembers for up to a minute that a file was missing."""
    with suppress(OSError):
        os.close(os.open(folder, os.O_RDONLY))


@dataclass(frozen=True)
class RankFiles:
    journal: Journal

    @property
    def path(self) -> Path:
        return self.journal.path / "ranks"

    @property
    def signalled(self) -> Path:
        """Exists before a signal that means the end is passed on to the script."""
        return self.journal.path / "signalled"

    @property
    def activity(self) -> Path:
        """The file that processes touch for progress and metrics if they do not write the script's stream."""
        return self.journal.path / "activity"

    @property
    def filtered_output(self) -> Path:
        """The end of the output, as the script's `captured_out_filter` wants it stored."""
        return self.journal.path / "filtered-output.txt"

    def stack(self, rank: int) -> Path:
        return self.path / f"{rank}.stack" if rank else self.journal.stack

    def saving(self, rank: int) -> Path:
        """Exists once the script of this rank has asked, and was told of the end."""
        return self.path / f"{rank}.saving"

    def names(self) -> set[str]:
        try:
            return set(os.listdir(self.path))
        except OSError:
            return set()

    def write_word(self, rank: int, word: ProcessWord, worker: str | None = None) -> None:
        """Writes the word of a rank, or of the `worker` that it has started."""
        self._write(f"{rank}.{worker}.worker" if worker else f"{rank}.word", word.stored())

    def forget_worker(self, rank: int, worker: str) -> None:
        with suppress(OSError):
            (self.path / f"{rank}.{worker}.worker").unlink()

    def word(self, rank: int) -> ProcessWord | None:
        stored = self._read(f"{rank}.word")
        return ProcessWord.read(stored) if stored else None

    def words_of_workers(self, rank: int) -> list[ProcessWord]:
        names = (name for name in self.names() if name.startswith(f"{rank}.") and name.endswith(".worker"))
        return [ProcessWord.read(stored) for name in names if (stored := self._read(name))]

    def write_end(self, end: RankEnd) -> None:
        self._write(f"{end.rank}.exit", end.stored())

    def end(self, rank: int) -> RankEnd | None:
        from seml_like.model.ranks import RankEnd  # not for the script's interpreter, which may be too old for it

        stored = self._read(f"{rank}.exit")
        return RankEnd.read(stored) if stored else None

    def write_orders(self, orders: list[str]) -> None:
        """All that the runner has told the ranks' supervisors to do so far."""
        self._write("orders", {"orders": orders})

    def orders(self) -> list[str]:
        refresh(self.path)
        return list((self._read("orders") or {}).get("orders", []))

    def agree_on_call(self, proposed: int) -> int:
        """The number of the call for the warning at which all ranks are told. The first proposal stands."""
        link = self.path / "warned-at-call"
        with suppress(OSError):
            self.path.mkdir(exist_ok=True)
            os.symlink(str(proposed), link)
        with suppress(OSError):
            return int(os.readlink(link))
        return proposed

    def _write(self, name: str, content: Document) -> None:
        self.path.mkdir(exist_ok=True)
        write_atomically(self.path / name, json.dumps(content).encode())

    def _read(self, name: str) -> Document | None:
        try:
            return dict(json.loads((self.path / name).read_bytes()))
        except (OSError, ValueError):
            return None
