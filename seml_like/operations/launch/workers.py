"""Local workers: the same runner, with the database instead of a scheduler to hand out the work."""

import os
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path

from seml_like.journal.claims import REVOKED
from seml_like.journal.plan import Entry, Plan
from seml_like.model import transitions
from seml_like.model.attempt import Attempt
from seml_like.model.change import Change
from seml_like.model.documents import to_date
from seml_like.model.errors import SemlLikeError, UsageError
from seml_like.model.experiment import Definition, Experiment
from seml_like.model.launch import Array, Launch
from seml_like.model.outcome import Outcome
from seml_like.model.problems import Problem
from seml_like.model.request import Program
from seml_like.model.selection import Selection
from seml_like.model.settings import Settings
from seml_like.model.states import IN_FLIGHT, Cause, Deferral, State
from seml_like.operations.context import Context
from seml_like.operations.control.tasks import FreedTasks, cancel_idle_tasks
from seml_like.operations.launch.entries import entries_of
from seml_like.operations.launch.prepare import job_stem, prepare
from seml_like.operations.launch.recording import (
    LaunchRequest,
    folder_of,
    new_launch_name,
    open_launch,
    record_intent,
    take_ready_groups,
    withdraw,
)
from seml_like.operations.launch.started import Started
from seml_like.runner.assignment import Assignment, Host, Place
from seml_like.runner.attempt import run_attempt
from seml_like.runner.claiming import claim
from seml_like.runner.memory import OomLedger, find_oom_counter
from seml_like.runner.signals import FROM_USER, Alarms, listening
from seml_like.runner.uplink import Uplink
from seml_like.schedulers.local import this_process
from seml_like.schedulers.registry import WORKERS, backend
from seml_like.store.counts import count_by_state, has_searches
from seml_like.store.experiments import commit, commit_until_settled, load_definitions, load_experiment
from seml_like.store.ingest.journals import catch_up, ingest_journals
from seml_like.store.run_folders import release_folder
from seml_like.store.staged import WorkerQueue
from seml_like.util.chunks import chunks

_ARRAYS = (Array(WORKERS.name, per_job=1, first_task=0),)
_Launches = list[tuple[Launch, list[int]]]  # each with its experiments


@dataclass(frozen=True)
class WorkerOptions:
    workers: int = 1
    limit: int = 0
    steal: bool = False
    echo: bool = False
    file_output: bool = True
    debugger: str | None = None
    environment: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Worked:
    ids: list[int] = field(default_factory=list)
    counts: Mapping[str, int] = field(default_factory=dict)  # how many of them ended in each state
    interrupted: bool = False
    unwritable: dict[str, str] = field(default_factory=dict)  # the error of each run folder that allowed no steal
    freed: list[FreedTasks] = field(default_factory=list)  # of the stolen ones
    warnings: list[Problem] = field(default_factory=list)


@dataclass(frozen=True)
class LocalRun:
    started: Started
    worked: Worked


def refuse_login_node(settings: Settings) -> None:
    host = os.uname().nodename
    if {host, host.partition(".")[0]} & set(settings.login_node_names):
        raise UsageError(f"{host} is in LOGIN_NODE_NAMES, so experiments must not run here. Use a compute node.")


def enqueue(context: Context, selection: Selection, limit: int = 0, only_deferred: bool = False) -> Started:
    """Makes STAGED experiments PENDING, for any local worker to take."""
    return _enqueue(context, selection, limit, only_deferred, launches=[])


def _enqueue(context: Context, selection: Selection, limit: int, only_deferred: bool, launches: _Launches) -> Started:
    """Adds each launch to `launches` before it is recorded, so that an interrupt leaves none that is not known."""
    started, site = Started(), WORKERS.name
    groups = list(
        take_ready_groups(context, selection, started, limit=limit, only_deferred=only_deferred, site=lambda: site)
    )
    for group in groups:
        prepare(context, group.program, [])
    for group in groups:
        for ids in chunks(group.ids):
            launch = open_launch(context, group, new_launch_name(), WORKERS.name, site, _ARRAYS)
            launches.append((launch, ids))
            members = record_intent(context, LaunchRequest(group, group.resources, only_deferred), launch, ids)
            started.ids.extend(member.id for member in members)
    return started


def run_locally(
    context: Context,
    selection: Selection,
    options: WorkerOptions,
    limit: int = 0,
    *,
    only_deferred: bool = False,
    on_start: Callable[[Started], None] = lambda started: None,
) -> LocalRun:
    """Runs STAGED experiments on this machine. After an interrupt or an error, those not begun are STAGED again."""
    refuse_login_node(context.settings)
    launches: _Launches = []
    has_finished = False
    try:
        started = _enqueue(context, selection, limit, only_deferred, launches)
        on_start(started)
        # A filter on the state, say, no longer matches those that have just been launched.
        takes_pending = selection.states is None or State.PENDING in selection.states
        pending = selection.including(started.ids) if takes_pending else Selection.of_ids(started.ids)
        worked = work(context, pending, options, launches)
        has_finished = not worked.interrupted
        return LocalRun(started, worked)
    finally:
        if not has_finished:
            for launch, ids in launches:
                withdraw(context, launch, ids)


def work(context: Context, selection: Selection, options: WorkerOptions, launches: _Launches | None = None) -> Worked:
    """Runs PENDING experiments until none is left. Only in the main thread can it hear an interrupt.

    It carries on the searches that were started locally, and adds the launches of their trials to `launches`.
    """
    refuse_login_node(context.settings)
    collection = context.collection
    in_main_thread = threading.current_thread() is threading.main_thread()
    with listening(FROM_USER) if in_main_thread else nullcontext(Alarms()) as alarms:
        with Uplink(lambda: collection, context.settings.liveness.heartbeat_seconds) as uplink:
            ledger = OomLedger(find_oom_counter())
            host = Host(alarms, ledger, uplink, scheduled=False, echo=options.echo, debugger=options.debugger)
            workers = _Workers(context, selection, options, host, [] if launches is None else launches)
            with closing(host.preloader), ThreadPoolExecutor(options.workers) as pool:
                threads = [pool.submit(workers.run_until_none_is_left) for _ in range(options.workers)]
                while wait(threads, timeout=0.5).not_done:
                    pass  # a signal that the kernel gave to another thread is handled only when this one wakes
        for thread in threads:
            thread.result()
        worked = workers.worked
        worked.warnings.extend(catch_up(collection))
        counts = count_by_state(collection, Selection.of_ids(worked.ids))
        return replace(worked, counts=counts, interrupted=alarms.ended_by is not None)


@dataclass(frozen=True)
class _Taken:
    """An experiment that this process is to run."""

    definition: Definition
    attempt: Attempt
    program: Program
    entry: Entry


class _Workers:
    """What the threads of one `work` share."""

    def __init__(
        self, context: Context, selection: Selection, options: WorkerOptions, host: Host, launches: _Launches
    ) -> None:
        self._launches = launches
        self.context, self.options, self.host = context, options, host
        self.worked = Worked()
        self._queue = WorkerQueue(context.collection, selection, context.user)
        self._process = this_process()
        self._passed_over: list[int] = []
        self._tried_to_steal: list[int] = []
        self._prepared: dict[tuple[str, str | None], tuple[Plan, dict[str, str]]] = {}
        self._turn = threading.Condition()
        self._busy = 0
        # With a limit, the next trials would be left PENDING.
        self._searches = selection if has_searches(context.collection) and not options.limit else None
        self._done = 0
        available = self._queue.count(submitted_too=options.steal)
        self._total = min(available, options.limit or available)

    def run_until_none_is_left(self) -> None:
        while self.host.alarms.ended_by is None:
            with self._turn:
                self.context.progress("Running", self._done, max(self._total, len(self.worked.ids)))
                taken = self._take() or self._take_next_trial()
                if taken is None and self._searches and self._busy:
                    self._turn.wait()  # the end of one trial can start several experiments
                    continue
                if taken is None:
                    return
                self._busy += 1
            try:
                self._run(taken)
            finally:
                with self._turn:
                    self._busy -= 1
                    self._done += 1
                    self._turn.notify_all()

    def _take_next_trial(self) -> _Taken | None:
        """Lets the selected searches fill their free slots, and takes the first of what they add."""
        if self._searches is None:
            return None
        from seml_like.operations.search.advance import advance_searches

        ingest_journals(self.context.collection)
        advanced = advance_searches(self.context, self._searches, ownership=None)
        self.worked.warnings.extend(set(advanced.problems).difference(self.worked.warnings))
        if self.host.alarms.ended_by is None:
            _enqueue(self.context, Selection.of_ids(advanced.ids), 0, True, self._launches)
        return self._take()

    def _take(self) -> _Taken | None:
        while not self.options.limit or len(self.worked.ids) < self.options.limit:
            if (waiting := self._queue.first_waiting(besides=self._passed_over)) is not None:
                if taken := self._assign_to_us(waiting):
                    self.worked.ids.append(waiting)
                    return taken
            elif self.options.steal and (submitted := self._queue.last_submitted(self._tried_to_steal)) is not None:
                self._tried_to_steal.append(submitted)
                self._steal(submitted)
            else:
                break
        return None

    def _assign_to_us(self, experiment_id: int) -> _Taken | None:
        """Records that this process runs it. None if another was first, or it no longer waits."""
        definition = next(load_definitions(self.context.collection, [experiment_id]), None)
        attempt = definition and _pending_attempt(definition.experiment)
        if not (definition and definition.program and attempt and attempt.launch.waits_for_worker):
            self._passed_over.append(experiment_id)
            return None
        # If either fails, the experiment is still free for another worker.
        self._prepare(definition.program)
        taken = _Taken(definition, attempt, definition.program, entries_of(self.context, [definition])[0])
        change = transitions.assign(definition.experiment, self.context.user, self._process)
        return taken if commit(self.context.collection, change) else None

    def _prepare(self, program: Program) -> tuple[Plan, dict[str, str]]:
        key = (repr(replace(program, description=None)), program.code_version)
        if key not in self._prepared:
            self._prepared[key] = prepare(self.context, program, self.worked.warnings)
        return self._prepared[key]

    def _steal(self, experiment_id: int) -> None:
        """Moves an experiment from the scheduler's queue to ours, unless a task has claimed it."""
        collection = self.context.collection
        experiment = load_experiment(collection, experiment_id)
        attempt = experiment and _pending_attempt(experiment)
        if not (experiment and attempt and backend(attempt.launch.scheduler).has_queue) or experiment.cancel_requested:
            return
        folder = folder_of(attempt.launch)
        claims = folder.claims(experiment_id)
        try:
            if claims.holder(0) is not None or not claims.take(0, REVOKED):
                return
        except OSError as error:
            self.worked.unwritable[attempt.launch.folder] = str(error.strerror)
            return
        # The link may be a `cancel`'s, but then its request is stored, and the withdrawal does not hold.
        if commit(collection, transitions.withdraw(experiment, deferral=Deferral.UNSENT)):
            enqueue(self.context, Selection.of_ids([experiment_id]), only_deferred=True)
            self.worked.freed.append(cancel_idle_tasks(self.context, [experiment]))
            release_folder(collection, folder)

    def _run(self, taken: _Taken) -> None:
        folder, experiment_id = folder_of(taken.attempt.launch), taken.definition.id
        plan, environment = self._prepare(taken.program)
        name = f"{job_stem(self.context.collection.name, taken.program)}_{experiment_id}.out"
        to_file = self.options.file_output and not self.options.debugger
        output = Path(taken.program.output_dir, name) if to_file else None
        place = Place(job_index=0, job_id=self._process.id, task=0, node=os.uname().nodename)
        try:
            if (generation := claim(folder, experiment_id, WORKERS.name)) is not None:
                entry, variables = taken.entry, {**environment, **self.options.environment}
                run_attempt(Assignment(folder, plan, entry, generation, place, output, variables), self.host)
        except OSError as error:
            self._give_up(taken, error)
            raise SemlLikeError(f"Cannot write the journal of experiment {experiment_id}: {error}") from error

    def _give_up(self, taken: _Taken, error: OSError) -> None:
        ingest_journals(self.context.collection, [taken.attempt.launch.folder])
        outcome = Outcome(State.KILLED, Cause.LAUNCH_FAILURE, f"its journal could not be written: {error}")
        now = to_date(self.context.now())

        def end(experiment: Experiment) -> Change | None:
            is_ours = experiment.token == taken.attempt.token and experiment.state in IN_FLIGHT
            return transitions.end(experiment, outcome, now) if is_ours else None

        commit_until_settled(self.context.collection, [taken.definition.id], end)


def _pending_attempt(experiment: Experiment) -> Attempt | None:
    return experiment.attempt if experiment.state is State.PENDING else None
