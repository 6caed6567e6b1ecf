"""What an operation can warn of while it goes on. views/problems.py has the words."""

from seml_like.util.quick import dataclass


@dataclass(frozen=True)
class FolderUnreadable:
    folder: str
    error: str | None


@dataclass(frozen=True)
class FolderOutOfSight:
    folder: str
    ids: tuple[int, ...]  # in flight there


@dataclass(frozen=True)
class NoMajority:
    """Too few members of the replica set confirm writes."""


@dataclass(frozen=True)
class JournalNotStored:
    id: int
    folder: str
    error: str


@dataclass(frozen=True)
class JournalFlawed:
    id: int
    notes: tuple[str, ...]  # as stored with the attempt


@dataclass(frozen=True)
class JournalMissing:
    id: int
    folder: str


@dataclass(frozen=True)
class JobUntraceable:
    ids: tuple[int, ...]


@dataclass(frozen=True)
class Repaired:
    id: int
    fields: tuple[str, ...]


@dataclass(frozen=True)
class EnvironmentUnreadable:
    path: str
    error: str | None


@dataclass(frozen=True)
class WarnedAtOnce:
    """The warning before the time limit would come as soon as a job starts."""

    place: str  # in the sweep file
    lead: int
    limit: int
    by_sbatch_option: bool


@dataclass(frozen=True)
class SecretInConfig:
    place: str
    name: str


@dataclass(frozen=True)
class SecretInFile:
    name: str


@dataclass(frozen=True)
class SearchStuck:
    batch_id: int
    error: str


@dataclass(frozen=True)
class SearchFilteredOut:
    batch_id: int


@dataclass(frozen=True)
class WebhookFailed:
    error: str


@dataclass(frozen=True)
class OutcomeNotTaken:
    error: str


@dataclass(frozen=True)
class MirrorBehind:
    tool: str
    error: str | None  # None if its pass is only still going on


# Text is passed on as it is: that of an error, or what a scheduler or the reader of a sweep file has said.
Problem = (
    (FolderUnreadable | FolderOutOfSight | NoMajority | JournalNotStored | JournalFlawed | JournalMissing)
    | (JobUntraceable | Repaired | EnvironmentUnreadable | WarnedAtOnce | SecretInConfig | SecretInFile)
    | (SearchStuck | SearchFilteredOut | WebhookFailed | OutcomeNotTaken | MirrorBehind | str)
)
