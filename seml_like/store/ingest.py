"""Moves journals into MongoDB. Anyone may do so at any time, also at once: each step is a conditional write."""

import logging
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from bson.errors import BSONError
from pymongo.errors import BulkWriteError, OperationFailure, WriteError

from seml_like.journal.claims import COMPLETED
from seml_like.journal.folder import FORMAT, Journal, RunFolder
from seml_like.journal.stream import Event, read_events
from seml_like.model import news, transitions
from seml_like.model.documents import Document, last_attempt, to_date, to_seconds
from seml_like.model.errors import SemlLikeError
from seml_like.model.evidence import Phase, Sighting
from seml_like.model.states import IN_FLIGHT, Cause, State
from seml_like.model.transitions import attempt_fields, unless_news
from seml_like.model.verdict import requeue_outcome
from seml_like.store.attachments import attach
from seml_like.store.connection import Collection
from seml_like.store.experiments import apply, read_state_of, read_states
from seml_like.store.files import delete_files_of
from seml_like.store.metrics import delete_metrics, store_points

_SLICE_BYTES = 2**20
_LARGEST_POINT_BYTES = 2**18
# The journal of an attempt that died without an exit record is kept this long, in case it was not dead.
_KEEP_SECONDS = 7 * 86400
_UNAUTHORIZED = 13

_log = logging.getLogger(__name__)


@dataclass
class Unread:
    """What could not be stored. Nothing may be concluded from the silence of these journals."""

    ids: set[int] = field(default_factory=set)
    folders: set[str] = field(default_factory=set)
    problems: list[str] = field(default_factory=list)


def catch_up(collection: Collection, folders: Iterable[str] | None = None) -> Unread:
    """Stores what is new in every journal of the collection, or of these run folders."""
    unread = Unread()
    for path in collection.distinct("folder") if folders is None else folders:
        folder = RunFolder(Path(path))
        try:
            _catch_up_folder(collection, folder, unread)
        except OSError as error:
            unread.folders.add(path)
            unread.problems.append(f"The run folder {path} cannot be read from here: {error.strerror}.")
        except OperationFailure as error:
            if error.code != _UNAUTHORIZED:
                raise
            unread.folders.add(path)  # someone who may only read still gets what is stored
    return unread


def _catch_up_folder(collection: Collection, folder: RunFolder, unread: Unread) -> None:
    journals = folder.journals()
    documents = {document["_id"]: document for document in read_states(collection, journals)}
    for experiment_id, generations in journals.items():
        try:
            document = documents.get(experiment_id)
            for generation in generations:
                document = _store(collection, folder, experiment_id, generation, document)
        except (OSError, BSONError, OverflowError, WriteError, BulkWriteError, SemlLikeError) as error:
            unread.ids.add(experiment_id)
            unread.problems.append(f"The journal of experiment {experiment_id} is kept, but was not stored: {error}")
    if journals:
        release_folder(collection, folder)


def store_journals(collection: Collection, folder: RunFolder, experiment_id: int, generation: int) -> None:
    """Stores one experiment's journals up to this generation."""
    document = read_state_of(collection, experiment_id)
    for earlier in range(generation + 1):
        if folder.journal(experiment_id, earlier).path.exists():
            document = _store(collection, folder, experiment_id, earlier, document)


def release_folder(collection: Collection, folder: RunFolder) -> None:
    """Removes a run folder that nothing refers to, and in which nothing runs."""
    if collection.find_one({"folder": str(folder.path)}, {"_id": 1}) is None and not folder.journals():
        folder.remove()


def _store(
    collection: Collection, folder: RunFolder, experiment_id: int, generation: int, document: Document | None
) -> Document | None:
    journal = folder.journal(experiment_id, generation)
    while True:
        attempt = last_attempt(document) if document and "token" in document else {}
        if document is None or attempt.get("launch") != folder.path.name or attempt["generation"] > generation:
            _discard_superseded(
                folder, experiment_id, generation, is_earlier_run=attempt.get("launch") == folder.path.name
            )
            return document
        if attempt["generation"] < generation:
            change = _open_attempt(document, journal, generation)
        else:
            change = None if "exit" in attempt else _next_change(collection, document, journal)
        if change is None:
            if attempt["generation"] == generation:
                _retire(collection, document, folder, generation)
            return document
        lineage = document["lineage"]
        document = (change.update() and apply(collection, change)) or read_state_of(collection, experiment_id)
        if document is None or document["lineage"] != lineage:
            # It was reset or deleted while we wrote.
            delete_metrics(collection, {experiment_id: lineage})
            delete_files_of(collection, [lineage])


def _open_attempt(document: Document, journal: Journal, generation: int) -> transitions.Change | None:
    claimed = next((event for _, event in read_events(journal.runner_stream)), None)
    if claimed is None or document["status"] in (State.COMPLETED, State.INTERRUPTED):
        return None
    previous, said = last_attempt(document), claimed.get("requeued_after")
    log = Sighting(Phase.ENDED, said["line"], cause=said["cause"] and Cause(said["cause"])) if said else None
    earlier = requeue_outcome(log, previous.get("ending", {}).get("event"), news.exit_record_of(previous))
    return unless_news(document, transitions.reopen(document, generation, earlier, to_date(claimed["time"])))


def _next_change(collection: Collection, document: Document, journal: Journal) -> transitions.Change | None:
    """The next slice of the journal, or None if there is nothing new."""
    attempt = last_attempt(document)
    runner_lines = list(read_events(journal.runner_stream, attempt["runner_offset"]))
    if any(event.get("format", FORMAT) > FORMAT for _, event in runner_lines):
        raise SemlLikeError("a newer seml-like wrote it; upgrade to read it.")
    exit_event = runner_lines.pop()[1] if runner_lines and runner_lines[-1][1]["event"] == "exit" else None
    # Once cancelled, an attempt may add how it exited to its history, and nothing else.
    cancelled = document["status"] == State.INTERRUPTED
    has_claim = runner_lines or attempt["runner_offset"] or exit_event
    script_lines = _slice(journal, attempt["script_offset"]) if has_claim and not cancelled else []
    if not (runner_lines or script_lines):
        if exit_event is None or not (cancelled or journal.script_bytes() >= exit_event["script_bytes"]):
            return None  # the file system has yet to show the end of the script's stream
        if not cancelled and _slice(journal, attempt["script_offset"]):
            return transitions.amend(document)
        return unless_news(document, news.conclude(document, exit_event))

    events, points = _sort_out(collection, document, journal, attempt["script_offset"], script_lines)
    series = store_points(collection, document, points) if points else []
    if series is None:
        return transitions.amend(document)  # an empty change: read the state again, and take it from there
    change = news.absorb(document, [event for _, event in runner_lines] + events, series)
    for name, lines in zip(transitions.OFFSETS, (runner_lines, script_lines), strict=True):
        change.set |= attempt_fields(document, **{name: lines[-1][0]}) if lines else {}
    return unless_news(document, change)


def _slice(journal: Journal, start: int) -> list[tuple[int, Event]]:
    lines = []
    for offset, event in read_events(journal.script_stream, start):
        lines.append((offset, event))
        if offset - start >= _SLICE_BYTES:
            break
    return lines


def _sort_out(
    collection: Collection, document: Document, journal: Journal, start: int, lines: list[tuple[int, Event]]
) -> tuple[list[Event], dict[str, list[tuple[int, Event]]]]:
    """The script's events as those for the document, and the points of each metric."""
    events: list[Event] = []
    points: dict[str, list[tuple[int, Event]]] = {}
    latest_info = max((offset for offset, event in lines if event["event"] == "info"), default=None)
    for offset, event in lines:
        if event["event"] == "metric" and offset - start > _LARGEST_POINT_BYTES:
            text = f"a value of the metric {event['name']} was too large to store; use an artifact"
            events.append({"event": "note", "text": text})
        elif event["event"] == "metric":
            points.setdefault(event["name"], []).append((offset, event))
        elif event["event"] != "info" or offset == latest_info:
            events.append(attach(collection, document, journal, offset, event))
        start = offset
    return events, points


def _retire(collection: Collection, document: Document, folder: RunFolder, generation: int) -> None:
    """Removes the current attempt's journal if nothing more can come of it."""
    completed = document["status"] == State.COMPLETED
    long_dead = document["status"] not in IN_FLIGHT and time.time() - to_seconds(document["stop_time"]) > _KEEP_SECONDS
    if not (completed or long_dead or "exit" in last_attempt(document)):
        return
    if completed:
        try:
            # With the journal gone, only this link tells a requeued task not to run the experiment again.
            folder.claims(document["_id"]).take(generation + 1, COMPLETED)
        except PermissionError:
            return  # a colleague's look leaves the tidying to the owner
        except FileNotFoundError:
            _log.debug("%s is already gone", folder.path)
        collection.update_one(transitions.amend(document).expect, {"$unset": {"folder": ""}})
    folder.journal(document["_id"], generation).remove()


def _discard_superseded(folder: RunFolder, experiment_id: int, generation: int, is_earlier_run: bool) -> None:
    """A journal that no document accounts for is kept, unless its claim shows that it was given up on purpose."""
    journal = folder.journal(experiment_id, generation)
    if folder.claims(experiment_id).holder(generation + 1) is None:
        return
    if is_earlier_run or not journal.may_still_grow(_KEEP_SECONDS):
        journal.remove()
