"""The JSON object that tells of one final outcome (docs/requests.md)."""

import hashlib
import json
import math
from collections.abc import Mapping
from datetime import datetime
from typing import Any, NamedTuple

from seml_like.journal.folder import experiment_folder
from seml_like.model.errors import DatabaseError
from seml_like.model.states import read_state
from seml_like.store.connection.connect import MongoCollection
from seml_like.store.outcomes import Stamp, load_content
from seml_like.store.reading import resolve_blob
from seml_like.values.decode import decode

FORMAT = 1


class Final(NamedTuple):
    """An experiment to which nothing more will happen unaided."""

    id: int
    stamp: Stamp
    cause: str | None
    detail: str | None = None  # where it has no outcome that tells

    @property
    def event_id(self) -> str:
        """An id that no other outcome has, in any collection or database, since the lineage is random."""
        return hashlib.sha256(json.dumps([self.id, *self.stamp], default=str).encode()).hexdigest()[:32]


def read_event(collection: MongoCollection, final: Final) -> bytes | None:
    """The event as JSON, or None if it is no longer due."""
    content = load_content(collection, final.id, final.stamp)
    if content is None:
        return None
    output_dir, lineage = content.output_dir, final.stamp.lineage
    event = {
        "format": FORMAT,
        "event_id": final.event_id,
        "collection": collection.name,
        "id": final.id,
        "batch_id": content.batch_id,
        "key": content.key,
        "state": read_state(final.stamp.status),
        "cause": final.cause,
        "detail": final.detail or content.detail,
        "attempts": final.stamp.attempts,
        "stop_time": content.stop_time,
        "config": _value(collection, content.config),
        "result": _value(collection, content.result),
        "folder": experiment_folder(output_dir, collection.name, final.id, lineage) if output_dir and lineage else None,
        "output_file": content.output_file,
    }
    return json.dumps(as_strict_json(event), allow_nan=False).encode()


def as_strict_json(value: Any) -> Any:
    """What any language can read: arrays and tables become lists and objects, NaN null, and other types text."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, str | int | None):
        return value
    if isinstance(value, Mapping):
        return {str(key): as_strict_json(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return list(map(as_strict_json, value))
    if isinstance(value, datetime):
        return value.isoformat() + ("Z" if value.tzinfo is None else "")
    if hasattr(value, "to_dict"):  # of pandas
        return as_strict_json(value.to_dict())
    plain = value.tolist() if hasattr(value, "tolist") else value  # of NumPy
    return str(value) if type(plain) is type(value) else as_strict_json(plain)


def _value(collection: MongoCollection, stored: Any) -> Any:
    """One that cannot be decoded goes as it is stored, since the outcome must be told all the same."""
    try:
        return as_strict_json(decode(resolve_blob(collection.database, stored)))
    except (DatabaseError, ValueError, TypeError, RecursionError):
        return stored
