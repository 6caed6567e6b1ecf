"""`${...}` in config values and the description: OmegaConf's syntax, rooted at the experiment's record."""

import re
from collections.abc import Callable
from typing import Any

from seml_like.model.documents import Document
from seml_like.model.errors import ConfigError
from seml_like.sweep.nesting import scalars

_REFERENCE = re.compile(r"(?<!\\)\$\{.+\}", re.DOTALL)
_CONFIG_REFERENCE = re.compile(r"(?<!\\)\$\{config\.")
_PLAIN_REFERENCE = re.compile(r"\$\{([A-Za-z_]\w*(?:\.[A-Za-z_]\w*)*)\}", re.ASCII)

_Keys = tuple[Any, ...]


class _NeedsOmegaConf(Exception):
    pass


def mentions_references(value: Any) -> bool:
    """Whether any text in the value has `${`."""
    return any(isinstance(item, str) and "${" in item for item in scalars(value))


def interpolate(record: Document) -> Document:
    """The record with the references in `config` and `seml.description` filled in. The argument does not change."""
    seml = record.get("seml") or {}
    open_parts = {"config": record["config"], "seml": {"description": seml.get("description")}}
    if not mentions_references(open_parts) or not _asks_for_interpolation(open_parts):
        return record
    try:
        filled = _filled(open_parts, (), lambda text, _: _fill_plainly(text, record))
    except _NeedsOmegaConf:
        filled = _fill_with_omegaconf(open_parts, record)
    described = {"seml": {**seml, **filled["seml"]}} if "description" in seml else {}
    return {**record, "config": filled["config"], **described}


def _asks_for_interpolation(value: Any) -> bool:
    if isinstance(value, dict):
        return any(map(_asks_for_interpolation, value.values()))
    # seml overlooks lists here, so existing files keep such text as `${HOME}` in them for another program to read.
    pattern = _REFERENCE if isinstance(value, str) else _CONFIG_REFERENCE
    return any(isinstance(item, str) and pattern.search(item) for item in scalars(value))


def _filled(value: Any, keys: _Keys, fill: Callable[[str, _Keys], Any]) -> Any:
    if isinstance(value, dict):
        return {key: _filled(item, (*keys, key), fill) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_filled(item, (*keys, index), fill) for index, item in enumerate(value))
    return fill(value, keys) if isinstance(value, str) and "${" in value else value


def _fill_plainly(text: str, record: Document) -> Any:
    """The usual case, full names of plain values, for which OmegaConf would take milliseconds a config."""
    if whole := _PLAIN_REFERENCE.fullmatch(text):
        return _plain_value(whole[1], record)
    if "\\" in text or "${" in _PLAIN_REFERENCE.sub("", text):
        raise _NeedsOmegaConf
    return _PLAIN_REFERENCE.sub(lambda reference: str(_plain_value(reference[1], record)), text)


def _plain_value(name: str, record: Document) -> Any:
    value: Any = record
    for key in name.split("."):
        if not isinstance(value, dict) or key not in value:
            raise _NeedsOmegaConf
        value = value[key]
    is_plain_text = isinstance(value, str) and "${" not in value and "???" not in value
    if is_plain_text or value is None or type(value) in (bool, int, float):
        return value
    raise _NeedsOmegaConf


def _fill_with_omegaconf(open_parts: Document, record: Document) -> Any:
    from omegaconf import OmegaConf
    from omegaconf.errors import OmegaConfBaseException

    def fill(_: str, keys: _Keys) -> Any:
        node: Any = root
        for key in keys:
            node = node[key]
        return OmegaConf.to_container(node, resolve=True) if OmegaConf.is_config(node) else node

    try:
        root = OmegaConf.create(record, flags={"allow_objects": True})
        return _filled(open_parts, (), fill)
    except (OmegaConfBaseException, RecursionError) as error:
        name = getattr(error, "full_key", None) or "config"
        reason = str(error).partition("\n")[0].rstrip(".")
        raise ConfigError(
            f"The reference in {name} cannot be filled in: {reason}. Refer to a parameter as ${{config.NAME}} and "
            "to an environment variable as ${oc.env:NAME}, or write \\${ for the characters themselves."
        ) from error
