"""Runs a Sacred script for the boot file's `run`."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

from seml_like.experiment import script
from seml_like.experiment.attempt import Attempt
from seml_like.experiment.frozen_configs import read_frozen_configs
from seml_like.experiment.launch import ScriptKind, launch
from seml_like.experiment.sacred.discovery import find_experiment, intercept_first_run
from seml_like.experiment.sacred.importing import expect_sacred
from seml_like.journal.order import RUN_MAIN_VARIABLE, ScriptOrder

_NEVER_RAN = "The script ended before its experiment ran. Let it reach `ex.run_commandline()`."


def main(order_path: str, role: str = "task") -> int:
    """Runs the script. `role` is "copy" in a copy that the script has started."""
    expect_sacred()
    return launch(ScriptKind(_run_script, _is_sacreds_exit, _NEVER_RAN), order_path, is_copy=role == "copy")


def preload(order: ScriptOrder, path: str) -> Callable[[str], int]:
    """Runs the script's imports. Returns what carries out an order in a fork."""
    expect_sacred()
    read_frozen_configs(order.source_dir, order.working_dir)
    intercept_first_run(lambda *_: Attempt.require_settled("a run of its experiment"))
    rest = script.execute_imports(path, "__main__")
    if "sacred" in sys.modules:
        import_module("seml_like.experiment.sacred.ordered_run")
    kind = ScriptKind(partial(_run_experiment, rest), _is_sacreds_exit, _NEVER_RAN, is_preloaded=True)
    return partial(launch, kind, is_copy=False)


def _run_script(attempt: Attempt, path: str) -> None:
    read_frozen_configs(attempt.order.source_dir, attempt.order.working_dir)
    _run_experiment(partial(script.execute, path, "__main__"), attempt, path)


def _run_experiment(execute: Callable[[], ModuleType], attempt: Attempt, path: str) -> None:
    intercept_first_run(partial(_create_run, attempt))
    module = execute()
    if attempt.work is None and attempt.recorder.exit_code is None:
        os.environ[RUN_MAIN_VARIABLE] = path
        find_experiment(module).run_commandline([path])


def _create_run(
    attempt: Attempt, create_run: Callable[..., Any], experiment: Any, command: str, arguments: dict[str, Any]
) -> Any:
    from seml_like.experiment.sacred.ordered_run import create_ordered_run

    try:
        return create_ordered_run(attempt, create_run, experiment, command, arguments)
    except Exception as error:
        # Sacred's command line would print it and exit, and the cause would be gone.
        attempt.recorder.fail(error)
        raise


def _is_sacreds_exit(error: SystemExit) -> bool:
    """Whether this is the `sys.exit(1)` with which Sacred's command line answers any exception."""
    return error.code == 1 and error.__context__ is not None
