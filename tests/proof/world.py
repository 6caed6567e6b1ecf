"""A cluster in which a test decides what happens when. Its runners use the real claims and journals."""

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from seml_like.journal.claims import COMPLETED
from seml_like.journal.folder import FORMAT, RunFolder
from seml_like.journal.plan import read_entries, read_plan
from seml_like.journal.stream import StreamWriter
from seml_like.model.evidence import Phase, Reply, Sighting
from seml_like.model.outcome import EndedBy, ExitRecord
from seml_like.model.states import Cause
from seml_like.runner.claiming import claim
from seml_like.schedulers.base import Accepted, Description, Refused, Scheduler, Unsure

WAITING = Sighting(Phase.WAITING, "PENDING")
RUNNING = Sighting(Phase.ACTIVE, "RUNNING")


@dataclass(eq=False)
class Run:
    """One script, as the runner and the script write its journal."""

    world: "World"
    folder: RunFolder
    experiment_id: int
    lineage: str
    generation: int
    alive: bool = True

    def __post_init__(self):
        self.journal = self.folder.journal(self.experiment_id, self.generation)
        self.claims = self.folder.claims(self.experiment_id)
        self.token = f"{self.folder.path.name}.{self.generation}"
        self._runner, self._script = StreamWriter(self.journal.runner_stream), StreamWriter(self.journal.script_stream)

    def begin(self, job_id, task, first_step):
        place = {"job": 0, "job_id": job_id, "task": task, "node": "n1", "output_file": None}
        self._runner.write("claimed", time=self.world.now, format=FORMAT, log_file=None, log_offset=0, **place)
        self.log(first_step)

    def log(self, step):
        self._script.write("metric", time=self.world.now, name="loss", step=step, value=self.token)

    @property
    def superseded(self):
        return self.claims.is_superseded(self.generation)

    def beat(self):
        if self.superseded:
            self.exit(ExitRecord(signal=15, ended_by=EndedBy.SUPERSEDED))
        else:
            self._runner.write("beat", time=self.world.now)

    def return_result(self):
        if not self.superseded:
            self.world.results.add(self)
        self._script.write("completed", time=self.world.now, value=self.token)

    def finish(self):
        self.return_result()
        if self.folder.path.exists():
            self.claims.take(self.generation + 1, COMPLETED)
        self.exit(ExitRecord(exit_code=0))

    def fail(self):
        self._script.write("failed", time=self.world.now, error="ValueError: no", trace=[])
        self.exit(ExitRecord(exit_code=1))

    def exit(self, record):
        self._runner.write("exit", time=self.world.now, script_bytes=self.journal.script_bytes(), **asdict(record))
        self.vanish()

    def vanish(self):
        self.alive = False
        self._runner.close()
        self._script.close()


@dataclass(eq=False)
class Task:
    name: str
    job_id: str
    index: int
    folder: RunFolder
    row: Sighting | None = WAITING  # None once the queue has forgotten it
    record: Sighting | None = WAITING  # what an up-to-date accounting says
    run: Run | None = None
    requeued: bool = False

    @property
    def live(self):
        return self.row is not None and self.row.phase is not Phase.ENDED


@dataclass
class World(Scheduler):
    name, first_index = "slurm", 0

    now: float = 1.7e9
    tasks: list[Task] = field(default_factory=list)
    runs: list[Run] = field(default_factory=list)
    results: set[Run] = field(default_factory=set)  # written by the attempt that was entitled to
    on_the_way: list = field(default_factory=list)  # submissions that the controller has yet to see
    submission: str = "accepted"
    queue_mode: str = "true"
    accounting_mode: str = "true"
    stale_records: dict = field(default_factory=dict)
    while_answering: object = None

    def submit(self, request):
        if self.submission == "refused":
            return Refused("no")
        if self.submission == "delayed":
            self.on_the_way.append(request)
        elif self.submission != "dropped":
            job_id = self.enqueue(request)
        return Accepted(job_id) if self.submission == "accepted" else Unsure("timed out")

    def enqueue(self, request):
        job_id = str(100 + len(self.tasks))
        self.tasks += [Task(request.name, job_id, n, RunFolder(request.script.parent)) for n in range(request.tasks)]
        return job_id

    def begin(self, task, first_step=0):
        task.row = task.record = RUNNING
        task.run = None
        if task.folder.path.exists():
            (entry,) = read_entries(task.folder, read_plan(task.folder)[1], range(task.index, task.index + 1))
            generation = claim(task.folder, entry.experiment_id, f"0:{task.job_id}:{task.index}")
            if generation is not None:
                task.run = Run(self, task.folder, entry.experiment_id, entry.lineage, generation)
                task.run.begin(task.job_id, task.index, first_step)
                self.runs.append(task.run)
        if task.run is None:
            self.end(task, exit_code=0)

    def end(self, task, cause=None, **status):
        task.row = task.record = Sighting(Phase.ENDED, str(cause), cause=cause, ended_at=self.now, **status)

    def requeue(self, task):
        # Accounting shows the end of the last run until the task is eligible again.
        task.record = task.record if task.record.cause in (Cause.PREEMPTED, Cause.NODE_FAILURE) else WAITING
        task.row, task.requeued = WAITING, True

    def pass_time(self, seconds):
        self.now += seconds
        for run in self.runs:
            if run.alive:
                run.beat()
        for task in self.tasks:
            if task.row == RUNNING and not task.run.alive:
                self.end(task, exit_code=1)

    def queue(self, jobs):
        rows = {task: task.row for task in self.tasks} if self.queue_mode != "empty" else {}
        reply = Reply(problems=["squeue failed"]) if self.queue_mode == "fails" else self._reply(jobs, rows)
        event, self.while_answering = self.while_answering, None
        if event:
            event()
        return reply

    def accounting(self, jobs):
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
        for task in self.tasks:
            if task.live and any(job.id == task.job_id and task.index in indices for job, indices in targets.items()):
                if task.row == RUNNING and task.run.alive:
                    task.run.exit(ExitRecord(signal=15, ended_by=EndedBy.SCHEDULER))
                self.end(task, Cause.CANCELLED)

    def site(self):
        return "model@controller"

    def array_limit(self):
        return 1000

    def log_path(self, log_stem, job_id, index):
        return Path(f"{log_stem}_{job_id}_{index}.out")

    def check(self, options, bsub_options):
        return None

    def read_log(self, text):
        return None

    def describe(self):
        return Description()

    def _not_modelled(self, *arguments):
        raise AssertionError("no operation of the model needs this")

    hold = release = own_task = parallel_launcher = _not_modelled
