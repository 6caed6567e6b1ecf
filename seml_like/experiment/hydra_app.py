"""Records what an unedited `@hydra.main` app returns, and gives it the experiment's folder for its output."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any


def watch_import() -> _ImportWatcher:
    """The hook that our `sitecustomize` calls as the app imports Hydra."""
    return _ImportWatcher()


class _ImportWatcher:
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        spec = find_spec(name)
        loader: Any = spec and spec.loader
        if loader:
            execute = loader.exec_module

            def execute_and_adjust(module: ModuleType) -> None:
                del loader.exec_module
                execute(module)
                if hasattr(module, "main"):  # another package has the same name
                    _adjust(hydra_class())

            loader.exec_module = execute_and_adjust
        return spec


def hydra_class() -> Any:
    """The class that every `@hydra.main` ends in. It is private, but has had `run` and `multirun` since Hydra 1.0."""
    return import_module("hydra._internal.hydra").Hydra


def _adjust(hydra: Any) -> None:
    run = hydra.run

    def run_and_record(self: Any, config_name: Any, task_function: Any, overrides: list[str], **options: Any) -> Any:
        in_folder = "hydra.run.dir=" + json.dumps("${oc.env:SEML_LIKE_FOLDER}")
        # The sweep may choose another folder, and Lightning names one for each further rank.
        if not any(override.lstrip("+").startswith("hydra.run.dir=") for override in overrides):
            overrides = [in_folder, *overrides]
        job = run(self, config_name, task_function, overrides, **options)
        if job.return_value is not None:
            import_module("seml_like.track").result(_plain(job.return_value))
        return job

    if "SEML_LIKE_FOLDER" in os.environ:
        hydra.run = run_and_record


def _plain(value: Any) -> Any:
    """The value with dicts and lists for OmegaConf's containers, which apps often return."""
    omegaconf = import_module("omegaconf").OmegaConf
    if omegaconf.is_config(value):
        return omegaconf.to_container(value, resolve=True)
    if type(value) is dict:
        return {key: _plain(item) for key, item in value.items()}
    return type(value)(map(_plain, value)) if type(value) in (list, tuple) else value
