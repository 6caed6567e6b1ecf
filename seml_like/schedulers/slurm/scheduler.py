"""The Slurm back end: which commands to run, and in what order."""

import os
import re
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from seml_like.model.errors import SchedulerError, SchedulerUnavailableError
from seml_like.model.replies import Job, Reply, TaskReport
from seml_like.model.settings import Options, Settings
from seml_like.model.states import Cause
from seml_like.schedulers.base import Accepted, ArrayRequest, Description, OwnTask, Refused, Targets, Unsure
from seml_like.schedulers.batch import Action, BatchScheduler, task_lists
from seml_like.schedulers.commands import Finished
from seml_like.schedulers.registry import SLURM
from seml_like.schedulers.rows import (
    Asker,
    Listing,
    Row,
    add_problem,
    live_first,
    mark_covered,
    match_rows,
    record_rows,
)
from seml_like.schedulers.slurm import config, granted, limits, log, sacct, sbatch, scontrol, squeue, srun

# `uhold` is a hold that the owner can lift, even if an operator set it.
_ACTIONS = {"cancel": ("scancel",), "hold": ("scontrol", "uhold"), "release": ("scontrol", "release")}
_ALREADY_OVER = re.compile(r"already (finished|completing or completed)|Invalid job id|no longer pending")


class Slurm(BatchScheduler):
    name = SLURM.name
    first_index = 0

    def __init__(self, settings: Settings) -> None:
        super().__init__(SLURM, settings)
        self._known_config: config.Config | None = None

    def queue(self, jobs: Sequence[Job]) -> Reply:
        # Before 22.05 `-t all` leaves out some live jobs, so liveness needs the plain query. That one comes last: a
        # task that ends between the two is then live in the first, and one that is requeued is live in the second.
        return self._look(jobs, (squeue.WITH_FINISHED, squeue.LIVE))

    def accounting(self, jobs: Sequence[Job], queue: Reply | None = None) -> Reply:
        reply = sacct.History(queue=queue or Reply())
        for remote, group in _by_remote(jobs).items():
            listing = self._ask_accounting(remote, group)
            if listing and listing.problem and sacct.is_too_wide(listing.problem):
                # Only the search by name is limited, and it must not cost the other jobs their witness.
                add_problem(reply, listing.problem)
                group = [job for job in group if job.id]
                listing = self._ask_accounting(remote, group)
            if listing is None:
                reply.disabled = True
                break
            if listing.problem:
                add_problem(reply, listing.problem)
                break
            matched = {job: sacct.latest_runs(own) for job, own in match_rows(group, listing.rows).items()}
            record_rows(reply, matched)
            mark_covered(reply, group, listing.rows, self._asker(remote, reply.queue))
            reply.note_whole_arrays(matched)
        for remote, group in _by_remote(jobs).items():
            self._note_preemptions(reply, remote, group)
        return reply

    def read_log(self, text: str) -> TaskReport | None:
        return log.read_log(text)

    def cluster_name(self) -> str:
        on_disk = config.name_on_disk(self._commands.locators(), self._commands.folder())
        return os.environ.get("SLURM_CLUSTER_NAME") or on_disk or super().cluster_name()

    def site(self) -> str:
        return f"{self._config().cluster}@{self._config().controller}"

    def array_limit(self) -> int:
        return self._capped(self._config().array_limit)

    def check(self, options: Options, own_options: Options | None = None) -> None:
        self._commands.require("sbatch")

    def submit(self, request: ArrayRequest) -> Accepted | Refused | Unsure:
        if objection := sbatch.objection(request):
            return objection
        if self._oom_kills_step():
            # The runner must outlive its script to record the cause, and so must the script's neighbours.
            request = replace(request, options={"oom-kill-step": 0, **request.options})
        sent_at, environment = time.time(), sbatch.environment(request.environment)
        finished = self._commands.run("sbatch", sbatch.arguments(request), environment, sbatch.overtime)
        reply = sbatch.read_reply(finished)
        if isinstance(reply, Refused) and reply.quota and request.tasks == 1 and "clusters" not in request.options:
            return limits.reconsider(reply, finished.stderr, self._commands, self._settings, sent_at)
        return reply

    def own_task(self, environment: Mapping[str, str]) -> OwnTask | None:
        job_id, index = environment.get("SLURM_ARRAY_JOB_ID"), environment.get("SLURM_ARRAY_TASK_ID", "")
        if not job_id or not index.isdecimal():
            return None
        node = environment.get("SLURMD_NODENAME") or os.uname().nodename.partition(".")[0]
        end = environment.get("SLURM_JOB_END_TIME", "")  # since Slurm 23.02
        return OwnTask(job_id, int(index), node, int(end) if end.isdecimal() else None)

    def requeue(self, task: OwnTask) -> None:
        finished = self._commands.run("scontrol", ["requeue", f"{task.job_id}_{task.index}"])
        if finished.code != 0:
            raise SchedulerError(finished.problem())

    def update(self, targets: Targets, changes: Options) -> bool:
        fields = scontrol.job_fields(changes)
        if fields is None or any(job.remote for job in targets):
            return False
        tasks = (word for group in task_lists(targets, "JobId={}_[{}]") for word in group)
        replies = (self._commands.run("scontrol", ["update", word, *fields]) for word in tasks)
        return all(reply.code == 0 and not reply.complaints() for reply in replies)

    def limits_of(self, jobs: Sequence[Job]) -> Mapping[tuple[Job, int], Sequence[Options]]:
        found: dict[tuple[Job, int], list[Options]] = {}
        for remote, group in _by_remote(jobs).items():
            for arguments in granted.queries(group):
                found |= granted.parse(self._commands.run("sacct", [*_on(remote), *arguments]).stdout, group)
        return found

    def parallel_launcher(self) -> list[str]:
        return [self._commands.find("srun") or "srun", *srun.step_options(os.environ)]

    def interactive_job(
        self, name: str, options: Options, environment: Mapping[str, str], has_terminal: bool
    ) -> tuple[list[str], dict[str, str]]:
        return srun.interactive_job(self._commands, name, options, environment, has_terminal)

    def describe(self) -> Description:
        version = self._commands.run("sbatch", ["--version"]).stdout.split()
        description = Description(self._commands.folder(), version[-1] if version else None)
        try:
            description = replace(description, site=self.site(), array_limit=self.array_limit())
        except SchedulerError as error:
            return replace(description, problems=(str(error),))
        description = replace(description, submit_limit=self._config().job_limit)
        probe = self._commands.run("sacct", ["-n", "-X", "-j", "1", "-o", "JobID"])
        if sacct.is_disabled(probe):
            return replace(description, accounting=False)
        if probe.code != 0:
            return replace(description, problems=(probe.problem(),))
        known = filter(None, (description.submit_limit, limits.user_limit(self._commands, self._config().cluster)))
        return replace(description, accounting=True, submit_limit=min(known, default=None))

    def _oom_kills_step(self) -> bool:
        """Every submission follows a call of `site`, so this asks nothing. Before 24.11 there is no such option."""
        return self._known_config is not None and self._known_config.oom_kills_step

    def _live_queue(self, jobs: Sequence[Job]) -> Reply:
        return self._look(jobs, (squeue.LIVE,))

    def _look(self, jobs: Sequence[Job], views: Sequence[squeue.View]) -> Reply:
        reply = Reply()
        for remote, group in _by_remote(jobs).items():
            finished = self._ask_queue(reply, remote, group, views)
            # Every other cluster is reached through this one's controller.
            if _found_no_controller(finished) and (finished.failure or not remote):
                break
        return reply

    def _ask_queue(
        self, reply: Reply, remote: str | None, jobs: Sequence[Job], views: Sequence[squeue.View]
    ) -> Finished:
        """Adds one cluster's answer to the reply, and returns the last call, which decides whether that is valid."""
        rows: list[Row] = []
        for view in views:
            finished = self._commands.run("squeue", [*_on(remote), *squeue.arguments(jobs, view)])
            listing = squeue.parse(finished, jobs, self._settings)
            rows = listing.trusted_rows() + rows
            if _found_no_controller(finished):
                break
        listing.rows = rows
        record_rows(reply, match_rows(jobs, live_first(listing.trusted_rows())))
        if listing.problem:
            add_problem(reply, listing.problem)
        else:
            mark_covered(reply, jobs, rows, self._asker(remote, Reply()))
        return finished

    def _note_preemptions(self, history: sacct.History, remote: str | None, jobs: Sequence[Job]) -> None:
        """Names the cause of tasks that left within a preemption's GraceTime, which Slurm may record as FAILED.

        Accounting keeps no trace of the preemption. The controller does, for as long as it lists the task.
        """
        failed = [
            (job, task, report)
            for job in jobs
            for task, report in history.queue.tasks.get(job, {}).items()
            if report.state == "FAILED"
        ]
        if not failed:
            return
        preempted = squeue.parse_preempted(
            self._commands.run("squeue", [*_on(remote), *squeue.preemption_arguments(jobs)])
        )
        for job, task, listed in failed:
            if (history.queue.ids.get(job), task) in preempted:
                recorded = history.tasks.get(job, {}).get(task)
                report = recorded if recorded and recorded.is_end else listed
                history.tasks.setdefault(job, {})[task] = replace(report, cause=report.cause or Cause.PREEMPTED)

    def _ask_accounting(self, remote: str | None, jobs: Sequence[Job]) -> Listing | None:
        """Asks sacct, over a shorter time if the site demands it. None if the site keeps no accounting."""
        for margin in sacct.SEARCH_MARGINS:
            listing = self._run_sacct(remote, jobs, margin)
            if listing is None or not sacct.is_too_wide(listing.problem or ""):
                break
        return listing

    def _run_sacct(self, remote: str | None, jobs: Sequence[Job], margin: float) -> Listing | None:
        """Asks sacct. No rows unless every reply is whole: an earlier run of a task would pass for its end."""
        rows: list[Row] = []
        for arguments in sacct.queries(jobs, margin):
            finished = self._commands.run("sacct", [*_on(remote), *arguments])
            if sacct.is_disabled(finished) or not self._commands.find("sacct"):
                return None
            listing = sacct.parse(finished, jobs, self._settings)
            if listing.problem:
                return Listing(problem=listing.problem)
            rows += listing.rows
        return Listing(rows)

    def _asker(self, remote: str | None, queue: Reply) -> Asker:
        def site() -> str:
            # A controller that has just failed to answer would make us wait for a second time-out.
            if queue.problems and not (queue.covered or queue.ids or self._known_config):
                raise SchedulerUnavailableError(queue.problems[0])
            return self.site()

        def sees_every_user() -> bool:
            return not remote and not self._config().hides_jobs

        return Asker(site, sees_every_user, frozenset(job.site for job in queue.covered))

    def _config(self) -> config.Config:
        if not self._known_config:
            self._commands.require("scontrol")
            finished = self._commands.run("scontrol", ["show", "config"])
            # The exit code also reports on the backup controllers, so only the text counts.
            self._known_config = config.parse(finished.stdout)
            if not self._known_config:
                raise SchedulerUnavailableError(finished.problem("no configuration" if finished.code == 0 else ""))
            self._commands.remember_cluster(self._known_config.cluster)
        return self._known_config

    def _send(self, action: Action, targets: Targets) -> None:
        command, *verb = _ACTIONS[action]
        for remote, jobs in _by_remote(targets).items():
            # Given several clusters, the command would act on this id in each of them.
            if remote and ("," in remote or remote == "all"):
                raise SchedulerError(f"Job {jobs[0].id} is on one of the clusters {remote}. Use `{command} -M` on it.")
            for group in task_lists({job: targets[job] for job in jobs}, "{}_[{}]"):
                _check_action(self._commands.run(command, [*_on(remote), *verb, *group]))


def _by_remote(jobs: Iterable[Job]) -> dict[str | None, list[Job]]:
    """The jobs by the cluster that has them, this one first."""
    groups = defaultdict(list)
    for job in sorted(jobs, key=lambda job: job.remote or ""):
        groups[job.remote].append(job)
    return groups


def _on(remote: str | None) -> list[str]:
    return ["-M", remote] if remote else []


def _found_no_controller(finished: Finished) -> bool:
    said = "\n".join(finished.complaints())
    return bool(finished.failure) or any(words in said for words in ("slurm_load_", "fatal:", "database"))


def _check_action(finished: Finished) -> None:
    if finished.failure:
        raise SchedulerUnavailableError(finished.problem())
    lines = finished.complaints()
    unexplained = [line for line in lines if not _ALREADY_OVER.search(line)]
    # scancel can report a refusal and still exit with 0.
    if any("error" in line for line in unexplained) or (finished.code != 0 and (unexplained or not lines)):
        raise SchedulerError(finished.problem())
