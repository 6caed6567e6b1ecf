"""Decides what the events of a journal change in the experiment's document, and when the journal may go."""

import os.path
import re
from collections.abc import Iterable, Sequence
from typing import Any

from seml_like.model import events, transitions
from seml_like.model.attempt import Attempt, LastWord
from seml_like.model.change import ABSENT, PRESENT, Change
from seml_like.model.documents import Config, Document, to_date, to_seconds
from seml_like.model.events import Claimed, Event, Exited, Heartbeat
from seml_like.model.experiment import Experiment, Progress
from seml_like.model.outcome import Outcome
from seml_like.model.states import DEAD, ENDED, IN_FLIGHT, Cause, State
from seml_like.model.verdict.from_exit import LATE_SUCCESS, SUCCESS, outcome_of_exit
from seml_like.model.verdict.judge import requeue_outcome
from seml_like.model.verdict.symptoms import mentions_gpu_out_of_memory
from seml_like.util.nesting import merge_dicts
from seml_like.util.quick import dataclass

_MOST_NOTES = 50
_LONGEST_NOTE = 2000
# Each of the lists of artifacts, resources and metric names stops growing at about this size.
_LIST_CHARACTERS = 2**19
_UPDATE_CHARACTERS = 2**21
# An exit record that shows only a signal says less than a scheduler that named one of these.
_SHARPER_THAN_A_SIGNAL = (Cause.TIME_LIMIT, Cause.PREEMPTED, Cause.NODE_FAILURE, Cause.OUT_OF_MEMORY, Cause.CANCELLED)


@dataclass(frozen=True)
class Recorded:
    """What the document already has in the large fields that events add to."""

    artifacts: Sequence[Any] = ()
    resources: Sequence[Any] = ()
    config_update: Config | None = None
    info_is_mapping: bool = False


def absorb(
    experiment: Experiment, news: Sequence[Event], recorded: Recorded, series: Sequence[Document] = ()
) -> Change:
    """Records all but the exit record and the points. `series` has Sacred's links to the metrics that got points.

    The values and files of the events must be ready to store.
    """
    update = _Update(experiment, recorded, _sign_of_life(experiment, news))
    for event in news:
        update.add(event)
    update.list_files(news)
    update.link_metrics(series)
    if beats := [event.time for event in news if isinstance(event, Claimed | Heartbeat)]:
        update.change.set |= _in_both(update.attempt, heartbeat=to_date(max(beats)))
    update.change.unset += update.attempt.paths(doubt_since=None)
    return update.change


def conclude(experiment: Experiment, event: Exited) -> Change:
    """Records the exit. The state stays as it is if only the scheduler can say why the attempt ended."""
    record, attempt, when = event.record, experiment.current_attempt(), to_date(event.time)
    outcome = outcome_of_exit(record, attempt)
    if outcome is not None and record.runs_again and experiment.state is State.RUNNING:
        change = transitions.requeue(experiment, outcome, when)
    elif outcome is not None and _overrules(outcome, experiment):
        change = transitions.end(experiment, outcome, when)
    else:
        change = transitions.amend(experiment)
    if record.output_part and attempt.output_file:
        moved = os.path.join(os.path.dirname(attempt.output_file), record.output_part.file_name)
        change.set |= {"seml.output_file": moved, **attempt.paths(output_file=moved)}
    change.set |= attempt.paths(exit={"time": event.time, "script_bytes": event.script_bytes, **record.stored()})
    change.set |= _in_both(attempt, heartbeat=when)
    change.unset += attempt.paths(series=None)
    change.set["captured_out"] = record.output if record.filtered_output is None else record.filtered_output
    died_silently = outcome is not None and outcome.state is not State.COMPLETED and attempt.last_word is None
    if record.failure:
        change.set["fail_trace"] = record.failure.lines.splitlines(keepends=True)
    elif record.stack or died_silently:
        change.set["fail_trace"] = (record.stack or record.output).splitlines(keepends=True)
    return change


def conclude_abandoned(experiment: Experiment) -> Change | None:
    """Completes an attempt whose runner died after the result. Its task may go on for long, with other experiments."""
    attempt = experiment.current_attempt()
    if not (attempt.has_result and attempt.last_word and attempt.heartbeat):
        return None
    outcome = LATE_SUCCESS if attempt.last_word.after_signal else SUCCESS
    return transitions.end(experiment, outcome, attempt.heartbeat) if _overrules(outcome, experiment) else None


def reopen(experiment: Experiment, generation: int, first: Claimed | Heartbeat | Exited) -> Change | None:
    """Opens the attempt of a later run of the task, whose journal begins with `first`. None if it must not run."""
    if experiment.state not in (*IN_FLIGHT, *DEAD):
        return None
    previous = experiment.current_attempt()
    logged = first.requeued_after if isinstance(first, Claimed) else None
    earlier = requeue_outcome(logged, previous.last_word.event if previous.last_word else None, previous.exit)
    return transitions.reopen(experiment, generation, earlier, to_date(first.time))


def was_cancelled(experiment: Experiment) -> bool:
    """Whether `cancel` has closed the attempt, which may then add how it exited to its history, and nothing else."""
    return experiment.state is State.INTERRUPTED and experiment.current_attempt().state not in IN_FLIGHT


def has_completed(experiment: Experiment) -> bool:
    """Whether its attempt has completed. Another tool may call an experiment COMPLETED while it runs."""
    attempt = experiment.current_attempt()
    return experiment.state is State.COMPLETED and (attempt.state not in IN_FLIGHT or attempt.exit is not None)


def release_journal(experiment: Experiment, dead_before: float) -> Change | None:
    """The write that must hold before the attempt's journal is removed. None while more can come of that journal.

    After an election the state that was read may be no more, so the new primary has to match it.
    """
    attempt, completed = experiment.current_attempt(), has_completed(experiment)
    ended_at = experiment.stop_time if experiment.state in ENDED else None
    is_long_dead = ended_at is not None and to_seconds(ended_at) < dead_before
    if not (completed or is_long_dead or attempt.exit):
        return None
    change = transitions.unless_journal_advanced(experiment, transitions.amend(experiment))
    change.expect |= attempt.paths(exit=PRESENT if attempt.exit else ABSENT)
    if completed:
        change.unset.append("folder")
    else:
        change.set["token"] = experiment.token  # changes nothing, but a write must name a field
    return change


def _overrules(outcome: Outcome, experiment: Experiment) -> bool:
    """Whether the outcome of an exit record takes the place of the experiment's state."""
    if experiment.state in DEAD:
        known_cause = experiment.outcome.cause if experiment.outcome else None
        return outcome.cause is not Cause.SIGNAL or known_cause not in _SHARPER_THAN_A_SIGNAL
    if experiment.state is State.INTERRUPTED:
        return outcome.state is State.COMPLETED
    return experiment.state in IN_FLIGHT


def _sign_of_life(experiment: Experiment, news: Sequence[Event]) -> Change:
    """Makes the experiment RUNNING if it was claimed, or has had a heartbeat since it was given up."""
    attempt = experiment.current_attempt()
    if attempt.was_requeued:
        return transitions.amend(experiment)
    was_claimed = any(isinstance(event, Claimed) for event in news)
    if experiment.state is State.PENDING and was_claimed:
        change = transitions.move(experiment, transitions.Move.BEGIN, State.RUNNING)
        change.set |= attempt.paths(state=State.RUNNING.value)
        return change
    if experiment.state in DEAD and experiment.stop_time:
        given_up_at = to_seconds(experiment.stop_time)
        if was_claimed or any(isinstance(event, Heartbeat) and event.time > given_up_at + 1 for event in news):
            return transitions.revive(experiment, State.RUNNING)
    return transitions.amend(experiment)


def _in_both(attempt: Attempt, **values: object) -> dict[str, object]:
    """Sets fields in the attempt, for the history, and at the top of the document, where Sacred's readers look."""
    return values | attempt.paths(**values)


class _Update:
    """Gathers what a sequence of events says into one change."""

    def __init__(self, experiment: Experiment, recorded: Recorded, change: Change) -> None:
        self.change = change
        self.attempt = experiment.current_attempt()
        self._recorded = recorded
        self._progress = experiment.progress
        self._notes = list(self.attempt.notes)
        self._has_result = self.attempt.has_result

    def add(self, event: Event) -> None:
        fields = self.change.set
        match event:
            case Claimed():
                self._add_claim(event)
            case events.Started():
                fields |= {"command": event.command, "host": event.host, "meta": event.meta}
                fields["experiment"] = event.experiment | {"sources": list(self.attempt.code.files or ())}
                fields |= {"format": "MongoObserver-0.7.0", **self.attempt.paths(script_started=True)}
            case events.Progressed():
                when = to_date(event.time)
                first = self._progress or Progress(event.step, event.total, when, event.step, when)
                self._progress = Progress(event.step, event.total, when, first.first_step, first.first_time)
                fields["progress"] = self._progress.stored()
            case events.Info():
                fields["info"] = event.value
                fields |= self.attempt.paths(own_info_metrics=not _has_room_for_links(event.value))
            case events.Checkpointed():
                fields |= self.attempt.paths(checkpoint_step=event.step)
            case events.Note():
                self._add_note(event.text)
            case events.Ended():
                self._add_ending(event)

    def _add_claim(self, event: Claimed) -> None:
        fields = self.change.set
        fields |= _in_both(self.attempt, start_time=to_date(event.time))
        fields |= self.attempt.paths(
            job=event.job_index, node=event.node, output_file=event.output_file, log_offset=event.log_offset
        )
        fields["seml.output_file"] = event.output_file
        if turn := event.turn.stored():
            fields |= self.attempt.paths(turn=turn)
        if not event.job_id:
            return
        fields |= self.attempt.paths(**{f"jobs.{event.job_index}.id": event.job_id})
        if event.log_file and re.fullmatch("[0-9]{1,18}", event.job_id):  # seml's readers expect a number
            fields["execution.array_id"] = int(event.job_id)
            fields["execution.task_id"] = event.task
            fields["execution.slurm_output_file"] = event.log_file

    def _add_note(self, text: str) -> None:
        text = text[:_LONGEST_NOTE]
        if text not in self._notes:
            self._notes = [*self._notes, text][-_MOST_NOTES:]
            self.change.set |= self.attempt.paths(notes=self._notes)

    def _add_ending(self, event: events.Ended) -> None:
        if self._has_result and event.kind != "completed":
            self._add_note(f"after its result was stored, the script ended: {event.error}")
            return
        fields, gpu = self.change.set, False
        if event.kind == "completed":
            fields["result"] = event.value
            self._has_result = True
        elif event.kind == "failed":
            trace = [line[:10_000] for line in event.trace[-200:]]
            fields |= {"fail_trace": trace, "result": None}
            gpu = mentions_gpu_out_of_memory("".join([event.error, *trace]))
        elif event.kind == "rescheduled":
            fields["reschedule_config_update"] = self._merged_update(event.config_update)
        if event.stats:
            fields["stats"] = event.stats
        fields |= self.attempt.paths(ending=LastWord(event.kind, event.error[:1000], gpu, event.after_signal).stored())

    def _merged_update(self, latest: Config) -> Document:
        merged = merge_dicts(self._recorded.config_update or {}, latest)
        if len(repr(merged)) <= _UPDATE_CHARACTERS:
            return merged
        self._add_note("its updates to the config are too large together; a retry gets only the latest")
        return latest

    def list_files(self, news: Sequence[Event]) -> None:
        """Extends Sacred's lists, in which a resource stands once however often the script opens it."""
        artifacts = [
            {"name": event.name, "file_id": event.file_id} for event in news if isinstance(event, events.Artifact)
        ]
        resources = [[event.path, event.md5] for event in news if isinstance(event, events.Resource)]
        if artifacts:
            self._extend("artifacts", self._recorded.artifacts, artifacts)
        if resources or any(isinstance(event, events.Started) for event in news):
            self._extend("resources", self._recorded.resources, resources)

    def _extend(self, name: str, listed: Sequence[Any], entries: Iterable[Any]) -> None:
        self.change.set[name], is_full = _extended(listed, entries)
        if is_full:
            self._add_note(f"it has more {name} than its document can list")

    def link_metrics(self, series: Sequence[Document]) -> None:
        """Keeps Sacred's `info.metrics`, unless the script uses that key itself."""
        fields = self.change.set
        links, _ = _extended(self.attempt.series, series)
        has_new = len(links) > len(self.attempt.series)
        if has_new:
            fields |= self.attempt.paths(series=links)
        if "info" in fields:
            if links and _has_room_for_links(fields["info"]):
                fields["info"] = {"metrics": links} | fields["info"]
        elif has_new and not self.attempt.own_info_metrics and self._recorded.info_is_mapping:
            fields["info.metrics"] = links


def _extended(listed: Sequence[Any], entries: Iterable[Any]) -> tuple[list[Any], bool]:
    """The list with those entries that are new and have room, and whether some had none."""
    extended, known = list(listed), set(map(repr, listed))
    room = _LIST_CHARACTERS - sum(map(len, known))
    for entry in entries:
        if (text := repr(entry)) not in known:
            known.add(text)
            room -= len(text)
            if room < 0:
                return extended, True
            extended.append(entry)
    return extended, False


def _has_room_for_links(info: object) -> bool:
    return isinstance(info, dict) and "metrics" not in info
