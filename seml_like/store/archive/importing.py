"""Stores the contents of a checked archive.

Every write can be repeated, and the experiments come last, so each one that shows has all its metrics and files.
"""

import secrets
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from pymongo import ReturnDocument
from pymongo.errors import BulkWriteError

from seml_like.model.documents import Document
from seml_like.model.portable import awaited_batches, make_inert, metric_links, parent_id
from seml_like.store.archive.checking import Contents, read_experiments, read_files, read_metrics
from seml_like.store.archive.format import ArchiveReader, Member, blocks_of
from seml_like.store.archive.references import file_references
from seml_like.store.collections import metrics_of, prepare_collection, reserve_ids
from seml_like.store.connection.connect import MongoCollection
from seml_like.store.connection.outages import duplicates_in
from seml_like.store.files import FileId, delete_files_of, file_id_for, owner_tag, put_chunks, put_source, source_id
from seml_like.store.identities import known_identities, unindexed_identities
from seml_like.store.ingest.metrics import delete_metrics
from seml_like.store.records import IMPORTS
from seml_like.sweep.identity import rehashed_follower
from seml_like.util.chunks import chunks, chunks_of_bytes

_FORMAT = 1
_BYTES_AT_ONCE = 2**21


@dataclass
class Imported:
    ids: dict[int, int] = field(default_factory=dict)  # the new experiments, by their ids in the archive
    # The rest, by their ids in the archive.
    present: list[int] = field(default_factory=list)  # the collection has this very experiment
    outdated: list[int] = field(default_factory=list)  # among `present`: it stands otherwise in the archive
    duplicates: list[int] = field(default_factory=list)  # the collection has another one with this config


@dataclass(frozen=True)
class Renumbering:
    """How the ids of an archive become those of the collection that imports it."""

    experiment_offset: int
    batch_offset: int
    salt: str  # random; the new ids of files and metrics derive from it


def import_from(archive: ArchiveReader, contents: Contents, collection: MongoCollection) -> Imported:
    result, local_ids = _sort_out(collection, contents)
    new = contents.experiments.keys() - {*result.present, *result.duplicates}
    if not new:
        return result
    prepare_collection(collection)
    renumbering = _renumbering(collection, contents)
    ids = {number: number + renumbering.experiment_offset for number in sorted(new)}
    storing = _Import(archive, contents, collection, renumbering, ids, local_ids)
    storing.store_files()
    _insert(metrics_of(collection), storing.metrics())
    refused = _insert(collection, storing.experiments())
    _discard(collection, {ids[old]: contents.experiments[old].lineage for old in ids if ids[old] in refused})
    result.ids = {number: local_id for number, local_id in ids.items() if local_id not in refused}
    result.duplicates = sorted(result.duplicates + list(ids.keys() - result.ids.keys()))
    return result


def _discard(collection: MongoCollection, lineages: dict[int, str]) -> None:
    """Takes back what was stored for experiments that were kept out, unless another import has stored them."""
    for ids in chunks(lineages):
        stored = set(collection.distinct("lineage", {"_id": {"$in": ids}}))
        absent = {number: lineages[number] for number in ids if lineages[number] not in stored}
        delete_metrics(collection, absent)
        delete_files_of(collection, list(absent.values()))


def _sort_out(collection: MongoCollection, contents: Contents) -> tuple[Imported, dict[int, int]]:
    """Finds the experiments that are not new. Also returns the ids that the present ones have here."""
    result, local_ids = Imported(), {}
    by_lineage = {listed.lineage: number for number, listed in contents.experiments.items()}
    for stored in collection.find({}, ["lineage", "imported.lineage", "status"]):
        for lineage in (stored.get("lineage"), stored.get("imported", {}).get("lineage")):
            if (number := by_lineage.pop(str(lineage), None)) is not None:
                local_ids[number] = stored["_id"]
                result.present.append(number)
                if stored.get("status") != contents.experiments[number].status:
                    result.outdated.append(number)
    others = {number: listed.identity for number, listed in contents.experiments.items() if number not in local_ids}
    taken = known_identities(collection, filter(None, others.values()))
    # Duplicates within the archive are meant, also if an interrupted import has stored one of them.
    taken |= unindexed_identities(collection, but_for=set(local_ids.values()))
    result.duplicates = [number for number, identity in others.items() if identity in taken]
    return result, local_ids


def _renumbering(collection: MongoCollection, contents: Contents) -> Renumbering:
    """Reserves ids for the archive, once. A collection that has never had any gives it the ones that it has."""
    records, key = IMPORTS.beside(collection), IMPORTS.key(collection, contents.fingerprint)
    record = records.find_one(key)
    if record is None:
        reserved = {
            "experiment_offset": _reserve(collection, "experiment", [*contents.experiments, *contents.parents]),
            "batch_offset": _reserve(collection, "batch", contents.batches),
            "salt": secrets.token_hex(8),
        }
        first = {"$setOnInsert": {"format": _FORMAT, **IMPORTS.of(collection), **reserved}}
        record = records.find_one_and_update(key, first, upsert=True, return_document=ReturnDocument.AFTER)
        assert record is not None
    return Renumbering(record["experiment_offset"], record["batch_offset"], record["salt"])


def _reserve(collection: MongoCollection, counter: str, ids: Iterable[int]) -> int:
    """Makes room for these ids, and returns what to add to each."""
    bounds = [1, *ids]
    return reserve_ids(collection, counter, max(bounds) - min(bounds) + 1) - min(bounds)


@dataclass
class _Import:
    archive: ArchiveReader
    contents: Contents
    collection: MongoCollection
    renumbering: Renumbering
    new_ids: dict[int, int]  # by the ids in the archive
    present_ids: dict[int, int]
    _file_ids: dict[FileId, FileId] = field(default_factory=dict)

    def store_files(self) -> None:
        """Stores the files under new ids. One from the archive could take that of a file that is frozen later."""
        database = self.collection.database
        with self.archive.open(Member.CONTENTS) as stream:
            for entry in read_files(self.archive):
                blocks = blocks_of(stream, entry["length"])
                if entry["kind"] == "source":
                    content = b"".join(blocks)
                    put_source(database, entry["name"], content)
                    self._file_ids[entry["_id"]] = source_id(content)
                elif entry["is_shared"] or entry["run_id"] in self.new_ids:
                    put_chunks(database, self._derived(entry["_id"]), blocks, self._description(entry))
                for _ in blocks:
                    pass  # on to the next file

    def metrics(self) -> Iterator[tuple[Document, int]]:
        for part, size in read_metrics(self.archive):
            if part["run_id"] in self.new_ids:
                yield part | {"_id": self._derived(part["_id"]), "run_id": self.new_ids[part["run_id"]]}, size

    def experiments(self) -> Iterator[tuple[Document, int]]:
        for document, size in read_experiments(self.archive):
            number = document["_id"]
            if number not in self.new_ids:
                continue
            origin = {"collection": self.archive.collection, "id": number, "lineage": document["lineage"]}
            make_inert(document)
            self._renumber(document)
            for container, key in file_references(document):
                container[key] = self._file_ids.get(container[key]) or self._derived(container[key])
            for link in metric_links(document):
                if FileId.is_valid(link["id"]):
                    link["id"] = str(self._derived(link["id"]))
            yield document | {"_id": self.new_ids[number], "imported": origin}, size

    def _renumber(self, document: Document) -> None:
        """Gives it the new ids of its batch, of the batches that it comes after, and of its parent."""
        batch_offset, origin = self.renumbering.batch_offset, self.archive.collection
        if "batch_id" in document:
            document["batch_id"] += batch_offset
        if (old := parent_id(document, origin)) is not None:
            new = self.present_ids.get(old, old + self.renumbering.experiment_offset)
            document |= rehashed_follower(document, None, new)
            document["parent"]["id"] = new
        if batches := awaited_batches(document, origin):
            document["seml"]["after"]["batches"] = [batch + batch_offset for batch in batches]
            document["seml"]["after"].pop("collection", None)

    def _derived(self, old_id: object) -> FileId:
        """The id of a file or a metric that only this import owns."""
        return file_id_for(f"import/{self.renumbering.salt}/{old_id}".encode())

    def _description(self, entry: Document) -> Document:
        number = entry["run_id"]
        filename = (
            f"{entry['kind']}://{self.collection.name}/{number + self.renumbering.experiment_offset}/{entry['name']}"
        )
        details: Document = {name: entry[name] for name in ("contentType", "metadata") if name in entry}
        owner = {} if entry["is_shared"] else owner_tag(self.collection, self.contents.experiments[number].lineage)
        return {"filename": filename, **details, **owner}


def _insert(collection: MongoCollection, sized: Iterable[tuple[Document, int]]) -> set[object]:
    """Inserts the documents, and returns the ids of those that a unique index kept out."""
    refused: set[object] = set()
    for documents in chunks_of_bytes(sized, _BYTES_AT_ONCE):
        try:
            collection.insert_many(documents, ordered=False)
        except BulkWriteError as error:
            refused.update(documents[position]["_id"] for position in duplicates_in(error))
    return refused
