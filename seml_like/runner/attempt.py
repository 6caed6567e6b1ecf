"""Runs one claimed attempt, from the first line of its journal to its exit record."""

import os
import re
import signal
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from seml_like.journal.claims import COMPLETED
from seml_like.journal.folder import FORMAT, Journal, RunFolder, checkpoint_dir, read_tail, size_of
from seml_like.journal.order import ScriptOrder
from seml_like.journal.plan import Entry, Plan
from seml_like.journal.stream import StreamWriter, is_disk_full
from seml_like.model.documents import Document
from seml_like.model.errors import SemlLikeError
from seml_like.model.nesting import merge_dicts
from seml_like.model.outcome import EndedBy, ExitRecord
from seml_like.runner.child import Child
from seml_like.runner.claiming import carried_update, carry_update
from seml_like.runner.interpreter import keeping_rank, script_command
from seml_like.runner.memory import OomLedger
from seml_like.runner.signals import Alarms
from seml_like.runner.supervisor import Supervisor
from seml_like.runner.uplink import Uplink

RESCHEDULED_EXIT_CODE = os.EX_TEMPFAIL
# A scheduler signals a job's processes one by one, so the script can die before the runner hears of it.
_SIGNAL_LAG_SECONDS = 1
# An exception this close to the scheduler's signal may be its effect.
_SIGNAL_MARGIN_SECONDS = 10
_DEAD_WORKER = re.compile(r"(?i)\b(killed|SIGKILL|oom|137|workers?|child|subprocess|abruptly|EOFError)\b| -9\b")
_DISK_FULL_WORDS = ("No space left on device", "Disk quota exceeded")


@dataclass(frozen=True)
class Host:
    """What the attempts of one runner share."""

    alarms: Alarms
    ledger: OomLedger
    uplink: Uplink
    scheduled: bool  # under a scheduler, rather than in a local worker
    launcher: list[str] = field(default_factory=list)
    # Whether the launcher's lines in the output tell of an out-of-memory kill in a cgroup that we do not see.
    reports_oom: Callable[[str], bool] = lambda output: False
    shared: bool = False  # several scripts run side by side in the job
    echo: bool = False
    debugger: str | None = None


@dataclass(frozen=True)
class Assignment:
    folder: RunFolder
    plan: Plan
    entry: Entry
    generation: int
    place: Document  # the fields of the `claimed` event that say where it runs
    output: Path | None
    environment: Mapping[str, str]

    @property
    def journal(self) -> Journal:
        return self.folder.journal(self.entry.experiment_id, self.generation)


def run_attempt(work: Assignment, host: Host) -> ExitRecord:
    """Raises OSError only if the journal cannot be written."""
    key = (work.folder, work.entry.experiment_id, work.generation)
    stream = StreamWriter(work.journal.runner_stream)
    try:
        stream.write("claimed", format=FORMAT, output_file=work.output and str(work.output), **work.place)
        stream.sync()
        host.uplink.report(*key)
        record = _run_script(work, host, stream)
        record = _hand_over(work, record)
        stream.write_last("exit", script_bytes=work.journal.script_bytes(), **asdict(record))
    finally:
        stream.close()
    host.uplink.report(*key, ended=True)
    return record


def _run_script(work: Assignment, host: Host, stream: StreamWriter) -> ExitRecord:
    claims = work.folder.claims(work.entry.experiment_id)
    if claims.is_superseded(work.generation):
        return ExitRecord(ended_by=EndedBy.SUPERSEDED)
    output_start = size_of(work.output) if work.output else 0
    began = time.monotonic()
    try:
        child = _start_script(work, host)
    except (OSError, SemlLikeError) as error:
        return ExitRecord(ended_by=EndedBy.LAUNCH, disk_full=is_disk_full(error), output=str(error))
    supervisor = Supervisor(
        child,
        work.journal,
        stream,
        claims,
        work.generation,
        host.alarms,
        host.ledger,
        work.plan.settings.liveness.heartbeat_seconds,
        None if host.debugger else work.plan.seml.get("stall_timeout"),
        work.output,
        output_start if host.echo else None,
    )
    supervisor.watch()
    record = ExitRecord(
        child.exit_code,
        child.signal,
        supervisor.ended_by,
        # A launcher's tasks are not its children, so its own figures say nothing about them.
        peak_memory_bytes=None if host.launcher else child.peak_memory_bytes,
        cpu_seconds=None if host.launcher else child.cpu_seconds,
        seconds=time.monotonic() - began,
        output=read_tail(work.output, output_start) if work.output else "",
        stack=read_tail(work.journal.stack),
    )
    child.kill_leftovers()
    if _had_failed_before(work.journal, supervisor):
        return replace(record, ended_by=None, stack="")
    return record if record.exit_code == 0 else _diagnose(record, work, host, began, supervisor.disk_full)


def _had_failed_before(journal: Journal, supervisor: Supervisor) -> bool:
    """After an exception, a thread or another task can keep the process until a limit ends it."""
    margin = {EndedBy.STALL: 0, EndedBy.SCHEDULER: _SIGNAL_MARGIN_SECONDS}
    with suppress(OSError):
        if supervisor.ended_by in margin and (failure := journal.last_word("failed")):
            return bool(failure["time"] < supervisor.signalled_at - margin[supervisor.ended_by])
    return False


def _start_script(work: Assignment, host: Host) -> Child:
    plan, entry, settings = work.plan, work.entry, work.plan.settings
    order = ScriptOrder(
        collection=plan.collection,
        experiment_id=entry.experiment_id,
        attempt=entry.attempt + work.generation,
        run_folder=str(work.folder.path),
        generation=work.generation,
        source_dir=plan.source_dir,
        executable=plan.seml["executable"],
        working_dir=plan.seml["working_dir"],
        config=merge_dicts(entry.config, carried_update(work.folder, entry.experiment_id)),
        config_unresolved=entry.config_unresolved,
        checkpoint_dir=str(
            checkpoint_dir(plan.seml["output_dir"], plan.collection, entry.experiment_id, entry.lineage)
        ),
        checkpoints_kept=settings.checkpoints_kept,
        can_reschedule=host.scheduled and work.generation < settings.max_requeues,
        debugger=host.debugger,
    )
    order.write(work.journal.order)
    command = script_command(plan.seml, settings, ["run", str(work.journal.order)], [plan.seml["output_dir"]])
    if host.launcher and plan.seml.get("container"):
        command = keeping_rank(command)
    interactive = host.debugger == "post-mortem"
    # A worker that itself runs in a step of a job must not pass its rank on: only rank 0 reports.
    environment = {name: value for name, value in work.environment.items() if name != "SLURM_PROCID" or host.scheduled}
    return Child([*host.launcher, *command], order.working_dir, environment, work.output, interactive)


def _diagnose(record: ExitRecord, work: Assignment, host: Host, began: float, disk_was_full: bool) -> ExitRecord:
    """Adds what only this node can know about a script that did not exit with 0."""
    wrapped = bool(host.launcher or work.plan.seml.get("container"))
    if wrapped and record.exit_code and 128 < record.exit_code <= 128 + signal.SIGTERM:
        record = replace(record, exit_code=None, signal=record.exit_code - 128)
    # Outside a job the cgroup holds other programs too, so only a SIGKILL of the script itself counts.
    failed_in_job = host.scheduled and record.exit_code != RESCHEDULED_EXIT_CODE
    # The victim may have been one of its workers. Among neighbours it takes the script's own word to say whose.
    last_lines = "\n".join(record.output.splitlines()[-3:])
    lost_worker = failed_in_job and (not host.shared or _tells_of_a_dead_worker(work.journal, last_lines))
    suspect = record.signal == signal.SIGKILL or lost_worker
    oom_killed = record.ended_by is None and suspect and host.ledger.take_kill(began)
    oom_killed = oom_killed or (record.ended_by is None and bool(host.launcher) and host.reports_oom(record.output))
    if record.ended_by is None and not oom_killed:
        host.alarms.ending.wait(_SIGNAL_LAG_SECONDS if failed_in_job else 0)
        record = replace(record, ended_by=host.alarms.ended_by)
    if record.stack and work.output:
        with suppress(OSError), work.output.open("a") as file:
            file.write(record.stack)
    disk_full = record.exit_code is not None and (
        disk_was_full or any(words in last_lines for words in _DISK_FULL_WORDS) or _is_disk_full_now(work.journal)
    )
    return replace(record, oom_killed=oom_killed, disk_full=disk_full)


def _tells_of_a_dead_worker(journal: Journal, last_lines: str) -> bool:
    failure = None
    with suppress(OSError):  # the exit record must be written all the same
        failure = journal.last_word("failed")
    return _DEAD_WORKER.search(failure["error"] if failure else last_lines) is not None


def _is_disk_full_now(journal: Journal) -> bool:
    """A script that ran out of space could not even print that."""
    probe = journal.path / "probe"
    try:
        with probe.open("wb") as file:
            file.write(os.urandom(256 * 1024))
            os.fsync(file.fileno())
    except OSError as error:
        return is_disk_full(error)
    finally:
        with suppress(OSError):
            probe.unlink()
    return False


def _hand_over(work: Assignment, record: ExitRecord) -> ExitRecord:
    """Leaves what a requeued run of this task must know, for the journal may be gone by then."""
    experiment_id = work.entry.experiment_id
    try:
        if record.exit_code == RESCHEDULED_EXIT_CODE and (event := work.journal.last_word("rescheduled")):
            record = replace(record, rescheduled=True)
            if event["config_update"]:
                update = merge_dicts(carried_update(work.folder, experiment_id), event["config_update"])
                carry_update(work.folder, experiment_id, update)
        elif work.journal.has_result():
            work.folder.claims(experiment_id).take(work.generation + 1, COMPLETED)
    except OSError as error:
        print(f"seml-like: experiment {experiment_id}: {error}", file=sys.stderr)
    return record
