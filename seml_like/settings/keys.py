"""Every key of a settings file: what it must hold, and which field of Settings it fills."""

import math
import os
from collections.abc import Callable, Mapping
from typing import Any

from seml_like.model.mirror import TOOLS
from seml_like.model.resources import layer_options, option_name
from seml_like.model.retry.rules import parse_rules
from seml_like.schedulers.registry import SCHEDULERS
from seml_like.util.quick import dataclass


@dataclass(frozen=True)
class Kind:
    expected: str
    accepts: Callable[[Any], object]
    # The value in force, given the one before and the one that a file sets.
    merge: Callable[[Any, Any], Any] = lambda _, new: new


@dataclass(frozen=True)
class Key:
    kind: Kind
    field: str | None = None  # where it is not the key in lower case
    optional: bool = False
    secret: bool = False


def is_table(value: object, accepts: Callable[[Any], object] = lambda _: True) -> bool:
    return isinstance(value, Mapping) and all(isinstance(key, str) and accepts(item) for key, item in value.items())


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and math.isfinite(value)


def _is_scalar(value: object) -> bool:
    return isinstance(value, str | int | float | os.PathLike)


def _is_options(value: object) -> bool:
    return is_table(value, lambda item: item is None or all(map(_is_scalar, item if _is_list(item) else [item])))


def _is_list(value: object) -> bool:
    return isinstance(value, list | tuple)


def _is_remote(value: Any) -> bool:
    if not is_table(value, lambda item: isinstance(item, str | os.PathLike)):
        return False
    return value.keys() - {"SETUP_COMMAND"} == {"HOST", "FOLDER"} and bool(value["HOST"] and value["FOLDER"])


def _is_receiver(value: Any) -> bool:
    if not is_table(value) or not _SECONDS.accepts(value.get("TIMEOUT", 1)):
        return False
    if value.keys() - {"TIMEOUT"} == {"URL"}:
        return bool(_url("https://", "http://").accepts(value["URL"]))
    words = value["COMMAND"] if value.keys() - {"TIMEOUT"} == {"COMMAND"} else None
    return bool(_is_list(words) and words and all(isinstance(word, str | os.PathLike) for word in words))


def _are_mirrors(value: Any) -> bool:
    if not is_table(value, lambda entry: is_table(entry, lambda item: isinstance(item, str | os.PathLike) and item)):
        return False
    if "tensorboard" in value and not _PATH.accepts(value["tensorboard"].get("OUTPUT")):
        return False
    return all(tool in TOOLS and entry.keys() <= TOOLS[tool].options.keys() for tool, entry in value.items())


def _plain(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: os.fspath(value) if isinstance(value, os.PathLike) else value for name, value in options.items()}


def _merge_options(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
    return layer_options(old, _plain(new))


def _merge_templates(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(old)
    for name, options in new.items():
        before = old.get(name, {})
        # A None stays, so that it also removes the option from the defaults under the template.
        removed = {option_name(key): None for key, value in {**before, **options}.items() if value is None}
        merged[name] = {**removed, **_merge_options(before, options)}
    return merged


def _whole(least: int) -> Kind:
    return Kind(f"a whole number, {least} or more", lambda value: type(value) is int and value >= least)


def _url(*prefixes: str) -> Kind:
    return Kind(
        f"text that starts with {' or '.join(prefixes)}",
        lambda value: isinstance(value, str) and value.startswith(prefixes),
    )


_FLAG = Kind("True or False", lambda value: type(value) is bool)
_TEXT = Kind("text", lambda value: isinstance(value, str))
_SECONDS = Kind("a number of seconds above 0", lambda value: _is_number(value) and value > 0)
_SECONDS_OR_0 = Kind("a number of seconds", lambda value: _is_number(value) and value >= 0)
_THRESHOLD = Kind("a number, 0 or more", lambda value: type(value) in (int, float) and value >= 0)
_PATH = Kind(
    "an absolute path",
    lambda value: isinstance(value, str | os.PathLike) and os.path.isabs(os.path.expanduser(value)),
    lambda _, new: os.path.expanduser(new),
)
WORDS = Kind(
    "a list of names",
    lambda value: isinstance(value, list | tuple | set) and all(isinstance(word, str) for word in value),
    lambda _, new: tuple(new),
)
_PHRASES = Kind(
    "a list of texts, each a part of one line and not blank",
    lambda value: WORDS.accepts(value) and all(len(text.strip().splitlines()) == 1 for text in value),
    lambda old, new: (*old, *(text.strip() for text in new)),
)
_SBATCH_OPTIONS = Kind("a dict of options, such as {'mem': '8G'}", _is_options, _merge_options)
_BSUB_OPTIONS = Kind(
    "a dict of options, such as {'q': 'normal'}",
    is_table,
    lambda old, new: {name: value for name, value in _plain({**old, **new}).items() if value is not None},
)
_TEMPLATES = Kind(
    "a dict of templates, such as {'GPU': {'gres': 'gpu:1'}}",
    lambda value: is_table(value, _is_options),
    _merge_templates,
)
_RETRY = Kind("a dict of rules", lambda value: parse_rules(value) is not None, lambda old, new: {**old, **new})
_VARIABLES = Kind(
    "a dict of environment variables",
    lambda value: is_table(value, _is_scalar),
    lambda old, new: {**old, **{name: str(value) for name, value in new.items()}},
)
_OBSERVERS = Kind(
    "a dict of dicts, such as {'SLACK': {'WEBHOOK': ...}}",
    lambda value: is_table(value, is_table),
    lambda old, new: {**old, **{name: {**old.get(name, {}), **entries} for name, entries in new.items()}},
)
_MIRRORS = Kind(
    "a dict with any of 'tensorboard': {'OUTPUT': an absolute path}, 'mlflow': {} with URI and EXPERIMENT if needed, "
    "and 'wandb': {} with ENTITY and PROJECT if needed",
    _are_mirrors,
)
_REMOTES = Kind(
    "a dict such as {'big': {'HOST': 'login.example.org', 'FOLDER': '~/mnist'}}, whose entries hold text for HOST, "
    "FOLDER and, if needed, SETUP_COMMAND",
    lambda value: is_table(value, _is_remote),
)
_RECEIVER = Kind(
    "{'COMMAND': [program, argument, ...]} or {'URL': 'https://...'}, and if needed a 'TIMEOUT' in seconds",
    _is_receiver,
)

LIVE_GROUPS = ("SLURM_STATES.PENDING", "SLURM_STATES.RUNNING", "SLURM_STATES.PAUSED")
TERMINAL_GROUPS = ("SLURM_STATES.INTERRUPTED", "SLURM_STATES.FAILED", "SLURM_STATES.COMPLETED")

KEYS = {
    "SCHEDULER": Key(Kind(" or ".join(map(repr, SCHEDULERS)), lambda value: value in list(SCHEDULERS))),
    "SCHEDULER_PATH": Key(_PATH, optional=True),
    "SCHEDULER_TIMEOUT": Key(_SECONDS),
    "SCHEDULER_NOTICES": Key(_PHRASES),
    "LIVENESS.HEARTBEAT_SECONDS": Key(_SECONDS),
    "LIVENESS.GRACE_SECONDS": Key(_SECONDS_OR_0),
    "JOBS_USE_DATABASE": Key(_FLAG),
    "MAX_ARRAY_SIZE": Key(_whole(1), optional=True),
    "MAX_REQUEUES": Key(_whole(0)),
    **dict.fromkeys(LIVE_GROUPS + TERMINAL_GROUPS, Key(WORDS)),
    "SLURM_DEFAULT.experiments_per_job": Key(_whole(1), "experiments_per_job"),
    "SLURM_DEFAULT.max_simultaneous_jobs": Key(_whole(1), "max_simultaneous_jobs", optional=True),
    "SLURM_DEFAULT.sbatch_options_template": Key(_TEXT, "sbatch_options_template", optional=True),
    "SLURM_DEFAULT.sbatch_options": Key(_SBATCH_OPTIONS, "sbatch_options"),
    "SBATCH_OPTIONS_TEMPLATES": Key(_TEMPLATES),
    "BSUB_OPTIONS": Key(_BSUB_OPTIONS),
    "SETUP_COMMAND": Key(_TEXT, secret=True),
    "END_COMMAND": Key(_TEXT, secret=True),
    "CONTAINER_COMMAND": Key(_TEXT, optional=True),
    **{
        f"CONFIRM_THRESHOLD.{command}": Key(_THRESHOLD)
        for command in ("CANCEL", "DELETE", "RESET", "DESCRIPTION_DELETE", "DESCRIPTION_UPDATE")
    },
    "CANCEL_TIMEOUT": Key(_SECONDS_OR_0),
    "LOGIN_NODE_NAMES": Key(WORDS),
    "EXPERIMENT.ENVIRONMENT": Key(_VARIABLES, "environment", secret=True),
    "RETRY": Key(_RETRY),
    "CHECKPOINTS_KEPT": Key(_whole(1)),
    "WEBHOOK_URL": Key(_url("https://", "http://"), optional=True, secret=True),
    "ON_END": Key(_RECEIVER, optional=True, secret=True),
    "OBSERVERS": Key(_OBSERVERS, secret=True),
    "MIRRORS": Key(_MIRRORS, secret=True),
    "REMOTES": Key(_REMOTES, secret=True),
    "MONGODB_URI": Key(_url("mongodb://", "mongodb+srv://"), optional=True, secret=True),
    "DATABASE.MONGODB_CONFIG_PATH": Key(_PATH, "mongodb_config_path", optional=True),
}

# seml's keys for machinery that we do not have. They are accepted, so that its settings file needs no edits.
WITHOUT_EFFECT = frozenset(
    {
        "ALLOW_INTERPOLATION_IN",
        "AUTOCOMPLETE_CACHE_ALIVE_TIME",
        "CONFIG_EXCLUDE_KEYS",
        "CONFIG_KEY_SEED",
        "CONFIG_RESOLUTION_PROGRESS_BAR_THRESHOLD",
        "EXPERIMENT.CAPTURE_OUTPUT",
        "EXPERIMENT.TERMINAL_WIDTH",
        "MIGRATION",
        "NAMED_CONFIG",
        "SEML_CONFIG_VALUE_VERSION",
        "SLURM_STATES.ACTIVE",
        "SSH_FORWARD",
        "STATES",
        "TEMPLATE_REMOTE",
        "TMP_DIRECTORY",
        "USER_SETTINGS_PATH",
        "VALID_SEML_CONFIG_VALUES",
        "VALID_SLURM_CONFIG_VALUES",
    }
)


def field_of(name: str) -> str:
    """The field of `Settings` for this key; dotted if it is nested."""
    return KEYS[name].field or name.lower()
