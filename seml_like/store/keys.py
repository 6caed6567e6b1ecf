"""The records of `add --key`. The first `add` reserves ids under the key, so every repeat stages the same ones."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from pymongo.errors import DuplicateKeyError

from seml_like.model.documents import Document
from seml_like.store.connection.connect import MongoCollection
from seml_like.store.records import KEYS, refuse_newer
from seml_like.util.text import runs_of

FORMAT = 1


class Reservation(NamedTuple):
    """What the first `add` with a key set out to store."""

    fingerprint: str  # of its sweep
    batch_id: int | None  # None if nothing was new
    size: int  # of the sweep, with its duplicates
    positions: Sequence[int]  # in the sweep, of the experiments that were new
    ids: Sequence[int]  # one for each of those. Once it is finished, only the ones that were stored.
    is_forced: bool
    is_finished: bool = False


def load_reservation(collection: MongoCollection, key: str) -> Reservation | None:
    stored = KEYS.beside(collection).find_one(_record_of(collection, key))
    if stored is None:
        return None
    refuse_newer(stored, FORMAT, "this key")
    return Reservation(
        fingerprint=stored["fingerprint"],
        batch_id=stored["batch_id"],
        size=stored["size"],
        positions=_numbers(stored["positions"]),
        ids=_numbers(stored["ids"]),
        is_forced=stored["forced"],
        is_finished=stored["finished"],
    )


def reserve(collection: MongoCollection, key: str, wanted: Reservation) -> Reservation:
    """Returns the reservation that holds: this one, unless another `add` was first."""
    record = {
        **_record_of(collection, key),
        "collection": collection.name,
        "format": FORMAT,
        "key": key,
        "fingerprint": wanted.fingerprint,
        "batch_id": wanted.batch_id,
        "size": wanted.size,
        "positions": runs_of(wanted.positions),
        "ids": runs_of(wanted.ids),
        "forced": wanted.is_forced,
        "finished": wanted.is_finished,
    }
    with suppress(DuplicateKeyError):
        KEYS.beside(collection).insert_one(record)
    return load_reservation(collection, key) or wanted


def finish(collection: MongoCollection, key: str, ids: Sequence[int]) -> bool:
    """Notes which experiments the key stands for. Returns False if another `add` has just done so."""
    unfinished = _record_of(collection, key) | {"finished": False}
    change = {"$set": {"finished": True, "ids": runs_of(ids)}}
    return KEYS.beside(collection).update_one(unfinished, change).matched_count == 1


def _record_of(collection: MongoCollection, key: str) -> Document:
    return KEYS.key(collection, hashlib.sha256(key.encode()).hexdigest())


def _numbers(runs: Sequence[Sequence[int]]) -> list[int]:
    return [number for first, last in runs for number in range(first, last + 1)]
