"""Copies experiments, and all that the database holds for them, into an archive."""

import hashlib
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import IO, Any

import bson
from gridfs import GridFS
from gridfs.errors import CorruptGridFile, NoFile

from seml_like.model.documents import Document
from seml_like.model.errors import DatabaseError, SemlLikeError
from seml_like.model.portable import make_portable
from seml_like.model.selection import Selection
from seml_like.model.states import IN_FLIGHT, read_state
from seml_like.store.archive.checking import check_experiment
from seml_like.store.archive.format import ArchiveError, Member, write_archive
from seml_like.store.archive.references import file_references
from seml_like.store.collections import metrics_of
from seml_like.store.connection.connect import MongoCollection
from seml_like.store.files import FileId
from seml_like.store.queries import as_query
from seml_like.store.reading import Series
from seml_like.store.repairs import checked
from seml_like.util.chunks import chunks

# Gets experiments that seml ran, and yields their series.
ReadSharedSeries = Callable[[Selection], Iterable[Series]]

_OWNED_FILE = re.compile(r"(artifact|value)://.*?/[0-9]+/(.*)", re.DOTALL)


@dataclass
class Exported:
    ids: list[int] = field(default_factory=list)
    in_flight: list[int] = field(default_factory=list)  # left out
    missing_files: int = 0  # the documents refer to them, but the database has lost them


def export_to(
    file: IO[bytes], collection: MongoCollection, selection: Selection, read_shared_series: ReadSharedSeries
) -> Exported:
    export = _Export(collection)
    with write_archive(file, collection.name) as archive:
        archive.write_documents(Member.EXPERIMENTS, export.experiments(selection))
        archive.write_documents(Member.METRICS, export.metrics(read_shared_series))
        archive.write_documents(Member.FILES, export.files())
        archive.write_bytes(Member.CONTENTS, export.contents())
    return export.result


class _Export:
    """The members of one archive. Each method relies on those above it having run to their end."""

    def __init__(self, collection: MongoCollection) -> None:
        self._collection = collection
        self.result = Exported()
        self._lineages: dict[int, str] = {}
        self._run_by_seml: list[int] = []
        self._users: dict[FileId, int] = {}  # for each file, an experiment that refers to it
        self._listed: list[FileId] = []

    def experiments(self, selection: Selection) -> Iterator[Document]:
        for stored in self._collection.find(as_query(selection), sort=[("_id", 1)]):
            document = checked(stored).document
            number = document["_id"]
            if read_state(document["status"]) in IN_FLIGHT:
                self.result.in_flight.append(number)
                continue
            if "lineage" not in document:
                document["lineage"] = _lineage_for(document)
                self._run_by_seml.append(number)
            make_portable(document)
            try:
                check_experiment(document)
            except ArchiveError as error:
                raise SemlLikeError(f"No import would take this archive: {error}. Leave that one out.") from None
            for container, key in file_references(document):
                self._users.setdefault(container[key], number)
            # This id is text. It is the hash of the list's content, so it holds in any database.
            if FileId.is_valid(packages := document.get("seml", {}).get("packages")):
                self._users.setdefault(FileId(packages), number)
            self._lineages[number] = document["lineage"]
            self.result.ids.append(number)
            yield document

    def metrics(self, read_shared_series: ReadSharedSeries) -> Iterator[Document]:
        for ids in chunks(self.result.ids):
            for part in metrics_of(self._collection).find({"run_id": {"$in": ids}}):
                if part.get("lineage") == self._lineages[part["run_id"]]:
                    yield part
        for ids in chunks(self._run_by_seml):
            for series in read_shared_series(Selection.of_ids(ids)):
                points = {"steps": series.steps, "values": series.values, "timestamps": series.times}
                part = {"run_id": series.id, "name": series.name, **points}
                place = {"lineage": self._lineages[series.id], "part": 0, "attempt": 0, "offset": 0}
                size = {"count": len(series.steps), "bytes": len(bson.encode(part))}
                yield {"_id": bson.ObjectId(), **part, **place, **size}

    def files(self) -> Iterator[Document]:
        files = self._collection.database["fs.files"]
        # An experiment can have more artifacts than its document lists.
        owners = {lineage: number for number, lineage in self._lineages.items()}
        for tagged in files.find({"seml_like.collection": self._collection.name}, ["seml_like", "filename"]):
            if tagged["seml_like"]["lineage"] in owners and str(tagged.get("filename")).startswith("artifact://"):
                self._users[tagged["_id"]] = owners[tagged["seml_like"]["lineage"]]
        for ids in chunks(self._users):
            for entry in files.find({"_id": {"$in": ids}}):
                self._listed.append(entry["_id"])
                yield _described(entry, self._users[entry["_id"]])
        self.result.missing_files = len(self._users) - len(self._listed)

    def contents(self) -> Iterator[bytes]:
        stored = GridFS(self._collection.database)
        for file_id in self._listed:
            try:
                with stored.get(file_id) as file:
                    yield from iter(file.readchunk, b"")
            except (NoFile, CorruptGridFile):
                user = self._users[file_id]
                raise DatabaseError(
                    f"A stored file of experiment {user} is damaged, or has just been deleted. "
                    "Export again, and if that fails too, leave the experiment out."
                ) from None


def _lineage_for(document: Document) -> str:
    """A lineage for a document of seml's. Every export gives it the same one, by which an import knows it again."""
    marks: list[Any] = [document.get(name) for name in ("_id", "add_time", "start_time", "config")]
    return hashlib.sha256(bson.encode({"marks": marks})).hexdigest()[:16]


def _described(entry: Document, user: int) -> Document:
    described = {"_id": entry["_id"], "length": entry["length"]}
    filename = str(entry.get("filename"))
    if owned := _OWNED_FILE.fullmatch(filename):
        details: Document = {name: entry[name] for name in ("contentType", "metadata") if name in entry}
        # A result that `rerun` has replaced belongs to no lineage, and several experiments may refer to it.
        details["is_shared"] = owned[1] == "value" and "seml_like" not in entry
        return described | {"kind": owned[1], "name": owned[2], "run_id": user, **details}
    return described | {"kind": "source", "name": filename.rpartition("/")[2]}
