"""Works out what each `${...}` in a record stands for, once, and within a budget.

OmegaConf parses any text that is more than plain names. It does not evaluate them here, because it works a reference
out anew at every use, which takes exponential time, and cannot be stopped at a limit.
"""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any

from seml_like.model.documents import Document
from seml_like.sweep.limits import MAX_DEPTH, MAX_REFERENCE_DEPTH, MAX_REFERENCED
from seml_like.util.nesting import CONTAINERS

# The keys and list positions that lead to a value.
Keys = tuple[Any, ...]

_PLAIN_REFERENCE = re.compile(r"\$\{(\.*\w+(?:\.\w+|\[\w+\])*)\}", re.ASCII)
_MISSING = "???"


class UnfillableError(Exception):
    """Its text is the reason."""


class _NotFoundError(UnfillableError):
    pass


class Filler:
    def __init__(self, record: Document) -> None:
        self._record = record
        self._values: dict[Keys, Any] = {}
        self._targets: dict[Keys, Keys] = {}
        self._in_progress: set[tuple[str, Keys]] = set()
        self._budget = MAX_REFERENCED

    def value(self, keys: Keys) -> Any:
        """The value at a place in the record, with every reference in it filled in."""
        return self._filled(self._written(keys), keys)

    def _written(self, keys: Keys) -> Any:
        value: Any = self._record
        for key in keys:
            value = value[key]
        return value

    def _filled(self, written: Any, keys: Keys) -> Any:
        if type(written) not in CONTAINERS and not _has_reference(written):
            return written
        if keys not in self._values:
            with self._working_on("value", keys):
                if isinstance(written, str):
                    self._values[keys] = self._text(written, keys)
                elif isinstance(written, dict):
                    self._values[keys] = {key: self._filled(item, (*keys, key)) for key, item in written.items()}
                else:
                    items = [self._filled(item, (*keys, index)) for index, item in enumerate(written)]
                    self._values[keys] = type(written)(items)
        return self._values[keys]

    @contextmanager
    def _working_on(self, task: str, keys: Keys) -> Iterator[None]:
        if (task, keys) in self._in_progress:
            raise UnfillableError("it leads to a value that refers to itself")
        self._in_progress.add((task, keys))
        try:
            yield
        finally:
            self._in_progress.remove((task, keys))

    def _text(self, text: str, here: Keys) -> Any:
        if whole := _PLAIN_REFERENCE.fullmatch(text):
            return self._referenced(whole[1], here)
        if "\\" in text or "${" in _PLAIN_REFERENCE.sub(" ", text):
            return self._evaluated(text, here)
        return _PLAIN_REFERENCE.sub(lambda reference: str(self._referenced(reference[1], here)), text)

    def _referenced(self, name: str, here: Keys) -> Any:
        keys, rest = self._locate(name, here)
        value = self.value(keys)
        for part in rest:
            value = value[_key(value, part, name)]
        if isinstance(value, str) and value == _MISSING:
            raise _NotFoundError(f"'{name}' is {_MISSING}, which stands for a missing value")
        return self._charged(value)

    def _locate(self, name: str, here: Keys) -> tuple[Keys, list[str]]:
        """The place in the record that a name leads to, and the parts of the name that lie inside a computed value."""
        levels_up = len(name) - len(name.lstrip("."))
        if levels_up > len(here):
            raise _NotFoundError(f"'{name:.80}' leads out of the experiment")
        keys = here[:-levels_up] if levels_up else ()
        parts = [re.sub(r"\\(.)", r"\1", part) for part in re.findall(r"(?:\\.|[^.\[\]])+", name)]
        for index, part in enumerate(parts):
            keys = self._followed(keys)
            written = self._written(keys)
            if _has_reference(written):
                return keys, parts[index:]
            keys = (*keys, _key(written, part, name))
        return keys, []

    def _followed(self, keys: Keys) -> Keys:
        """Where the plain reference at this place points. Its target may hold the very value that is being filled."""
        written = self._written(keys)
        if keys not in self._targets and isinstance(written, str) and (whole := _PLAIN_REFERENCE.fullmatch(written)):
            with self._working_on("target", keys):
                target, rest = self._locate(whole[1], keys)
                self._targets[keys] = keys if rest else self._followed(target)
        return self._targets.get(keys, keys)

    def _charged(self, value: Any, depth: int = 0) -> Any:
        """Takes the value's size from the budget."""
        self._budget -= max(len(value), 1) if isinstance(value, str) else 1
        if self._budget < 0:
            raise UnfillableError(f"references expand past the limit of {MAX_REFERENCED:,} values and characters")
        if depth > MAX_DEPTH:
            raise UnfillableError(f"references nest values more than {MAX_DEPTH} levels deep, which is the limit")
        if type(value) in CONTAINERS:
            for item in (*value, *value.values()) if isinstance(value, dict) else value:
                self._charged(item, depth + 1)
        return value

    def _evaluated(self, text: str, here: Keys, is_element: bool = False) -> Any:
        from omegaconf.errors import OmegaConfBaseException
        from omegaconf.grammar_visitor import GrammarVisitor

        def referenced(name: Any, _: object) -> Any:
            # OmegaConf 2.4 passes an object where 2.3 passes the text.
            return self._referenced(getattr(name, "raw", name), here)

        def resolved(name: str, args: tuple[Any, ...], args_str: object) -> Any:
            return self._charged(self._resolved(name, args, here))

        try:
            return GrammarVisitor(referenced, resolved, None).visit(_parsed(text, is_element))
        except OmegaConfBaseException as error:
            raise UnfillableError(str(error).partition("\n")[0].rstrip(".")[:200]) from error

    def _resolved(self, resolver: str, arguments: tuple[Any, ...], here: Keys) -> Any:
        """Calls one of OmegaConf's built-in resolvers."""
        match resolver, arguments:
            case "oc.env", (str(name), *default) if len(default) < 2:
                if name not in os.environ and not default:
                    raise UnfillableError(f"the environment variable '{name}' is not set")
                return os.environ.get(name, str(default[0]) if default and default[0] is not None else None)
            case "oc.select", (str(name), *default) if len(default) < 2:
                try:
                    return self._referenced(name, here)
                except _NotFoundError:
                    return default[0] if default else None
            case "oc.deprecated", (str(name), *message) if len(message) < 2:
                return self._referenced(name, here)
            case "oc.decode", (str() | None as text,):
                return None if text is None else self._evaluated(text, here, is_element=True)
            case "oc.create", (dict() | list() | str() as content,):
                return self._from_yaml(content) if isinstance(content, str) else content
            case "oc.coerce", (str(kind), value):
                return _coerced(kind, value)
            case "oc.dict.keys" | "oc.dict.values", (str(name),):
                if isinstance(mapping := self._referenced(name, here), dict):
                    return list(mapping if resolver == "oc.dict.keys" else mapping.values())
        raise UnfillableError(f"there is no resolver '{resolver:.80}' that takes these arguments")

    def _from_yaml(self, text: str) -> Any:
        import yaml
        from omegaconf import OmegaConf

        try:
            # PyYAML shares what an alias names, so this finds the size before OmegaConf writes it all out.
            self._charged(yaml.safe_load(text))
            return OmegaConf.to_container(OmegaConf.create(text))
        except (yaml.YAMLError, AssertionError) as error:
            raise UnfillableError("the argument of oc.create is no YAML mapping or list") from error


def _has_reference(value: Any) -> bool:
    return isinstance(value, str) and "${" in value


def _key(container: Any, part: str, name: str) -> Any:
    """The key or list position that one part of a name stands for."""
    if isinstance(container, dict) and part in container:
        return part
    if isinstance(container, list | tuple) and re.fullmatch(r"-?[0-9]{1,9}", part):
        with suppress(IndexError):
            return range(len(container))[int(part)]
    raise _NotFoundError(f"there is no '{name:.80}'")


def _coerced(kind: str, value: Any) -> Any:
    """The result of `oc.coerce`, which OmegaConf has from version 2.4 on."""
    from omegaconf import OmegaConf

    if type(value) in CONTAINERS or _has_reference(value) or _has_reference(kind):
        raise UnfillableError("oc.coerce takes a plain value")
    return OmegaConf.create({"kind": kind, "value": value, "result": "${oc.coerce:${kind},${value}}"}).result


@lru_cache(maxsize=256)
def _parsed(text: str, is_element: bool) -> Any:
    """The experiments of a sweep mostly share their texts, and parsing one takes milliseconds."""
    from omegaconf.grammar_parser import parse

    depth = 0
    for mark in re.findall(r"\\.|\$\{|[][{}]", text):
        if mark == "${" or (mark in "[{" and (depth or is_element)):
            depth += 1
        elif mark in "]}" and depth:
            depth -= 1
        if depth > MAX_REFERENCE_DEPTH:
            raise UnfillableError(f"it is nested more than {MAX_REFERENCE_DEPTH} levels deep, which is the limit")
    return parse(text, "singleElement", "VALUE_MODE") if is_element else parse(text)
