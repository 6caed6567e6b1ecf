"""Files in GridFS that nothing refers to any more. In any doubt a file stays."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import cast

from bson import ObjectId

from seml_like.model.documents import Document, to_date
from seml_like.store.connection.connect import Database, MongoCollection
from seml_like.store.experiments import server_time
from seml_like.store.files import FileId
from seml_like.store.queries import all_of
from seml_like.util.chunks import chunks

# A file is uploaded before the document that refers to it is written.
_YOUNGEST_SECONDS = 3600
# What we, seml and Sacred upload. People keep data sets of their own in GridFS too.
_OF_AN_EXPERIMENT: Document = {
    "$or": [
        {"metadata.type": {"$in": ["source", "source_file"]}},
        {"filename": {"$regex": r"^(artifact|value|file)://|^/.*\.py$"}},
    ]
}
_REFERS_TO_NO_FILE = re.compile(r"fs\.(files|chunks)|system\..*|metrics|.*\.metrics")
# In raw BSON, whatever may be an ObjectId, or one as text. No list of fields could cover other tools and versions.
_OBJECT_ID = re.compile(rb"\x07(?=[^\0]{0,4096}\0(.{12}))", re.DOTALL)
_ID_AS_TEXT = re.compile(rb"\x19\0\0\0([0-9a-f]{24})\0")


@dataclass(frozen=True)
class Orphans:
    sizes: dict[FileId, int]
    cutoff: datetime  # a file that has been uploaded again since this date is in use after all


def find_orphans(database: Database, query: Document) -> Orphans:
    """Among the entries of `fs.files` that match, those that no document of any collection refers to."""
    cutoff = to_date(server_time(database["fs.files"]) - _YOUNGEST_SECONDS)
    old = all_of(query, _OF_AN_EXPERIMENT, {"uploadDate": {"$lt": cutoff}, "_id": {"$type": "objectId"}})
    files = {
        found["_id"].binary: found for found in database["fs.files"].find(old, ["length", "filename", "seml_like"])
    }
    collections = [
        database[name] for name in database.list_collection_names() if not _REFERS_TO_NO_FILE.fullmatch(name)
    ]
    for collection in collections:
        for mentioned in _mentions(collection) if files else ():
            for key in mentioned & files.keys():
                del files[key]
            if not files:
                break
    resources = {path for collection in collections if files for path in _resource_paths(collection)}
    unlisted = [found for found in files.values() if found.get("filename") not in resources]
    lineages_of = cache(lambda name: set(map(str, database[name].distinct("lineage"))))
    sizes = {found["_id"]: found.get("length", 0) for found in unlisted if not _is_kept_artifact(found, lineages_of)}
    return Orphans(sizes, cutoff)


def _is_kept_artifact(file: Document, lineages_of: Callable[[str], set[str]]) -> bool:
    """Whether it is an artifact of a present lineage, which can have more than its document lists."""
    owner = file.get("seml_like")
    is_artifact = str(file.get("filename")).startswith("artifact://")
    return bool(owner and is_artifact and owner["lineage"] in lineages_of(owner["collection"]))


def files_used_by(collection: MongoCollection) -> set[FileId]:
    """The stored files that its documents refer to."""
    ids = {ObjectId(key) for mentioned in _mentions(collection) for key in mentioned}
    files = collection.database["fs.files"]
    return set().union(*(files.distinct("_id", {"_id": {"$in": chunk}}) for chunk in chunks(ids, 10_000)))


def uploaded_for(name: str) -> Document:
    """The query for the files that were stored for one collection. Our frozen sources belong to none."""
    return {"filename": {"$regex": f"^(artifact|value|file)://{re.escape(name)}/"}}


def _mentions(collection: MongoCollection) -> Iterator[set[bytes]]:
    with collection.find_raw_batches({}) as batches:
        for raw in cast(Iterator[bytes], batches):
            yield {*_OBJECT_ID.findall(raw), *(bytes.fromhex(text.decode()) for text in _ID_AS_TEXT.findall(raw))}


def _resource_paths(collection: MongoCollection) -> Iterator[str]:
    """The names of the files that Sacred refers to as resources, in pairs of path and MD5."""
    for entry in collection.distinct("resources"):
        if isinstance(entry, list) and entry and isinstance(entry[0], str):
            yield entry[0]


def delete_orphans(database: Database, orphans: Orphans) -> int:
    """How many were still orphans."""
    files, deleted = database["fs.files"], 0
    for ids in chunks(orphans.sizes):
        deleted += files.delete_many({"_id": {"$in": ids}, "uploadDate": {"$lt": orphans.cutoff}}).deleted_count
        gone = list(set(ids) - set(files.distinct("_id", {"_id": {"$in": ids}})))
        # An `add` may be uploading the same content again at this moment. Its chunks have a fresh date.
        stale = {"files_id": {"$in": gone}, "uploadDate": {"$not": {"$gte": orphans.cutoff}}}
        database["fs.chunks"].delete_many(stale)
    return deleted


def delete_if_orphaned(database: Database, file_ids: Iterable[FileId]) -> None:
    for ids in chunks(file_ids, 200_000):
        delete_orphans(database, find_orphans(database, {"_id": {"$in": ids}}))
