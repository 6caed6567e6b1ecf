"""sbatch options: how layers of them combine, and what they ask for."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from seml_like.model.documents import Document
from seml_like.model.errors import ConfigError, UsageError, did_you_mean
from seml_like.model.request import Alternative
from seml_like.model.settings import Options, Settings
from seml_like.model.units import parse_memory, parse_time

_LONG_NAMES = {
    "A": "account",
    "C": "constraint",
    "G": "gpus",
    "J": "job-name",
    "M": "clusters",
    "N": "nodes",
    "S": "core-spec",
    "a": "array",
    "c": "cpus-per-task",
    "d": "dependency",
    "e": "error",
    "n": "ntasks",
    "o": "output",
    "p": "partition",
    "q": "qos",
    "s": "oversubscribe",
    "t": "time",
    "w": "nodelist",
    "x": "exclude",
}
# sbatch refuses two members of a group together, so setting one drops the inherited others.
_RIVALS = (
    {"mem", "mem-per-cpu", "mem-per-gpu"},
    {"cpus-per-task", "cpus-per-gpu"},
    {"exclusive", "oversubscribe"},
    {"core-spec", "thread-spec"},
    {"requeue", "no-requeue"},
    {"ntasks-per-gpu", "gpus-per-task"},
    {"ntasks-per-gpu", "gpus-per-socket"},
    {"ntasks-per-gpu", "ntasks-per-node"},
)
# Finding a job again, and reading its end, depend on these.
_RESERVED = ("array", "error", "job-name", "open-mode", "output", "parsable", "quiet", "test-only", "wait", "wrap")
# What `--set` can change besides sbatch options, and what `KEY=` makes of each.
_OWN_KEYS = {"experiments_per_job": 1, "experiments_in_a_row": 1, "max_simultaneous_jobs": None, "preload": False}


def option_name(key: str) -> str:
    name = key.lstrip("-")
    return _LONG_NAMES.get(name, name)


def read_changes(given: Any) -> dict[str, Any]:
    """Checks the sbatch options that a program passes as `set=`. None and False leave an option out."""
    if given is not None and not isinstance(given, Mapping):
        raise UsageError(f"""set is {given!r}; give sbatch options, such as {{"mem": "32G"}}.""")
    changes = {}
    for key, value in (given or {}).items():
        if not isinstance(key, str) or not re.fullmatch(r"-*[A-Za-z][\w-]*", key):
            raise UsageError(f"set holds {key!r}, which cannot be an sbatch option.")
        plain = _joined(value.tolist() if hasattr(value, "tolist") else value)  # it may be NumPy's
        if not isinstance(plain, str | int | float | None):
            raise UsageError(f"set holds {key}={value!r}; give text, a number, a list, True or None.")
        changes[option_name(key)] = None if plain is False else plain
    return changes


def layer_options(*layers: Options) -> dict[str, Any]:
    """Merges options; later layers win. None removes one, and a list becomes the text that sbatch gets."""
    merged: dict[str, Any] = {}
    for layer in layers:
        named = {option_name(key): _joined(value) for key, value in layer.items()}
        for name, value in named.items():
            if value is not None:
                rivals = {rival for group in _RIVALS if name in group for rival in group} - {name}
                merged = {key: kept for key, kept in merged.items() if key not in rivals}
        merged.update(named)
    return {name: value for name, value in merged.items() if value is not None}


def _joined(value: Any) -> Any:
    return (",".join(map(str, value)) or None) if isinstance(value, list | tuple) else value


def alternative_from(requested: Document, settings: Settings) -> Alternative:
    """Lays one entry of a sweep's `slurm` block over the cluster's defaults and template."""
    template = requested.get("sbatch_options_template", settings.sbatch_options_template)
    templates = settings.sbatch_options_templates
    if template is not None and template not in templates:
        raise ConfigError(
            f"There is no sbatch template '{template}'.{did_you_mean(str(template), templates)} "
            f"Use one of {', '.join(templates)}, or define it under SBATCH_OPTIONS_TEMPLATES in your settings."
        )
    layers = (settings.sbatch_options, templates.get(template or "", {}), requested.get("sbatch_options", {}))
    alternative = Alternative(
        options=layer_options(*layers),
        experiments_per_job=requested.get("experiments_per_job", settings.experiments_per_job),
        max_simultaneous_jobs=requested.get("max_simultaneous_jobs", settings.max_simultaneous_jobs or None),
        template=requested.get("sbatch_options_template"),
        own_options=requested.get("bsub_options"),
        requested=requested,
        cluster=settings.cluster,
        experiments_in_a_row=requested.get("experiments_in_a_row", 1),
        preload=requested.get("preload"),
    )
    _check(alternative)
    return alternative


def on_this_cluster(alternative: Alternative, settings: Settings) -> Alternative:
    """Lays the request over this cluster's defaults. On the cluster of `add`, those in force at that time hold."""
    if alternative.cluster == settings.cluster or alternative.requested is None:
        return alternative
    return replace(alternative_from(alternative.requested, settings), site_defaults=alternative.site_defaults)


def with_options(alternative: Alternative, changes: Options) -> Alternative:
    """Changes sbatch options and `_OWN_KEYS`. They join what the sweep requested, so they hold on any cluster."""
    if not changes:
        return alternative
    own = {_own_key(name): _own_value(name, value) for name, value in changes.items() if _own_key(name) in _OWN_KEYS}
    changes = {name: value for name, value in changes.items() if _own_key(name) not in own}
    _check_amounts(changes)
    requested = alternative.requested
    if requested is not None:
        options = requested.get("sbatch_options", {})
        removed = {name: None for name, value in {**options, **changes}.items() if value is None}
        requested = requested | own | {"sbatch_options": removed | layer_options(options, changes)}
    changed = replace(alternative, options=layer_options(alternative.options, changes), requested=requested, **own)
    _check(changed)
    return changed


def _own_key(name: str) -> str:
    return name.replace("-", "_")


def _own_value(name: str, value: object) -> Any:
    if value is None:
        return _OWN_KEYS[_own_key(name)]
    if _own_key(name) == "preload":
        if value is not True:
            raise ConfigError(f"{name}={value} is neither true nor false.")
        return True
    if not re.fullmatch("0*[1-9][0-9]{0,8}", str(value)):
        raise ConfigError(f"{name}={value} is not a count; make it a whole number, 1 or more.")
    return int(str(value))


def _check_amounts(changes: Options) -> None:
    for name, value in changes.items():
        if value is not None and name.startswith("mem") and name != "mem-bind" and parse_memory(value) is None:
            given = name if value is True else f"{name}={value}"
            raise ConfigError(f"{given} is not an amount of memory; write it like {name}=32G or {name}=500M.")


def _check(alternative: Alternative) -> None:
    options = alternative.options
    for name in _RESERVED:
        if name in options:
            raise ConfigError(
                f"The sbatch option '{name}' is set by seml-like; remove it. "
                "Use seml.name and seml.output_dir to choose the job's name and where its output goes."
            )
    if alternative.experiments_per_job > 1 and has_several_tasks(options):
        raise ConfigError("experiments_per_job above 1 cannot be combined with several nodes or tasks; drop one.")


def has_several_tasks(options: Options) -> bool:
    """Whether the job may get more than one task."""
    counts = ["nodes", "ntasks", "ntasks-per-node", "tasks-per-node", "ntasks-per-gpu"]
    if not options.keys() & {"ntasks", "ntasks-per-node", "tasks-per-node"}:
        # With no number given, Slurm works it out from the hardware that was asked for.
        counts += ["ntasks-per-socket", "ntasks-per-core"]
        if "ntasks-per-socket" in options:
            counts.append("sockets-per-node")
        per_task = _gpu_count(options.get("gpus-per-task")) or int("ntasks-per-gpu" in options)
        if per_task and _requested_gpus(options) > per_task:
            return True
    return any(str(options.get(name, 1)) not in ("1", "1-1") for name in counts)


def _requested_gpus(options: Options) -> int:
    resources = [part for part in str(options.get("gres", "")).split(",") if part.partition(":")[0] == "gpu"]
    return max(map(_gpu_count, (",".join(resources), options.get("gpus"), options.get("gpus-per-node"))))


def _gpu_count(request: object) -> int:
    """The sum of a list such as `a100:2,v100:1`."""
    counts = (part.rpartition(":")[2] for part in str(request or "").split(",") if part)
    return sum(int(count) if count.isdecimal() else 1 for count in counts)


def requested_cpus(options: Options) -> int:
    cpus = str(options.get("cpus-per-task", 1))
    return int(cpus) if cpus.isdigit() else 1


def requested_memory(options: Options) -> int | None:
    """Bytes for one task, or None if the options leave it open."""
    per_cpu = parse_memory(options.get("mem-per-cpu"))
    return parse_memory(options.get("mem")) or (per_cpu * requested_cpus(options) if per_cpu else None)


def requested_seconds(options: Options) -> int | None:
    return parse_time(options.get("time")) or None
