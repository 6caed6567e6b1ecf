"""The kinds of space that a collection takes."""

from dataclasses import dataclass

from seml_like.model.states import TextEnum


class SpaceKind(TextEnum):
    CHECKPOINTS = "checkpoints"
    FOLDERS = "folders"
    LOGS = "logs"
    JOURNALS = "journals"
    RUNGS = "rungs"
    CODE = "code"
    ENVIRONMENTS = "environments"
    # In the database.
    EXPERIMENTS = "experiments"
    METRICS = "metrics"
    ARTIFACTS = "artifacts"
    SOURCES = "sources"


IN_DATABASE = (SpaceKind.EXPERIMENTS, SpaceKind.METRICS, SpaceKind.ARTIFACTS, SpaceKind.SOURCES)


@dataclass(frozen=True, slots=True)
class SpaceUsed:
    files: int = 0  # or documents
    bytes: int = 0

    def __add__(self, other: "SpaceUsed") -> "SpaceUsed":
        return SpaceUsed(self.files + other.files, self.bytes + other.bytes)
