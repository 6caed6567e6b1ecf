"""Resolves many configs against one experiment, far faster than a run is created for each.

Sacred's own `create_run` does the resolving, with everything that only a run needs switched off. Most parameters
merely pass through it, so its answer for one config is reused for those that differ only in such parameters.
"""

import dis
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from types import CodeType, SimpleNamespace
from typing import Any

from sacred import initialize
from sacred.config import ConfigDict, ConfigScope, config_dict, config_scope, utils
from sacred.config.custom_containers import DogmaticDict

from seml_like.experiment.configs import Config, Defaults, storable, tuples_as_lists
from seml_like.values.encode import encode
from seml_like.values.tags import SCALARS, TAG_PREFIX

_MOST_TEMPLATES = 1000
_PURE_BUILTINS = frozenset(
    {"abs", "all", "any", "bool", "dict", "divmod", "enumerate", "float", "int", "isinstance", "len", "list"}
    | {"max", "min", "pow", "range", "reversed", "round", "sorted", "str", "sum", "tuple", "zip"}
)
# With these, a scope reaches beyond its local variables without a look-up that could be seen.
_UNSEEN = frozenset({"IMPORT_NAME", "LOAD_GLOBAL", "STORE_GLOBAL", "MAKE_FUNCTION", "LOAD_BUILD_CLASS", "LOAD_LOCALS"})


class Evaluator:
    """Use it inside `only_configs()`."""

    def __init__(self, experiment: Any) -> None:
        self._experiment = experiment
        self._defaults = Defaults(experiment)
        ingredients = initialize.gather_ingredients_topological(experiment)
        sources = [each for part in ingredients for each in (*part.configurations, *part.named_configs.values())]
        self._scopes = {source._body_code: source for source in sources if type(source) is ConfigScope}
        has_hooks = any(ingredient.config_hooks for ingredient in ingredients)
        self._can_reuse = not has_hooks and all(map(_is_transparent, sources))
        # The names whose values can change anything but themselves.
        self._read: set[str] = set()
        self._ingredient_names = {name for part in ingredients[:-1] for name in part.path.split(".")}
        self._templates: dict[Any, Config] = {}
        self._reuses = 0

    def resolve(self, config: Config, named: Sequence[str]) -> Config:
        """The storable config, with no seed unless something sets one. It may share parts with earlier answers."""
        if not self._can_reuse:
            return storable(self.evaluate(config, named))  # type: ignore[no-any-return]
        template = self._templates.get((*named, self._shape(config)))
        if template is None:
            return self._learn(config, named)
        self._reuses += 1
        return self._filled(template, config)

    def evaluate(self, config: Config, named: Sequence[str]) -> Config:
        self._defaults.restore()
        experiment = self._experiment
        run = initialize.create_run(experiment, experiment.default_command, tuples_as_lists(config), named)
        return run.config  # type: ignore[no-any-return]

    def _learn(self, config: Config, named: Sequence[str]) -> Config:
        with self._watching_reads():
            resolved: Config = storable(self.evaluate(config, named))
        if len(self._templates) >= _MOST_TEMPLATES:
            self._templates.clear()
            # Where nearly every config is a case of its own, watching only costs time.
            self._can_reuse &= self._reuses >= _MOST_TEMPLATES
        if self._is_copied_into(resolved, config):
            self._templates[(*named, self._shape(config))] = resolved
        return resolved

    def _passes_through(self, key: Any, value: Any) -> bool:
        if key in self._read or key in self._ingredient_names:
            return False
        return type(value) in SCALARS or (type(value) is list and SCALARS.issuperset(map(type, value)))

    def _shape(self, config: Config) -> tuple[Any, ...]:
        """Equal for configs that differ only in values that pass through."""
        return tuple(
            [
                (key, self._shape(value))
                if type(value) is dict and key not in self._read
                else (key, None if self._passes_through(key, value) else repr(value))
                for key, value in config.items()
            ]
        )

    def _filled(self, template: Config, config: Config) -> Config:
        result = template.copy()
        for key, value in config.items():
            if type(value) is dict:
                if value and key not in self._read:
                    result[key] = self._filled(template[key], value)
            elif self._passes_through(key, value):
                result[key] = value if type(value) is float else encode(value)
        return result

    def _is_copied_into(self, resolved: Any, config: Config) -> bool:
        """False where Sacred has moved a parameter, as it does with a dotted key or one that is not text."""
        if type(resolved) is not dict or any(key.startswith(TAG_PREFIX) for key in resolved):
            return False
        return all(
            type(key) is str
            and key in resolved
            and (type(value) is not dict or not value or self._is_copied_into(resolved[key], value))
            for key, value in config.items()
        )

    @contextmanager
    def _watching_reads(self) -> Iterator[None]:
        """A scope looks every name up in its local variables first, and those are Sacred's own kind of dict."""
        look_up = DogmaticDict.__getitem__

        def watched(variables: Any, name: Any) -> Any:
            caller = sys._getframe(1)
            scope = self._scopes.get(caller.f_code)
            if scope is not None:
                self._read.add(name)
                is_pure = (
                    _is_data(look_up(variables, name)) if name in variables else _is_constant(name, caller.f_globals)
                )
                self._can_reuse &= is_pure
            return look_up(variables, name)

        with _replaced([(DogmaticDict, "__getitem__", watched)]):
            yield


def _is_transparent(source: Any) -> bool:
    if type(source) is ConfigScope:
        code: CodeType = source._body_code
        return _UNSEEN.isdisjoint(instruction.opname for instruction in dis.get_instructions(code))
    return type(source) is ConfigDict


def _is_data(value: Any) -> bool:
    if isinstance(value, dict):
        return all(map(_is_data, [*dict.values(value), *getattr(value, "fixed", {}).values()]))
    return all(map(_is_data, value)) if isinstance(value, list | tuple) else type(value) in SCALARS


def _is_constant(name: str, module: dict[str, Any]) -> bool:
    """Whether what a scope finds outside itself is the same each time, unlike `random` or a list that it extends."""
    return type(module[name]) in SCALARS if name in module else name in _PURE_BUILTINS


class _Summary(dict[str, Any]):
    """A scope's result without the account of what was changed, which takes longer than the scope."""

    def __init__(self, *changes: Any, **docs: Any) -> None:
        pass


@contextmanager
def only_configs(experiment: Any) -> Iterator[None]:
    """Makes `create_run` stop at the config."""

    def nothing(*arguments: Any, **options: Any) -> None:
        pass

    loggers = initialize.initialize_logging(experiment, {})
    with _replaced(
        [
            (initialize, "Run", lambda config, *rest: SimpleNamespace(config=config)),
            (initialize, "get_host_info", nothing),
            (initialize, "get_config_modifications", nothing),
            (initialize, "create_basic_stream_logger", lambda: loggers[0]),
            (initialize, "load_config_file", cache(initialize.load_config_file)),
            (initialize, "gather_ingredients_topological", cache(initialize.gather_ingredients_topological)),
            (initialize, "join_paths", cache(initialize.join_paths)),
            (initialize.Scaffold, "get_config_modifications", nothing),
            (initialize.Scaffold, "set_up_seed", nothing),
            (initialize.Scaffold, "finalize_initialization", nothing),
            (experiment, "get_experiment_info", nothing),
            (DogmaticDict, "_log_blocked_setitem", nothing),
            (config_scope, "ConfigSummary", _Summary),
            (config_dict, "ConfigSummary", _Summary),
            (utils, "assert_is_valid_key", cache(utils.assert_is_valid_key)),
        ]
    ):
        yield


@contextmanager
def _replaced(replacements: list[tuple[Any, str, Any]]) -> Iterator[None]:
    originals = [(owner, name, getattr(owner, name)) for owner, name, _ in replacements]
    try:
        for owner, name, replacement in replacements:
            setattr(owner, name, replacement)
        yield
    finally:
        for owner, name, original in originals:
            setattr(owner, name, original)
