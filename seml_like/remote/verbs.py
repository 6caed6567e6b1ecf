"""Makes the verbs of a collection run on the cluster."""

import inspect
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from typing import Any, Protocol

from seml_like.model.errors import CallError, UsageError
from seml_like.remote.client import open_client
from seml_like.remote.codec import pack, unpack
from seml_like.remote.console import Console
from seml_like.remote.step import Outcome, Step
from seml_like.remote.target import Remote, find_remote


class Runs(Protocol):
    name: str
    cluster: str | None


def forward_verbs(runs: Runs, remote_name: str) -> None:
    """Covers each public method with one that has the same signature, so a new verb needs nothing here."""
    remote = find_remote(remote_name)
    for name, _ in inspect.getmembers(type(runs), inspect.isfunction):
        if not name.startswith("_"):
            setattr(runs, name, _forwarded(runs, name, remote))


def _forwarded(runs: Runs, name: str, remote: Remote) -> Callable[..., Any]:
    verb = getattr(runs, name)

    @wraps(verb)
    def call(*arguments: Any, **options: Any) -> Any:
        try:
            bound = inspect.signature(verb).bind(*arguments, **options)
        except TypeError as error:
            raise CallError(f"{name}(): {error}.") from None
        bound.apply_defaults()
        # Packed once now, as an iterator can be read only once.
        step = Step(name, unpack(pack(bound.arguments)), runs.name, runs.cluster, is_verb=True)
        if step.get("trusted"):
            raise UsageError("trusted=True would let the cluster run code on this machine; drop it, or drop remote=.")
        with open_client(remote, [step], Console()) as client:
            outcome = client.run(step)
        for text in outcome.warnings:
            warnings.warn(str(text), stacklevel=2)
        runs.name = outcome.collection or runs.name
        return outcome.value

    return call


def call_verb(runs: Runs, step: Step) -> Outcome:
    """The agent's side."""
    verb = getattr(runs, step.name)
    bound = inspect.signature(verb).bind_partial()
    bound.arguments.update(step.arguments)
    with warnings.catch_warnings(record=True) as caught:
        outcome = Outcome(verb(*bound.args, **bound.kwargs), warnings=[str(each.message) for each in caught])
    return outcome if runs.name == step.collection else replace(outcome, collection=runs.name)
