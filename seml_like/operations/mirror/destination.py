"""What a tool's module must do, and which options it gets."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from importlib.util import find_spec
from typing import Protocol

from seml_like.model.documents import Json
from seml_like.model.errors import UsageError, did_you_mean
from seml_like.model.mirror import TOOLS, Sent
from seml_like.model.settings import Settings
from seml_like.operations.mirror.runs import Curve, Run


@dataclass(frozen=True)
class Update:
    run: Run
    curves: Sequence[Curve]
    sent: Sent  # before this update
    has_only_points: bool  # nothing else is new


class Destination(Protocol):
    """Each call may be killed half-way, and is then made again."""

    place: str  # another one starts with nothing sent
    location: str  # for a person

    def send(self, update: Update) -> Json:
        """Returns the `handle` for the next call, once the tool has it all."""

    def retire(self, sent: Sent, state: str) -> None:
        """Gives a last state to a run whose experiment was reset or deleted."""


@dataclass(frozen=True)
class Mirror:
    tool: str
    options: Mapping[str, str] = field(repr=False)  # a URI may hold a password

    @property
    def title(self) -> str:
        return TOOLS[self.tool].title

    def open(self, name: str) -> Destination:
        """Loads the tool's library, and reaches its place for the collection of this name."""
        destination: Destination = import_module(f"{__package__}.to_{self.tool}").connect(self.options, name)
        return destination


def choose_mirror(settings: Settings, tool: str, output: str | None = None) -> Mirror:
    """Each option comes from the caller, or else from MIRRORS, or else from the tool's own variable."""
    if tool not in TOOLS:
        raise UsageError(f"There is no mirror '{tool}'.{did_you_mean(tool, TOOLS)} Use {', '.join(TOOLS)}.")
    title, variables = TOOLS[tool]
    if output is not None and "OUTPUT" not in variables:
        raise UsageError(f"The mirror to {title} writes no folder; drop the output.")
    if not _is_installed(tool):
        raise UsageError(f"The library of {title} is missing. Install it: pip install 'seml-like[{tool}]'")
    options = {key: os.environ[name] for key, name in variables.items() if name and os.environ.get(name)}
    options |= {key: os.fspath(value) for key, value in settings.mirrors.get(tool, {}).items()}
    if tool == "tensorboard":
        if not (folder := options.get("OUTPUT") if output is None else output):
            raise UsageError("The mirror to TensorBoard needs a folder. Give --output, or set OUTPUT in MIRRORS.")
        options["OUTPUT"] = os.path.abspath(os.path.expanduser(folder))
    if tool == "mlflow" and "URI" not in options:
        raise UsageError("No MLflow server is named. Set MLFLOW_TRACKING_URI, or URI in MIRRORS.")
    return Mirror(tool, options)


def _is_installed(module: str) -> bool:
    """Whether the library is there. A mere folder, such as the `wandb` that many projects have, is none."""
    spec = find_spec(module)
    return spec is not None and spec.origin is not None
