"""A batch: the experiments of one sweep, and what they have in common."""

from dataclasses import dataclass

from seml_like.model.documents import Config, Document
from seml_like.model.parent import Parent
from seml_like.model.request import Program, Resources, read_resources, stored_resources

FORMAT = 1


@dataclass(frozen=True, slots=True)
class GitState:
    """The project's repository at the time that its code was frozen."""

    path: str  # the remote's address, or else the working directory
    commit: str
    dirty: bool

    @classmethod
    def read(cls, stored: Document) -> "GitState":
        return cls(stored["path"], stored["commit"], stored["dirty"])

    def stored(self) -> Document:
        return {"path": self.path, "commit": self.commit, "dirty": self.dirty}


@dataclass(frozen=True, slots=True)
class Batch:
    """All that staging one more config needs, so that neither the sweep file nor another experiment is asked."""

    id: int
    program: Program  # its description still has its `${...}`
    resources: Resources
    git: GitState | None
    checks_configs: bool = True  # against the parameters that the script knows
    fills_description: bool = True  # `${...}` in it is a reference, and not text
    key: str | None = None  # of `add --key`

    @classmethod
    def read(cls, stored: Document) -> "Batch":
        return cls(
            id=stored["batch_id"],
            program=Program.read(stored["seml"]),
            resources=read_resources(stored["slurm"]),
            git=GitState.read(stored["git"]) if stored["git"] else None,
            checks_configs=stored["checks_configs"],
            fills_description=stored["fills_description"],
            key=stored.get("key"),
        )

    def shared_fields(self) -> Document:
        """The fields that each of its experiments repeats in its own document, as in seml."""
        return {
            "batch_id": self.id,
            "seml": self.program.stored(),
            "slurm": stored_resources(self.resources),
            "git": self.git and self.git.stored(),
            **({} if self.key is None else {"key": self.key}),
        }

    def stored(self) -> Document:
        rules = {"checks_configs": self.checks_configs, "fills_description": self.fills_description}
        return {"format": FORMAT, **self.shared_fields(), **rules}


@dataclass(frozen=True, slots=True)
class NewExperiment:
    """What sets an experiment that is about to be staged apart from the rest of its batch."""

    config: Config
    config_unresolved: Config
    identity: str
    description: str | None = None  # None if it has the batch's
    parent: Parent | None = None
