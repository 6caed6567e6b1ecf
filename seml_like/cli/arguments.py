"""A parsed command line, and the checked values that commands take from it."""

import json
import math
import re
from collections.abc import Sequence
from typing import Any

from seml_like.model.documents import Document
from seml_like.model.errors import UsageError, did_you_mean
from seml_like.model.options import option_name
from seml_like.model.states import State, read_state, stored_names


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

    def mapping(self, name: str) -> Document:
        """A dictionary written as JSON or as a Python literal."""
        text = self.get(name)
        if text is None:
            return {}
        try:
            value = json.loads(text)
        except ValueError:
            from ast import literal_eval

            try:
                value = literal_eval(text)
            except (ValueError, SyntaxError, TypeError):
                value = None
        if not isinstance(value, dict):
            raise UsageError(f"""{name} is not a dictionary: {text}. Write it like '{{"key": 1}}', with the quotes.""")
        return value

    def sbatch_options(self, name: str = "--set") -> Document:
        """`KEY=VALUE` words. `KEY=` leaves the option out, and a bare `KEY` is a flag."""
        options: Document = {}
        for word in self.get(name) or ():
            key, equals, value = word.partition("=")
            if not re.fullmatch(r"-*[A-Za-z][\w-]*", key):
                raise UsageError(f"{name} is '{word}'; write KEY=VALUE with an sbatch option, such as mem=32G.")
            options[option_name(key)] = (value or None) if equals else True
        return options

    def selection(self, default_states: Sequence[State] = ()) -> Document:
        """The query for the usual filters. As in seml, an id takes precedence over the default states."""
        parts = [self.mapping("--filter-dict")]
        ids = self.get("--sacred-id") or self.get("<id>")
        if ids is not None:
            parts.append(_id_query(ids))
        elif self.get("--sacred-id") == "":
            raise UsageError("--sacred-id is empty; give an id, such as 3.")
        if (batch := self.integer("--batch-id")) is not None:
            parts.append({"batch_id": batch})
        words = self.get("--filter-states")
        if words not in (None, []):
            states = _states([words] if isinstance(words, str) else words)
        else:
            states = list(default_states) if ids is None and "status" not in parts[0] else []
        if states:
            parts.append({"status": {"$in": stored_names(*states)}})
        parts = [part for part in parts if part]
        return {"$and": parts} if parts else {}


def _id_query(text: str) -> Document:
    stretches = [re.fullmatch(r"\s*([0-9]{1,18})(?:-([0-9]{1,18}))?\s*", part) for part in text.split(",")]
    if not all(stretches):
        raise UsageError(f"'{text}' is not an experiment id; give a number, or several like 3,5-9.")
    return {"$or": [{"_id": {"$gte": int(s[1]), "$lte": int(s[2] or s[1])}} for s in stretches if s]}


def _states(words: Sequence[str]) -> list[State]:
    states = []
    for word in " ".join(words).replace(",", " ").split():
        if (state := read_state(word.upper())) is None:
            known = list(State.__members__)
            raise UsageError(f"'{word}' is not a state.{did_you_mean(word, known)} Use {', '.join(known)}.")
        states.append(state)
    return states
