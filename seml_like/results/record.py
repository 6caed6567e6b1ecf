"""One experiment in full, for the readers that show or copy a single one."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from seml_like.legacy.documents import stored_files
from seml_like.model.documents import SOURCE_FIELDS, Config, Document, sources_on_record
from seml_like.model.errors import UsageError, did_you_mean
from seml_like.model.provenance import ORIGIN_FIELDS, origin_of
from seml_like.model.selection import Selection
from seml_like.model.states import State, read_state
from seml_like.model.tags import read_tags
from seml_like.results.loading import dotted, load_well_shaped
from seml_like.store.connection.connect import MongoCollection
from seml_like.store.files import FileId, read_file

_FIELDS = (
    *("status", "batch_id", "config", "config_unresolved", "parent.config", "tags", "artifacts", *ORIGIN_FIELDS),
    *("seml.description", "seml.arguments", "seml.packages", "outcome.cause", "outcome.detail"),
    *("add_time", "start_time", "stop_time", "attempts.start_time", "attempts.outcome.cause", "attempts.commit"),
)


class StoredFile(NamedTuple):
    name: str
    id: FileId


class AttemptRecord(NamedTuple):
    lineage: str | None
    start_time: datetime | None
    cause: str | None
    commit: str | None


@dataclass(frozen=True)
class ExperimentRecord:
    """With its values decoded. It may be seml's or plain Sacred's, so nearly anything may be missing."""

    id: int
    status: str | None  # as stored
    batch_id: int | None
    lineage: str | None
    config: Config
    config_unresolved: Config
    parent_config: Config
    result: dict[str, Any]  # by names such as `result.accuracy`
    tags: list[str]
    description: str
    argument_style: str | None
    commit: str | None  # of its next launch
    packages: object  # the id of the stored list
    sources: dict[str, FileId]
    artifacts: list[StoredFile]
    has_outcome: bool
    cause: str | None
    detail: str | None
    start_time: datetime | None  # or else when it was added
    stop_time: datetime | None
    attempts: list[AttemptRecord]
    resumed_other_code: bool

    @property
    def state(self) -> State | None:
        return read_state(self.status)

    @classmethod
    def read(cls, stored: Document) -> "ExperimentRecord":
        seml, outcome, commit = (
            stored.get("seml", {}),
            stored.get("outcome", {}),
            (stored.get("git") or {}).get("commit"),
        )
        attempts = [
            AttemptRecord(
                lineage=each.get("lineage"),
                start_time=each.get("start_time"),
                cause=each.get("outcome", {}).get("cause"),
                commit=each.get("commit", commit),
            )
            for each in stored.get("attempts", ())
        ]
        return cls(
            id=stored["_id"],
            status=stored.get("status"),
            batch_id=stored.get("batch_id"),
            lineage=stored.get("lineage"),
            config=stored.get("config") or {},
            config_unresolved=stored.get("config_unresolved") or {},
            parent_config=stored.get("parent", {}).get("config") or {},
            result={} if stored.get("result") is None else dotted(stored["result"], "result"),
            tags=read_tags(stored),
            description=seml.get("description") or "",
            argument_style=seml.get("arguments"),
            commit=commit,
            packages=seml.get("packages"),
            sources=dict(stored_files(sources_on_record(stored))),
            artifacts=[StoredFile(each["name"], each["file_id"]) for each in stored.get("artifacts", ())],
            has_outcome=bool(outcome),
            cause=outcome.get("cause"),
            detail=outcome.get("detail"),
            start_time=stored.get("start_time") or stored.get("add_time"),
            stop_time=stored.get("stop_time"),
            attempts=attempts,
            resumed_other_code=origin_of(stored).resumed_other_code,
        )


def find_record(
    collection: MongoCollection, experiment_id: int, *, with_result: bool = False, with_sources: bool = False
) -> ExperimentRecord | None:
    """The result and the list of sources can be large, and are empty unless they are asked for."""
    fields = [*_FIELDS, *(["result"] if with_result else [])]
    if with_sources:
        fields = [*(name for name in fields if not name.startswith("attempts.")), "attempts", *SOURCE_FIELDS]
    return next(
        map(ExperimentRecord.read, load_well_shaped(collection, Selection.of_ids([experiment_id]), fields)), None
    )


def load_record(collection: MongoCollection, experiment_id: int, **parts: bool) -> ExperimentRecord:
    """As `find_record`, for an id that the user has given."""
    if record := find_record(collection, experiment_id, **parts):
        return record
    raise UsageError(f"There is no experiment {experiment_id!r} in '{collection.name}'. `status` shows the ids.")


def read_artifact(collection: MongoCollection, experiment_id: int, name: str) -> bytes:
    """The content of a stored file; the newest, if the script used the name twice."""
    # An id taken from a DataFrame is a NumPy number, which MongoDB's driver refuses.
    files = dict(load_record(collection, int(experiment_id)).artifacts)
    if name not in files:
        hint = did_you_mean(name, files) or (f" It has {', '.join(files)}." if files else " It has none.")
        raise UsageError(f"Experiment {experiment_id} has no artifact '{name}'.{hint}")
    return read_file(collection.database, files[name], name)
