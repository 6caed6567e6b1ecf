"""A cluster in which a test decides what happens when. Its runners use the real claims and journals."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from tests.proof.adapter import (
    Accepted,
    Cause,
    Description,
    EndedBy,
    ExitRecord,
    Line,
    Phase,
    Refused,
    Reply,
    Scheduler,
    SchedulerError,
    TaskReport,
    Unsure,
    claim_all,
    is_packed,
)

OWNER, COLLEAGUE = "owner", "colleague"
WAITING = TaskReport(Phase.WAITING, "PENDING")
RUNNING = TaskReport(Phase.ACTIVE, "RUNNING")
SIGNALLED = ExitRecord(signal=15, ended_by=EndedBy.SCHEDULER)
OFTEN_REQUEUED = (Cause.PREEMPTED, Cause.NODE_FAILURE)


class Run:
    """One script with its runner."""

    def __init__(self, world, attempt, place, first_step=0, task=None):
        self.world, self.attempt, self.journal = world, attempt, attempt.journal
        self.experiment_id, self.lineage, self.launch = attempt.experiment_id, attempt.lineage, attempt.launch
        self.token = f"{attempt.launch}.{attempt.generation}"
        self.alive = True
        self.finished = self.failed = self.rescheduled = self.barred = self.has_exit_record = False
        self.task, self.line = task, task and task.line
        self.ran_out_of = None  # "time" or "memory"
        neighbours = task.living_runs if task else []
        self.was_late, self.had_neighbours = bool(task) and len(task.runs) > len(neighbours), bool(neighbours)
        for neighbour in neighbours:
            neighbour.had_neighbours = True
        attempt.write_claimed(world.now, place)
        self.log(first_step)
        world.runs.append(self)

    def write(self, kind, **fields):
        self.attempt.write_event(kind, self.world.now, **fields)

    def log(self, step):
        self.write("metric", name="loss", step=step, value=self.token)

    @property
    def superseded(self):
        return self.attempt.is_superseded()

    def beat(self):
        if self.superseded:
            self.exit(ExitRecord(signal=15, ended_by=EndedBy.SUPERSEDED))
        else:
            self.attempt.write_beat(self.world.now)

    def return_result(self):
        if not self.superseded:
            self.world.results.add(self)
        self.write("completed", value=self.token)

    def finish(self, marks_claim=True):
        self.return_result()
        if marks_claim:  # a full disk can refuse the link
            self.attempt.mark_completed()
            self.finished = True
        self.exit(ExitRecord(exit_code=0))

    def fail(self):
        self.failed = True
        self.write("failed", error="ValueError: no", trace=[])
        self.exit(ExitRecord(exit_code=1))

    def run_out_of_memory(self):
        self.ran_out_of = "memory"
        self.exit(ExitRecord(signal=9, oom_killed=True))

    def reschedule(self):
        self.rescheduled = True
        self.write("rescheduled", config_update={})
        self.exit(ExitRecord(exit_code=75, rescheduled=True))

    def exit(self, record):
        self.has_exit_record = True
        if self.line:
            record = self.line.write_exit(self.attempt, self.world.now, record)
            self.barred = self.failed or (record.oom_killed and not record.runs_again)
        else:
            self.attempt.write_exit(self.world.now, record)
        self.vanish()

    def vanish(self):
        self.alive = False
        self.attempt.close()


@dataclass(eq=False)
class Task:
    name: str
    job_id: str
    index: int
    folder: Path  # as the nodes see it
    row: TaskReport | None = WAITING  # None once the queue has forgotten it
    record: TaskReport | None = WAITING  # what an up-to-date accounting says
    runs: list[Run] = field(default_factory=list)  # since it last began
    requeued: bool = False
    is_packed: bool = False
    has_begun: bool = False  # an experiment, in any of its runs
    line: Line | None = None  # of a packed task, while its runner lives
    out_of_time: bool = False  # the runner begins no more
    may_requeue: bool = True  # for what it has had no time for

    @property
    def place(self):
        return {"job": 0, "job_id": self.job_id, "task": self.index, "node": "n1", "log_file": None, "log_offset": 0}

    @property
    def live(self):
        return self.row is not None and self.row.phase is not Phase.ENDED

    @property
    def living_runs(self):
        return [run for run in self.runs if run.alive]


@dataclass
class World(Scheduler):
    name, first_index = "slurm", 0

    now: float = 1.7e9
    user: str = OWNER  # who runs the present command
    tasks: list[Task] = field(default_factory=list)
    runs: list[Run] = field(default_factory=list)
    results: set[Run] = field(default_factory=set)  # written by the attempt that was entitled to
    on_the_way: list = field(default_factory=list)  # submissions that the controller has yet to see
    submission: str = "accepted"
    submit_calls: int = 0
    quota: float = float("inf")  # the most tasks in the queue
    queue_mode: str = "true"
    accounting_mode: str = "true"
    stale_records: dict = field(default_factory=dict)
    while_answering: Callable | None = None
    path_on_nodes: Callable = lambda path: path

    # What the cluster does by itself

    def enqueue(self, request):
        job_id, folder = str(100 + len(self.tasks)), self.path_on_nodes(request.script.parent)
        packed = (folder / "plan.json").exists() and is_packed(folder)
        self.tasks += [Task(request.name, job_id, index, folder, is_packed=packed) for index in range(request.tasks)]
        return job_id

    def begin(self, task, first_step=0):
        task.row = task.record = RUNNING
        task.runs = []
        if not task.folder.exists():
            self.end(task, exit_code=1)
            return
        if task.is_packed:
            task.line, task.out_of_time = Line(task.folder, task.job_id, task.index), False
        else:
            won = claim_all(task.folder, task.job_id, task.index)
            task.runs = [Run(self, attempt, task.place, first_step) for attempt in won]
        self.settle()

    def _fill_places(self, task):
        """Its runner goes on also if the controller has given the node up."""
        while not task.out_of_time and (begun := task.line.begin_next()):
            attempt, turn = begun
            task.runs.append(Run(self, attempt, task.place | {"turn": turn}, task=task))
            task.has_begun = True
        if task.living_runs:
            return
        line, task.line = task.line, None
        if task.row == RUNNING:
            self.end(task, exit_code=int(not self.results.issuperset(task.runs)))
            continues = any(run.rescheduled and not run.superseded for run in task.runs)
            if continues or (task.may_requeue and task.folder.exists() and line.has_more()):
                self.requeue(task)

    def settle(self):
        """Ends each task whose scripts have all ended, or requeues it for those that asked to continue."""
        for task in self.tasks:
            if task.line:
                self._fill_places(task)
            if task.row != RUNNING or task.living_runs:
                continue
            self.end(task, exit_code=int(not self.results.issuperset(task.runs)))
            if any(run.rescheduled and not run.superseded for run in task.runs):
                for run in (run for run in task.runs if not run.rescheduled):
                    run.barred = True
                    run.attempt.bar_from_next_run()
                self.requeue(task)

    def end(self, task, cause=None, **status):
        task.row = task.record = TaskReport(Phase.ENDED, str(cause), cause=cause, ended_at=self.now, **status)

    def requeue(self, task):
        # Accounting shows the end of the last run until the task is eligible again.
        task.record = task.record if task.record.cause in OFTEN_REQUEUED else WAITING
        task.row, task.requeued = WAITING, True

    def pass_time(self, seconds):
        self.now += seconds
        for run in self.runs:
            if run.alive:
                run.beat()
        self.settle()

    @property
    def room(self):
        return self.quota - sum(task.live for task in self.tasks)

    # The scheduler's commands

    def submit(self, request):
        self.submit_calls += 1
        if request.tasks > self.room:
            return Refused("QOSMaxSubmitJobPerUserLimit", quota=True)
        if self.submission == "refused":
            return Refused("no")
        if self.submission == "delayed":
            self.on_the_way.append(request)
        elif self.submission != "dropped":
            job_id = self.enqueue(request)
        return Accepted(job_id) if self.submission == "accepted" else Unsure("timed out")

    def queue(self, jobs):
        rows = {task: task.row for task in self.tasks} if self.queue_mode != "empty" else {}
        reply = Reply(problems=["squeue failed"]) if self.queue_mode == "fails" else self._reply(jobs, rows)
        event, self.while_answering = self.while_answering, None
        if event:
            event()
        return reply

    def accounting(self, jobs, queue):
        if self.accounting_mode in ("fails", "disabled"):
            return Reply(problems=["sacct failed"], disabled=self.accounting_mode == "disabled")
        records = self.stale_records if self.accounting_mode == "stale" else {task: task.record for task in self.tasks}
        return self._reply(jobs, records)

    def _reply(self, jobs, rows):
        reply = Reply(covered=set(jobs))
        for job in jobs:
            for task, row in rows.items():
                if task.name == job.name and row:
                    reply.ids[job] = task.job_id
                    reply.tasks.setdefault(job, {})[task.index] = replace(row)
        return reply

    def cancel(self, targets, only_waiting=False):
        if self.user != OWNER:
            raise SchedulerError("scancel: Access/permission denied")
        for task in self.tasks:
            chosen = any(job.id == task.job_id and task.index in indices for job, indices in targets.items())
            if chosen and task.live and not (only_waiting and task.row == RUNNING):
                for run in task.living_runs:
                    run.exit(SIGNALLED)
                task.line = None
                self.end(task, Cause.CANCELLED)

    def site(self):
        return "model@controller"

    def array_limit(self):
        return 1000

    def log_path(self, log_stem, job_id, index):
        return Path(f"{log_stem}_{job_id}_{index}.out")

    def check(self, options, own_options=None):
        return None

    def read_log(self, text):
        return None

    def describe(self):
        return Description()

    def _not_modelled(self, *arguments):
        raise AssertionError("no operation of the model needs this")

    hold = release = own_task = parallel_launcher = _not_modelled
