"""The modules of `seml`, each a table of names that load on first use."""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from types import ModuleType
from typing import Any

from seml_like.model.errors import did_you_mean

# The release whose interface this follows, for scripts that look.
SEML_VERSION = "0.5.7"


def _from(module: str, *names: str, **renamed: str) -> dict[str, tuple[str, str]]:
    return {name: (module, ours) for name, ours in {**dict(zip(names, names, strict=True)), **renamed}.items()}


_EXPERIMENT = {
    **_from("experiment.experiment", "Experiment"),
    **_from("experiment.logs", "LoggerOptions", "setup_logger"),
    **_from("experiment.attempt", RescheduleInterrupt="Reschedule"),
    **_from("compat.utilities", "collect_exp_stats"),
}
_OBSERVERS = {
    **_from("compat.observers", "create_file_storage_observer", "create_mattermost_observer"),
    **_from("compat.observers", "create_mongodb_observer", "create_slack_observer"),
    **_from("experiment.files", "add_to_file_storage_observer"),
}
_MATTERMOST = _from("experiment.notifiers", MattermostObserver="WebhookObserver")
_RESULTS = _from("results.queries", "get_results")
_DATABASE = _from("compat.database", "get_collection", "get_database", "get_mongodb_config")
_CONFIG = _from("sweep.load", "generate_configs", "read_config")
_JSON = _from("compat.utilities", "NumpyEncoder")
_ERRORS = _from("model.errors", "ConfigError")
_UTILS = {
    **_from("model.nesting", "REMOVE", "flatten", "merge_dicts", "unflatten"),
    **_from("compat.utilities", "get_from_nested", "make_hash"),
}
_TASKS = {
    **_from("experiment.attempt", is_main_process="is_first_task"),
    **_from("compat.utilities", "is_local_main_process", "is_running_in_multi_process"),
    **_from("compat.utilities", "local_id", "process_count", "process_id"),
}

# Names moved between seml's releases, and scripts use every place.
MODULES = {
    "seml": {**_EXPERIMENT, **_OBSERVERS, **_RESULTS, **_from("model.nesting", "REMOVE")},
    "seml.config": _CONFIG,
    "seml.database": _DATABASE,
    "seml.database_utils": {**_DATABASE, **_OBSERVERS, **_RESULTS},
    "seml.errors": _ERRORS,
    "seml.evaluation": _RESULTS,
    "seml.experiment": _EXPERIMENT,
    "seml.experiment.config": _CONFIG,
    "seml.experiment.experiment": _EXPERIMENT,
    "seml.experiment.mattermost_observer": _MATTERMOST,
    "seml.experiment.observers": _OBSERVERS,
    "seml.json": _JSON,
    "seml.mattermost_observer": _MATTERMOST,
    "seml.misc": {**_EXPERIMENT, **_OBSERVERS, **_UTILS},
    "seml.observers": _OBSERVERS,
    "seml.settings": _from("compat.settings", "SETTINGS"),
    "seml.utils": _UTILS,
    "seml.utils.errors": _ERRORS,
    "seml.utils.json": _JSON,
    "seml.utils.multi_process": _TASKS,
}


def install() -> None:
    finder = _Finder()
    sys.meta_path.insert(0, finder)
    sys.modules["seml"] = package = module_from_spec(_spec("seml", finder))
    finder.exec_module(package)
    vars(package)["__version__"] = SEML_VERSION


def _spec(name: str, loader: Any) -> ModuleSpec:
    # All are packages, so that `from seml.utils import unknown` reaches the finder and gets our explanation.
    return ModuleSpec(name, loader, origin="seml-like", is_package=True)


class _Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name in MODULES:
            return _spec(name, self)
        if name.startswith("seml."):
            raise ImportError(_lacking(name))
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        names = MODULES[module.__name__]

        def look_up(name: str) -> Any:
            path = f"{module.__name__}.{name}"
            if path in MODULES:
                return import_module(path)
            if name not in names:
                raise AttributeError(_lacking(path), name=None)
            home, ours = names[name]
            value = vars(module)[name] = getattr(import_module(f"seml_like.{home}"), ours)
            return value

        vars(module).update(__all__=list(names), __getattr__=look_up)


def _lacking(path: str) -> str:
    if path.rpartition(".")[2].startswith("__"):
        return f"There is no {path}."  # tools probe every module for such names
    known = [*MODULES, *(f"{module}.{name}" for module, names in MODULES.items() for name in names)]
    return (
        f"seml-like stands in for seml here, and does not provide {path}.{did_you_mean(path, known)} "
        "docs/scripts.md lists the names that it has."
    )
