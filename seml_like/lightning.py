"""One callback that records a Lightning training, saves it, resumes it and continues it past a time limit.

    trainer = Trainer(callbacks=[seml_like.lightning.Callback()])

It serves `lightning.pytorch`, or `pytorch_lightning` if the program has imported only that. See docs/scripts.md.
"""

from __future__ import annotations

import sys
import time
from importlib import import_module
from importlib.util import find_spec
from inspect import signature
from typing import Any, Mapping

from seml_like import track
from seml_like.experiment.tracker import TRACKER

__all__ = ["Callback"]


def _package_in_use() -> str:
    """The name of the script's Lightning, as a Trainer refuses a callback from the other package."""
    if "lightning" not in sys.modules and ("pytorch_lightning" in sys.modules or find_spec("lightning") is None):
        return "pytorch_lightning"
    return "lightning.pytorch"


_lightning = import_module(_package_in_use())


class _Logger(_lightning.loggers.logger.DummyLogger):  # type: ignore[name-defined,misc]
    """With no name or version, and the Trainer's own folder, it moves no file if it is the only logger."""

    def __init__(self, save_dir: str) -> None:
        super().__init__()
        self._save_dir = save_dir

    @property
    def save_dir(self) -> str:
        return self._save_dir

    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        track.log(metrics, step)


class Callback(_lightning.Callback):  # type: ignore[name-defined,misc]
    """Saves every `save_minutes`, at the warning and at the end. In a run by hand it does nothing."""

    def __init__(self, *, save_minutes: float = 10) -> None:
        self._save_seconds = save_minutes * 60
        self._next_save = 0.0
        self._is_saving = False  # this training has the experiment's checkpoints
        self._must_stop = False
        self._total: float | None = None

    def setup(self, trainer: Any, pl_module: Any, stage: str) -> None:
        if TRACKER.order is None:
            return
        if not any(isinstance(logger, _Logger) for logger in trainer.loggers):
            trainer.loggers = [*trainer.loggers, _Logger(trainer.default_root_dir)]
        # Lightning would answer SIGUSR1 with a checkpoint and an `scontrol requeue` of its own.
        environment = trainer._accelerator_connector.cluster_environment
        if hasattr(environment, "auto_requeue"):
            environment.auto_requeue = False
        if stage == "fit" and not TRACKER.has_trained and not _is_tuning(trainer):
            found = track.checkpoints.latest_path() if trainer.is_global_zero else None
            if path := trainer.strategy.broadcast(found and str(found[1])):
                _resume_from(trainer, path)

    def on_train_start(self, trainer: Any, pl_module: Any) -> None:
        if TRACKER.order is not None:
            self._is_saving = TRACKER.take_checkpoints_for_training()
            self._next_save = time.monotonic() + self._save_seconds
            self._total = trainer.estimated_stepping_batches if trainer.estimated_stepping_batches > 0 else None

    def on_train_batch_start(self, trainer: Any, *_: Any) -> None:
        # Not right after the save: Lightning has yet to log that step then.
        if self._must_stop:
            track.reschedule()

    def on_train_batch_end(self, trainer: Any, pl_module: Any, outputs: Any, batch: Any, batch_idx: int) -> None:
        track.progress(trainer.global_step, self._total)
        # Accumulated gradients are in no checkpoint, and a resume from the last batch would skip its validation.
        if (batch_idx + 1) % trainer.accumulate_grad_batches == 0 and not trainer.is_last_batch:
            self._save_if_due(trainer)

    def on_train_epoch_end(self, trainer: Any, pl_module: Any) -> None:
        # Other callbacks, such as EarlyStopping, are still to see this epoch. So a further batch is the better moment.
        if trainer.num_training_batches <= trainer.accumulate_grad_batches:
            self._save_if_due(trainer)

    def on_train_end(self, trainer: Any, pl_module: Any) -> None:
        if self._is_saving:
            self._save(trainer)
        self._is_saving = self._must_stop = False

    def _save_if_due(self, trainer: Any) -> None:
        import torch

        if not self._is_saving:
            return
        # All ranks take part in a save, so they vote: their clocks differ, and so does the moment of a signal.
        own = [track.warned() or getattr(trainer, "received_sigterm", False), time.monotonic() >= self._next_save]
        if trainer.world_size > 1:
            votes = torch.tensor(own, dtype=torch.float32, device=trainer.strategy.root_device)
            own = [count > 0 for count in trainer.strategy.reduce(votes, reduce_op="sum").tolist()]
        is_warned, is_due = own
        if is_warned or is_due:
            self._save(trainer)
            self._must_stop = is_warned

    def _save(self, trainer: Any) -> None:
        with track.checkpoints.writing(trainer.global_step) as path:
            # A sharded strategy has each rank write its part.
            trainer.save_checkpoint(trainer.strategy.broadcast(str(path)), weights_only=False)
        trainer.strategy.barrier()
        self._next_save = time.monotonic() + self._save_seconds


def _is_tuning(trainer: Any) -> bool:
    """Whether this `fit` only searches for a learning rate or a batch size."""
    return any(getattr(callback, "_early_exit", False) for callback in trainer.callbacks)


def _resume_from(trainer: Any, path: str) -> None:
    """Has this `fit` load the checkpoint. Lightning chooses one before any callback runs, and has no hook for it."""
    connector = trainer._checkpoint_connector
    load = connector.resume_start

    def load_ours(*_: Any, **__: Any) -> None:
        del connector.resume_start
        # The experiment wrote it itself, and its hyperparameters may be any objects.
        load(path, **({"weights_only": False} if "weights_only" in signature(load).parameters else {}))

    connector.resume_start = load_ours
