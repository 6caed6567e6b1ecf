"""Turns the next slice of a journal into one conditional write. Its metrics and files are stored on the way."""

import time
from dataclasses import dataclass, field, replace

from seml_like.journal.claims import COMPLETED
from seml_like.journal.events import Slice, read_runner_slice, read_script_slice
from seml_like.journal.folder import Journal, RunFolder
from seml_like.journal.stream import zeros_since
from seml_like.model import ingest
from seml_like.model.change import Change
from seml_like.model.documents import BLOB_KEY, Document
from seml_like.model.errors import SemlLikeError
from seml_like.model.events import Artifact, Claimed, Ended, Event, Heartbeat, Info, Note, Resource, Started
from seml_like.model.experiment import Experiment
from seml_like.model.transitions import amend
from seml_like.store.connection.connect import MongoCollection
from seml_like.store.files import FileId
from seml_like.store.ingest.attachments import Attachments, fits
from seml_like.store.ingest.metrics import store_points

# Zeros that last this long are no delay, but what a crash has left of the data.
_ZEROS_SECONDS = 3600
_NO_ROOM = "the document took no more than the outcome and the result; the metrics and artifacts are stored beside it"
# The large field that must be read for an event. Of `info`, it is enough to know whether it is a mapping or a file.
_FIELD_FOR: dict[type, str] = {
    Artifact: "artifacts",
    Resource: "resources",
    Started: "resources",
    Info: f"info.{BLOB_KEY}",
}


@dataclass
class IngestStep:
    change: Change  # if it is empty, the experiment is to be read again
    flaws: list[str] = field(default_factory=list)
    replaced_files: list[FileId] = field(default_factory=list)  # of no more use once the change holds


def reopening_step(experiment: Experiment, journal: Journal, generation: int) -> IngestStep | None:
    """Opens the attempt of a later run of the task. None if there is nothing to open."""
    runner = read_runner_slice(journal, 0, fits)
    first = next((event for event in runner.events.values() if isinstance(event, Claimed | Heartbeat)), runner.exit)
    change = ingest.reopen(experiment, generation, first) if first else None
    return IngestStep(change) if change else None


def next_step(
    collection: MongoCollection, experiment: Experiment, folder: RunFolder, essentials_only: bool
) -> IngestStep | None:
    """Stores the current attempt's next lines. None if it has no more; raises if it has more than can be read."""
    attempt = experiment.current_attempt()
    if attempt.exit:
        return None
    journal = folder.journal(experiment.id, attempt.generation)
    runner = read_runner_slice(journal, attempt.runner_offset, fits)
    # A `cancel` that could not see the folder may have come after the result, which the claim then shows.
    is_marked = folder.claims(experiment.id).holder(attempt.generation + 1) == COMPLETED
    cancelled = ingest.was_cancelled(experiment) and not is_marked
    has_claim = runner.has_lines or attempt.runner_offset > 0 or runner.exit is not None
    script = read_script_slice(journal, attempt.script_offset, fits) if has_claim and not cancelled else Slice()
    if runner.has_lines or script.has_lines:
        return _absorbing_step(collection, experiment, journal, runner, script, essentials_only)
    if not cancelled:
        if runner.exit and journal.script_bytes() < runner.exit.script_bytes:
            raise SemlLikeError("the file system has yet to show the end of the script's stream")
        if skip := _step_over_zeros(experiment, journal):
            return skip
        if has_claim and read_script_slice(journal, attempt.script_offset, fits).has_lines:
            return IngestStep(amend(experiment))  # it has grown since it was read
        if is_marked and not attempt.has_result:
            raise SemlLikeError("the script has returned a result, which cannot be read")
    if runner.exit is None:
        change = ingest.conclude_abandoned(experiment) if is_marked and journal.abandoned_mark.exists() else None
        return IngestStep(change) if change else None
    record = runner.exit.record
    if essentials_only:
        record = replace(record, output="", filtered_output=None, stack="", stacks=())
    return IngestStep(ingest.conclude(experiment, replace(runner.exit, record=record)), runner.flaws)


def _step_over_zeros(experiment: Experiment, journal: Journal) -> IngestStep | None:
    """The step past zeros that hold up a stream, if any do. Raises while the data may still arrive."""
    attempt = experiment.current_attempt()
    for name, stream, offset in (
        ("runner_offset", journal.runner_stream, attempt.runner_offset),
        ("script_offset", journal.script_stream, attempt.script_offset),
    ):
        if zeros := zeros_since(stream, offset):
            if time.time() - zeros.written_at < _ZEROS_SECONDS:
                raise SemlLikeError(f"{stream.name} shows zeros where data has yet to arrive")
            flaw = f"a block of zeros in {stream.name} was skipped"
            change = ingest.absorb(experiment, [Note(flaw)], ingest.Recorded())
            change.set |= attempt.paths(**{name: zeros.end})
            return IngestStep(change, [flaw])
    return None


def _absorbing_step(
    collection: MongoCollection,
    experiment: Experiment,
    journal: Journal,
    runner: Slice,
    script: Slice,
    essentials_only: bool,
) -> IngestStep:
    attachments = Attachments(collection, experiment, journal, files_only=essentials_only)
    script_events, missing_files = attachments.store(script.events)
    events = [*runner.events.values(), *script_events]
    flaws = [*(runner.flaws if runner.has_lines else ()), *script.flaws, *missing_files]
    try:
        series = store_points(collection, experiment, script) if script.points else []
    except (KeyError, TypeError):
        series = []
        flaws.append("points were left out, as another tool has changed the stored metrics")
    if series is None:
        return IngestStep(amend(experiment))
    if essentials_only:
        events = [event for event in events if isinstance(event, Claimed | Heartbeat | Ended)]
        series, flaws = [], [_NO_ROOM]

    recorded, earlier_info = _read_recorded(collection, experiment, events, series)
    change = ingest.absorb(experiment, [*events, *map(Note, dict.fromkeys(flaws))], recorded, series)
    for name, lines in (("runner_offset", runner), ("script_offset", script)):
        if lines.has_lines:
            change.set |= experiment.current_attempt().paths(**{name: lines.end})
    if earlier_info and "info" in change.set and earlier_info != _blob_id(change.set["info"]):
        return IngestStep(change, flaws, [earlier_info])
    return IngestStep(change, flaws)


def _read_recorded(
    collection: MongoCollection, experiment: Experiment, events: list[Event], series: list[Document]
) -> tuple[ingest.Recorded, FileId | None]:
    """Reads only the fields that these events add to, and the file that holds `info` if there is one."""
    fields = {_FIELD_FOR[type(event)] for event in events if type(event) in _FIELD_FOR}
    if series:
        fields.add(_FIELD_FOR[Info])
    if any(isinstance(event, Ended) and event.kind == "rescheduled" for event in events):
        fields.add("reschedule_config_update")
    stored = (collection.find_one({"_id": experiment.id}, list(fields)) or {}) if fields else {}
    artifacts, resources, update, info = map(stored.get, ("artifacts", "resources", "reschedule_config_update", "info"))
    recorded = ingest.Recorded(
        artifacts=artifacts if isinstance(artifacts, list) else (),
        resources=resources if isinstance(resources, list) else (),
        config_update=update if isinstance(update, dict) else None,
        info_is_mapping=isinstance(info, dict),
    )
    return recorded, _blob_id(info)


def _blob_id(value: object) -> FileId | None:
    file_id = value.get(BLOB_KEY) if isinstance(value, dict) else None
    return file_id if isinstance(file_id, FileId) else None
