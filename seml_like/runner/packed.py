"""Runs the experiments of a packed job through its places, for as long as there is time."""

import os
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from queue import SimpleQueue

from seml_like.journal.claims import COMPLETED
from seml_like.journal.folder import experiment_folder
from seml_like.journal.job_output import JobOutput
from seml_like.model.outcome import EndedBy, ExitRecord
from seml_like.programs.readers import POSITIONS_FILE
from seml_like.runner.assignment import Assignment, Host
from seml_like.runner.attempt import run_attempt
from seml_like.runner.row import Row, Seat

# The next experiment is expected to take this much longer than the longest so far, and the job this long to end.
_MARGIN_FACTOR = 1.25
_MARGIN_SECONDS = 5
# Attempts that have left their place, and wait to hear whether the scheduler had a hand in their end.
_MOST_CLOSING = 256
# The others count within what ROCR_VISIBLE_DEVICES leaves, so that one is split only if it is the only one.
_GPU_VARIABLES = (("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ZE_AFFINITY_MASK"), ("ROCR_VISIBLE_DEVICES",))


def gpus_of_place(environment: Mapping[str, str], place: int, places: int) -> dict[str, str]:
    """The variables that give a place its share of the job's GPUs. With fewer GPUs than places, they are shared."""
    for names in _GPU_VARIABLES:
        if lists := {name: environment[name].split(",") for name in names if environment.get(name)}:
            return {name: ",".join(_share(devices, place, places)) for name, devices in lists.items()}
    return {}


def _share(devices: list[str], place: int, places: int) -> list[str]:
    first, end = (len(devices) * bound // places for bound in (place, place + 1))
    return devices[first : max(end, first + 1)]


def has_time_for_another(seconds_left: float, longest_so_far: float) -> bool:
    return seconds_left >= longest_so_far * _MARGIN_FACTOR + _MARGIN_SECONDS


@dataclass
class Tally:
    """What one run of a packed task came to."""

    ended: int = 0
    failed: int = 0
    continuing: int | None = None  # the highest generation among those that asked to continue in a new run
    error: BaseException | None = None  # what kept it from beginning more
    disk_full: bool = False


class PackedRun:
    """Decides in the calling thread. Each attempt has a thread of its own, which reports back through a queue."""

    def __init__(
        self, row: Row, host: Host, assign: Callable[[Seat], Assignment], output: Path, deadline: float
    ) -> None:
        """Runs the row until `deadline`, when the job will be warned or ended, in seconds since the epoch."""
        self._row, self._host, self._assign, self._deadline = row, host, assign, deadline
        self._output = JobOutput(output)
        self._reports: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._open_attempts = 0
        self._longest = 0.0
        self._tally = Tally()

    def run(self, places: int) -> Tally:
        with ThreadPoolExecutor(places + _MOST_CLOSING) as pool:
            while True:
                while self._open_attempts < places + _MOST_CLOSING and (seat := self._next_seat()):
                    self._begin(pool, seat)
                if not self._open_attempts:
                    return self._tally
                self._reports.get()()

    def _next_seat(self) -> Seat | None:
        alarms, tally = self._host.alarms, self._tally
        if alarms.ended_by or tally.error or tally.disk_full:
            return None
        # The first round has all the time that a job of this size can give.
        is_short = alarms.warned or not has_time_for_another(self._deadline - time.time(), self._longest)
        if is_short and self._row.is_past_first_round:
            return None
        try:
            return self._row.begin_next()
        except OSError as error:
            tally.error = error
            return None

    def _begin(self, pool: ThreadPoolExecutor, seat: Seat) -> None:
        self._host.ledger.poll()  # a kill that nobody has explained so far is not this one's
        work = self._assign(seat)
        work = replace(work, before_exit=partial(self._completed_record, seat, work))
        host = replace(self._host, shared=seat.turn.crowded)
        vacate = partial(self._reports.put, partial(self._vacate, seat, time.monotonic()))
        self._open_attempts += 1
        attempt = pool.submit(run_attempt, work, host, vacate)
        attempt.add_done_callback(lambda done: self._reports.put(partial(self._close, seat, work, done)))

    def _vacate(self, seat: Seat, began: float) -> None:
        self._longest = max(self._longest, time.monotonic() - began)
        self._row.vacate(seat)

    def _completed_record(self, seat: Seat, work: Assignment, record: ExitRecord) -> ExitRecord:
        record = replace(record, runs_again=self._row.is_suspect(seat, record))
        # The runs of a task that is requeued share one file, and the records of the earlier ones name it.
        may_go_on = record.rescheduled or record.ended_by == EndedBy.SCHEDULER
        if work.output is None or work.generation > 0 or may_go_on:
            return record
        return replace(record, output_part=self._output.add(work.entry.experiment_id, work.output))

    def _close(self, seat: Seat, work: Assignment, attempt: Future[ExitRecord]) -> None:
        tally = self._tally
        self._open_attempts -= 1
        if error := attempt.exception():
            tally.error = error  # its place may stay taken, as nothing more begins
            return
        record = attempt.result()
        self._row.settle(seat, record)
        _tidy_up(work, record)
        tally.disk_full |= record.disk_full
        if record.rescheduled and not work.claims.is_superseded(work.generation):
            tally.continuing = max(tally.continuing or 0, work.generation)
        elif not record.runs_again:
            tally.ended += 1
            tally.failed += record.exit_code != 0 or record.failure is not None


def _tidy_up(work: Assignment, record: ExitRecord) -> None:
    """Removes the output that is now in the job's file, and the folder of a success that has left nothing in it."""
    plan, entry = work.plan, work.entry
    with suppress(OSError):
        if record.output_part and work.output:
            work.output.unlink(missing_ok=True)
        if work.claims.holder(work.generation + 1) == COMPLETED:
            folder = experiment_folder(plan.program.output_dir, plan.collection, entry.experiment_id, entry.lineage)
            if (names := os.listdir(folder)) in ([], [POSITIONS_FILE]):
                for name in names:
                    (folder / name).unlink()
                folder.rmdir()
