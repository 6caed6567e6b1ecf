"""Upgrades documents that seml wrote. Only a command that is about to change them anyway calls this."""

from seml_like.model.documents import Document
from seml_like.model.errors import SemlLikeError
from seml_like.model.seml_documents import upgraded_fields
from seml_like.model.transitions import Change
from seml_like.operations.freezing import code_version
from seml_like.store.adding import apply_with_identity
from seml_like.store.collections import prepare_collection
from seml_like.store.connection import Collection
from seml_like.store.experiments import both, chunks, find_ids
from seml_like.store.flights import BY_SEML, IN_FLIGHT_QUERY
from seml_like.sweep.identity import IDENTITY_FIELDS, stored_identity


def adopt(collection: Collection, query: Document, limit: int = 0, in_flight_too: bool = False) -> None:
    ids = find_ids(collection, both(query, BY_SEML, {} if in_flight_too else {"$nor": [IN_FLIGHT_QUERY]}), limit)
    if ids:
        prepare_collection(collection)
    fields = dict.fromkeys(("status", "seml", "slurm", *IDENTITY_FIELDS), 1)
    for chunk in chunks(ids):
        for document in list(collection.find({"_id": {"$in": chunk}, **BY_SEML}, fields)):
            if "config" not in document or not {"executable", "working_dir"} <= set(document.get("seml", ())):
                raise SemlLikeError(f"Experiment {document['_id']} names no script, so it cannot run. Add it anew.")
            sources = document["seml"].get("source_files")
            upgrade = upgraded_fields(document, code_version(sources) if sources else None)
            expect = {"_id": document["_id"], "status": document["status"], **BY_SEML}
            apply_with_identity(collection, Change(expect, upgrade), stored_identity(document))
