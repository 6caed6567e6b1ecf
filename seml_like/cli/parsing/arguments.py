"""A parsed command line, and the checked values that commands take from it."""

import ast
import json
import math
import re
from collections.abc import Callable
from functools import partial
from inspect import signature
from typing import TYPE_CHECKING, Any, TypeVar

from seml_like.api.options import as_variables
from seml_like.model.documents import Json
from seml_like.model.errors import UsageError
from seml_like.model.filters import JAVASCRIPT_OPERATORS, check_filter
from seml_like.model.resources import option_name

if TYPE_CHECKING:
    from seml_like.api.filters import Filters

T = TypeVar("T")

_SWITCHES = {"": None, "false": None, "true": True}
# The options whose keyword in the API has another name.
_KEYWORDS = {
    "--no-code-checkpoint": "freeze",
    "--no-interpolation": "interpolated",
    "--no-resolve-descriptions": "resolve_description",
    "--no-sanity-check": "check",
    "--no-update-status": "ask_scheduler",
    "--num-experiments": "limit",
    "--projection": "fields",
    "--unresolved": "resolved",
}


class Arguments(dict[str, Any]):
    """docopt's result: values by `--option`, `<argument>` or command word."""

    def integer(self, name: str, least: int = 0) -> int | None:
        text = self.get(name)
        if text is None:
            return None
        if not re.fullmatch(r"[0-9]{1,18}", text) or int(text) < least:
            raise UsageError(f"{name} is '{text}'; give a whole number, {least} or more.")
        return int(text)

    def seconds(self, name: str) -> float | None:
        text = self.get(name)
        if text is None:
            return None
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        if not 0 < value < math.inf:
            raise UsageError(f"{name} is '{text}'; give a number of seconds above 0.")
        return value

    def pattern(self, name: str) -> re.Pattern[str]:
        try:
            return re.compile(self.get(name) or "")
        except re.error as error:
            raise UsageError(f"'{self[name]}' is not a regular expression: {error}. Write .* for any text.") from None

    def mapping(self, name: str) -> Json:
        """A dictionary written as JSON or as a Python literal."""
        text = self.get(name)
        if text is None:
            return {}
        value = _read_literal(text)
        if not isinstance(value, dict):
            raise UsageError(f"""{name} is not a dictionary: {text}. Write it like '{{"key": 1}}', with the quotes.""")
        return value

    def sbatch_options(self, name: str = "--set") -> Json:
        """Reads `KEY=VALUE` words. `KEY=` and `KEY=false` leave the option out; `KEY` and `KEY=true` are a flag."""
        options: Json = {}
        for word in self.get(name) or ():
            key, equals, value = word.partition("=")
            if not re.fullmatch(r"-*[A-Za-z][\w-]*", key):
                raise UsageError(f"{name} is '{word}'; write KEY=VALUE with an sbatch option, such as mem=32G.")
            options[option_name(key)] = _SWITCHES.get(value.lower(), value) if equals else True
        return options

    def fields(self, name: str = "--projection") -> list[str]:
        """Dotted names of a document's fields."""
        fields = " ".join(self._words(name)).replace(",", " ").split()
        for field in fields:
            if not all(part and not part.startswith("$") for part in field.split(".")):
                raise UsageError(f"'{field}' is not a field; write it like config.model.")
        return list(dict.fromkeys(fields))

    def variables(self) -> dict[str, str]:
        """What the worker options add to a script's environment."""
        variables = as_variables("--worker-env", self.mapping("--worker-env"))
        if self["--worker-gpus"] is not None:
            variables["CUDA_VISIBLE_DEVICES"] = self["--worker-gpus"]
        if cpus := self.integer("--worker-cpus", least=1):
            variables["OMP_NUM_THREADS"] = str(cpus)
        return variables

    def filters(self) -> "Filters":
        """The usual filters, as the verbs of `Collection` take them."""
        where = self.mapping("--filter-dict")
        check_filter(where, "--filter-dict", refused=JAVASCRIPT_OPERATORS)
        ids, batches = self._words("--sacred-id") + self._words("<id>"), self._words("--batch-id")
        states = self._words("--filter-states")
        return {
            "ids": _ranges(",".join(ids), "an experiment id") if ids else None,
            "batch": _ranges(",".join(batches), "a batch id") if batches else None,
            "states": ",".join(states) if states else None,
            "tag": self.get("--tag"),
            "where": where,
        }

    def given_to(self, verb: Callable[..., T]) -> "partial[T]":
        """Binds the `<arguments>` in order, and the keywords."""
        return partial(verb, *(self._value(name) for name in self if _is_positional(name)), **self.keywords_for(verb))

    def keywords_for(self, verb: Callable[..., object]) -> dict[str, Any]:
        """The filters, and each option that the verb has a keyword for. `--no-x` gives `x=False`."""
        parameters = signature(verb).parameters
        keywords: dict[str, Any] = dict(self.filters()) if "filters" in parameters else {}
        for option in sorted(filter(_is_option, self), key=_is_negative):
            keyword = _KEYWORDS.get(option) or option.removeprefix("--").removeprefix("no-").replace("-", "_")
            if keyword in parameters:
                keywords[keyword] = not self[option] if _is_negative(option) else self._value(option)
        if "variables" in parameters:
            keywords["variables"] = self.variables()
        if "progress" in parameters:
            keywords["progress"] = True
        return keywords

    def _value(self, name: str) -> Any:
        match name:
            case "--lines" | "--log-days" | "--num-experiments" | "<first>" | "<second>":
                return self.integer(name)
            case "--top" | "--workers":
                return self.integer(name, least=1)
            case "--interval" | "--give-up-after":
                return self.seconds(name)
            case "--set":
                return self.sbatch_options()
            case "--projection":
                return self.fields()
            case "--cause":
                return ",".join(self[name]) or None
        return self[name]

    def _words(self, name: str) -> list[str]:
        """The values of an option, whether or not the command lets it repeat."""
        given = self.get(name)
        return [given] if isinstance(given, str) else given or []


def _is_option(name: str) -> bool:
    return name.startswith("--")


def _is_negative(option: str) -> bool:
    return option.startswith("--no-") or option == "--unresolved"


def _is_positional(name: str) -> bool:
    return name.startswith("<") and name != "<id>"  # which is a filter


def _read_literal(text: str) -> object:
    """The value that the text spells. None if it is neither JSON nor a Python literal that JSON could hold."""
    try:
        try:
            return json.loads(text)
        except ValueError:
            return json.loads(json.dumps(ast.literal_eval(text.strip())))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None


def _ranges(text: str, noun: str) -> list[range]:
    ranges = []
    for part in text.split(","):
        bounds = re.fullmatch(r"\s*([0-9]{1,18})(?:-([0-9]{1,18}))?\s*", part)
        if bounds is None or int(bounds[1]) > int(bounds[2] or bounds[1]):
            raise UsageError(f"'{text}' is not {noun}; give a number, or several like 3,5-9.")
        ranges.append(range(int(bounds[1]), int(bounds[2] or bounds[1]) + 1))
    return ranges
