"""Changes to Sacred in a process that we started. Each stops it from being slow, hanging or failing on a cluster."""

import inspect
import os
import subprocess
import sys
from collections.abc import Callable
from itertools import count
from types import SimpleNamespace
from typing import Any

import sacred
from sacred.observers import FileStorageObserver

from seml_like.experiment import script

_GPU_SECONDS = 10
_GPU_FIELDS = "name,memory.total,persistence_mode,driver_version"


def adjust_sacred() -> None:
    # `add` records the commit, and the frozen sources are no repository.
    sacred.dependencies.get_commit_if_possible = lambda filename, save_git_info: (None, None, None)
    sacred.host_info._gpus.getter_function = _gpus
    sacred.experiment.inspect = sacred.ingredient.inspect = SimpleNamespace(**{**vars(inspect), "stack": _callers})
    FileStorageObserver._make_run_dir = _beside_earlier_attempts(FileStorageObserver._make_run_dir)
    sacred.Experiment._create_run = script.intercepted(sacred.Experiment._create_run)


def _callers() -> list[tuple[Any]]:
    """All that Sacred uses of `inspect.stack()`, which looks up the file of every loaded module."""
    return [(sys._getframe(1),), (sys._getframe(2),)]


def _beside_earlier_attempts(make_run_dir: Callable[[Any, Any], None]) -> Callable[[Any, Any], None]:
    def make(observer: Any, run_id: Any) -> None:
        if run_id is not None and os.path.exists(os.path.join(observer.basedir, str(run_id))):
            names = (f"{run_id}-{number}" for number in count(2))
            run_id = next(name for name in names if not os.path.exists(os.path.join(observer.basedir, name)))
        make_run_dir(observer, run_id)

    return make


def _gpus() -> dict[str, Any] | None:
    """Sacred's `host.gpus`, with a time-out: nvidia-smi hangs on a node with a broken driver."""
    if not sacred.SETTINGS.HOST_INFO.INCLUDE_GPU_INFO:
        return None
    try:
        rows = [line.rsplit(", ", 3) for line in _ask_nvidia_smi().splitlines()]
        gpus = [
            {
                "model": model,
                "total_memory": int(memory) if memory.isdigit() else None,
                "persistence_mode": mode == "Enabled",
            }
            for model, memory, mode, _ in rows
        ]
        return {"gpus": gpus, "driver_version": rows[0][3]}
    except (OSError, subprocess.TimeoutExpired, ValueError, IndexError):
        raise sacred.host_info.IgnoreHostInfo from None


def _ask_nvidia_smi() -> str:
    command = ["nvidia-smi", f"--query-gpu={_GPU_FIELDS}", "--format=csv,noheader,nounits"]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
    try:
        return process.communicate(timeout=_GPU_SECONDS)[0]
    finally:
        process.kill()  # with no wait: a process stuck in the driver does not die
