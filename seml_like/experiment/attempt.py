"""The attempt that this process carries out, if a runner started it."""

from __future__ import annotations

import json
import os
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

from seml_like.experiment.metrics import Metrics
from seml_like.experiment.recorder import Recorder
from seml_like.experiment.warning import EndWarning, SignalWitness
from seml_like.journal.folder import RunFolder
from seml_like.journal.order import ScriptOrder
from seml_like.journal.ranks import RankFiles, refresh
from seml_like.journal.tracked import Tracked
from seml_like.model.word import ProcessWord
from seml_like.util.files import write_atomically
from seml_like.values.decode import decode

_TOUCH_SECONDS = 0.5


class Reschedule(BaseException):
    """Ends the attempt, to continue in the next. Not an Exception, so a script's `except Exception` lets it pass."""

    def __init__(self, config_update: dict[str, Any]) -> None:
        super().__init__("the experiment continues in its next attempt")
        self.config_update = config_update

    @classmethod
    def checked(cls, config_update: object) -> Reschedule:
        if config_update is not None and not isinstance(config_update, Mapping):
            raise TypeError(f"The update for the next attempt must be a dict, not a {type(config_update).__name__}.")
        return cls(dict(config_update or {}))


class NeedsAttempt(BaseException):
    """A program that is being preloaded has asked for what only an experiment has. The argument names that."""


def task_number() -> int:
    """The rank of this task among those that srun has started."""
    return int(os.environ.get("SLURM_PROCID") or 0)


def is_first_task() -> bool:
    """Whether this is rank 0: the first of the tasks that srun starts, or of the copies that such a task starts."""
    worker = Attempt.current and Attempt.current.worker
    return task_number() == 0 and not (worker and worker.rank != 0)


@dataclass(frozen=True)
class Worker:
    """A process that the program has started, such as a copy of the script."""

    rank: int | None  # as its launcher gave it
    is_spawned: bool  # by multiprocessing

    @classmethod
    def of_this_process(cls) -> Worker:
        rank = os.environ.get("RANK") or os.environ.get("LOCAL_RANK") or ""
        is_spawned = "--multiprocessing-fork" in getattr(sys, "orig_argv", ()) or (
            "multiprocessing.process" in sys.modules
            and getattr(sys.modules["multiprocessing.process"].current_process(), "_inheriting", False)
        )
        return cls(int(rank) if rank.isdecimal() else None, is_spawned)

    @classmethod
    def of_tracking_process(cls) -> Worker:
        """One that uses `track`. It is rank 0 unless it has another rank, or is a helper from multiprocessing."""
        worker = cls.of_this_process()
        distributed = sys.modules.get("torch.distributed")
        if distributed and distributed.is_available() and distributed.is_initialized():
            return replace(worker, rank=distributed.get_rank())
        processes = sys.modules.get("multiprocessing")
        is_helper = worker.is_spawned or (processes is not None and processes.parent_process() is not None)
        return worker if worker.rank is not None or is_helper else replace(worker, rank=0)

    @property
    def name(self) -> str:
        """The same for a rank that its launcher starts again."""
        return f"pid-{os.getpid()}" if self.rank is None else f"rank-{self.rank}"


class Work(Protocol):
    """The script's main work, from the moment that it is about to begin."""

    result: Any  # what is recorded if the script leaves by `sys.exit(0)`
    captured_out_filter: Callable[[str], str] | None


class Attempt:
    current: Attempt | None = None
    is_awaited = False  # the program is being preloaded, for attempts that are yet to come

    @classmethod
    def require_settled(cls, feature: str) -> None:
        """Raises while the attempt is yet to come. Call it before reading `current` as "this is a run by hand"."""
        if cls.is_awaited:
            raise NeedsAttempt(feature)

    def __init__(self, order: ScriptOrder, worker: Worker | None = None, joins: bool = False) -> None:
        """A worker that `joins` also records, if it is rank 0."""
        folder = RunFolder(Path(order.run_folder))
        self.order = order
        self.worker = worker
        self.journal = folder.journal(order.experiment_id, order.generation)
        self.files = RankFiles(self.journal)
        self.claims = folder.claims(order.experiment_id)
        # Only the first task writes the script's stream, because NFS cannot append for two hosts.
        self.reports = task_number() == 0 and (worker is None or (joins and worker.rank == 0))
        self.warning = EndWarning(self.files)
        self._signals = None if worker else SignalWitness(self.files)
        self._next_touch = 0.0
        if worker:
            self.files.forget_worker(task_number(), worker.name)
        self.recorder = Recorder(self.journal if self.reports else None, self, joins)
        self.metrics = Metrics(self.recorder)
        self.work: Work | None = None  # set by the adapter
        # A script that resumes from its own files, not from our checkpoints, must go on counting its metrics too.
        self._metric_steps = Path(order.checkpoint_dir, "metric-steps.1.json")
        with suppress(OSError, ValueError):
            self.metrics.steps.update(json.loads(self._metric_steps.read_bytes()))

    def may_write(self) -> bool:
        """Whether this process may write checkpoints: it is rank 0, and no other attempt has taken over."""
        refresh(self.claims.directory)
        return is_first_task() and not self.claims.is_superseded(self.order.generation)

    def poll_warning(self) -> bool:
        """Tells the script whether the job is about to end. From the first call on, SIGTERM is such a warning."""
        self.warning.listen_for_sigterm()
        was_heard = self.warning.was_heard
        # Lightning and torchrun set WORLD_SIZE for the ranks that they start within one task.
        in_step = self.order.has_ranks or "WORLD_SIZE" in os.environ
        # For a command, that mark is also how its runner learns that it may have stopped early.
        if self.warning.ask(in_step) and (in_step or self.order.program) and not was_heard:
            with suppress(OSError):
                self.files.saving(task_number()).touch()
        return self.warning.was_heard

    def look_for_signal(self) -> bool:
        """Whether the script has been told of its end, so that it may have left its work unfinished."""
        return self.warning.was_heard or (self._signals is not None and self._signals.look())

    def show_activity(self) -> None:
        if time.monotonic() >= self._next_touch:
            self._next_touch = time.monotonic() + _TOUCH_SECONDS
            with suppress(OSError):
                self.files.activity.touch()

    def leave_word(self, word: ProcessWord) -> None:
        with suppress(OSError):
            if self.worker and word.event == "failed":
                self.files.write_word(task_number(), replace(word, rank=self.worker.rank), self.worker.name)
            elif self.order.has_ranks and not self.worker:
                self.files.write_word(task_number(), replace(word, rank=task_number()))

    def end_with(self, error: BaseException) -> None:
        """Records the ending that this exception means."""
        # A worker that asks to be rescheduled leaves with an exit code, of which its launcher makes an error.
        if not self.worker and (update := Tracked(self.journal).reschedule_request(task_number())) is not None:
            error = Reschedule(decode(update))
        if isinstance(error, Reschedule):
            self.keep_metric_steps()
            self.recorder.reschedule(error.config_update)
        elif isinstance(error, SystemExit) and error.code in (0, None):
            # Lightning, and many a script's own handler, answer the scheduler's signal in this way.
            if self.look_for_signal():
                self.recorder.interrupt(after_signal=True)
            elif self.work is not None:
                self.recorder.complete(self.work.result)
        elif isinstance(error, KeyboardInterrupt):
            self.recorder.interrupt()
        else:
            self.recorder.fail(error)

    def keep_metric_steps(self) -> None:
        with suppress(OSError):
            if self.metrics.steps and self.may_write():
                self._metric_steps.parent.mkdir(parents=True, exist_ok=True)
                write_atomically(self._metric_steps, json.dumps(self.metrics.steps).encode())
