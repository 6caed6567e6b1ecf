"""Who may run an experiment: a chain of symbolic links, which even NFS creates atomically.

Link 0 names the first holder. Whoever creates link n + 1 supersedes the holder of link n: the same task after a
requeue, a command that revokes the launch, or the holder itself once the experiment has completed.
"""

import os
from dataclasses import dataclass
from pathlib import Path

COMPLETED = "completed"
REVOKED = "revoked"


@dataclass(frozen=True)
class Claims:
    directory: Path
    experiment_id: int

    def holder(self, generation: int) -> str | None:
        try:
            return os.readlink(self._link(generation))
        except FileNotFoundError:
            return None

    def holders(self) -> list[str]:
        chain: list[str] = []
        while (holder := self.holder(len(chain))) is not None:
            chain.append(holder)
        return chain

    def take(self, generation: int, holder: str) -> bool:
        """Whether `holder` has this link now."""
        try:
            os.symlink(holder, self._link(generation))
        except FileExistsError:
            # NFS answers a repeated request with "exists", although the first one was ours.
            return self.holder(generation) == holder
        return True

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

    def _link(self, generation: int) -> Path:
        return self.directory / f"{self.experiment_id}.{generation}"
