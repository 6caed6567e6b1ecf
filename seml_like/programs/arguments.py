"""A config as the arguments of a program, in each of the styles that `seml.arguments` names."""

import json
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from seml_like.model.errors import ConfigError, did_you_mean
from seml_like.model.hydra_groups import unmarked

DEFAULT_STYLE = "argparse"
LONGEST_WORD_BYTES = 131_071  # Linux starts no program with a longer argument

_OPTION_NAME = re.compile(r"[^-=\s][^=\s]*")
_HYDRA_ID = r"[A-Za-z_][A-Za-z0-9_-]*"
_HYDRA_NAME = r"[A-Za-z_$][A-Za-z0-9_$-]*"
_HYDRA_PART = rf"(?:{_HYDRA_NAME}|0|[1-9][0-9]*)"
_HYDRA_PATH = rf"(?:{_HYDRA_PART}(?:\.{_HYDRA_PART})+|{_HYDRA_NAME})"
HYDRA_KEY = rf"(?:\+\+?|~)?(?:{_HYDRA_ID}(?:/{_HYDRA_ID})+|{_HYDRA_PATH})(?:@{_HYDRA_PATH}?)?"
_HYDRA_CONSTANTS = ("true", "false", "null", "inf", "nan")

KeyPath = tuple[str, ...]


class CannotCarry(Exception):
    """A value has no spelling on a command line. The message says why."""


def arguments(config: Mapping[str, Any], style: str = DEFAULT_STYLE) -> list[str]:
    """The words to append to a command. Raises ConfigError for a value that would not arrive as written."""
    if style == "none":
        return []
    if style not in _SPELLERS:
        raise ConfigError(
            f"seml.arguments is {style!r}. Choose one of {', '.join(STYLES)}.{did_you_mean(style, STYLES)}"
        )
    words: list[str] = []
    names: set[str] = set()
    for path, value in _parameters(config):
        name = ".".join(path)
        if name in names:
            raise ConfigError(f"The parameter '{name}' is set twice, with a dot and nested. Keep one.")
        names.add(name)
        try:
            words += [checked_word(word) for word in _SPELLERS[style](path, value)]
        except CannotCarry as reason:
            raise ConfigError(
                f"The parameter '{name}' ({value!r:.60}) cannot be passed with `arguments: {style}`: {reason}. "
                "With `arguments: none`, the program can read any config from the file $SEML_LIKE_CONFIG."
            ) from None
    return words


def checked_word(word: str) -> str:
    """The word, if the operating system can hand it to a program."""
    if re.search("[\0\ud800-\udfff]", word):
        raise CannotCarry("an argument cannot hold a NUL or half a Unicode character, so remove it")
    if len(word.encode()) > LONGEST_WORD_BYTES:
        raise CannotCarry(f"an argument holds at most {LONGEST_WORD_BYTES} bytes, so put the value in a file")
    return word


def plain_text(value: Any) -> str:
    """Text as it is, a float as `float` reads it, and anything else as JSON."""
    if isinstance(value, str | float):
        return str(value)
    try:
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    except TypeError:
        raise CannotCarry("JSON has no such type, so write the value in quotes") from None


def hydra_text(value: Any) -> str:
    """A value in Hydra's override grammar. A `${...}` in text stays for Hydra to resolve."""
    if isinstance(value, str):
        if _is_hydra_word(value):
            return value
        # Backslashes are special only before a quote, which includes the closing one.
        doubled = re.sub(r"(?<!\\)(\\+)(?='|\Z)", r"\1\1", value)
        return "'" + doubled.replace("'", r"\'") + "'"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(hydra_text, value)) + "]"
    if isinstance(value, Mapping):
        return "{" + ",".join(f"{_hydra_dict_key(key)}:{hydra_text(item)}" for key, item in value.items()) + "}"
    return plain_text(value)


def hydra_overrides(given: Any) -> Any:
    """A sweep's parameters with its references spelled for Hydra, which then resolves them: `${config.a}` is `${a}`."""
    if isinstance(given, Mapping):
        return {key: hydra_overrides(value) for key, value in given.items()}
    if isinstance(given, list | tuple):
        return list(map(hydra_overrides, given))
    return re.sub(r"\\\$\{|\$\{config\.", "${", given) if isinstance(given, str) else given


def split_hydra_words(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """The words after a Hydra app's name as its flags with their values, and its overrides."""
    overrides = [word for word in words if re.match(rf"{HYDRA_KEY}=|~", word)]
    return [word for word in words if word not in overrides], overrides


def _parameters(config: Mapping[Any, Any], parents: KeyPath = ()) -> Iterator[tuple[KeyPath, Any]]:
    for key, value in config.items():
        path = (*parents, str(key))
        if isinstance(value, Mapping) and value:
            yield from _parameters(value, path)
        else:
            yield path, value


def _argparse(path: KeyPath, value: Any) -> list[str]:
    """The words of one parameter. False and null have none: they are what a program has without the option."""
    option = _option(path)
    if value is None or value is False or value == {}:
        return []
    if value is True:
        return [option]
    items = value if isinstance(value, list | tuple) else [value]
    if any(item is None or isinstance(item, bool | list | tuple | Mapping) for item in items):
        raise CannotCarry(
            "argparse takes lists of numbers and text only, so use `arguments: equals`, which writes JSON"
        )
    _refuse_separator(items)
    if len(items) == 1 and (text := plain_text(items[0])).startswith("-"):
        return [f"{option}={text}"]
    return [option, *map(_argparse_item, items)]


def _argparse_item(item: Any) -> str:
    text = plain_text(item)
    if not text.startswith("-") or re.fullmatch(r"-|-[0-9]+|-[0-9]*\.[0-9]+", text):
        return text
    if isinstance(item, float) and math.isfinite(item):
        from decimal import Decimal

        # argparse takes -1e-05 for an option, but -0.00001 for a number.
        digits = format(Decimal(text), "f")
        return digits if "." in digits else f"{digits}.0"
    raise CannotCarry(f"argparse would take {text!r:.60} in a list for an option, so use `arguments: equals`")


def _equals(path: KeyPath, value: Any) -> list[str]:
    _refuse_separator([value])
    return [f"{_option(path)}={plain_text(value)}"]


def _refuse_separator(items: Sequence[Any]) -> None:
    if "--" in items:
        raise CannotCarry("the argparse of older Pythons drops the text '--', even after '=', so choose another")


def _option(path: KeyPath) -> str:
    name = ".".join(path)
    if not _OPTION_NAME.fullmatch(name):
        raise CannotCarry("write its name with no dash in front, no space and no '='")
    return f"--{name}"


def _hydra(path: KeyPath, value: Any) -> list[str]:
    # In `model: {+depth: 3}` the sign stands at the key that it is about. Hydra wants it in front.
    names = [part.lstrip("+~") for part in path]
    signs = {part.removesuffix(name) for part, name in zip(path, names, strict=True)} - {""}
    if len(signs) > 1:
        raise CannotCarry("keep just one of '+', '++' and '~' in its name")
    key = "".join(signs) + unmarked(".".join(names))
    if not re.fullmatch(HYDRA_KEY, key):
        raise CannotCarry("name it as Hydra does, like lr, model.depth, +seed, ~dropout, server/db or db@backup")
    if key.startswith("~") and value is None:
        return [key]
    return [f"{key}={hydra_text(value)}"]


def _hydra_dict_key(key: Any) -> str:
    if type(key) is int or (isinstance(key, str) and _is_hydra_word(key)):
        return str(key)
    raise CannotCarry(f"Hydra cannot quote the key {key!r:.60} inside a list, so move the list to a config file")


def _is_hydra_word(text: str) -> bool:
    """Whether Hydra reads it as this very text without quotes."""
    return bool(re.fullmatch(r"[A-Za-z_/][A-Za-z0-9_./-]*", text)) and text.lower() not in _HYDRA_CONSTANTS


_SPELLERS: dict[str, Callable[[KeyPath, Any], list[str]]] = {"argparse": _argparse, "equals": _equals, "hydra": _hydra}
STYLES = (*_SPELLERS, "none")
