"""Finds passwords and keys in configs, by their names, so that they stay out of the database (docs/programs.md)."""

import re
from collections.abc import Container, Iterator
from typing import Any

from seml_like.model.documents import Config

MASK = "***"
# A shorter one would be found within other values by chance.
_SHORTEST_SOUGHT_IN_TEXT = 4

_SECRET_NAME = re.compile(r"(pass(word|wd|phrase)|secret|(api|access|secret|private)[_-]?key)$", re.I)
# To a language model a token is a piece of text, so its value must look like a key as well.
_KEY_LIKE = re.compile(r"(?=.*[0-9A-Z])[\w.:+/=-]{16,}")
_NO_VALUE = re.compile(r"(|null|none|true|false|~|\?\?\?|\*+|[$%@<{\[(|>].*|.*\$\{.*)", re.I | re.S)
_URL_PASSWORD = re.compile(r"://[^\s/:@]*:([^\s/@]+)@")
# A quoted name with a bare number is a word of a vocabulary.
_ASSIGNMENT = re.compile(r"""(?<![\w.-])([\w.-]+)(?:["'](?!:\s*[0-9]))?[ \t]*[:=][ \t]*["']?(?=([^\s"',#}]{0,200}))""")


def is_secret(name: str, value: object) -> bool:
    if type(value) not in (str, int) or _NO_VALUE.fullmatch(text := str(value)):
        return False
    return bool(_SECRET_NAME.search(name) or (name.lower().endswith("token") and _KEY_LIKE.fullmatch(text)))


def holds_secret(text: str) -> bool:
    """Whether a config file of any format spells one out."""
    named = any(is_secret(*match.groups()) for match in _ASSIGNMENT.finditer(text))
    return named or any(is_secret("password", password) for password in _URL_PASSWORD.findall(text))


def secrets_in(value: Any, name: str = "") -> Iterator[tuple[str, str]]:
    """The dotted name and the text of each secret in a config."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from secrets_in(item, f"{name}.{key}" if name else str(key))
    elif is_secret(name, value):
        yield name, str(value)
    elif isinstance(value, str):
        yield from ((name, password) for password in _URL_PASSWORD.findall(value) if is_secret("password", password))


def without_secrets(config: Config, kept: Container[str]) -> Config:
    """The config with a mask for each secret, also where it was interpolated. Those named in `kept` stay."""
    found = {name: text for name, text in secrets_in(config) if name not in kept}
    sought = sorted({text for text in found.values() if len(text) >= _SHORTEST_SOUGHT_IN_TEXT}, key=len, reverse=True)

    def masked(value: Any, name: str) -> Any:
        if isinstance(value, dict):
            return {key: masked(item, f"{name}.{key}" if name else str(key)) for key, item in value.items()}
        if isinstance(value, list):
            return [masked(item, f"{name}.{index}") for index, item in enumerate(value)]
        if name in found:
            return str(value).replace(found[name], MASK)
        for text in sought if isinstance(value, str) and name not in kept else ():
            value = re.sub(rf"(?<![^\W_]){re.escape(text)}(?![^\W_])", MASK, value)
        return value

    return dict(masked(config, "")) if found else config
