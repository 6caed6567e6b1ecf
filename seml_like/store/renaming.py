"""Gives a collection another name, with all that the database holds for it."""

from pymongo import UpdateOne

from seml_like.model.change import Change
from seml_like.model.documents import Document
from seml_like.store.collections import collection_names, metrics_of
from seml_like.store.connection.connect import MongoCollection
from seml_like.store.experiments import apply_all
from seml_like.store.orphans import uploaded_for
from seml_like.store.records import ALL_RECORDS, BATCHES, RecordKind
from seml_like.sweep.identity import rehashed_follower
from seml_like.util.chunks import chunks

_AWAITED = "seml.after.collection"


def is_name_taken(old: MongoCollection, new: MongoCollection) -> bool:
    """Whether the new name is in use. Metrics under it alone are what an interrupted rename has left."""
    have_metrics = all(metrics_of(each).find_one({}, ["_id"]) for each in (old, new))
    return have_metrics or new.name in new.database.list_collection_names()


def rename_collection(old: MongoCollection, new: MongoCollection) -> None:
    """Renames the collection itself last, so that this can be done again after a kill."""
    database = old.database
    _move_files(old, new)
    for name in collection_names(database):
        _rehash_followers(database[name], old.name, new.name)
    for name in (*collection_names(database), BATCHES.name):
        database[name].update_many({_AWAITED: old.name}, {"$set": {_AWAITED: new.name}})
    for records in ALL_RECORDS:
        _move_records(records, old, new)
    if metrics_of(old).find_one({}, ["_id"]):
        metrics_of(old).rename(metrics_of(new).name, dropTarget=True)
    metrics_of(old).drop()
    old.rename(new.name)


def _rehash_followers(collection: MongoCollection, old_name: str, new_name: str) -> None:
    """Renews the identities that name the parent's collection, or `add` would take those followers for new."""
    query = {_AWAITED: old_name, "parent.id": {"$type": "number"}}
    followers = collection.find(query, ["config", "config_hash", "identity", "parent.id", "seml"])
    hashes = ((stored["_id"], rehashed_follower(stored, new_name, stored["parent"]["id"])) for stored in followers)
    apply_all(collection, (Change({"_id": number}, dict(fields)) for number, fields in hashes if fields))


def _move_files(old: MongoCollection, new: MongoCollection) -> None:
    def moved(file: Document) -> UpdateOne:
        kind, _, rest = file["filename"].partition("://")
        fields = {"filename": f"{kind}://{new.name}{rest.removeprefix(old.name)}"}
        if "seml_like" in file:
            fields["seml_like.collection"] = new.name
        return UpdateOne({"_id": file["_id"]}, {"$set": fields})

    files = old.database["fs.files"]
    # The files of a collection `a/b` have names that begin as those of `a` do.
    ours = uploaded_for(old.name) | {"seml_like.collection": {"$in": [None, old.name]}}
    for chunk in chunks(map(moved, files.find(ours, ["filename", "seml_like"]))):
        files.bulk_write(chunk)


def _move_records(records: RecordKind, old: MongoCollection, new: MongoCollection) -> None:
    stored = records.beside(old)
    if not records.has_owner_in_id and not records.owner.startswith("_id"):
        stored.update_many(records.of(old), {"$set": records.of(new)})
        return
    for record in stored.find(records.of(old)):
        old_id = record["_id"]
        parent, _, name = records.owner.rpartition(".")
        record |= {parent: record[parent] | {name: new.name}} if parent else {name: new.name}
        if records.has_owner_in_id:
            record["_id"] = new.name + old_id.removeprefix(old.name)
        stored.replace_one({"_id": record["_id"]}, record, upsert=True)
        if record["_id"] != old_id:
            stored.delete_one({"_id": old_id})
