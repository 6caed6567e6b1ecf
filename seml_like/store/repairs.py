"""Writes the repairs of a damaged document back, so that conditional writes and the server's counts work on it."""

import time
from collections.abc import Iterator

from pymongo.errors import OperationFailure

from seml_like.legacy.documents import in_present_form, is_by_seml
from seml_like.model.documents import Document, to_date
from seml_like.model.problems import Repaired
from seml_like.model.repairs import CHECKED_FIELDS, Repair, repair
from seml_like.model.selection import Selection
from seml_like.store.connection.connect import MongoCollection
from seml_like.store.connection.outages import is_about_the_record, is_unauthorized
from seml_like.store.queries import as_query

_WARNING_SECONDS = 86400
_MOST_SET_ASIDE = 50
_LARGE_FIELDS = ("seml.source_files", "experiment.sources", "fail_trace", "attempts.source_files")
_UNCHECKED_FIELDS = ("config", "config_unresolved", "result", "info", "meta", "captured_out", "artifacts", "resources")
_LIGHT = dict.fromkeys((*_LARGE_FIELDS, *_UNCHECKED_FIELDS, "attempts.exit.output", "attempts.exit.stack"), 0)


def checked(stored: Document, whole: bool = False) -> Repair:
    """As `repair`, for a document that may be seml's. Every read of an experiment's state comes through here."""
    return repair(in_present_form(stored), whole and not is_by_seml(stored))


def repaired(collection: MongoCollection, stored: Document) -> Document:
    """The document as `repair` leaves it. If it had flaws, the one in the database is repaired too."""
    result = checked(stored)
    if result.flaws:
        _write_back(collection, stored["_id"])
    return result.document


def repair_matching(collection: MongoCollection, query: Document) -> None:
    """Repairs the matching documents, with all their attempts."""
    for stored in collection.find(query, _LIGHT):
        if checked(stored, whole=True).flaws:
            _write_back(collection, stored["_id"])


def repair_experiments(collection: MongoCollection, selection: Selection) -> None:
    """Repairs the selected experiments, with all their attempts and what they ask for."""
    repair_matching(collection, as_query(selection))


def _write_back(collection: MongoCollection, experiment_id: int) -> None:
    """Stores the repairs, unless the document is seml's or the user may only read."""
    stored = collection.find_one({"_id": experiment_id}, ["schema", "repairs", *CHECKED_FIELDS]) or {}
    result = checked(stored, whole=True)
    if not result.flaws or stored.keys().isdisjoint(("schema", "token", "attempts")):
        return
    changed = {path.partition(".")[0] for path in result.flaws}
    unchanged = {name: {"$eq": stored[name]} if name in stored else {"$exists": False} for name in changed}
    unchanged |= {name: {"$eq": stored.get(name)} for name in {"status", "token"} - changed}
    now = to_date(time.time())
    earlier = stored["repairs"] if isinstance(stored.get("repairs"), list) else []
    repairs = [{"field": path, "found": value, "time": now} for path, value in result.flaws.items()]
    update = {
        "$set": {name: result.document[name] for name in changed & result.document.keys()}
        | {"repairs": (earlier + repairs[:_MOST_SET_ASIDE])[-_MOST_SET_ASIDE:]},
        "$unset": dict.fromkeys(changed - result.document.keys(), ""),
    }
    operators = {operator: fields for operator, fields in update.items() if fields}
    try:
        collection.update_one({"_id": experiment_id, **unchanged}, operators)
    except OperationFailure as error:
        if not (is_unauthorized(error) or is_about_the_record(error)):
            raise


def recently_repaired(collection: MongoCollection) -> Iterator[Repaired]:
    """The documents that were repaired within the last day."""
    recent = {"repairs.time": {"$gt": to_date(time.time() - _WARNING_SECONDS)}}
    for stored in collection.find(recent, ["repairs.field"]):
        entries = stored["repairs"] if isinstance(stored["repairs"], list) else []
        yield Repaired(stored["_id"], tuple(dict.fromkeys(str(entry.get("field")) for entry in entries)))
