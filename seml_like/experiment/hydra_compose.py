"""Has a Hydra app compose configs, and stops it before its task function, for the boot file's `compose`."""

from __future__ import annotations

import os
import runpy
import sys
from collections.abc import Iterator
from enum import Enum
from importlib import import_module
from typing import Any, NoReturn

from seml_like.experiment import script
from seml_like.experiment.hydra_app import hydra_class
from seml_like.experiment.process import prepare_process
from seml_like.experiment.replies import Conversation, ParameterError, explained, last_reply
from seml_like.experiment.search_path import set_search_path
from seml_like.model.errors import ConfigError

# What these give belongs to one run, or may be a secret. So the record keeps the interpolation itself.
_RESOLVERS_OF_A_RUN = ("hydra", "now", "oc.env")
_LINES_SHOWN = 12


def main(working_dir: str, source_dir: str, executable: str, module: str, *flags: str) -> NoReturn:
    """Composes configs for `add`. `module` is empty unless the app is started with `-m`; `flags` are Hydra's."""
    prepare_process()
    conversation = Conversation()
    path = os.path.join(source_dir, executable)
    set_search_path(source_dir, working_dir, os.path.join(source_dir, module or executable))

    def compose(hydra: Any, config_name: str | None, **_: Any) -> NoReturn:
        conversation.answer(_replies(conversation, hydra, config_name, path, source_dir))

    def refuse_multirun(*_: Any, **__: Any) -> NoReturn:
        conversation.refuse(ConfigError("Hydra's multirun is a sweep of its own. Put its values under `grid` instead."))

    try:
        hydra_class().run, hydra_class().multirun = compose, refuse_multirun
        sys.argv[:] = [path, *flags]
        if module:
            runpy.run_module(module, run_name="__main__", alter_sys=True)
        else:
            runpy.run_path(path, run_name="__main__")
    except (Exception, SystemExit) as error:
        if isinstance(error, SystemExit) and error.code:
            raise  # it has printed why
        conversation.refuse(explained(f"{executable} cannot be loaded", error, source_dir))
    conversation.refuse(ConfigError(f"{executable} ended without calling its @hydra.main function."))


def _replies(
    conversation: Conversation, hydra: Any, config_name: str | None, path: str, source_dir: str
) -> Iterator[dict[str, Any]]:
    run_mode = import_module("hydra.types").RunMode.RUN
    files = {path}

    def compose(overrides: list[str]) -> Any:
        return hydra.compose_config(config_name=config_name, overrides=overrides, run_mode=run_mode)

    for check, batch in conversation.requests():
        configs = []
        for overrides in batch:
            try:
                composed = compose(overrides)
            except Exception as error:
                raise _refusal(error, overrides) from None
            files.update(_config_files(composed))
            configs.append(_on_record(composed, overrides if check else []))
        yield {"configs": configs}
    yield last_reply(files, source_dir)


def _refusal(error: Exception, overrides: list[str]) -> ConfigError:
    said = "\n".join(str(each) for each in (error, error.__cause__) if each is not None)
    said = "\n".join(said.partition("\nConfig search path")[0].strip().splitlines()[:_LINES_SHOWN])
    keys = [override.partition("=")[0] for override in overrides]
    named = [key for key in keys if any(f"{mark}{key.lstrip('+~')}{end}" in said for mark in "' " for end in "'=/")]
    return ParameterError(f"Hydra refuses `{' '.join(overrides)[:300]}`: {said}", named[0] if named else None)


def _config_files(composed: Any) -> Iterator[str]:
    """Every file that a config could be composed of, however large, and wherever in the project."""
    for source in composed.hydra.runtime.config_sources:
        if source.schema == "file" and os.path.abspath(source.path) != os.getcwd():
            for folder, _, names in os.walk(source.path):
                yield from (os.path.join(folder, name) for name in names if name.endswith(".yaml"))


def _on_record(composed: Any, overrides: list[str]) -> Any:
    """The app's config as plain data. Raises ConfigError if one of `overrides` refers to a key that is not there."""
    omegaconf = import_module("omegaconf")

    def for_a_run(*_: Any) -> NoReturn:
        raise LookupError("known only in a run")

    def value_at(node: Any, key: Any, raw: Any, name: str) -> Any:
        try:
            value = node[key]
        except omegaconf.errors.OmegaConfBaseException as error:
            is_given = any(override.lstrip("+").startswith(f"{name}=") for override in overrides)
            if is_given and isinstance(error, omegaconf.errors.InterpolationKeyError):
                raise ParameterError(f"Hydra cannot resolve {name}: {str(error).splitlines()[0]}.", name) from None
            return _plain(raw)
        return walk(value, f"{name}.") if omegaconf.OmegaConf.is_config(value) else _plain(value, raw)

    def walk(node: Any, prefix: str) -> Any:
        raw = omegaconf.OmegaConf.to_container(node, resolve=False)
        if isinstance(raw, list):
            return [value_at(node, index, item, f"{prefix}{index}") for index, item in enumerate(raw)]
        keys = [key for key in raw if prefix or key != "hydra"]
        return {str(_plain(key)): value_at(node, key, raw[key], f"{prefix}{key}") for key in keys}

    # Hydra's own defaults use these resolvers as it composes, so they are away only meanwhile.
    resolvers = omegaconf.basecontainer.BaseContainer._resolvers
    present = dict(resolvers)
    resolvers.update(dict.fromkeys(_RESOLVERS_OF_A_RUN, for_a_run))
    try:
        return walk(composed, "")
    except RecursionError as error:
        raise ConfigError(f"The config contains itself: {script.summary(error)}") from None
    finally:
        resolvers.update(present)


def _plain(value: Any, raw: Any = None) -> Any:
    """The value as JSON has it. An object that a resolver made stays the interpolation `raw`."""
    if isinstance(value, Enum):
        return value.name
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, (list, tuple)):
        return [_plain(item, raw) for item in value]
    if isinstance(value, dict):
        return {str(key): _plain(item, raw) for key, item in value.items()}
    if value is None or isinstance(value, (str, int, float)):
        return value
    return raw if isinstance(raw, str) else repr(value)
