"""A look: stores the journals, asks the scheduler once, and records the verdicts. It never acts on the cluster."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from seml_like.model.attempts import has_started, jobs_of, slots_of
from seml_like.model.documents import Document, last_attempt
from seml_like.model.evidence import Job, Phase, Sighting, Silence
from seml_like.model.outcome import Outcome
from seml_like.model.settings import Settings
from seml_like.model.verdict import Evidence, Finding, Testimony, Verdict, judge
from seml_like.operations.inquiry import Inquiry
from seml_like.operations.rulings import record_verdict
from seml_like.operations.seml_jobs import SemlRun, judge_seml_runs, read_seml_runs
from seml_like.store.connection import Collection
from seml_like.store.experiments import read_states, server_time
from seml_like.store.flights import IN_FLIGHT_QUERY, TO_RECHECK, read_launches, record_job
from seml_like.store.ingest import catch_up

NO_WORKER = Sighting(Phase.WAITING, "PENDING", "waiting for `launch-worker`")


@dataclass
class Look:
    warnings: list[str] = field(default_factory=list)
    scheduler_failed: bool = False
    ended: dict[int, Outcome] = field(default_factory=dict)  # by this look's own verdicts
    withdrawn: list[int] = field(default_factory=list)  # back to STAGED: the scheduler never had them
    unconfirmed: list[int] = field(default_factory=list)  # missing from the queue, with no witness yet
    waiting: dict[tuple[str, bool], list[int]] = field(default_factory=dict)  # by reason, and whether it is stuck

    def note(self, experiment_id: int, verdict: Verdict) -> None:
        if verdict.waiting:
            self.waiting.setdefault((verdict.waiting.reason, verdict.waiting.stuck), []).append(experiment_id)
        elif verdict.finding is Finding.UNCONFIRMED:
            self.unconfirmed.append(experiment_id)
        elif verdict.finding is Finding.NEVER_SUBMITTED:
            self.withdrawn.append(experiment_id)
        elif verdict.finding is Finding.ENDED and verdict.outcome:
            self.ended[experiment_id] = verdict.outcome


@dataclass
class _Launch:
    shared: Document
    jobs: dict[int, Job]
    members: list[Document]
    given_up: bool  # these attempts have a provisional verdict

    @property
    def scheduler_jobs(self) -> list[tuple[str, Job]]:
        return [(self.shared["scheduler"], job) for job in self.jobs.values()]


def look(collection: Collection, settings: Settings) -> Look:
    """The order matters. A reply says nothing about what happened after it, so the documents are read first; and a
    job may end while the scheduler answers, so the journals of those that it misses are read again afterwards.
    """
    result = Look(warnings=catch_up(collection).problems)
    launches = list(_read_launches(collection, result))
    seml_runs = read_seml_runs(collection)
    if not launches and not seml_runs:
        return result
    inquiry = Inquiry(settings)
    everything: list[_Launch | SemlRun] = [*launches, *seml_runs]
    inquiry.ask_queue(job for held in everything for job in held.scheduler_jobs)
    suspects = {member["id"]: (launch, member) for launch, member in _triage(launches, inquiry, settings, result)}
    missing: list[_Launch | SemlRun] = [launch for launch, _ in suspects.values()]
    missing += [run for run in seml_runs if run.is_missing(inquiry)]
    inquiry.ask_accounting(job for held in missing for job in held.scheduler_jobs)
    _record_found_jobs(collection, launches, inquiry)
    if suspects:
        _judge_suspects(collection, suspects, inquiry, result)
    for experiment_id, verdict in judge_seml_runs(collection, seml_runs, inquiry) if seml_runs else ():
        result.note(experiment_id, verdict)
    result.warnings = list(dict.fromkeys(result.warnings + inquiry.problems))
    result.scheduler_failed = inquiry.queue_failed
    return result


def _read_launches(collection: Collection, result: Look) -> Iterator[_Launch]:
    for query in (IN_FLIGHT_QUERY, TO_RECHECK):
        for shared, members in read_launches(collection, query):
            if shared.get("waits_for_worker"):
                result.waiting.setdefault((NO_WORKER.reason, False), []).extend(member["id"] for member in members)
            else:
                yield _Launch(shared, jobs_of(shared), members, query is TO_RECHECK)


def _triage(
    launches: Iterable[_Launch], inquiry: Inquiry, settings: Settings, result: Look
) -> Iterator[tuple[_Launch, Document]]:
    """Yields the attempts that the queue alone does not settle. The rest need no further read or write."""
    for launch in launches:
        reply = inquiry.queue(launch.shared["scheduler"])
        # Most tasks of an array share one row of the queue, and so one verdict.
        verdicts: dict[tuple[int, ...], Verdict] = {}
        for member in launch.members:
            attempt = launch.shared | member
            answers = [reply.find(slot.job, slot.task) for slot in slots_of(attempt, launch.jobs)]
            started = has_started(attempt)
            if (verdict := verdicts.get(key := (started, *map(id, answers)))) is None:
                verdict = verdicts[key] = judge(Evidence(started, tuple(map(Testimony, answers))), settings.liveness)
            if verdict.finding is Finding.ALIVE and "doubt_since" not in member and not launch.given_up:
                result.note(member["id"], verdict)
            elif launch.given_up or any(answer is not Silence.UNKNOWN for answer in answers):
                yield launch, member


def _record_found_jobs(collection: Collection, launches: Iterable[_Launch], inquiry: Inquiry) -> None:
    """Records the id of each job whose submission was cut short, and that the scheduler has after all."""
    for launch in launches:
        for index, job in launch.jobs.items():
            if job.id is None and (found := inquiry.id_of(launch.shared["scheduler"], job)):
                ids = [member["id"] for member in launch.members]
                record_job(collection, ids, launch.shared["launch"], index, id=found)


def _judge_suspects(
    collection: Collection, suspects: dict[int, tuple[_Launch, Document]], inquiry: Inquiry, result: Look
) -> None:
    unread = catch_up(collection, {launch.shared["folder"] for launch, _ in suspects.values()})
    now = server_time(collection)
    for document in read_states(collection, suspects):
        launch, before = suspects[document["_id"]]
        attempt = last_attempt(document)
        if document.get("token") != before["token"] or any(
            attempt.get(key) != before.get(key) for key in ("state", "job")
        ):
            continue  # it has moved on since the scheduler was asked
        readable = document["_id"] not in unread.ids and attempt["folder"] not in unread.folders
        evidence = inquiry.evidence(document, slots_of(attempt, launch.jobs), now, readable)
        verdict = judge(evidence, inquiry.settings.liveness)
        if record_verdict(collection, document, evidence, verdict):
            result.note(document["_id"], verdict)
