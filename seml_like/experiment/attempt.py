"""The attempt that this process carries out, if a runner started it."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from seml_like.experiment.metrics import Metrics
from seml_like.experiment.recorder import Recorder
from seml_like.journal.folder import RunFolder
from seml_like.journal.order import ScriptOrder


class Reschedule(BaseException):
    """Ends the attempt, to continue in the next. Not an Exception, so a script's `except Exception` lets it pass."""

    def __init__(self, config_update: dict[str, Any]) -> None:
        super().__init__("the experiment continues in its next attempt")
        self.config_update = config_update


def is_first_task() -> bool:
    """Of the processes that srun starts for a job with several tasks, only this one reports."""
    return os.environ.get("SLURM_PROCID", "0") == "0"


class Attempt:
    current: "Attempt | None" = None

    def __init__(self, order: ScriptOrder) -> None:
        folder = RunFolder(Path(order.run_folder))
        self.order = order
        self.journal = folder.journal(order.experiment_id, order.generation)
        self.claims = folder.claims(order.experiment_id)
        self.is_first_task = is_first_task()
        self.recorder = Recorder(self.journal if self.is_first_task else None)
        self.metrics = Metrics(self.recorder)
        self.run: Any = None
        # A script that resumes from its own files, not from `ex.checkpoints`, must go on counting its metrics too.
        self._metric_steps = Path(order.checkpoint_dir, "metric-steps.1.json")
        with suppress(OSError, ValueError):
            self.metrics.steps.update(json.loads(self._metric_steps.read_bytes()))

    @classmethod
    def of(cls, experiment: Any) -> "Attempt | None":
        """None in a run by hand, and in a further run that the script starts itself."""
        attempt = cls.current
        return attempt if attempt and attempt.run in (None, experiment.current_run) else None

    def may_write(self) -> bool:
        return self.is_first_task and not self.claims.is_superseded(self.order.generation)

    def end_with(self, error: BaseException) -> None:
        if isinstance(error, Reschedule):
            self._keep_metric_steps()
            self.recorder.reschedule(error.config_update)
        elif isinstance(error, KeyboardInterrupt):
            self.recorder.interrupt()
        else:
            self.recorder.fail(error)

    def _keep_metric_steps(self) -> None:
        with suppress(OSError):
            if self.metrics.steps and self.may_write():
                self._metric_steps.parent.mkdir(parents=True, exist_ok=True)
                unfinished = self._metric_steps.with_suffix(".unfinished")
                unfinished.write_text(json.dumps(self.metrics.steps))
                unfinished.replace(self._metric_steps)
