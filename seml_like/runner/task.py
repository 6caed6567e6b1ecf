"""One array task: claims its experiments, runs them side by side or in a row, and ends with their status."""

import math
import os
import resource
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from seml_like.journal.claims import REVOKED
from seml_like.journal.folder import RunFolder, read_tail, size_of
from seml_like.journal.plan import Entry, Plan, read_entries, read_plan, read_submitted
from seml_like.model.errors import SchedulerError, SemlLikeError
from seml_like.model.launch import Array
from seml_like.model.outcome import ExitRecord, describe_exit
from seml_like.model.resources import has_several_tasks, requested_seconds
from seml_like.model.states import Cause
from seml_like.model.time_limit import warning_lead
from seml_like.runner.assignment import Assignment, Host, Place
from seml_like.runner.attempt import run_attempt
from seml_like.runner.claiming import claim
from seml_like.runner.handover import FEWEST_TASKS, Handover
from seml_like.runner.job_script import EARLY_WARNING
from seml_like.runner.memory import OomLedger, find_oom_counter
from seml_like.runner.signals import FROM_SCHEDULER, Alarms, listening
from seml_like.runner.uplink import Uplink
from seml_like.schedulers.registry import get_scheduler

if TYPE_CHECKING:
    from seml_like.runner.packed import Tally
    from seml_like.runner.row import Row
    from seml_like.store.connection.connect import MongoCollection

_PLAN_LAG_SECONDS = 10
_END_COMMAND_SECONDS = 3600


def run_task(folder: RunFolder, job_index: int) -> int:
    """Runs this process's task of the launch's array `job_index`, and returns its exit code."""
    plan, offsets = _await_plan(folder)
    task = _Task(folder, plan, offsets, job_index)
    with listening(FROM_SCHEDULER) as alarms:
        alarms.warned = os.environ.pop(EARLY_WARNING, None) is not None
        return (_run_in_a_row if plan.arrays[job_index].is_packed else _run_side_by_side)(task, plan, alarms)


def _run_side_by_side(task: "_Task", plan: Plan, alarms: Alarms) -> int:
    assignments = task.claim_experiments()
    with task.uplink() as uplink:
        host = task.host(alarms, uplink, shared=len(assignments) > 1)
        with ThreadPoolExecutor(len(assignments) or 1) as pool:
            running = [pool.submit(run_attempt, work, host) for work in assignments]
            task.cancel_twins()
        records = [future.result() for future in running]
        for work, record in zip(assignments, records, strict=True):
            status = describe_exit(record.exit_code, record.signal) or "not run"
            _say(f"experiment {work.entry.experiment_id}: {status}; its output is in {work.output}")
        task.cancel_twins()
    _run_end_command(plan)
    ended = list(zip(assignments, records, strict=True))
    if alarms.ended_by is None and any(_is_to_continue(work, record) for work, record in ended):
        _bar_from_next_run([work for work, record in ended if not record.rescheduled])
        task.requeue(max(work.generation for work in assignments), alarms)
    return _exit_like(records)


def _run_in_a_row(task: "_Task", plan: Plan, alarms: Alarms) -> int:
    """What there is no time for gets another run of the task. Failing that, a look puts it back in the queue."""
    with task.uplink() as uplink:
        row, tally = task.run_row(task.host(alarms, uplink, shared=False))
        task.cancel_twins()
    if tally.error:
        raise tally.error
    _run_end_command(plan)
    if alarms.ended_by is None and not tally.disk_full:
        if tally.continuing is not None:
            task.requeue(tally.continuing, alarms)
        elif row.has_more():
            _say("too little time is left for the next experiment")
            task.requeue(task.runs() - 1, alarms)
    return int(tally.failed > 0)


class _Task:
    """The array task that this process runs in, and its dealings with the scheduler and the run folder."""

    def __init__(self, folder: RunFolder, plan: Plan, offsets: list[int], job_index: int) -> None:
        self._folder, self._plan, self._offsets, self._job_index = folder, plan, offsets, job_index
        self._array = plan.arrays[job_index]
        self._scheduler = get_scheduler(plan.settings)
        own = self._scheduler.own_task(os.environ)
        if own is None:
            raise SemlLikeError("This job script only runs as an array task. Use `start`, or `start --local`.")
        self._own = own
        self._slot = f"{job_index}:{own.job_id}:{own.index}"
        assert self._array.log_stem is not None, "every array of a scheduler has a log"
        self._log = self._scheduler.log_path(Path(self._array.log_stem), own.job_id, own.index)

    def _enter(self) -> Place:
        """Marks the beginning of this run in the scheduler's log."""
        own, log = self._own, self._log
        # The scheduler's line about the last run follows the last of our own marks.
        earlier_end = self._scheduler.read_log(read_tail(log).rpartition("seml-like: started ")[2])
        place = Place(self._job_index, own.job_id, own.index, own.node, str(log), size_of(log), earlier_end)
        _say(f"started on {own.node}")
        return place

    def _output(self, name: object) -> Path:
        return self._log.with_name(f"{self._log.stem}_{name}.out")

    def claim_experiments(self) -> list[Assignment]:
        place = self._enter()
        assignments = []
        for entry in self._entries(self._array, self._own.index):
            generation = claim(self._folder, entry.experiment_id, self._slot)
            if generation is None:
                _say(f"experiment {entry.experiment_id} is completed, cancelled or in another job; leaving it")
            else:
                output = self._output(entry.experiment_id)
                assignments.append(Assignment(self._folder, self._plan, entry, generation, place, output, os.environ))
        return assignments

    def run_row(self, host: Host) -> "tuple[Row, Tally]":
        from seml_like.runner.packed import PackedRun, gpus_of_place
        from seml_like.runner.row import Row, Seat, TaskName

        place, places, own = self._enter(), self._array.places, self._own
        environments = [{**os.environ, **gpus_of_place(os.environ, number, places)} for number in range(places)]

        def assign(seat: Seat) -> Assignment:
            output, where = self._output(seat.entry.experiment_id), replace(place, turn=seat.turn)
            environment = environments[seat.place]
            return Assignment(self._folder, self._plan, seat.entry, seat.generation, where, output, environment)

        name = TaskName(self._slot, self._job_index, own.index)
        row = Row(self._folder, name, self._entries(self._array, own.index), places)
        tally = PackedRun(row, host, assign, self._output("all"), self._deadline()).run(places)
        _say(f"{tally.ended} ended, {tally.failed} of them without success; their output is in {self._output('all')}")
        return row, tally

    def runs(self) -> int:
        return self._folder.runs_of(self._job_index, self._own.index)

    def _deadline(self) -> float:
        """When the job will be warned or ended. Where the scheduler does not say, its time began with this process."""
        options = self._array.options
        end = self._own.ends_at or time.time() - _process_age() + (requested_seconds(options) or math.inf)
        return end - (warning_lead(self._plan.program.reschedule_timeout, options) or 0)

    def uplink(self) -> Uplink:
        settings = self._plan.settings
        beat = settings.liveness.heartbeat_seconds
        # END_COMMAND may look for the job's results in the database.
        may_hand_over = len(self._offsets) > FEWEST_TASKS * self._array.per_job and not settings.end_command
        handover = Handover(self._folder, 3 * beat) if may_hand_over and self._plan.credentials else None
        return Uplink(lambda: _open_collection(self._plan), beat, handover)

    def host(self, alarms: Alarms, uplink: Uplink, shared: bool) -> Host:
        options = self._array.options
        return Host(
            alarms,
            OomLedger(find_oom_counter()),
            uplink,
            scheduled=True,
            launcher=self._scheduler.parallel_launcher() if has_several_tasks(options) else [],
            reports_oom=self._reports_oom,
            shared=shared,
            options=options,
        )

    def cancel_twins(self) -> None:
        """Takes out of the queue the other alternatives' tasks that have nothing left to run."""
        if len(self._plan.arrays) == 1:
            return
        count = len(self._offsets) - 1
        positions = [position for position in self._array.positions_of(self._own.index) if position < count]
        index_of = {array.name: index for index, array in enumerate(self._plan.arrays)}
        with suppress(OSError, SchedulerError):  # a twin that starts after all finds its experiments taken
            for twin in read_submitted(self._folder):
                index = index_of[twin.name]
                if index == self._job_index:
                    continue
                tasks = sorted(set(map(self._plan.arrays[index].task_of, positions)))
                if needless := [task for task in tasks if self._has_nothing_to_run(index, task)]:
                    self._scheduler.cancel({twin: needless}, only_waiting=True)

    def requeue(self, generation: int, alarms: Alarms) -> None:
        """Asks the scheduler to run this task again, and waits to be ended for that."""
        settings = self._plan.settings
        if generation >= settings.max_requeues:
            _say(f"not requeued: MAX_REQUEUES is {settings.max_requeues}")
            return
        try:
            self._scheduler.requeue(self._own)
        except SchedulerError as error:
            _say(f"not requeued: {error}")
        else:
            alarms.ending.wait(settings.scheduler_timeout)

    def _entries(self, array: Array, task: int) -> list[Entry]:
        return read_entries(self._folder, self._offsets, array.positions_of(task))

    def _has_nothing_to_run(self, job_index: int, task: int) -> bool:
        """Whether each experiment of that task is revoked, or claimed in another array."""
        entries = self._entries(self._plan.arrays[job_index], task)
        holders = (self._folder.claims(entry.experiment_id).holder(0) for entry in entries)
        return all(holder == REVOKED or (holder and not holder.startswith(f"{job_index}:")) for holder in holders)

    def _reports_oom(self, output: str) -> bool:
        report = self._scheduler.read_log(output)
        return report is not None and report.cause is Cause.OUT_OF_MEMORY


def _process_age() -> float:
    """The seconds since the job script began, with its set-up commands: `exec` keeps the process."""
    with suppress(OSError):
        ticks = int(Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[19])
        return time.clock_gettime(time.CLOCK_BOOTTIME) - ticks / os.sysconf("SC_CLK_TCK")
    return 0


def _say(message: str) -> None:
    with suppress(OSError):
        print(f"seml-like: {message}", file=sys.stderr, flush=True)


def _await_plan(folder: RunFolder) -> tuple[Plan, list[int]]:
    """Reads the plan, once it shows: a job can start before this node sees what the login node wrote."""
    deadline = time.monotonic() + _PLAN_LAG_SECONDS
    while True:
        try:
            return read_plan(folder)
        except (FileNotFoundError, ValueError):
            if time.monotonic() > deadline:
                raise SemlLikeError(
                    f"The run folder {folder.path} is not here. Either its experiments need this job no more, "
                    "or seml.output_dir is not on a file system that this node shares."
                ) from None
            time.sleep(0.5)
            with suppress(OSError):
                os.listdir(folder.path.parent)  # makes NFS forget that the folder was missing


def _open_collection(plan: Plan) -> "MongoCollection | None":
    if plan.credentials is None:
        return None
    from seml_like.store.connection.connect import connect_from_job

    database = connect_from_job(plan.credentials)
    return None if database is None else database[plan.collection]


def _run_end_command(plan: Plan) -> None:
    if command := plan.settings.end_command:
        try:
            # On standard input, since an argument would show in the process list.
            subprocess.run(
                ["bash", "-s"], input=command.encode(), cwd=plan.program.working_dir, timeout=_END_COMMAND_SECONDS
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            _say(f"END_COMMAND failed: {error}")


def _is_to_continue(work: Assignment, record: ExitRecord) -> bool:
    return record.rescheduled and not work.claims.is_superseded(work.generation)


def _bar_from_next_run(assignments: list[Assignment]) -> None:
    """Keeps a requeue from repeating these experiments, which only a retry rule may."""
    for work in assignments:
        with suppress(OSError):
            work.claims.take(work.generation + 1, REVOKED)  # one that has completed holds this link itself


def _exit_like(records: list[ExitRecord]) -> int:
    """The first failed script's exit code. If a signal ended it, it ends us too, so that accounting shows it."""
    failed = next((record for record in records if record.exit_code != 0 or record.failure), None)
    if failed and failed.signal:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if failed.signal != signal.SIGKILL:
            signal.signal(failed.signal, signal.SIG_DFL)
        os.kill(os.getpid(), failed.signal)
    return 0 if failed is None else failed.exit_code or 1
