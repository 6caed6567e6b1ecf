"""Who may run an experiment: a chain of symbolic links, which even NFS creates atomically.

Link 0 names the first holder. Whoever creates link n + 1 supersedes the holder of link n: the same task after a
requeue, a command that revokes the launch, or the holder itself once the experiment has completed. A launch also has a
list of revoked experiments, which ends many chains with one link.
"""

from __future__ import annotations

import errno
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import count
from pathlib import Path
from textwrap import wrap

from seml_like.util.text import runs_of

COMPLETED = "completed"
REVOKED = "revoked"
RETURNED = "returned"  # as link 0: its packed job ended before its turn

_LONGEST_LINK = 1000  # XFS allows 1,023 bytes
_RESERVED_FILES = 4


@dataclass(frozen=True)
class Claims:
    directory: Path
    experiment_id: int

    def holder(self, generation: int) -> str | None:
        holder = _read_link(self._link(generation))
        return REVOKED if holder is None and self._is_ended_by_list(generation) else holder

    def holders(self) -> list[str]:
        chain: list[str] = []
        while (holder := self.holder(len(chain))) is not None:
            chain.append(holder)
        return chain

    def take(self, generation: int, holder: str) -> bool:
        """Whether `holder` has this link now."""
        # A listed experiment gets no new runner. Its chain may have been shortened since the caller read it.
        is_barred = holder not in (COMPLETED, REVOKED) and self.experiment_id in RevocationList(self.directory)
        if is_barred or self._is_ended_by_list(generation):
            return self.holder(generation) == holder
        return _take_link(self._link(generation), holder)

    def is_superseded(self, generation: int) -> bool:
        return self.holder(generation + 1) not in (None, COMPLETED)

    def revoke(self) -> bool:
        """Ends the chain, so that the holder stops and nobody else starts. False if the experiment completed first."""
        generation = 0
        while True:
            holder = self.holder(generation)
            if holder is None and self.take(generation, REVOKED):
                return True
            holder = holder or self.holder(generation)
            if holder in (COMPLETED, REVOKED):
                return holder == REVOKED
            generation += 1

    def _is_ended_by_list(self, generation: int) -> bool:
        """Whether the list of revoked experiments stands in for this link, should it be missing."""
        if self.experiment_id not in RevocationList(self.directory):
            return False
        return generation == 0 or _read_link(self._link(generation - 1)) not in (None, COMPLETED, REVOKED)

    def _link(self, generation: int) -> Path:
        return self.directory / f"{self.experiment_id}.{generation}"


@dataclass(frozen=True)
class RevocationList:
    """The links `revoked.0`, `revoked.1` and so on, each of which names ranges of ids, as in `1-500 502-502`."""

    directory: Path

    def __contains__(self, experiment_id: int) -> bool:
        return any(experiment_id in _ids_in(text) for text in self._texts())

    def add(self, ids: Iterable[int]) -> None:
        """Lists these as revoked. On a full disk, the reserve makes room."""
        unlisted = set(ids).difference(*map(_ids_in, self._texts()))
        ranges = " ".join(f"{first}-{last}" for first, last in runs_of(unlisted))
        numbers = count()
        for text in wrap(ranges, _LONGEST_LINK, break_on_hyphens=False):
            while not self._take(next(numbers), text):
                pass

    def absorb_completed(self) -> None:
        """Replaces the two links of each first run that has completed by its place in the list.

        Only for a launch with nothing in flight and no journal, as a chain that ends in the list says `revoked`.
        """
        ids = [number for number in self.claimed_ids() if Claims(self.directory, number).holder(1) == COMPLETED]
        self.add(ids)
        for experiment_id in ids:
            for generation in (1, 0):
                (self.directory / f"{experiment_id}.{generation}").unlink(missing_ok=True)

    def reserve_room(self) -> None:
        """Sets aside a few inodes and blocks, so that a launch can still be cancelled once the disk is full."""
        with suppress(OSError):
            for number in range(_RESERVED_FILES):
                (self.directory / f"reserved.{number}").write_bytes(b"\n")

    def claimed_ids(self) -> set[int]:
        """The experiments that have a link of their own."""
        stems = (name.partition(".")[0] for name in os.listdir(self.directory))
        return {int(stem) for stem in stems if stem.isdecimal()}

    def _take(self, number: int, text: str) -> bool:
        while True:
            try:
                return _take_link(self.directory / f"revoked.{number}", text)
            except OSError as error:
                if not is_out_of_room(error) or (reserved := next(self.directory.glob("reserved.*"), None)) is None:
                    raise
                reserved.unlink(missing_ok=True)

    def _texts(self) -> Iterator[str]:
        for number in count():
            if (text := _read_link(self.directory / f"revoked.{number}")) is None:
                return
            yield text


def is_out_of_room(error: OSError) -> bool:
    return error.errno in (errno.ENOSPC, errno.EDQUOT)


@lru_cache(maxsize=256)
def _ids_in(text: str) -> frozenset[int]:
    bounds = (word.split("-") for word in text.split())
    return frozenset(number for first, last in bounds for number in range(int(first), int(last) + 1))


def _read_link(path: Path) -> str | None:
    try:
        return os.readlink(path)
    except FileNotFoundError:
        return None


def _take_link(path: Path, text: str) -> bool:
    try:
        os.symlink(text, path)
    except FileExistsError:
        # NFS answers a repeated request with "exists", although the first one was ours.
        return _read_link(path) == text
    return True
