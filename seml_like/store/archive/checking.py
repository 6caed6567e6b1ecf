"""Reads a whole archive before any of it is stored, and refuses what an export would not have written."""

import hashlib
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from bson import ObjectId

from seml_like.legacy.upgrade import stored_identity
from seml_like.model.documents import SCHEMA, Document
from seml_like.model.portable import awaited_batches, make_portable, parent_id
from seml_like.model.states import IN_FLIGHT, read_state
from seml_like.schedulers.registry import BACKENDS
from seml_like.store.archive.format import ArchiveError, ArchiveReader, Member, blocks_of
from seml_like.store.archive.references import file_references
from seml_like.store.repairs import checked
from seml_like.util.shapes import Check, having, is_count, is_flag, is_mapping, is_text, list_of, or_null

MOST_EXPERIMENTS = 1_000_000
MOST_FILES = 5_000_000
LARGEST_ID = 10**9
# A source is held in memory, as its id is the hash of its content.
MOST_SOURCE_BYTES = 2**27

_Shape = dict[str, Check]


def _is_id(value: object) -> bool:
    return isinstance(value, int) and is_count(value) and value <= LARGEST_ID


def _is_object_id(value: object) -> bool:
    return isinstance(value, ObjectId)


def _is_word(value: object) -> bool:
    """Whether it can become part of a folder's name."""
    return isinstance(value, str) and re.fullmatch(r"\w{1,64}", value, re.ASCII) is not None


def _is_short_text(value: object) -> bool:
    return isinstance(value, str) and len(value) <= 4096


def _is_source_file(pair: object) -> bool:
    return isinstance(pair, list) and len(pair) == 2 and is_text(pair[0]) and "\0" not in pair[0]


def _is_list(value: object) -> bool:
    return isinstance(value, list)


_SOURCE_FILES = or_null(list_of(_is_source_file))
_PROGRAM: _Shape = {
    "source_files": _SOURCE_FILES,
    "after": or_null(having({"batches": list_of(_is_id), "collection": or_null(is_text)}, "batches")),
    "early_stopping": or_null(having({"group": _is_word})),
    **dict.fromkeys(("name", "description", "cluster", "packages"), or_null(is_text)),
}
_ATTEMPT: _Shape = {
    "lineage": _is_word,
    "scheduler": lambda name: name in BACKENDS,
    "source_files": _SOURCE_FILES,
}
# Beyond what `repair` sees to.
_EXPERIMENT: _Shape = {
    **dict.fromkeys(("_id", "batch_id"), _is_id),
    **dict.fromkeys(("identity", "lineage"), _is_word),
    "schema": is_count,
    **dict.fromkeys(("config", "config_unresolved", "meta"), or_null(is_mapping)),
    "seml": having(_PROGRAM),
    "attempts": list_of(having(_ATTEMPT)),
    "parent": having({"id": _is_id, "config": or_null(is_mapping), "lineage": or_null(_is_word)}, "id"),
    **dict.fromkeys(("tags", "filled_defaults"), list_of(is_text)),
    "earlier_results": list_of(is_mapping),
    "earlier_source_files": _SOURCE_FILES,
    "experiment": having({"sources": _SOURCE_FILES}),
    "artifacts": list_of(having({"name": is_text})),
}
_METRIC: _Shape = {
    "_id": _is_object_id,
    "run_id": _is_id,
    "name": _is_short_text,
    "lineage": _is_word,
    **dict.fromkeys(("part", "offset", "count", "bytes"), is_count),
    "attempt": lambda attempt: is_count(attempt) or (type(attempt) is float and attempt % 1 == 0.5),
    **dict.fromkeys(("steps", "values", "timestamps"), _is_list),
}
_FILE: _Shape = {
    "_id": _is_object_id,
    "kind": lambda kind: kind in ("source", "artifact", "value"),
    "name": _is_short_text,
    "length": is_count,
}
_OWNED_FILE: _Shape = _FILE | {"run_id": _is_id, "is_shared": is_flag}


class Listed(NamedTuple):
    """What an import must know of an experiment to decide whether it is new."""

    lineage: str
    identity: str | None  # None in a forced duplicate, and in a follower, whose identity goes by its parent's id
    status: str


@dataclass(frozen=True)
class Contents:
    experiments: dict[int, Listed]
    parents: set[int]  # that its experiments follow, in it or not
    batches: set[int]  # also those that its experiments wait for
    fingerprint: str  # the same for archives of the same experiments


def check_archive(archive: ArchiveReader) -> Contents:
    """Lists what the archive holds, or raises `ArchiveError` unless all of it can be stored."""
    experiments: dict[int, Listed] = {}
    parents, batches = set[int](), set[int]()
    fingerprint = hashlib.sha256()
    for document, _ in read_experiments(archive):
        number = document["_id"]
        if number in experiments:
            raise ArchiveError(f"it has experiment {number} twice")
        if len(experiments) == MOST_EXPERIMENTS:
            raise ArchiveError(f"it has more than {MOST_EXPERIMENTS:,} experiments. Export them in parts")
        _check_depth(document)
        lineage, batch_id = document["lineage"], document.get("batch_id")
        awaited, parent = awaited_batches(document, archive.collection), parent_id(document, archive.collection)
        identity = _identity_of(document) if parent is None else None
        experiments[number] = Listed(lineage, identity, sys.intern(document["status"][:80]))
        parents.update([] if parent is None else [parent])
        batches.update(awaited, [] if batch_id is None else [batch_id])
        fingerprint.update(f"{number} {lineage} {batch_id} {awaited} {parent}\n".encode())
    if len({listed.lineage for listed in experiments.values()}) < len(experiments):
        raise ArchiveError("two of its experiments have the same lineage")
    for part, _ in read_metrics(archive):
        _check_owner(part, experiments, Member.METRICS)
        _check_depth(part)
    _check_files(archive, experiments)
    return Contents(experiments, parents, batches, fingerprint.hexdigest()[:32])


def read_experiments(archive: ArchiveReader) -> Iterator[tuple[Document, int]]:
    """The documents, checked and made portable, each with its size."""
    for stored, size in archive.documents(Member.EXPERIMENTS):
        result = checked(stored)
        check_experiment(result.document)
        # An export has repaired it, and a repair could make it outgrow the database's limit.
        if result.flaws:
            raise ArchiveError(f"experiment {stored['_id']} has a damaged field, {next(iter(result.flaws))!a}")
        make_portable(result.document)
        yield result.document, size


def check_experiment(document: Document) -> None:
    """Checks a repaired document."""
    what = f"experiment {document['_id']}" if _is_id(document.get("_id")) else "an experiment"
    _check_fields(document, _EXPERIMENT, what, "_id", "lineage")
    if document.get("schema", SCHEMA) > SCHEMA:
        raise ArchiveError(f"a newer seml-like has written {what}. Upgrade to read it")
    if read_state(document["status"]) in IN_FLIGHT:
        raise ArchiveError(f"{what} is said to be in flight, and `export` leaves those out")


def read_metrics(archive: ArchiveReader) -> Iterator[tuple[Document, int]]:
    for part, size in archive.documents(Member.METRICS):
        _check_fields(part, _METRIC, "a metric", *_METRIC)
        yield part, size


def read_files(archive: ArchiveReader) -> Iterator[Document]:
    for entry, _ in archive.documents(Member.FILES):
        is_source = entry.get("kind") == "source"
        shape = _FILE if is_source else _OWNED_FILE
        _check_fields(entry, shape, "a file", *shape)
        if is_source and entry["length"] > MOST_SOURCE_BYTES:
            raise ArchiveError(f"its source file {entry['name']!a} has more than {MOST_SOURCE_BYTES // 2**20} MiB")
        yield entry


def _check_files(archive: ArchiveReader, experiments: dict[int, Listed]) -> None:
    ids: set[bytes] = set()
    length = 0
    for entry in read_files(archive):
        if entry["_id"].binary in ids or len(ids) == MOST_FILES:
            raise ArchiveError(f"it lists a file twice, or more than {MOST_FILES:,} files")
        ids.add(entry["_id"].binary)
        if entry["kind"] != "source":
            _check_owner(entry, experiments, Member.FILES)
        _check_depth(entry)
        length += entry["length"]
    if length != archive.size_of(Member.CONTENTS):
        raise ArchiveError(f"{Member.FILES.value} does not describe {Member.CONTENTS.value}")
    with archive.open(Member.CONTENTS) as stream:
        for _ in blocks_of(stream, length):
            pass  # reading compares the checksum


def _check_fields(document: Document, fields: _Shape, what: str, *required: str) -> None:
    for name in document:
        if name.startswith("$") or "." in name:
            raise ArchiveError(f"{what} has a field that MongoDB would misread, {name[:80]!a}")
    for name, is_sound in fields.items():
        if not (is_sound(document[name]) if name in document else name not in required):
            raise ArchiveError(f"{what} has a missing or damaged field, {name!a}")


def _check_owner(document: Document, experiments: dict[int, Listed], member: Member) -> None:
    if document["run_id"] not in experiments:
        raise ArchiveError(f"{member.value} names experiment {document['run_id']}, which it does not have")


def _check_depth(document: Document) -> None:
    for _ in file_references(document):
        pass


def _identity_of(document: Document) -> str | None:
    if "schema" in document or document.get("config") is None:
        return document.get("identity")
    try:
        return stored_identity(document)
    except (TypeError, ValueError) as error:
        raise ArchiveError(f"experiment {document['_id']} has a damaged config") from error
