"""From a sweep file or mapping to plain Python values, noting the line of each key."""

import re
from collections.abc import Callable, Mapping
from enum import Enum, auto
from pathlib import Path
from typing import Any

from yaml import ScalarNode
from yaml.constructor import SafeConstructor

from seml_like.sweep.from_python import as_nodes
from seml_like.sweep.limits import MAX_DEPTH
from seml_like.sweep.literals import as_literal, depth_of
from seml_like.sweep.source import Source, join, shown
from seml_like.sweep.syntax import TOO_DEEP, Node, parse
from seml_like.sweep.text import PipedSweep, read_text
from seml_like.util.nesting import REMOVE

SETTINGS_BLOCKS = ("seml", "slurm")

_yaml = SafeConstructor()
_CONSTRUCTORS: dict[str, Callable[[ScalarNode], Any]] = {
    "null": _yaml.construct_yaml_null,
    "bool": _yaml.construct_yaml_bool,
    "int": _yaml.construct_yaml_int,
    "float": _yaml.construct_yaml_float,
}
_TEXT_TAGS = ("str", "timestamp", "value", "merge")
_TUPLE_TAG = "python/tuple"
_ODD_SPACE = re.compile("^[\xa0\u2000-\u200b\u202f\u3000]|:\xa0")


class _Mode(Enum):
    # Text is also tried as a Python literal.
    PARAMETER = auto()
    # As YAML has it: for keys, and inside a tagged tuple.
    PLAIN = auto()
    # A number that would print differently stays text: `account: 0123` must not reach Slurm as 83.
    SETTING = auto()


def read_file(path: Path | PipedSweep, source: Source) -> dict[Any, Any]:
    root = parse(read_text(path, source), source)
    if root is None or root.kind != "map":
        raise source.error(
            root.line if root else 1,
            f"This file {'is not a mapping' if root else 'is empty'}. "
            "A sweep file has a `seml:` block, and `fixed:`, `grid:` or `random:`.",
        )
    return _read_tree(root, source)


def read_mapping(mapping: Mapping[Any, Any], source: Source) -> dict[Any, Any]:
    """Reads a Python mapping as the file of the same shape would be read. The mapping does not change."""
    return _read_tree(as_nodes(mapping, source), source)


def read_overrides(overrides: Mapping[Any, Any]) -> dict[str, Any]:
    """Checks the values, and makes them plain. Unlike in a sweep, text stays text."""
    source = Source("overrides", is_file=False)
    if not isinstance(overrides, Mapping):
        raise source.error("", f"{shown(overrides)} is not a mapping. Give one such as {{'model.lr': 0.1}}.")
    values = _Reader(source).value(as_nodes(overrides, source), None, 0, _Mode.PLAIN)
    return {str(name): value for name, value in values.items()}


def _read_tree(root: Node, source: Source) -> dict[Any, Any]:
    source.record("", root.line)
    tree: dict[Any, Any] = _Reader(source).value(root, "", 0, _Mode.PARAMETER)
    return tree


class _Reader:
    def __init__(self, source: Source) -> None:
        self._source = source

    def value(self, node: Node, key: str | None, depth: int, mode: _Mode) -> Any:
        """Reads a node. `key` is None inside a parameter's list, where lines are not kept."""
        # Aliases and dotted keys nest deeper than the text does.
        if depth > MAX_DEPTH:
            raise self._source.error(node.line, TOO_DEEP)
        if node.kind == "scalar":
            return self._scalar(node, depth, mode)
        if node.kind == "seq" and node.tag == _TUPLE_TAG:
            return tuple(self.value(child, None, depth + 1, _Mode.PLAIN) for child in node.children)
        if node.tag != node.kind:
            raise self._unknown_tag(node)
        if node.kind == "map":
            return self._mapping(node, key, depth, mode)
        if mode is _Mode.SETTING:
            return [self._member(child, key, str(i), child.line, depth, mode) for i, child in enumerate(node.children)]
        return [self.value(child, None, depth + 1, mode) for child in node.children]

    def _mapping(self, node: Node, key: str | None, depth: int, mode: _Mode) -> dict[Any, Any]:
        mapping = {}
        for name, (line, child) in self._entries(node, depth).items():
            inner = _Mode.SETTING if depth == 0 and name in SETTINGS_BLOCKS else mode
            mapping[name] = self._member(child, key, str(name), line, depth, inner)
        return mapping

    def _member(self, node: Node, parent: str | None, name: str, line: int, depth: int, mode: _Mode) -> Any:
        depth += name.count(".") + 1
        if depth > MAX_DEPTH:
            raise self._source.error(line, TOO_DEEP)
        key = None
        if parent is not None:
            key = join(parent, name)
            self._source.record(key, line)
        return self.value(node, key, depth, mode)

    def _entries(self, node: Node, depth: int) -> dict[Any, tuple[int, Node]]:
        """The line and value of each key. Merged keys come first, and the mapping's own win."""
        merged: dict[Any, tuple[int, Node]] = {}
        own: dict[Any, tuple[int, Node]] = {}
        for key, child in zip(node.children[::2], node.children[1::2], strict=True):
            if key.tag == "merge":
                merged.update(self._merged(child, key.line, depth + 1))
            elif (name := self._name(key)) in own:
                raise self._source.error(
                    key.line, f"{shown(name)} is already set on line {own[name][0]}. Rename or delete one of the two."
                )
            else:
                own[name] = (key.line, child)
        return merged | own

    def _merged(self, node: Node, line: int, depth: int) -> dict[Any, tuple[int, Node]]:
        if depth > MAX_DEPTH:
            raise self._source.error(line, TOO_DEEP)
        entries = {}
        for mapping in reversed(node.children) if node.kind == "seq" else [node]:
            if mapping.kind != "map":
                raise self._source.error(line, "`<<` can only merge mappings. Give it the alias of one, or a list.")
            entries.update(self._entries(mapping, depth))
        return entries

    def _name(self, key: Node) -> Any:
        if key.kind != "scalar" or key.tag == "!remove":
            raise self._source.error(
                key.line, "This key is not a name. Use a word, and put quotes around text that starts with `{` or `[`."
            )
        if _ODD_SPACE.search(key.text):
            raise self._source.error(key.line, "This line has a no-break or other special space. Use plain spaces.")
        return self._scalar(key, 0, _Mode.PLAIN)

    def _scalar(self, node: Node, depth: int, mode: _Mode) -> Any:
        if node.tag == "!remove":
            return REMOVE
        if node.tag in _TEXT_TAGS:
            value = node.text if mode is _Mode.PLAIN else as_literal(node.text)
        else:
            value = self._typed(node, mode)
        if mode is _Mode.SETTING:
            return value if value is None or isinstance(value, bool) or _prints_as(value, node.text) else node.text
        if isinstance(value, (dict, list)) and depth + depth_of(value) > MAX_DEPTH:
            raise self._source.error(node.line, TOO_DEEP)
        return value

    def _typed(self, node: Node, mode: _Mode) -> Any:
        if node.tag not in _CONSTRUCTORS:
            raise self._unknown_tag(node)
        if node.tag in ("int", "float") and ":" in node.text:
            if mode is _Mode.SETTING and node.text.count(":") == 1:
                self._source.notice(
                    node.line,
                    f"As a time, {node.text} is minutes and seconds. For hours and minutes, write {node.text}:00.",
                )
            return node.text
        try:
            value = _CONSTRUCTORS[node.tag](ScalarNode(node.tag, node.text))
            # Python reads thousands of hexadecimal digits, but then refuses to print the number.
            str(value)
        except (ValueError, LookupError) as error:
            raise self._source.error(
                node.line, f"{shown(node.text)} cannot be read as {node.tag}. Correct it, or put it in quotes."
            ) from error
        return value

    def _unknown_tag(self, node: Node) -> Exception:
        return self._source.error(
            node.line,
            f"The tag {shown(node.tag)} is not supported here. Write a plain value, "
            "and put quotes around text that starts with `!`.",
        )


def _prints_as(value: object, text: str) -> bool:
    return isinstance(value, (int, float)) and str(value) == text
