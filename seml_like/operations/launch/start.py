"""`start` on a scheduler. The intent is recorded first, so a job can be found again whatever happens to us."""

import math
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from seml_like.journal.plan import write_plan, write_submitted
from seml_like.model.errors import SemlLikeError
from seml_like.model.experiment import Definition
from seml_like.model.launch import Array, Launch
from seml_like.model.packing import LARGEST_LAUNCH
from seml_like.model.quota import ArraySizes, QuotaTracker
from seml_like.model.request import Alternative
from seml_like.model.resources import on_this_cluster, with_options
from seml_like.model.selection import Selection
from seml_like.model.settings import Options
from seml_like.model.states import Deferral, State
from seml_like.operations.context import Context
from seml_like.operations.launch.entries import entries_of
from seml_like.operations.launch.prepare import job_stem, prepare
from seml_like.operations.launch.recording import (
    LaunchRequest,
    defer,
    first_attempt_in,
    folder_of,
    new_launch_name,
    open_launch,
    record_intent,
    take_ready_groups,
    withdraw,
)
from seml_like.operations.launch.site_defaults import note_site_defaults, with_site_defaults
from seml_like.operations.launch.started import Deferred, RefusedAlternative, SchedulerWords, Started, SubmittedArray
from seml_like.runner.job_script import job_script
from seml_like.schedulers.base import Accepted, ArrayRequest, Refused, Unsure
from seml_like.schedulers.local import this_process
from seml_like.store.connection.connect import job_credentials
from seml_like.store.experiments import load_experiments, select_ids
from seml_like.store.launches import record_job
from seml_like.store.staged import has_met_quota


def submit(
    context: Context,
    selection: Selection,
    *,
    limit: int = 0,
    changes: Options | None = None,
    only_deferred: bool = False,
    quotas: QuotaTracker | None = None,
    started: Started | None = None,
) -> Started:
    """Submits the STAGED experiments of the selection. `changes` are sbatch options that override the sweep's.

    With `only_deferred` it undoes no `cancel`. `watch` passes the same `quotas` to all the calls of a round.
    What happens is added to `started`.
    """
    started, tracker = started or Started(), quotas or QuotaTracker(unattended=False)

    def adjust(alternative: Alternative) -> Alternative:
        return note_site_defaults(with_options(alternative, changes or {}), tracker.unattended)

    site = context.backends.scheduler().site
    groups = take_ready_groups(
        context, selection, started, limit=limit, only_deferred=only_deferred, site=site, adjust=adjust
    )
    # Everything that can be checked is checked before the first array goes out.
    submissions = []
    for group in groups:
        resources = tuple(adjust(on_this_cluster(alternative, context.settings)) for alternative in group.resources)
        submissions.append(_Submission(context, LaunchRequest(group, resources, only_deferred), started, tracker))
    for submission in submissions:
        submission.send_all()
    return started


def _in_a_row(alternative: Alternative) -> int:
    return min(alternative.experiments_in_a_row, max(1, LARGEST_LAUNCH // alternative.experiments_per_job))


def _per_job(alternative: Alternative) -> int:
    return alternative.experiments_per_job * _in_a_row(alternative)


class _Submission:
    """One group of experiments on its way to the scheduler."""

    def __init__(self, context: Context, request: LaunchRequest, started: Started, quotas: QuotaTracker) -> None:
        self.context, self.request, self.started, self.quotas = context, request, started, quotas
        self.program, self.resources = request.group.program, request.resources
        if (preload := self.resources[0].preload) is not None:
            self.program = replace(self.program, preload=preload)
        self.scheduler = context.backends.scheduler()
        for alternative in self.resources:
            self.scheduler.check(alternative.options, alternative.own_options)
        self.site = self.scheduler.site()
        self.plan, self.environment = prepare(context, self.program, started.warnings)
        if context.settings.jobs_use_database:
            self.plan = replace(self.plan, credentials=job_credentials(context.settings))
        self.log_stem = Path(self.program.output_dir, job_stem(context.collection.name, self.program))
        self.previous_jobs: list[list[str | None]] = [[] for _ in self.resources]

    def send_all(self) -> None:
        least_per_job = min(map(_per_job, self.resources))
        sizes = self._array_sizes(least_per_job)
        remaining = self.request.group.ids
        while remaining:
            if deferred := self._must_wait(remaining):
                defer(self.context, self.request, deferred, self.site)
                self.started.deferred.append(deferred)
                return
            ids = remaining[: sizes.tasks * least_per_job]
            refusal = self._launch(ids)
            if refusal is None:
                remaining = remaining[len(ids) :]
                sizes.accepted()
            elif refusal.quota:
                tries_fewer = sizes.shrink(math.ceil(len(ids) / least_per_job))
                self.quotas.note_refusal(self.resources, refusal.message, is_final=not tries_fewer)
            else:
                self.started.refused.append(SchedulerWords(remaining, refusal.message))
                return

    def _array_sizes(self, per_job: int) -> ArraySizes:
        largest = min(self.scheduler.array_limit(), max(1, LARGEST_LAUNCH // per_job))
        at_once = max(alternative.max_simultaneous_jobs or 0 for alternative in self.resources)
        was_full = self.quotas.unattended and has_met_quota(self.context.collection, self.request.group.ids[:largest])
        return ArraySizes(largest, at_once, self.quotas.unattended, was_full)

    def _must_wait(self, ids: list[int]) -> Deferred | None:
        """Why the scheduler is not to be asked again for now, if it is not."""
        if self.quotas.unanswered:
            return Deferred(ids, Deferral.UNSENT)
        if refusal := self.quotas.full_quota(self.resources):
            return Deferred(ids, Deferral.QUOTA, refusal=refusal)
        return None

    def _launch(self, ids: list[int]) -> Refused | None:
        """Sends one array for each alternative. If all are refused, it withdraws the launch and returns why."""
        context, group, name = self.context, self.request.group, new_launch_name()
        arrays = tuple(self._array(name, index, len(ids)) for index in range(len(self.resources)))
        launch = open_launch(context, group, name, self.scheduler.name, self.site, arrays, this_process())
        members = record_intent(context, self.request, launch, ids)
        if not members:
            return None
        ids = [member.id for member in members]
        try:
            self._write_files(launch, members)
        except OSError as error:
            withdraw(context, launch, ids, deferral=Deferral.UNSENT)
            raise SemlLikeError(f"Cannot write the run folder ({error}). The experiments stay STAGED.") from error
        except SemlLikeError:
            withdraw(context, launch, ids, deferral=Deferral.UNSENT)
            raise
        replies = [self._send(launch, index, len(ids)) for index in range(len(arrays))]
        refusals = [reply for reply in replies if isinstance(reply, Refused)]
        if len(refusals) < len(replies):
            self._record(launch, ids, replies)
            self._free_cancelled(launch, ids)
            return None
        refusal = max(refusals, key=lambda reply: reply.quota)
        if refusal.quota:
            withdraw(context, launch, ids, refusal.message, Deferral.QUOTA)
        else:  # a mistyped `--set` must not outlive its command
            deferral = Deferral.REFUSED if self.quotas.unattended else None
            withdraw(context, launch, ids, refusal.message, deferral, group.resources)
        return refusal

    def _array(self, launch_name: str, index: int, experiment_count: int) -> Array:
        alternative = self.resources[index]
        per_job = _per_job(alternative)
        return Array(
            name=f"{self.log_stem.name}_{launch_name}" + (f"_{index}" if len(self.resources) > 1 else ""),
            per_job=per_job,
            first_task=self.scheduler.first_index,
            options=alternative.options,
            log_stem=str(self.log_stem),
            single=experiment_count <= per_job,
            in_a_row=_in_a_row(alternative),
        )

    def _write_files(self, launch: Launch, members: list[Definition]) -> None:
        folder, setup_command = folder_of(launch), self.context.settings.setup_command
        write_plan(folder, replace(self.plan, arrays=launch.arrays), entries_of(self.context, members))
        for index in range(len(launch.arrays)):
            script = Path(launch.script_path(index))
            script.touch(0o700)  # SETUP_COMMAND may export a secret
            script.write_text(job_script(sys.executable, folder, index, self.program.working_dir, setup_command))

    def _send(self, launch: Launch, index: int, experiment_count: int) -> Accepted | Refused | Unsure:
        alternative, array = self.resources[index], launch.arrays[index]
        request = ArrayRequest(
            name=array.name,
            script=Path(launch.script_path(index)),
            tasks=math.ceil(experiment_count / array.per_job),
            log_stem=self.log_stem,
            options=array.options,
            environment=with_site_defaults(self.environment, alternative, self.context.settings),
            own_options=alternative.own_options,
            max_simultaneous=alternative.max_simultaneous_jobs,
            after_job=self._job_to_follow(index, array),
            warn_seconds=self.program.reschedule_timeout,
        )
        reply = self.scheduler.submit(request)
        if isinstance(reply, Accepted):
            self.started.arrays.append(SubmittedArray(reply.job_id, request.tasks))
            self.previous_jobs[index].append(None if reply.remote else reply.job_id)
        return reply

    def _job_to_follow(self, index: int, array: Array) -> str | None:
        """The job that this array waits for, as `max_simultaneous_jobs` is for the group. Small arrays share a turn."""
        limit, earlier = self.resources[index].max_simultaneous_jobs, self.previous_jobs[index]
        if not limit:
            return None
        at_once = max(1, limit // math.ceil(LARGEST_LAUNCH / array.per_job))
        return earlier[-at_once] if len(earlier) >= at_once else None

    def _record(self, launch: Launch, ids: list[int], replies: list[Accepted | Refused | Unsure]) -> None:
        collection, jobs = self.context.collection, launch.jobs()
        accepted = []
        for index, reply in enumerate(replies):
            if isinstance(reply, Accepted):
                record_job(collection, ids, launch.name, index, id=reply.job_id, remote=reply.remote)
                accepted.append(replace(jobs[index], id=reply.job_id, remote=reply.remote))
            elif isinstance(reply, Refused):
                record_job(collection, ids, launch.name, index, refused=True)
                self.started.refused_alternatives.append(RefusedAlternative(index + 1, reply.message))
            else:
                error = reply.message if reply.answered else None
                record_job(collection, ids, launch.name, index, unsure=True, error=error)
                self.quotas.unanswered |= not reply.answered
                self.started.unsure.append(SchedulerWords(ids, reply.message))
        if accepted:
            self.started.ids.extend(ids)
        if len(accepted) > 1:
            with suppress(OSError):  # they may all have completed already, and the folder gone with them
                write_submitted(folder_of(launch), accepted)

    def _free_cancelled(self, launch: Launch, ids: list[int]) -> None:
        """Ends the tasks of those that were cancelled while the scheduler was being asked: `cancel` saw no job."""
        collection = self.context.collection
        interrupted = select_ids(collection, Selection.of_ids(ids).within(State.INTERRUPTED))
        cancelled = [
            experiment
            for experiment in load_experiments(collection, interrupted)
            if experiment.state is State.INTERRUPTED and first_attempt_in(launch, experiment)
        ]
        if cancelled:
            from seml_like.operations.control.tasks import cancel_idle_tasks  # slow to import, and seldom needed

            self.started.freed.append(cancel_idle_tasks(self.context, cancelled))
