"""Names shared by everything that reads or writes an experiment's document (docs/stored-format.md)."""

import os
from datetime import datetime, timedelta
from typing import Any

from seml_like.model.states import State, read_state

# Stored fields. It goes no further than the code that reads it into a type.
Document = dict[str, Any]
# A user's parameters, of which we know no more than that they have names.
Config = dict[str, Any]
# What goes to another program as a JSON object.
Json = dict[str, Any]

SCHEMA = 1
_EPOCH = datetime(1970, 1, 1)

# `{BLOB_KEY: GridFS id}` stands in for a value whose JSON is too large, or too deep, for a document.
BLOB_KEY = "seml_like/blob"

# Each attempt takes about 1 KiB of the document for good, so there are limits to launching it and to requeues.
MOST_ATTEMPTS, MOST_RUNS_OF_A_LAUNCH = 3000, 1000

# The `state` of an attempt whose task the scheduler has queued again.
REQUEUED = "REQUEUED"
LOCAL = "local"
# The working directory of an imported experiment. Nothing can exist under it, and `update-working-dir` replaces it.
NOWHERE = "/dev/null/imported"

# What `sources_on_record` reads, besides the status and the last attempt.
SOURCE_FIELDS = ("seml.source_files", "earlier_source_files", "experiment.sources")


def to_date(seconds: float) -> datetime:
    """A time since the epoch, in the form that pymongo stores and returns: UTC with no zone."""
    return _EPOCH + timedelta(seconds=seconds)


def to_seconds(date: datetime) -> float:
    return (date - _EPOCH).total_seconds()


def sources_on_record(document: Document) -> list[list[Any]]:
    """The source files that it ran last, or will run if STAGED. Without frozen code, those that Sacred stored."""
    frozen = document.get("seml", {}).get("source_files")
    if read_state(document.get("status")) is not State.STAGED:
        last_attempt = (document.get("attempts") or [{}])[-1]
        frozen = last_attempt.get("source_files", document.get("earlier_source_files", frozen))
    by_sacred = [pair for pair in document.get("experiment", {}).get("sources", ()) if not isinstance(pair[1], str)]
    return list(frozen or by_sacred)


def new_lineage() -> str:
    return os.urandom(8).hex()
