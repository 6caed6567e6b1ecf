"""`${...}` in config values and the description: OmegaConf's syntax, rooted at the experiment's record."""

import re
from collections.abc import Iterable, Iterator
from functools import reduce
from operator import getitem
from typing import Any

from seml_like.model.documents import Document
from seml_like.model.errors import ConfigError
from seml_like.model.nesting import CONTAINERS

_REFERENCE = re.compile(r"(?<!\\)\$\{.+\}", re.DOTALL)
_CONFIG_REFERENCE = re.compile(r"(?<!\\)\$\{config\.")
_PLAIN_REFERENCE = re.compile(r"\$\{([A-Za-z_]\w*(?:\.[A-Za-z_]\w*)*)\}", re.ASCII)

_Keys = tuple[Any, ...]


class BadReferenceError(ConfigError):
    """`name` is the parameter, or `seml.description`: what `Sweep.where` needs to find the line."""

    name = ""


class _NeedsOmegaConf(Exception):
    pass


def mentions_references(value: Any) -> bool:
    """Whether any text in the value has `${`."""
    return any(_texts([value], ()))


def interpolate(record: Document) -> Document:
    """The record with the references in `config` and `seml.description` filled in. The argument does not change."""
    seml = record.get("seml") or {}
    open_parts = {"config": record["config"], "seml": {"description": seml.get("description")}}
    texts = dict(_texts(open_parts, ()))
    if not any(_asks_for_interpolation(keys, text) for keys, text in texts.items()):
        return record
    try:
        values = [_fill_plainly(text, record) for text in texts.values()]
    except _NeedsOmegaConf:
        values = _fill_with_omegaconf(texts, record)
    for keys, value in zip(texts, values, strict=True):
        record = _replaced(record, keys, value)
    return record


def _texts(container: Any, keys: _Keys) -> Iterator[tuple[_Keys, str]]:
    """Each text that has `${`, with the keys and list positions that lead to it."""
    for key, item in container.items() if isinstance(container, dict) else enumerate(container):
        if isinstance(item, str):
            if "${" in item:
                yield (*keys, key), item
        elif type(item) in CONTAINERS:
            yield from _texts(item, (*keys, key))


def _asks_for_interpolation(keys: _Keys, text: str) -> bool:
    # seml overlooks lists here, so existing files keep such text as `${HOME}` in them for another program to read.
    in_list = any(isinstance(key, int) for key in keys)
    return bool((_CONFIG_REFERENCE if in_list else _REFERENCE).search(text))


def _replaced(container: Any, keys: _Keys, value: Any) -> Any:
    if not keys:
        return value
    changed: Any = dict(container) if isinstance(container, dict) else list(container)
    changed[keys[0]] = _replaced(container[keys[0]], keys[1:], value)
    return tuple(changed) if isinstance(container, tuple) else changed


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


def _fill_with_omegaconf(places: Iterable[_Keys], record: Document) -> list[Any]:
    from omegaconf import OmegaConf
    from omegaconf.errors import OmegaConfBaseException

    try:
        root = OmegaConf.create(record, flags={"allow_objects": True})
        nodes = [reduce(getitem, keys, root) for keys in places]
        return [OmegaConf.to_container(node, resolve=True) if OmegaConf.is_config(node) else node for node in nodes]
    except (OmegaConfBaseException, RecursionError) as error:
        raise _refusal(error) from error


def _refusal(error: Exception) -> BadReferenceError:
    key = str(getattr(error, "full_key", None) or "config")
    reason = str(error).partition("\n")[0].rstrip(".")
    refusal = BadReferenceError(
        f"The reference in {key} cannot be filled in: {reason}. Refer to a parameter as ${{config.NAME}} and "
        "to an environment variable as ${oc.env:NAME}, or write \\${ for the characters themselves."
    )
    refusal.name = key.partition("[")[0].partition(".")[2] if key.startswith("config") else key
    return refusal
