"""Which code experiments are frozen with, what their attempts inherit, and the results that `rerun` has replaced."""

import io
import json
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from seml_like.model.documents import BLOB_KEY
from seml_like.model.parent import Parent
from seml_like.model.provenance import RESUME_FIELDS, CodeHistory
from seml_like.model.request import SourceFiles
from seml_like.model.states import State
from seml_like.store.connection.connect import Database, MongoCollection
from seml_like.store.experiments import find_by_ids

# So many earlier results of this size fit beside everything else in a document. The others go to files.
_INLINE_RESULTS, _INLINE_RESULT_BYTES = 50, 16 * 2**10


class Frozen(NamedTuple):
    """One version of a project's files, and the experiments that have it."""

    ids: list[int]
    working_dir: str
    files: SourceFiles


class EarlierResult(NamedTuple):
    attempt: int | None  # None where seml ran it
    code: str | None
    commit: str | None
    result: object  # as stored


class Provenance(NamedTuple):
    """What an experiment's result rests on, besides its config and present code."""

    resumed_from: int | None = None  # the attempt with other code whose checkpoint it was given
    earlier_results: Sequence[EarlierResult] = ()
    parent: Parent | None = None
    parent_has_changed: bool = False  # it has been reset or rerun since this was launched
    parent_is_missing: bool = False  # it has been deleted, or was not imported


def load_provenance(collection: MongoCollection, experiment_id: int) -> Provenance:
    # `status` reads from this module, and must start fast.
    from seml_like.store.followers import lineages_of_parents, parent_name
    from seml_like.store.reading import resolve_blob

    fields = [*RESUME_FIELDS, "token", "earlier_results", "parent", "seml.after"]
    stored = collection.find_one({"_id": experiment_id}, fields) or {}
    database, parent = collection.database, Parent.read(stored.get("parent"))
    earlier = [
        EarlierResult(old.get("attempt"), old.get("code"), old.get("commit"), resolve_blob(database, old.get("result")))
        for old in stored.get("earlier_results", ())
        if old.get("lineage") != stored.get("lineage")  # or else that `rerun` came to nothing
    ]
    lineages = lineages_of_parents(collection, [parent_name(stored)] if parent else [])
    has_changed = bool(parent and "token" in stored and lineages and parent.lineage not in lineages.values())
    return Provenance(
        CodeHistory.read(stored).resumed_from, earlier, parent, has_changed, bool(parent and not lineages)
    )


def load_frozen(collection: MongoCollection, ids: Iterable[int]) -> Iterator[Frozen]:
    """The versions that these experiments have, the latest experiment's first. Each list of files is read once."""
    versions: dict[tuple[str, str], list[int]] = {}
    is_frozen = {name: {"$type": "string"} for name in ("seml.code", "seml.working_dir")}
    for stored in find_by_ids(collection, ids, list(is_frozen), is_frozen):
        versions.setdefault((stored["seml"]["working_dir"], stored["seml"]["code"]), []).append(stored["_id"])
    for (working_dir, _), its_ids in sorted(versions.items(), key=lambda version: -max(version[1])):
        stored = collection.find_one({"_id": its_ids[0]}, ["seml.source_files"]) or {}
        yield Frozen(sorted(its_ids), working_dir, stored.get("seml", {}).get("source_files") or ())


def stored_by_content(database: Database, file_ids: Sequence[object]) -> set[object]:
    """Those of the sources whose id is the hash of their content. seml drew its ids at random."""
    return set(database["fs.files"].distinct("_id", {"_id": {"$in": list(file_ids)}, "metadata.type": "source"}))


def ran_other_code(collection: MongoCollection, ids: Iterable[int], code: str | None) -> dict[int, CodeHistory]:
    """The experiments that have an attempt with other code than this."""
    others = find_by_ids(collection, ids, RESUME_FIELDS, {"attempts": {"$elemMatch": {"code": {"$ne": code}}}})
    return {stored["_id"]: CodeHistory.read(stored) for stored in others}


def keep_results(collection: MongoCollection, ids: Sequence[int]) -> None:
    """Copies the result of each COMPLETED experiment to its `earlier_results`. Doing it twice adds nothing."""
    fields = ["lineage", "result", "stop_time", "seml.code", "git.commit", "attempts.number", "earlier_results.lineage"]
    for stored in collection.find({"_id": {"$in": list(ids)}, "status": State.COMPLETED.value}, fields):
        lineage = stored.get("lineage")
        room = _INLINE_RESULT_BYTES if len(stored.get("earlier_results", ())) < _INLINE_RESULTS else 0
        earlier = {
            "lineage": lineage,
            "attempt": len(stored.get("attempts", ())) or None,
            "code": stored.get("seml", {}).get("code"),
            "commit": (stored.get("git") or {}).get("commit"),
            "stop_time": stored.get("stop_time"),
            "result": _outliving_a_reset(collection, stored["_id"], stored.get("result"), room),
        }
        not_yet = {"earlier_results": {"$not": {"$elemMatch": {"lineage": lineage}}}}
        collection.update_one(
            {"_id": stored["_id"], "lineage": lineage, **not_yet}, {"$push": {"earlier_results": earlier}}
        )


def _outliving_a_reset(collection: MongoCollection, experiment_id: int, result: object, room: int) -> object:
    """The result if it fits in `room` bytes, or else a reference to a file that belongs to no lineage."""
    from seml_like.store.files import file_id_for, put_file  # GridFS is slow to import, and `status` reads from here

    if isinstance(result, dict) and BLOB_KEY in result:
        collection.database["fs.files"].update_one({"_id": result[BLOB_KEY]}, {"$unset": {"seml_like": ""}})
        return result
    text = json.dumps(result, default=str).encode()
    if len(text) <= room:
        return result
    file_id, name = file_id_for(b"result\0" + text), f"value://{collection.name}/{experiment_id}/earlier"
    put_file(collection.database, file_id, io.BytesIO(text), {"filename": name})
    return {BLOB_KEY: file_id}
