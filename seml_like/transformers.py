"""One callback that records a Hugging Face training, saves it, resumes it and continues it past a time limit.

    trainer = Trainer(model, arguments, callbacks=[seml_like.transformers.Callback()])

See docs/scripts.md.
"""

from __future__ import annotations

import os
import shutil
import sys
import traceback
from functools import wraps
from importlib import import_module
from typing import Any

from seml_like import track
from seml_like.experiment.recorder import say
from seml_like.experiment.tracker import TRACKER
from seml_like.model.errors import UsageError

__all__ = ["Callback"]

_torch = import_module("torch")
_transformers = import_module("transformers")


class Callback(_transformers.TrainerCallback):  # type: ignore[name-defined,misc]
    """Keeps each checkpoint that the Trainer saves, and asks for one at the warning. By hand it does nothing."""

    def __init__(self) -> None:
        self._can_resume = False
        self._is_saving = False  # this training has the experiment's checkpoints
        self._must_stop = False

    def on_init_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if TRACKER.order is None:
            return
        # The working directory is that of every experiment, and one would take up another's weights.
        if not os.path.isabs(args.output_dir):
            args.output_dir = str(track.folder / args.output_dir.replace("..", "_"))
            say(f"The Trainer's output_dir is {args.output_dir}.")
        if trainer := _trainer_being_made():
            _resume_by_itself(trainer)
            self._can_resume = True

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if TRACKER.order is None:
            return
        if not self._can_resume:
            raise UsageError("This callback could not resume. Pass it as `Trainer(callbacks=[...])`, not afterwards.")
        self._is_saving = TRACKER.take_checkpoints_for_training()

    def on_log(self, args: Any, state: Any, control: Any, logs: dict[str, Any] | None = None, **_: Any) -> None:
        track.log(logs or {}, state.global_step)

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        track.progress(state.global_step, state.max_steps)
        if self._is_saving and _on_any_rank(track.warned(), args.device) and state.global_step < state.max_steps:
            control.should_save = self._must_stop = True

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if not self._is_saving:
            return
        _await_all_ranks()  # each writes the state of its random generators
        if state.is_world_process_zero:
            with track.checkpoints.writing(state.global_step) as path:
                shutil.copytree(os.path.join(args.output_dir, f"checkpoint-{state.global_step}"), path)
        _await_all_ranks()
        # Not through `should_training_stop`: `train()` would return, and half a run would count as completed.
        if self._must_stop and not control.should_training_stop:
            track.reschedule()

    def on_train_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._is_saving = self._must_stop = False


def _trainer_being_made() -> Any:
    """The Trainer on the stack. A callback is not told its own, but `on_init_end` is called from `__init__`."""
    owners = (frame.f_locals.get("self") for frame, _ in traceback.walk_stack(sys._getframe()))
    return next((owner for owner in owners if isinstance(owner, _transformers.Trainer)), None)


def _resume_by_itself(trainer: Any) -> None:
    """Has `train` start from the newest verified checkpoint. The newest folder in `output_dir` may be half written."""
    train = trainer.train

    @wraps(train)
    def resume_and_train(resume_from_checkpoint: Any = None, *args: Any, **kwargs: Any) -> Any:
        if not TRACKER.has_trained:
            found = _from_first_rank(track.checkpoints.latest_path() if trainer.is_world_process_zero() else None)
            if found or resume_from_checkpoint is True:
                resume_from_checkpoint = found and str(found[1])
        return train(resume_from_checkpoint, *args, **kwargs)

    trainer.train = resume_and_train


def _is_distributed() -> bool:
    return bool(_torch.distributed.is_available() and _torch.distributed.is_initialized())


def _on_any_rank(is_true: bool, device: Any) -> bool:
    if not _is_distributed():
        return is_true
    votes = _torch.tensor(float(is_true), device=device)
    _torch.distributed.all_reduce(votes)
    return bool(votes.item())


def _from_first_rank(value: Any) -> Any:
    box = [value]
    if _is_distributed():
        _torch.distributed.broadcast_object_list(box)
    return box[0]


def _await_all_ranks() -> None:
    if _is_distributed():
        _torch.distributed.barrier()
