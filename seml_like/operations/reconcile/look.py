"""A look: stores the journals, asks the scheduler once, and records the verdicts. It never acts on the cluster."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from seml_like.legacy.jobs import SEML_SCHEDULER, SemlRun
from seml_like.model.outcome import Outcome
from seml_like.model.problems import JobUntraceable, JournalMissing, Problem
from seml_like.model.replies import Answer, Silence
from seml_like.model.selection import EVERYTHING
from seml_like.model.states import IN_FLIGHT
from seml_like.model.verdict.judge import Conclusion, Evidence, TaskEvidence, Verdict, judge
from seml_like.operations.context import Context
from seml_like.operations.reconcile.replies import Jobs, SchedulerReplies
from seml_like.store.counts import count_in_flight
from seml_like.store.experiments import load_experiments
from seml_like.store.ingest.journals import ingest_journals
from seml_like.store.launches import (
    LaunchGroup,
    load_launch_groups,
    load_provisional_groups,
    record_job,
)
from seml_like.store.repairs import recently_repaired
from seml_like.store.seml_runs import load_seml_runs


class Wait(NamedTuple):
    reason: str  # the scheduler's word
    stuck: bool  # the task will never start unaided


@dataclass(frozen=True)
class Look:
    """What a look has learned. `Look()` stands for not having looked."""

    replies: SchedulerReplies | None = None
    ended: dict[int, Outcome] = field(default_factory=dict)  # by this look's own verdicts
    withdrawn: list[int] = field(default_factory=list)  # back to STAGED: the scheduler never had them
    unconfirmed: list[int] = field(default_factory=list)  # missing from the queue, with no witness yet
    waiting: dict[Wait, list[int]] = field(default_factory=dict)  # in a scheduler's queue
    awaiting_worker: list[int] = field(default_factory=list)  # no local worker has taken them yet
    warnings: list[Problem] = field(default_factory=list)
    scheduler_failed: bool = False


def look(context: Context, also_ask: Callable[[], Jobs] | None = None) -> Look:
    """Brings the documents in line with the journals and the schedulers.

    `also_ask` is called once the journals are stored, and the jobs that it names join the question to the queue.
    """
    return look_at_each([context], also_ask)[0]


def look_at_each(contexts: Sequence[Context], also_ask: Callable[[], Jobs] | None = None) -> list[Look]:
    """A look at each of these collections, for which the schedulers are asked once in all.

    The steps are in the one order that is safe. A reply says nothing about what happened after it, so the documents
    are read first. A job may end while the scheduler answers, so the journals of those that it misses are read again
    afterwards.
    """
    if not contexts:
        return []
    replies = SchedulerReplies(contexts[0])
    lookings = [_Looking(context, replies) for context in contexts]
    for looking in lookings:
        looking.store_journals()
    more_jobs = list(also_ask()) if also_ask else []
    replies.ask_queue([*(job for looking in lookings for job in looking.load_jobs()), *more_jobs])
    replies.ask_accounting([job for looking in lookings for job in looking.find_suspects()])
    return [looking.conclude() for looking in lookings]


class _Looking:
    """One look, while it is under way. Most looks have nothing to judge, so that code is imported only when needed."""

    def __init__(self, context: Context, replies: SchedulerReplies) -> None:
        self._context = context
        self._replies = replies
        self._in_flight: list[LaunchGroup] = []
        self._provisional: list[LaunchGroup] = []
        self._seml_runs: list[SemlRun] = []
        self._suspects: dict[int, LaunchGroup] = {}
        self._verdicts: dict[int, Verdict] = {}
        self._awaiting_worker: list[int] = []
        self._warnings: list[Problem] = []

    def store_journals(self) -> None:
        self._warnings += ingest_journals(self._context.collection).problems

    def load_jobs(self) -> Jobs:
        """Reads what is in flight, and returns the jobs to ask the queue about."""
        collection = self._context.collection
        ours = load_launch_groups(collection, EVERYTHING.within(*IN_FLIGHT))
        self._in_flight = self._keep_traceable(ours)
        self._provisional = self._keep_traceable(load_provisional_groups(collection))
        # Finding seml's runs reads all in flight again. One that a race hides here is left to the next look.
        if count_in_flight(collection) != sum(len(group.ids) for group in ours):
            self._seml_runs = load_seml_runs(collection)
        return _jobs_of([*self._in_flight, *self._provisional, *self._seml_runs])

    def find_suspects(self) -> Jobs:
        """Returns the jobs that the queue's reply does not settle, to ask accounting about."""
        self._suspects = {experiment_id: group for group in self._in_flight for experiment_id in self._triage(group)}
        self._suspects |= {experiment_id: group for group in self._provisional for experiment_id in group.ids}
        missing_runs = [run for run in self._seml_runs if run.is_missing(self._replies.queue(SEML_SCHEDULER))]
        return _jobs_of([*self._suspects.values(), *missing_runs])

    def conclude(self) -> Look:
        self._record_job_ids(self._in_flight + self._provisional)
        if self._suspects:
            self._judge_suspects(self._suspects)
        if self._seml_runs:
            from seml_like.operations.reconcile.seml_runs import judge_seml_runs

            self._verdicts |= judge_seml_runs(self._context, self._seml_runs, self._replies)
        self._warnings += [*recently_repaired(self._context.collection), *self._replies.problems]
        return self._summary()

    def _keep_traceable(self, groups: list[LaunchGroup]) -> list[LaunchGroup]:
        """Returns the groups that a scheduler or a worker can be asked about, and notes the others."""
        traceable = []
        for group in groups:
            if group.launch.waits_for_worker:
                self._awaiting_worker += group.ids
            elif any(array.untraceable for array in group.launch.arrays):
                self._warnings.append(JobUntraceable(tuple(group.ids)))
            else:
                traceable.append(group)
        return traceable

    def _triage(self, group: LaunchGroup) -> Iterator[int]:
        """Yields the experiments that the queue alone does not settle. The rest need no further read or write."""
        reply = self._replies.queue(group.launch.scheduler)
        arrays = [
            (group.launch.arrays[index], reply.finder(job))
            for index, job in group.jobs.items()
            if group.job_index in (None, index)
        ]
        # Most tasks of an array share one row of the queue, and so one verdict.
        verdicts: dict[tuple[Answer, ...], Verdict] = {}
        for experiment_id, position in zip(group.ids, group.positions, strict=True):
            answers = tuple([find(array.task_of(position)) for array, find in arrays])
            if (verdict := verdicts.get(answers)) is None:
                pairs = zip(answers, arrays, strict=True)
                tasks = (TaskEvidence(answer, is_packed=array.is_packed) for answer, (array, _) in pairs)
                evidence = Evidence(group.has_started, tuple(tasks))
                verdict = verdicts[answers] = judge(evidence, self._context.settings.liveness)
            if verdict.conclusion is Conclusion.ALIVE and not group.in_doubt:
                self._verdicts[experiment_id] = verdict
            elif any(answer is not Silence.UNKNOWN for answer in answers):
                yield experiment_id

    def _record_job_ids(self, groups: list[LaunchGroup]) -> None:
        """Records the id of each job whose submission was cut short, and that the scheduler has after all."""
        for group in groups:
            for index, job in group.jobs.items():
                if job.id is None and (job_id := self._replies.id_of(group.launch.scheduler, job)):
                    record_job(self._context.collection, group.ids, group.launch.name, index, id=job_id)

    def _judge_suspects(self, suspects: dict[int, LaunchGroup]) -> None:
        from seml_like.operations.reconcile.evidence import EvidenceReader, is_journal_missing
        from seml_like.operations.reconcile.record_verdict import record_verdict

        context = self._context
        unread = ingest_journals(context.collection, {group.launch.folder for group in suspects.values()})
        self._warnings += unread.problems
        reader = EvidenceReader(context, self._replies, context.now())
        for experiment in load_experiments(context.collection, suspects):
            group, attempt = suspects[experiment.id], experiment.attempt
            if attempt is None or not group.describes(attempt):
                continue  # it has moved on since the scheduler was asked
            readable = experiment.id not in unread.ids and attempt.launch.folder not in unread.folders
            if readable and is_journal_missing(experiment.id, attempt):
                readable = False
                self._warnings.append(JournalMissing(experiment.id, attempt.launch.folder))
            slots = attempt.launch.slots(attempt.position, attempt.job_index, group.jobs)
            evidence = reader.read(experiment, attempt, slots, readable)
            verdict = judge(evidence, context.settings.liveness)
            if record_verdict(context, experiment, attempt, evidence, verdict):
                self._verdicts[experiment.id] = verdict

    def _summary(self) -> Look:
        summary = Look(
            self._replies,
            awaiting_worker=self._awaiting_worker,
            warnings=list(dict.fromkeys(self._warnings)),
            scheduler_failed=self._replies.queue_failed,
        )
        waiting: dict[tuple[str, bool], list[int]] = {}
        for experiment_id, verdict in self._verdicts.items():
            if verdict.waiting:
                waiting.setdefault((verdict.waiting.reason, verdict.waiting.stuck), []).append(experiment_id)
            elif verdict.conclusion is Conclusion.UNCONFIRMED:
                summary.unconfirmed.append(experiment_id)
            elif verdict.conclusion is Conclusion.NEVER_SUBMITTED:
                summary.withdrawn.append(experiment_id)
            elif verdict.conclusion is Conclusion.ENDED and verdict.outcome:
                summary.ended[experiment_id] = verdict.outcome
        summary.waiting.update({Wait(*wait): ids for wait, ids in waiting.items()})
        return summary


def _jobs_of(holders: Iterable[LaunchGroup | SemlRun]) -> Jobs:
    return (job for holder in holders for job in holder.scheduler_jobs)
