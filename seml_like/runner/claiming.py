"""Takes an experiment for this task, so that no other task or worker runs it."""

import json
import os
from contextlib import suppress

from seml_like.journal.claims import COMPLETED
from seml_like.journal.folder import Journal, RunFolder
from seml_like.journal.stream import read_events
from seml_like.model.documents import MOST_RUNS_OF_A_LAUNCH, Config
from seml_like.util.files import write_atomically


def is_of_slot(holder: str, slot: str) -> bool:
    return holder.rpartition("/")[0] == slot


def claim(folder: RunFolder, experiment_id: int, slot: str) -> int | None:
    """Claims the experiment, and returns the generation to run. None if it is someone else's, revoked or completed.

    A chain whose last holder ran in the same `slot` means that the scheduler has requeued this task.
    """
    claims = folder.claims(experiment_id)
    holder = f"{slot}/{os.urandom(6).hex()}"
    while True:
        chain = claims.holders()
        generation = len(chain)
        if chain and not is_of_slot(chain[-1], slot):
            return None
        # The last run may have been killed between writing its result and marking the claim.
        last_run = folder.journal(experiment_id, generation - 1)
        if chain and last_run.has_result() and not _lost_a_rank(last_run):
            claims.take(generation, COMPLETED)
            with suppress(OSError):
                last_run.abandoned_mark.touch()
            return None
        if generation >= MOST_RUNS_OF_A_LAUNCH:
            return None
        if claims.take(generation, holder):
            folder.journal(experiment_id, generation).path.mkdir()
            return generation


def _lost_a_rank(journal: Journal) -> bool:
    return any(event.get("failure") for _, event in read_events(journal.runner_stream))


def carried_update(folder: RunFolder, experiment_id: int) -> Config:
    """What the reschedule hooks of this launch's earlier runs want changed in the config."""
    with suppress(FileNotFoundError):
        return dict(json.loads((folder.path / f"update-{experiment_id}.json").read_text()))
    return {}


def carry_update(folder: RunFolder, experiment_id: int, update: Config) -> None:
    write_atomically(folder.path / f"update-{experiment_id}.json", json.dumps(update).encode())
