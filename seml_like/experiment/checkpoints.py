"""How a script saves its state, and finds it again in its next attempt."""

from __future__ import annotations

import hashlib
import json
import pickle
import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from seml_like.experiment.attempt import Attempt, Worker, is_first_task
from seml_like.experiment.metrics import Metrics, as_step
from seml_like.experiment.recorder import Recorder, say
from seml_like.journal.checkpoints import KEPT_BY_HAND, Checkpoint, CheckpointError, CheckpointStore
from seml_like.values.encode import printable_repr


def name_by_hand(script: str, config: Any) -> str:
    """Names the folders of a run without a runner, so that the same script and stored config find them again."""
    digest = hashlib.sha256(json.dumps(config, sort_keys=True).encode()).hexdigest()[:16]
    return "-".join([*re.findall(r"\w+", script), digest])


@dataclass
class CheckpointFolder:
    """Where one run keeps its checkpoints, and what is to be told of them."""

    store: CheckpointStore
    recorder: Recorder
    metrics: Metrics
    is_used: bool = False

    @classmethod
    def of_attempt(cls, attempt: Attempt) -> CheckpointFolder:
        directory, kept = Path(attempt.order.checkpoint_dir), attempt.order.checkpoints_kept
        store = CheckpointStore(directory, kept, attempt.may_write, attempt.recorder.note)
        return cls(store, attempt.recorder, attempt.metrics)

    @classmethod
    def by_hand(cls, run_name: str, metric_steps: dict[str, float]) -> CheckpointFolder:
        """The folder of a run without a runner, below the working directory."""
        directory = Path.cwd() / "checkpoints" / "by-hand" / run_name
        recorder = Recorder(None)
        metrics = Metrics(recorder)
        metrics.steps = metric_steps
        return cls(CheckpointStore(directory, KEPT_BY_HAND, _is_first_rank, say), recorder, metrics)


class Checkpoints:
    """The saved states of an experiment, shared by its attempts. In a job with several tasks, only the first saves."""

    def __init__(self, current_folder: Callable[[], CheckpointFolder]) -> None:
        self._current_folder = current_folder

    @property
    def directory(self) -> Path:
        """The folder of this experiment's checkpoints. The script may keep other files in it."""
        directory = self._current_folder().store.directory
        directory.mkdir(parents=True, exist_ok=True)
        return directory

    def save(self, step: int, state: Any, *, best: bool = False) -> None:
        """Pickles `state`. One that is saved as the `best` is kept until another is."""
        if self._may_save():
            with self._writing(step, pickled=True, best=best) as path, path.open("wb") as file:
                pickle.dump(state, file, protocol=5)

    def latest(self) -> tuple[int, Any] | None:
        """The step and the state of the newest intact checkpoint."""
        return _unpickled(self._latest(), "latest_path")

    def best(self) -> tuple[int, Any] | None:
        """The step and the state of the checkpoint that was last saved as the best."""
        return _unpickled(self._current_folder().store.best(), "best_path")

    @contextmanager
    def writing(self, step: int, *, best: bool = False) -> Iterator[Path]:
        """A path to write a file or a folder to. It becomes a checkpoint if the block ends without an exception."""
        if self._may_save():
            with self._writing(step, pickled=False, best=best) as path:
                yield path
        else:
            with tempfile.TemporaryDirectory() as discarded:
                yield Path(discarded, "state")

    def latest_path(self) -> tuple[int, Path] | None:
        """The step and the path of the newest intact checkpoint."""
        checkpoint = self._latest()
        return None if checkpoint is None else (checkpoint.step, checkpoint.path)

    def best_path(self) -> tuple[int, Path] | None:
        """The step and the path of the checkpoint that was last saved as the best."""
        checkpoint = self._current_folder().store.best()
        return None if checkpoint is None else (checkpoint.step, checkpoint.path)

    def _may_save(self) -> bool:
        self._current_folder()  # the first use of `track` settles the rank
        return _is_first_rank()

    @contextmanager
    def _writing(self, step: Any, pickled: bool, best: bool) -> Iterator[Path]:
        number = as_step(step)
        if number is None:
            raise CheckpointError(
                f"The step of a checkpoint must be a finite number below 2**63, not {printable_repr(step):.60}."
            )
        folder = self._current_folder()
        folder.is_used = True
        with folder.store.writing(number, best) as draft:
            yield draft.path
            draft.extra.update(pickled=pickled, metric_steps=dict(folder.metrics.steps))
            # A resume will not log the metrics before this step again.
            folder.recorder.sync()
        folder.recorder.write("checkpoint", step=number)

    def _latest(self) -> Checkpoint | None:
        folder = self._current_folder()
        checkpoint = folder.store.latest()
        # Only the first look is a resume. A later one, such as for the final evaluation, must not rewind the metrics.
        if checkpoint and not folder.is_used:
            folder.metrics.steps.update(checkpoint.extra["metric_steps"])
            if _is_first_rank():
                say(f"Found the checkpoint of step {checkpoint.step} in {folder.store.directory}.")
        folder.is_used = True
        return checkpoint


def _is_first_rank() -> bool:
    """Whether this is rank 0, also in a run by hand under a launcher such as torchrun."""
    return is_first_task() and (Attempt.current is not None or not Worker.of_tracking_process().rank)


def _unpickled(checkpoint: Checkpoint | None, other_way: str) -> tuple[int, Any] | None:
    if checkpoint is None:
        return None
    if not checkpoint.extra["pickled"]:
        raise CheckpointError(f"{checkpoint.path} was saved with writing(); load it from {other_way}().")
    with checkpoint.path.open("rb") as file:
        return checkpoint.step, pickle.load(file)
