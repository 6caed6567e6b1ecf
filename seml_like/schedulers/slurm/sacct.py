"""Asking sacct for the latest run of each task."""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from seml_like.model.replies import Answer, Job, Phase, Reply, Silence, TaskReport
from seml_like.model.settings import Settings
from seml_like.model.states import Cause
from seml_like.model.units import parse_memory
from seml_like.schedulers.batch import LONGEST_ARGUMENTS
from seml_like.schedulers.commands import Finished
from seml_like.schedulers.indices import EVERY_INDEX, Indices, in_groups, parse_indices
from seml_like.schedulers.rows import CLOCK_MARGIN_SECONDS, Listing, Row, live_first, specific_first
from seml_like.schedulers.slurm.replies import SEPARATOR, fault_in, read_node, read_state, read_time, split_rows

_FIELDS = ("JobID", "JobIDRaw", "User", "State", "ExitCode", "Submit", "End", "NodeList", "MaxRSS", "JobName")
_COMMON = ("-a", "-n", "-p", "-D", f"--delimiter={SEPARATOR}", "-o", ",".join(_FIELDS))
_JOB_ID = re.compile(r"([0-9]+)(?:\+[0-9]+)?(?:_(?:([0-9]+)|\[(.+)\]))?")
_EXIT_CODE = re.compile(r"([0-9]{1,3}):([0-9]{1,3})")
# Slurm's own error numbers show up where a signal would.
_OUT_OF_MEMORY, _CANNOT_OPEN_OUTPUT = 125, 53
# How far before its submission a job is sought by name. A site's MaxQueryTimeRange may allow only the later ones.
SEARCH_MARGINS = (CLOCK_MARGIN_SECONDS, 6 * 3600, 600)
_DROPPED = TaskReport(
    Phase.ENDED, "cancelled before it started, which leaves no row", cause=Cause.CANCELLED, of_waiting_tasks=True
)


@dataclass
class History(Reply):
    """Also knows the tasks that were cancelled inside their array's pending range.

    Slurm just strikes such a task from the range, and no command has a row for it. A gap in one reply could as well be
    a late record or a lost line, so the queue and accounting must agree.
    """

    queue: Reply = field(default_factory=Reply)
    whole_arrays: set[Job] = field(default_factory=set)  # accounting has the array's own record

    def note_whole_arrays(self, matched: dict[Job, list[Row]]) -> None:
        for job, rows in matched.items():
            # The array's own record holds the tasks that still wait.
            has_own_record = any(row.raw_id == row.job_id for row in rows)
            # A queue that lacks an array which accounting calls live is no second witness.
            if has_own_record and (job in self.queue.ids or all(row.report.phase is Phase.ENDED for row in rows)):
                self.whole_arrays.add(job)

    def finder(self, job: Job) -> Callable[[int], Answer]:
        find_row = super().finder(job)
        return lambda task: self._interpreted(job, task, find_row(task))

    def _interpreted(self, job: Job, task: int, answer: Answer) -> Answer:
        if isinstance(answer, TaskReport) and answer.is_end and self._has_only_the_arrays_row(job, task):
            return replace(answer, of_waiting_tasks=True)
        if job not in self.whole_arrays or self.queue.find(job, task) is not Silence.ABSENT:
            return answer
        # Accounting learns of a changed range some seconds late.
        still_in_range = (
            isinstance(answer, TaskReport) and answer.phase is Phase.WAITING and task not in self.tasks[job]
        )
        return _DROPPED if answer is Silence.ABSENT or (still_in_range and self._left_early(job, task)) else answer

    def _has_only_the_arrays_row(self, job: Job, task: int) -> bool:
        """Whether the task has no row yet but its array's, which goes on listing the tasks that have started.

        A new array's row lists no tasks for some seconds, in which the queue still has it. Later, such a row is that
        of a job which is no array.
        """
        if job.single or task in self.tasks[job]:
            return False
        return job in self.queue.ids or all(indices is not EVERY_INDEX for indices, _ in self.ranges[job])

    def _left_early(self, job: Job, task: int) -> bool:
        """Tasks start lowest first, so one that is missing from the middle of the pending range did not start."""
        if any(index > task for index in self.queue.tasks.get(job, ())):
            return False
        # squeue merges held and requeued tasks into the range. Those are out of order, and show in its reasons.
        return any(
            isinstance(indices, Indices) and indices.starts_before(task)
            for indices, seen in self.queue.ranges.get(job, ())
            if seen.phase is Phase.WAITING and not seen.stuck and "," not in seen.reason
        )


def queries(jobs: Sequence[Job], margin: float = SEARCH_MARGINS[0]) -> Iterator[list[str]]:
    # With `-j` and no time, sacct searches all of history, and includes jobs that were never eligible.
    for ids in in_groups(sorted({job.id for job in jobs if job.id}), LONGEST_ARGUMENTS):
        yield [*_COMMON, "-j", ",".join(ids)]
    if unnumbered := [job for job in jobs if not job.id]:
        since = max(86400, min(job.submitted_at for job in unnumbered) - margin)
        window = ["-S", time.strftime("%Y-%m-%dT%H:%M:%S", time.localtime(since))]
        names = sorted({job.name for job in unnumbered})
        if any(re.search("[,'\"]", name) for name in names):
            yield [*_COMMON, *window]  # `--name` would split such a name
        else:
            yield from ([*_COMMON, *window, "--name", ",".join(some)] for some in in_groups(names, LONGEST_ARGUMENTS))


def is_too_wide(problem: str) -> bool:
    return "Too wide of a date range" in problem


def is_disabled(finished: Finished) -> bool:
    return "accounting storage is disabled" in finished.stderr + finished.stdout[:200]


def parse(finished: Finished, jobs: Sequence[Job], settings: Settings) -> Listing:
    records, unread = split_rows(finished.stdout, len(_FIELDS))
    runs: list[tuple[list[str], list[list[str]]]] = []
    for fields in records:
        raw_id, is_step, _ = fields[1].partition(".")
        if not is_step:
            runs.append((fields, []))
        elif runs and runs[-1][0][1] == raw_id:
            runs[-1][1].append(fields)
    rows: list[Row] = []
    for fields, steps in runs:
        if row := _read_run(fields, steps, settings):
            rows.append(row)
        else:
            unread += SEPARATOR.join(fields) + "\n"
    return Listing(rows, fault_in(finished, unread, jobs))


def latest_runs(rows: Sequence[Row]) -> list[Row]:
    """The last record of each task. A requeue gives it a new one, with a later submit time."""
    latest = {(row.raw_id, row.indices): row for row in sorted(rows, key=lambda row: row.submitted_at or 0)}
    return specific_first(live_first(latest.values()))


def _read_run(fields: Sequence[str], steps: Sequence[Sequence[str]], settings: Settings) -> Row | None:
    label, raw_id, owner, state, exit_code, submit, end, nodes, _, name = fields
    match = _JOB_ID.fullmatch(label)
    if not match:
        return None
    tasks = match[2] or match[3]
    indices = parse_indices(tasks) if tasks else EVERY_INDEX
    if indices is None:
        return None
    report = TaskReport(Phase.ENDED, state, requeued=True) if state == "REQUEUED" else read_state(state, settings)
    if report.phase is Phase.ENDED:
        report = replace(_with_exit(report, exit_code, steps), ended_at=read_time(end))
    report = replace(report, node=read_node(nodes), peak_memory_bytes=_peak_memory(steps))
    return Row(match[1], indices, owner, name, report, submitted_at=read_time(submit), raw_id=raw_id)


def _with_exit(report: TaskReport, exit_code: str, steps: Sequence[Sequence[str]]) -> TaskReport:
    match = _EXIT_CODE.fullmatch(exit_code)
    status, signal = (int(match[1]), int(match[2])) if match else (0, 0)
    # Old versions cancel a job that is over its memory in root's name.
    vague = report.cause is None or report.state in ("CANCELLED", "CANCELLED by 0")
    if vague and (signal == _OUT_OF_MEMORY or any(step[3] == "OUT_OF_MEMORY" for step in steps)):
        return replace(report, cause=Cause.OUT_OF_MEMORY, exit_code=None)
    if report.cause is None and signal == _CANNOT_OPEN_OUTPUT:
        return replace(report, cause=Cause.LAUNCH_FAILURE)
    if signal and signal != _OUT_OF_MEMORY:
        return replace(report, signal=signal, exit_code=None)
    # 0:0 is also what a job shows that never exited by itself.
    return replace(report, exit_code=status) if status else report


def _peak_memory(steps: Sequence[Sequence[str]]) -> int | None:
    # Unlike in sbatch's options, a bare number is bytes.
    sizes = (int(step[8]) if step[8].isdecimal() else parse_memory(step[8]) for step in steps)
    return max(filter(None, sizes), default=None)
