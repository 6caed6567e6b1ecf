"""What `seml_like.track` and the adapters do: within an attempt, and in a run by hand."""

from __future__ import annotations

import atexit
import os
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn

from seml_like.experiment.attempt import Attempt, Reschedule, Worker, task_number
from seml_like.experiment.checkpoints import CheckpointFolder, Checkpoints, name_by_hand
from seml_like.experiment.metrics import as_step
from seml_like.experiment.parent import Parent
from seml_like.experiment.recorder import say
from seml_like.experiment.warning import EndWarning
from seml_like.journal.order import ORDER_VARIABLE, ScriptOrder
from seml_like.journal.tracked import Tracked
from seml_like.model.exit_codes import COMPLETED, RESCHEDULED
from seml_like.values.decode import decode


class Tracker:
    """Works through the attempt that this process carries out. In any other process of a job, it joins that attempt."""

    def __init__(self) -> None:
        self.checkpoints = Checkpoints(lambda: self.checkpoint_folder)
        self._joining = threading.Lock()
        self._warning_by_hand = EndWarning(None)
        self.has_trained = False  # a framework's training loop has taken the checkpoints

    @cached_property
    def order(self) -> ScriptOrder | None:
        """What the runner has ordered, or None in a run by hand."""
        Attempt.require_settled("`track`")
        if Attempt.current:
            return Attempt.current.order
        with suppress(KeyError, FileNotFoundError):  # the second in a process that has outlived its attempt
            return ScriptOrder.read(Path(os.environ[ORDER_VARIABLE]))
        return None

    @property
    def attempt(self) -> Attempt | None:
        """Joins the attempt, which settles this process's rank. So it is not for what the order alone can tell."""
        if Attempt.current is None and self.order:
            with self._joining:
                if Attempt.current is None:
                    Attempt.current = Attempt(self.order, Worker.of_tracking_process(), joins=True)
                    atexit.register(Attempt.current.recorder.flush_progress)
        return Attempt.current

    @cached_property
    def config(self) -> dict[str, Any]:
        return dict(decode(self.order.config)) if self.order else {}

    @cached_property
    def parent(self) -> Parent | None:
        return Parent.read(self.order.parent) if self.order and self.order.parent else None

    @cached_property
    def folder(self) -> Path:
        if self.order is None:
            return folder_by_hand(_name_of_command_line())
        folder = Path(self.order.folder or os.path.join(self.order.checkpoint_dir, "files"))
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    @cached_property
    def checkpoint_folder(self) -> CheckpointFolder:
        if attempt := self.attempt:
            return CheckpointFolder.of_attempt(attempt)
        return CheckpointFolder.by_hand(_name_of_command_line(), {})

    def log(self, metrics: Mapping[str, Any], step: Any) -> None:
        if not isinstance(metrics, Mapping):
            raise TypeError(f"track.log takes a dict such as {{'loss': 0.3}}, not a {type(metrics).__name__}.")
        if attempt := self.attempt:
            for name, value in metrics.items():
                attempt.metrics.log(name, value, step)

    def progress(self, step: Any, total: Any) -> None:
        if (attempt := self.attempt) and (number := as_step(step)) is not None:
            attempt.recorder.progress(number, None if total is None else as_step(total))

    def result(self, value: Any) -> None:
        if attempt := self.attempt:
            attempt.recorder.keep_result(value)

    def artifact(self, path: str | os.PathLike[str], name: str | None) -> None:
        path = os.path.abspath(path)
        if attempt := self.attempt:
            attempt.recorder.artifact(name or os.path.basename(path), path, None, None)

    def warned(self) -> bool:
        if attempt := self.attempt:
            return attempt.poll_warning()
        self._warning_by_hand.listen_for_sigterm()
        return self._warning_by_hand.ask()

    def reschedule(self, config_update: Mapping[str, Any] | None) -> NoReturn:
        request, attempt = Reschedule.checked(config_update), self.attempt
        if attempt is None:
            stop_by_hand(request)
        if attempt.worker is None:
            raise request
        # A launcher kills all its ranks when one fails, and rank 0 may still be saving.
        is_tasks_first = attempt.worker.rank == 0 or os.environ.get("LOCAL_RANK", "0") == "0"
        if attempt.reports or (task_number() != 0 and is_tasks_first):
            attempt.keep_metric_steps()
            update = attempt.recorder.encoded("config_update", request.config_update)
            Tracked(attempt.journal).ask_to_reschedule(task_number(), update)
            sys.exit(RESCHEDULED)
        sys.exit(COMPLETED)

    def take_checkpoints_for_training(self) -> bool:
        """Gives a framework's training loop the checkpoints, once. A second loop would resume from the first's."""
        was_taken, self.has_trained = self.has_trained, True
        if was_taken and (attempt := self.attempt) and attempt.reports:
            attempt.recorder.note("Only the program's first training is saved and resumed. This one records metrics.")
        return not was_taken


def folder_by_hand(run_name: str) -> Path:
    folder = Path.cwd() / "experiments" / "by-hand" / run_name
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def stop_by_hand(request: Reschedule) -> NoReturn:
    update = f" with {request.config_update}" if request.config_update else ""
    say(f"The script asked to be rescheduled. Run it again{update} to continue.")
    sys.exit(RESCHEDULED)


def _name_of_command_line() -> str:
    return name_by_hand(Path(sys.argv[0]).stem, sys.argv[1:])


TRACKER = Tracker()
