"""A mirror is a copy of a collection's runs in another tool (docs/mirrors.md). This is what we remember of one."""

from collections.abc import Mapping
from dataclasses import field
from typing import NamedTuple

from seml_like.model.documents import Document, Json
from seml_like.util.quick import dataclass


class Tool(NamedTuple):
    title: str
    # The keys of its entry in MIRRORS, each with the tool's own variable that stands in for it.
    options: Mapping[str, str | None]


# By the name that the command, the setting, the extra and the module share.
TOOLS = {
    "tensorboard": Tool("TensorBoard", {"OUTPUT": None}),
    "mlflow": Tool("MLflow", {"URI": "MLFLOW_TRACKING_URI", "EXPERIMENT": "MLFLOW_EXPERIMENT_NAME"}),
    "wandb": Tool("W&B", {"ENTITY": "WANDB_ENTITY", "PROJECT": "WANDB_PROJECT"}),
}


class Cursor(NamedTuple):
    """How far one metric has been sent."""

    points: int = 0
    attempt: int = 0  # the last that had logged it. A later one drops the steps that it computes again.


@dataclass(frozen=True)
class Sent:
    """What a mirror holds of one experiment."""

    uid: str  # of the run there
    name: str
    mark: str = ""  # of the experiment's document, as it was before the last complete send
    digest: str = ""  # of all that was sent but the points
    cursors: Mapping[str, Cursor] = field(default_factory=dict)
    handle: Json = field(default_factory=dict)  # what the tool's own module needs to go on
    has_ended: bool = False
    # Sends that began since then. Above 0, the tool may hold more than this record says.
    tries: int = 0

    @classmethod
    def read(cls, stored: Document) -> "Sent":
        return cls(
            uid=stored["uid"],
            name=stored["name"],
            mark=stored["mark"],
            digest=stored["digest"],
            cursors={name: Cursor(points, attempt) for name, points, attempt in stored["cursors"]},
            handle=stored["handle"],
            has_ended=stored["has_ended"],
            tries=stored["tries"],
        )

    def stored(self) -> Document:
        return {
            "uid": self.uid,
            "name": self.name,
            "mark": self.mark,
            "digest": self.digest,
            "cursors": [[name, *cursor] for name, cursor in self.cursors.items()],
            "handle": self.handle,
            "has_ended": self.has_ended,
            "tries": self.tries,
        }
