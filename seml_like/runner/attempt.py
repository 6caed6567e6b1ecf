"""Runs one claimed attempt, from the first line of its journal to its exit record."""

import os
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import cache

from seml_like.journal.claims import COMPLETED, REVOKED
from seml_like.journal.folder import (
    FORMAT,
    LAST_WORDS,
    Journal,
    read_tail,
)
from seml_like.journal.ranks import RankFiles
from seml_like.journal.stream import StreamWriter, is_disk_full
from seml_like.model import exit_codes
from seml_like.model.errors import SemlLikeError
from seml_like.model.outcome import EndedBy, ExitRecord
from seml_like.model.ranks import ProcessWord
from seml_like.model.verdict.from_ranks import join_ranks
from seml_like.runner.assignment import Assignment, Host
from seml_like.runner.child import Child
from seml_like.runner.claiming import carried_update, carry_update
from seml_like.runner.diagnosis import SIGNAL_LAG_SECONDS, Observations, diagnose
from seml_like.runner.early_stopping import EarlyStopper
from seml_like.runner.invocation import config_file
from seml_like.runner.reporter import Reporter, word_of_command
from seml_like.runner.starting import script_order, start_script
from seml_like.runner.step import Step
from seml_like.runner.supervisor import Supervisor
from seml_like.util.nesting import merge_dicts

_WORKERS_SAVE_SECONDS = 20


def run_attempt(work: Assignment, host: Host, vacate: Callable[[], None] = lambda: None) -> ExitRecord:
    """Runs the script, and writes its exit record. Raises OSError only if the journal cannot be written.

    Unless it raises, it calls `vacate` once, when another script may take this one's place.
    """
    key = (work.folder, work.entry.experiment_id, work.generation)
    vacate = cache(vacate)  # only the first call counts
    stream = StreamWriter(work.journal.runner_stream)
    try:
        output_file = str(work.output) if work.output else None
        stream.write("claimed", format=FORMAT, output_file=output_file, **work.place.stored())
        stream.sync()
        host.uplink.report(*key)
        record = _run_script(work, host, stream, vacate)
        _remove_spent_files(work.journal, record)
        record = _hand_over(work, record)
        record = work.before_exit(record) if work.before_exit else record
        stream.write_last("exit", script_bytes=work.journal.script_bytes(), **record.stored())
    finally:
        stream.close()
    host.uplink.report(*key, ended=True)
    vacate()
    return record


def _run_script(work: Assignment, host: Host, stream: StreamWriter, vacate: Callable[[], None]) -> ExitRecord:
    if work.claims.is_superseded(work.generation):
        return ExitRecord(ended_by=EndedBy.SUPERSEDED)
    began = time.monotonic()
    with ExitStack() as resources:
        try:
            order = script_order(work, host)
            reporter = resources.enter_context(closing(Reporter(work.plan.program, order, work.journal)))
            child = start_script(work, host, stream, order, reporter)
        except (OSError, SemlLikeError) as error:
            return ExitRecord(ended_by=EndedBy.LAUNCH, disk_full=is_disk_full(error), output=str(error))
        if isinstance(child, EndedBy):
            return ExitRecord(ended_by=child, seconds=time.monotonic() - began)
        return _see_through(work, host, stream, child, reporter, order.output_start, began, vacate)


def _remove_spent_files(journal: Journal, record: ExitRecord) -> None:
    """Removes what is no longer read. A journal may wait long to be stored, and clusters limit files."""
    for path in (journal.order, config_file(journal), *(() if record.stack else (journal.stack,))):
        with suppress(OSError):
            path.unlink()


def _see_through(
    work: Assignment,
    host: Host,
    stream: StreamWriter,
    child: Child | Step,
    reporter: Reporter,
    output_start: int,
    began: float,
    vacate: Callable[[], None],
) -> ExitRecord:
    """Watches the script until it has ended, and says how."""
    is_command = bool(work.plan.program.command)
    supervisor = Supervisor(
        child=child,
        journal=work.journal,
        stream=stream,
        claims=work.claims,
        generation=work.generation,
        alarms=host.alarms,
        ledger=host.ledger,
        heartbeat_seconds=work.plan.settings.liveness.heartbeat_seconds,
        stall_timeout=None if host.debugger else work.plan.program.stall_timeout,
        output=work.output,
        output_start=output_start,
        echo_from=output_start if host.echo else None,
        on_tick=reporter.tick,
        stopper=None if host.debugger else _early_stopper(work),
    )
    supervisor.watch()
    record = ExitRecord(
        child.exit_code,
        child.signal,
        supervisor.ended_by,
        seconds=time.monotonic() - began,
        output=read_tail(work.output, output_start) if work.output else "",
        warned=child.was_warned,
        filtered_output=_filtered_output(work.journal),
        early_stop=supervisor.stopper.stop if supervisor.stopper else None,
    )
    if isinstance(child, Step):
        record = _judge_step(record, child, host)
        record = _report_end(reporter, _word_of_ranks(record, child) if is_command else None, record)
    else:
        if supervisor.ended_by in (None, EndedBy.SCHEDULER) and os.path.exists(RankFiles(work.journal).saving(0)):
            child.await_workers(_WORKERS_SAVE_SECONDS)
        child.kill_leftovers()
        # What follows may wait to hear of the scheduler's signal. A script that died of one leaves no place to fill.
        if child.exit_code is not None and child.exit_code <= 128:
            vacate()
        word = None
        if is_command:
            word = word_of_command(record, supervisor.read_output(), work.journal, 0, host.alarms, host.scheduled)
        record = _judge_child(_report_end(reporter, word, record), child, supervisor, work, host, began)
    if supervisor.stopper:
        supervisor.stopper.poll(may_stop=False)  # for what was harvested last
    if record.stack and work.output:
        with suppress(OSError), work.output.open("a") as file:
            file.write(record.stack)
    return record


def _early_stopper(work: Assignment) -> EarlyStopper | None:
    program, entry = work.plan.program, work.entry
    if program.early_stopping is None:
        return None
    run = (entry.experiment_id, entry.lineage, program.code_version)
    return EarlyStopper(program.early_stopping, program.output_dir, work.journal, *run)


def _word_of_ranks(record: ExitRecord, step: Step) -> ProcessWord | None:
    """The one word for all tasks of a command. It has completed only if each of them has."""
    ends = step.rank_ends()
    words = [end.word for end in ends if end.word]
    if record.rescheduled:
        return next(word for word in words if word.event == "rescheduled")
    is_whole = all(end.has_completed for end in ends) and record.exit_code == 0 and not record.failure
    return replace(words[0], after_signal=record.after_signal) if is_whole and words and not record.ended_by else None


def _report_end(reporter: Reporter, word: ProcessWord | None, record: ExitRecord) -> ExitRecord:
    try:
        reporter.finish(word, record.ended_by)
    except OSError as error:
        return replace(record, disk_full=is_disk_full(error), output=f"{record.output}seml-like: {error}\n")
    return replace(record, rescheduled=True) if word and word.event == "rescheduled" else record


def _judge_step(record: ExitRecord, step: Step, host: Host) -> ExitRecord:
    lost_a_supervisor = record.exit_code != 0
    if lost_a_supervisor and record.ended_by is None:
        host.alarms.ending.wait(SIGNAL_LAG_SECONDS)
        record = replace(record, ended_by=host.alarms.ended_by)
    per_task = "mem-per-cpu" in host.options
    joined = join_ranks(record, step.rank_ends(), memory_is_per_node=not per_task)
    if lost_a_supervisor and joined.failure is None and record.ended_by is None:
        return replace(joined, oom_killed=joined.oom_killed or host.reports_oom(record.output))
    return joined


def _judge_child(
    record: ExitRecord, child: Child, supervisor: Supervisor, work: Assignment, host: Host, began: float
) -> ExitRecord:
    record = replace(
        record,
        peak_memory_bytes=child.peak_memory_bytes,
        cpu_seconds=child.cpu_seconds,
        stack=read_tail(work.journal.stack),
    )
    observed = Observations(
        journal=work.journal,
        rank=0,
        began=began,
        word=_last_word(work.journal),
        output=supervisor.output_at_signal if supervisor.ended_by else supervisor.read_output(),
        signalled_at=supervisor.silence.stopped_at,
        silent_seconds=supervisor.silence.silent_seconds,
        seconds_since_progress=supervisor.silence.seconds_since_progress,
        scheduled=host.scheduled,
        shared=host.shared,
        may_run_alone=work.place.turn.crowded,
        has_workers=child.footprint.has_seen_workers,
        wrapped=bool(work.plan.program.container or work.plan.program.command),
        disk_was_full=supervisor.disk_full,
    )
    return diagnose(record, observed, host.ledger, host.alarms)


def _last_word(journal: Journal) -> ProcessWord | None:
    with suppress(OSError):  # the exit record must be written all the same
        for kind in LAST_WORDS:
            if event := journal.last_word(kind):
                return ProcessWord(kind, event["time"], 0, event.get("error", ""), after_signal="after_signal" in event)
    return None


def _filtered_output(journal: Journal) -> str | None:
    file = RankFiles(journal).filtered_output
    return read_tail(file) if os.path.exists(file) else None


def _hand_over(work: Assignment, record: ExitRecord) -> ExitRecord:
    """Leaves what a requeued run of this task must know, for the journal may be gone by then."""
    experiment_id = work.entry.experiment_id
    try:
        if record.failure and record.ended_by is None:
            return record
        if record.is_early_stop(work.journal.has_result()):
            # The script may have taken the signal for a warning, and asked to be continued.
            record = replace(record, rescheduled=False)
            work.claims.take(work.generation + 1, REVOKED)
            return record
        is_rescheduled = record.rescheduled or record.exit_code == exit_codes.RESCHEDULED
        if is_rescheduled and (event := work.journal.last_word("rescheduled")):
            record = replace(record, rescheduled=True)
            if event["config_update"]:
                update = merge_dicts(carried_update(work.folder, experiment_id), event["config_update"])
                carry_update(work.folder, experiment_id, update)
        elif work.journal.has_result() and not record.failure:
            record = replace(record, rescheduled=False)
            work.claims.take(work.generation + 1, COMPLETED)
    except OSError as error:
        print(f"seml-like: experiment {experiment_id}: {error}", file=sys.stderr)
    return record
