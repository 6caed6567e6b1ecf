"""Refuses a parameter that the script does not use, and a config that lacks one that its main function needs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from sacred.utils import get_by_dotted_path, iter_prefixes, join_paths

from seml_like.experiment.replies import ParameterError
from seml_like.experiment.sacred.configs import BOOKKEEPING, Config
from seml_like.experiment.sacred.evaluation import Evaluator
from seml_like.experiment.sacred.scopes import takes_bookkeeping
from seml_like.model.errors import did_you_mean
from seml_like.util.nesting import dotted_items

_FROM_SACRED = {"_config", "_log", "_rnd", "_run", "_seed", "seed"}
_SKIP = "--no-sanity-check (check=False in Python) skips this check."


class Checker:
    def __init__(self, experiment: Any, evaluator: Evaluator, script: str) -> None:
        self._evaluator = evaluator
        self._script = script
        self._main = experiment.commands[experiment.default_command]
        provided = _FROM_SACRED.union(BOOKKEEPING) if takes_bookkeeping(experiment) else _FROM_SACRED
        signature = self._main.signature
        self._needed = [name for name in signature.arguments if name not in signature.kwargs and name not in provided]
        defaults = dict(dotted_items(self._evaluate({}, ()) or {}))
        # Whatever is under one of these is the script's business.
        self._open = {*_captured(experiment), *(path for path, value in defaults.items() if _is_blank(value))}
        self._defaults = {prefix for path in defaults for prefix in iter_prefixes(path)}
        self._accepted = {"seed", *self._defaults}

    def check(self, given: Config, named: Sequence[str], resolved: Config) -> None:
        for path, _ in dotted_items(given):
            if path not in self._accepted:
                self._check_is_used(path, given, named)
                self._accepted.add(path)
        available = get_by_dotted_path(resolved, self._main.prefix, {})
        for name in self._needed:
            if not isinstance(available, dict) or name not in available:
                path = join_paths(self._main.prefix, name)
                raise ParameterError(
                    f"{self._main.__name__}() in {self._script} needs the parameter '{path}', which a config lacks. "
                    f"Set it in the sweep file, or give it a default in the script. {_SKIP}",
                    path,
                )

    def _check_is_used(self, path: str, given: Config, named: Sequence[str]) -> None:
        if not self._open.isdisjoint(iter_prefixes(path)) and not self._misspells_a_default(path, given):
            return
        # A named config, a hook or a branch of a scope may define it for this config, or a scope may need it.
        without = self._evaluate(dict(leaf for leaf in dotted_items(given) if leaf[0] != path), named)
        if without is None or path in (prefix for leaf, _ in dotted_items(without) for prefix in iter_prefixes(leaf)):
            return
        if any(_is_blank(value) and path.startswith(f"{leaf}.") for leaf, value in dotted_items(without)):
            return
        known = (self._accepted | self._open) - _FROM_SACRED - {"self", "__doc__", *BOOKKEEPING} | {"seed"}
        raise ParameterError(
            f"{self._script} has no parameter '{path}'.{did_you_mean(path, sorted(known))} "
            f"Correct the name, or add it to a config scope or a captured function. {_SKIP}",
            path,
        )

    def _misspells_a_default(self, path: str, given: Config) -> bool:
        """Whether a new key of a dict is a slip of the finger away from a default that the config leaves alone."""
        parent, _, name = path.rpartition(".")
        unset = self._defaults - {prefix for leaf, _ in dotted_items(given) for prefix in iter_prefixes(leaf)}
        siblings = (other.rpartition(".")[2] for other in unset if other.rpartition(".")[0] == parent)
        return path not in self._open and any(other in _slips(name) or name in _slips(other) for other in siblings)

    def _evaluate(self, config: Config, named: Sequence[str]) -> Config | None:
        try:
            return self._evaluator.evaluate(config, named)
        except Exception:
            return None


def _captured(experiment: Any) -> Iterator[str]:
    for ingredient, _ in experiment.traverse_ingredients():
        path = "" if ingredient is experiment else ingredient.path
        for function in ingredient.captured_functions:
            if function.__module__ != "sacred.commands":
                yield from (join_paths(path, function.prefix, name) for name in function.signature.arguments)


def _slips(word: str) -> set[str]:
    """The word with one character left out, or two swapped.

    Not where real parameters differ: in their first letter (`eps`, `reps`), a digit (`beta2`) or a plural (`betas`).
    """
    cuts = [(word[:index], word[index:]) for index in range(1, len(word)) if not word[index].isdigit()]
    slips = {slip for head, tail in cuts for slip in (head + tail[1:], head + tail[1:2] + tail[0] + tail[2:])}
    return slips - {word, word[0], word[:-1] if word.endswith("s") else word}


def _is_blank(default: Any) -> bool:
    return default is None or (isinstance(default, dict) and not default)
