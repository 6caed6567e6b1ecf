"""Every use of names that Sacred does not document. No other module touches them.

Each function says what happens if a release of Sacred lacks its names. Only `_create_run` is indispensable.
"""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache, wraps
from types import CodeType, FrameType, SimpleNamespace
from typing import Any, Dict, NamedTuple

import sacred
from sacred import initialize
from sacred.observers import FileStorageObserver

from seml_like.experiment.sacred.configs import Config
from seml_like.model.errors import ConfigError

_RUN_ARGUMENTS = ("config_updates", "named_configs", "info", "meta_info", "options")


class Patch(NamedTuple):
    """A replacement for one attribute. `owner` is an object, or its dotted path below `sacred`."""

    owner: Any
    name: str
    replace: Callable[[Any], Any]  # from the original to its replacement

    def find_owner(self) -> Any:
        """The object that has the private name. None if this Sacred lacks either."""
        owner = self.owner
        if isinstance(owner, str):
            owner = sacred
            for part in self.owner.split("."):
                owner = getattr(owner, part, None)
        return owner if hasattr(owner, self.name) else None

    def apply(self) -> None:
        """Does nothing if the attribute is missing."""
        if (owner := self.find_owner()) is not None:
            setattr(owner, self.name, self.replace(getattr(owner, self.name)))


@contextmanager
def _patched(patches: Sequence[Patch]) -> Iterator[bool]:
    """Applies all the patches for the block, or none if an attribute is missing. Gives whether they apply."""
    owners = [patch.find_owner() for patch in patches]
    if any(owner is None for owner in owners):
        yield False
        return
    originals = [(owner, patch.name, getattr(owner, patch.name)) for owner, patch in zip(owners, patches)]
    try:
        for patch in patches:
            patch.apply()
        yield True
    finally:
        for owner, name, original in originals:
            setattr(owner, name, original)


def _with(replacement: Any) -> Callable[[Any], Any]:
    return lambda original: replacement


# Experiments.


class _OfTheScript(sacred.Ingredient):  # type: ignore[misc]
    """Names the script to Sacred, which would take the module of a subclass's constructor for it."""

    _script_globals: dict[str, Any]

    def __init__(self, **arguments: Any) -> None:
        if "_caller_globals" in arguments:
            arguments["_caller_globals"] = self._script_globals
        try:
            super().__init__(**arguments)
        except ValueError:
            # There is no git, or a repository with no commit yet.
            super().__init__(**{**arguments, "save_git_info": False})


class ExperimentBase(sacred.Experiment, _OfTheScript):  # type: ignore[misc]
    """For a subclass that sets `_script_globals`, and adjusts each run before it starts."""

    def _adjust_run(self, run: Any) -> None:
        raise NotImplementedError

    def _create_run(self, *args: Any, **kwargs: Any) -> Any:
        run = super()._create_run(*args, **kwargs)
        self._adjust_run(run)
        return run


def intercept_runs(create: Callable[[Callable[..., Any], Any, str | None, dict[str, Any]], Any]) -> None:
    """Has `create` make every run. It gets Sacred's own function, the experiment, the command and the arguments."""

    def intercepted(create_run: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(create_run)
        def call(experiment: Any, command_name: str | None = None, *args: Any, **kwargs: Any) -> Any:
            arguments = {**dict(zip(_RUN_ARGUMENTS, args)), **kwargs}
            return create(create_run, experiment, command_name, arguments)

        return call

    patch = Patch(sacred.Experiment, "_create_run", intercepted)
    if patch.find_owner() is None:
        raise ConfigError(
            f"seml-like cannot record runs of Sacred {sacred.__version__}. "
            f"Install another: {sys.executable} -m pip install 'sacred>=0.8.7,<0.9'"
        )
    patch.apply()


# Start-up. Without these, Sacred is only slower.


def skip_git_lookups() -> None:
    Patch("dependencies", "get_commit_if_possible", _with(lambda filename, save_git_info: (None, None, None))).apply()


def skip_stack_inspection() -> None:
    """Spares Sacred `inspect.stack()`, which looks up the file of every loaded module."""

    def callers() -> list[tuple[FrameType]]:
        return [(sys._getframe(1),), (sys._getframe(2),)]

    quick_inspect = SimpleNamespace(**{**vars(inspect), "stack": callers})
    for module in ("experiment", "ingredient"):
        Patch(module, "inspect", _with(quick_inspect)).apply()


def replace_gpu_info(gather: Callable[[], Any]) -> None:
    Patch("host_info._gpus", "getter_function", _with(gather)).apply()


# Runs and observers.


def rename_run_folders(rename: Callable[[str, Any], Any]) -> None:
    """Lets `rename` choose a file observer's folder from its base folder and the run's id. Otherwise it is the id."""

    def renaming(make_run_dir: Callable[[Any, Any], None]) -> Callable[[Any, Any], None]:
        return lambda observer, run_id: make_run_dir(observer, rename(observer.basedir, run_id))

    Patch(FileStorageObserver, "_make_run_dir", renaming).apply()


def report_as_interrupt(run: Any, kind: type[BaseException], status: str) -> None:
    """Tells the observers of this exception as an interrupt. Otherwise they hear of a failure."""

    def replacing(emit_failed: Callable[..., None]) -> Callable[..., None]:
        def emit(raised: type[BaseException], *details: Any) -> None:
            if issubclass(raised, kind):
                run._emit_interrupted(status)
            else:
                emit_failed(raised, *details)

        return emit

    if hasattr(run, "_emit_interrupted"):
        Patch(run, "_emit_failed", replacing).apply()


def after_post_run_hooks(run: Any, action: Callable[[], None]) -> None:
    """Calls `action` between the last hook and the logging of the result. Otherwise it is never called."""

    def extending(run_hooks: Callable[[], None]) -> Callable[[], None]:
        def run_hooks_and_action() -> None:
            run_hooks()
            action()

        return run_hooks_and_action

    Patch(run, "_execute_post_run_hooks", extending).apply()


def replace_metrics_logger(run: Any, replace: Callable[[Any], Any]) -> bool:
    """Gives the run our logger, and returns whether it could. If not, metrics arrive at each heartbeat."""
    patch = Patch(run, "_metrics", replace)
    patch.apply()
    return patch.find_owner() is not None


def metric_steps(run: Any) -> dict[str, float]:
    """The counters from which Sacred numbers each metric's points, or an empty dict that it does not use."""
    return getattr(getattr(run, "_metrics", None), "_metric_step_counter", {})


# Config scopes and dicts.


def scope_code(source: Any) -> CodeType | None:
    """The compiled body of a config scope. None for any other source of a config."""
    return getattr(source, "_body_code", None)


def dict_entries(source: Any) -> Config | None:
    """The very dict that `add_config` keeps. None for any other source of a config."""
    return getattr(source, "_conf", None)


def fixed_entries(value: dict[Any, Any]) -> dict[Any, Any]:
    """The updates that a dict inside a running config scope holds ready."""
    return getattr(value, "fixed", {})


def compute_config(experiment: Any, updates: Config, named: Sequence[str]) -> Config:
    """The config that a run of the main function would get. Parameters that the script lacks are let through."""
    run = initialize.create_run(experiment, experiment.default_command, updates, named, True)
    return run.config  # type: ignore[no-any-return]


class _Summary(Dict[str, Any]):
    """A scope's result without the account of what was changed, which takes longer than the scope."""

    def __init__(self, *changes: Any, **docs: Any) -> None:
        pass


@contextmanager
def only_configs(experiment: Any) -> Iterator[bool]:
    """Makes `compute_config` stop at the config, and draw no seed. Gives whether it could."""
    nothing = _with(lambda *arguments, **options: None)
    patches = [
        Patch("initialize", "Run", _with(lambda config, *rest: SimpleNamespace(config=config))),
        Patch("initialize", "get_host_info", nothing),
        Patch("initialize", "get_config_modifications", nothing),
        Patch("initialize", "create_basic_stream_logger", lru_cache(maxsize=None)),
        Patch("initialize", "load_config_file", lru_cache(maxsize=None)),
        Patch("initialize", "gather_ingredients_topological", lru_cache(maxsize=None)),
        Patch("initialize", "join_paths", lru_cache(maxsize=None)),
        Patch("initialize.Scaffold", "get_config_modifications", nothing),
        Patch("initialize.Scaffold", "set_up_seed", nothing),
        Patch("initialize.Scaffold", "finalize_initialization", nothing),
        Patch(experiment, "get_experiment_info", nothing),
        Patch("config.custom_containers.DogmaticDict", "_log_blocked_setitem", nothing),
        Patch("config.config_scope", "ConfigSummary", _with(_Summary)),
        Patch("config.config_dict", "ConfigSummary", _with(_Summary)),
        Patch("config.utils", "assert_is_valid_key", lru_cache(maxsize=None)),
    ]
    with _patched(patches) as applied:
        yield applied


@contextmanager
def watching_lookups(notice: Callable[[FrameType, Any, Callable[[], Any] | None], None]) -> Iterator[bool]:
    """Tells `notice` of each name that a config scope looks up. Gives whether it could.

    `notice` gets the frame, the name, and a way to get its value if the name is the scope's own.
    This works because a scope looks in its local variables first, and those are Sacred's own kind of dict.
    """

    def watching(look_up: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
        def watched(variables: Any, name: Any) -> Any:
            notice(sys._getframe(1), name, (lambda: look_up(variables, name)) if name in variables else None)
            return look_up(variables, name)

        return watched

    with _patched([Patch("config.custom_containers.DogmaticDict", "__getitem__", watching)]) as applied:
        yield applied
