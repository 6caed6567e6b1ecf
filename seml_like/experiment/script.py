"""Loads a user's script, and finds its experiment."""

import builtins
import os
import sys
import traceback
from collections.abc import Callable
from functools import wraps
from importlib.machinery import SourceFileLoader
from types import ModuleType, TracebackType
from typing import Any

from seml_like.experiment.search_path import OUR_FOLDER
from seml_like.model.errors import ConfigError

# Receives Sacred's `_create_run`, the experiment, the command's name and the other arguments by name.
Interceptor = Callable[[Callable[..., Any], Any, str, dict[str, Any]], Any]
_interceptors: list[Interceptor] = []


def intercept_first_run(interceptor: Interceptor) -> None:
    """However the script starts its experiment, `interceptor` creates the run. Later runs are the script's own."""
    _interceptors[:] = [interceptor]


def intercepted(create_run: Callable[..., Any]) -> Callable[..., Any]:
    names = ("config_updates", "named_configs", "info", "meta_info", "options")

    @wraps(create_run)
    def create(experiment: Any, command_name: str | None = None, *args: Any, **kwargs: Any) -> Any:
        name = command_name or experiment.default_command
        # Such commands as print_config are not the experiment.
        if not _interceptors or not name or getattr(experiment.commands.get(name), "unobserved", False):
            return create_run(experiment, command_name, *args, **kwargs)
        return _interceptors.pop()(create_run, experiment, name, {**dict(zip(names, args, strict=False)), **kwargs})

    return create


def execute(script: str, name: str) -> ModuleType:
    """Runs the file as the module `name`, which stays importable so that its classes can be pickled."""
    loader = SourceFileLoader(name, script)
    module = ModuleType(name)
    vars(module).update(__file__=script, __loader__=loader, __builtins__=builtins, __cached__=None)
    sys.modules[name] = module
    sys.argv[:] = [script]
    exec(compile(loader.get_data(script), script, "exec", dont_inherit=True), vars(module))
    return module


def find_experiment(module: ModuleType) -> Any:
    kind = getattr(sys.modules.get("sacred"), "Experiment", ())
    found = list({id(value): value for value in vars(module).values() if issubclass(type(value), kind)}.values())
    name = os.path.basename(module.__file__ or "")
    if not found:
        raise ConfigError(
            f"{name} has no experiment. Create one at the top level of the script: `ex = seml_like.Experiment()`."
        )
    runnable = [experiment for experiment in found if experiment.default_command]
    if not runnable:
        raise ConfigError(f"The experiment in {name} has no main function. Mark one with `@ex.automain`.")
    own = [each for each in runnable if each.commands[each.default_command].__module__ == module.__name__]
    if len(own or runnable) > 1:
        raise ConfigError(f"{name} has several experiments with a main function. Give each a script of its own.")
    return (own or runnable)[0]


def without_our_frames(trace: TracebackType | None) -> TracebackType | None:
    """The traceback from the first frame that `python script.py` would have too."""
    while trace is not None and trace.tb_frame.f_code.co_filename.startswith(OUR_FOLDER + os.sep):
        trace = trace.tb_next
    return trace


def summary(error: BaseException) -> str:
    """`Type: message`."""
    kind = type(error)
    name = (
        kind.__qualname__ if kind.__module__ in ("builtins", "__main__") else f"{kind.__module__}.{kind.__qualname__}"
    )
    lines = traceback.format_exception_only(error)
    first = next((index for index, line in enumerate(lines) if line.startswith(name)), 0)
    return "".join(lines[first:]).strip()
