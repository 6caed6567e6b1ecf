"""What happened to experiments, in the words of `why` and `usage`."""

import codecs
import io
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import BinaryIO

from seml_like.dashboard import records
from seml_like.dashboard.entries import Entry
from seml_like.dashboard.table import cell_of
from seml_like.journal.job_output import open_output
from seml_like.model.documents import Config, to_seconds
from seml_like.model.errors import UsageError
from seml_like.model.selection import Selection
from seml_like.model.states import State
from seml_like.model.verdict.from_ranks import culprit_first
from seml_like.operations.context import Context
from seml_like.operations.inspect.overview import Overview
from seml_like.operations.inspect.why import AttemptReport, Story, tell_of_each
from seml_like.results.attempts import AttemptRow, load_attempts
from seml_like.results.record import load_record
from seml_like.results.runs import parameters_of
from seml_like.results.usage import BatchUsage, Resource, usage_by_batch
from seml_like.store.connection.connect import MongoCollection
from seml_like.store.counts import StateGroup
from seml_like.store.inspection import load_captured_output
from seml_like.store.outlines import cause_of, file_sizes, open_file
from seml_like.util.text import human_bytes, human_duration
from seml_like.views.status import plain_reason
from seml_like.views.why import advice_for, attempt_facts, detail_of

_EXAMPLES = 10
_LONGEST_EXCERPT = 3000
_LAST_LINES = 15
_MOST_FACTS = 500


def load_experiment(context: Context, run: int, overview: Overview) -> records.Experiment:
    """The page of one experiment. `overview` tells what waits."""
    collection = context.collection
    record = load_record(collection, run, with_result=True)
    rows = load_attempts(collection, Selection.of_ids([run]))
    story = _story(context, run, overview)
    sizes = file_sizes(collection.database, [each.id for each in record.artifacts])
    return records.Experiment(
        id=run,
        state=story.history.state,
        cause=story.cause,
        detail=detail_of(story) or "",
        advice=advice_for(collection.name, story) or "",
        config=_facts(parameters_of(record.config)),
        result=_facts(record.result),
        attempts=[_told(row, story) for row in rows],
        artifacts=[records.Artifact(each.name, sizes.get(each.id, 0)) for each in record.artifacts],
        tags=record.tags,
    )


def open_artifact(collection: MongoCollection, run: int, index: int) -> BinaryIO:
    for artifact in load_record(collection, run).artifacts[index : index + 1]:
        return open_file(collection.database, artifact.id, artifact.name)
    raise UsageError(f"Experiment {run} has no artifact number {index}.")


def read_output(context: Context, run: int, number: int, offset: int, most_bytes: int) -> records.Output:
    """Reads on in the attempt's file, or if that cannot be read from here, in the end that the database keeps."""
    attempts = {row.attempt: row for row in load_attempts(context.collection, Selection.of_ids([run]))}
    if number not in attempts:
        raise UsageError(f"Experiment {run} has no attempt {number}.")
    path = attempts[number].output_file
    if path and os.path.isfile(path) and os.access(path, os.R_OK):
        with open_output(path, attempts[number].output_part) as file:
            return _read_on(file, offset, most_bytes)
    reports = _story(context, run, Overview(context.collection.name, {})).attempts
    stored = next((report.output for report in reports if report.number == number), "")
    if attempts[number].latest:
        stored = load_captured_output(context.collection, run) or stored
    return _read_on(io.BytesIO(stored.encode()), offset, most_bytes)


def _read_on(file: BinaryIO, offset: int, most_bytes: int) -> records.Output:
    size = file.seek(0, os.SEEK_END)
    start = file.seek(max(offset if offset <= size else 0, size - most_bytes))
    content, decoder = file.read(most_bytes), codecs.getincrementaldecoder("utf-8")(errors="replace")
    text = decoder.decode(content)
    unfinished, _ = decoder.getstate()
    return records.Output(text, start, start + len(content) - len(unfinished))


def list_waiting(overview: Overview) -> Iterator[records.Waiting]:
    for group in overview.waiting:
        reason = (plain_reason(group) or "no reason given") + (" (will never start unaided)" if group.stuck else "")
        yield records.Waiting(str(group.state), reason, len(group.ids), group.ids[:_EXAMPLES])
    explained = {run for group in overview.waiting for run in group.ids}
    for state, reason in {State.PENDING: "the scheduler has not said why", State.STAGED: "not started yet"}.items():
        if others := sorted(set(overview.ids_in(state)) - explained):
            yield records.Waiting(str(state), reason, len(others), others[:_EXAMPLES])


def load_history(context: Context, entries: Mapping[int, Entry], most: int) -> records.History:
    """The failures among all entries, and the timeline and the usage of the latest `most`."""
    nodes: dict[str, Counter[str]] = defaultdict(Counter)
    failed: dict[str, list[int]] = defaultdict(list)
    for run, entry in entries.items():
        for cause, node in entry.attempts:
            if cause:
                nodes[cause][node or "no node"] += 1
                failed[cause].append(run)
    launched = [run for run, entry in entries.items() if entry.attempts and entry.run.state != State.PENDING]
    rows = load_attempts(context.collection, Selection.of_ids(launched[-most:]))
    failures = [
        records.Failure(cause, nodes[cause].most_common(), _examples(context, cause, failed[cause][-20 * _EXAMPLES :]))
        for cause in sorted(failed, key=lambda cause: -len(failed[cause]))
    ]
    total = sum(len(entry.attempts) for entry in entries.values())
    return records.History(failures, list(map(_plain, rows[-most:])), total, list(map(_usage, usage_by_batch(rows))))


def _examples(context: Context, cause: str, ids: Sequence[int]) -> list[records.Attempt]:
    """One of each message first, so that a common failure does not crowd out a rare one."""
    rows = [
        row
        for row in load_attempts(context.collection, Selection.of_ids(ids))
        if cause_of(row.state, row.cause) == cause
    ]
    firsts = {row.detail: row for row in reversed(rows)}
    rows.sort(key=lambda row: firsts[row.detail] is not row)
    return [_told(row, _story(context, row.id, Overview(context.collection.name, {}))) for row in rows[:_EXAMPLES]]


def _story(context: Context, run: int, overview: Overview) -> Story:
    (story,) = tell_of_each(context, replace(overview, states={"": StateGroup([run], set())}))
    return story


def _plain(row: AttemptRow) -> records.Attempt:
    return records.Attempt(
        run=row.id,
        number=row.attempt,
        state=row.state,
        cause=row.cause,
        node=row.node,
        start=_seconds(row.start_time),
        stop=_seconds(row.stop_time or row.heartbeat),
        peak_memory_bytes=row.peak_memory_bytes,
    )


def _told(row: AttemptRow, story: Story) -> records.Attempt:
    reports = {report.number: report for report in story.attempts}
    report, last = reports.get(row.attempt), reports.get(max(reports, default=0))
    facts = [(witness.capitalize(), str(words)) for witness, words in row.evidence.items()]
    # For a killed run, we store the end of its output as its trace.
    has_trace = row.latest and (row.state == State.FAILED or report is None)
    excerpts = [("Trace", story.history.trace[-_LONGEST_EXCERPT:])] if has_trace else []
    if report:
        facts = [(name, text) for name, text in attempt_facts(report, None) if name != "Ended"]
        facts += [("Note", note) for note in report.notes]
        excerpts += _excerpts(report)
    sequel = ""
    if last and last.number > row.attempt:
        sequel = f"Attempt {last.number}: {last.state.lower()}" + (f" ({last.cause})." if last.cause else ".")
    return replace(
        _plain(row),
        detail=(row.detail or "")[:_LONGEST_EXCERPT],
        sequel=sequel,
        facts=[(name, text) for name, text in facts if text],
        excerpts=[(title, text) for title, text in excerpts if text.strip() and row.state != State.COMPLETED],
    )


def _excerpts(report: AttemptReport) -> Iterator[tuple[str, str]]:
    if failure := report.first_failure:
        yield f"First failure, in {failure.culprit}", (failure.lines or failure.detail)[-_LONGEST_EXCERPT:]
    for stack in report.stacks:
        yield f"Python stack of rank {stack.rank}", stack.stack[:_LONGEST_EXCERPT]
    if not report.stacks:
        yield "Python stack", culprit_first(report.stack)[:_LONGEST_EXCERPT]
    if report.state != State.RUNNING:
        yield "End of its output", "\n".join(report.output[-_LONGEST_EXCERPT:].split("\n")[-_LAST_LINES:])


def _usage(batch: BatchUsage) -> records.Facts:
    def against(resource: Resource, human: Callable[[float], str]) -> str:
        largest = "-" if resource.largest is None else human(resource.largest)
        return f"{largest} of {human(resource.requested)}" if resource.requested else largest

    return [
        ("Batch", str(batch.batch_id)),
        ("Runs measured", f"{batch.measured:,}"),
        ("Memory", against(batch.memory_bytes, human_bytes)),
        ("Time", against(batch.seconds, human_duration)),
        ("CPUs", against(batch.cpus, lambda cpus: f"{round(cpus, 1):g}")),
        ("Suggested", ", ".join(f"{name}: {value}" for name, value in batch.suggested.items())),
    ]


def _facts(leaves: Config) -> records.Facts:
    facts = [(name.split(".", 1)[-1], cell_of(value).text) for name, value in list(leaves.items())[:_MOST_FACTS]]
    if len(leaves) > _MOST_FACTS:
        facts.append(("…", f"and {len(leaves) - _MOST_FACTS:,} more"))
    return facts


def _seconds(time: datetime | None) -> float | None:
    return None if time is None else to_seconds(time)
