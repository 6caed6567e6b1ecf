"""Ends attempts. Revoking the claim is what stops an experiment; the scheduler is only told to free the task."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from seml_like.journal.folder import RunFolder
from seml_like.model import transitions
from seml_like.model.attempts import Slot, slots_of
from seml_like.model.documents import LOCAL, Document, last_attempt, to_date
from seml_like.model.errors import SchedulerError
from seml_like.model.evidence import Job, Phase, Sighting, Silence
from seml_like.model.exits import CANCELLED_BY_USER, SUCCESS
from seml_like.model.outcome import Outcome
from seml_like.model.settings import Settings
from seml_like.model.states import IN_FLIGHT, Cause, State, read_state
from seml_like.model.transitions import Change
from seml_like.model.units import id_ranges
from seml_like.operations.inquiry import Inquiry
from seml_like.operations.seml_jobs import cancel_seml_runs
from seml_like.schedulers.registry import get_scheduler
from seml_like.store.connection import Collection
from seml_like.store.experiments import both, find_ids, insist, read_states, server_time
from seml_like.store.flights import DEFERRED, IN_FLIGHT_QUERY, STILL_QUEUED, read_cohorts
from seml_like.store.ingest import catch_up

# The name of a scheduler, and one of its tasks.
Place = tuple[str, Slot]


@dataclass
class Cancelled:
    ids: list[int] = field(default_factory=list)
    untouched: list[int] = field(default_factory=list)  # those that could not be stopped from here
    tasks: list[Place] = field(default_factory=list)  # those that the scheduler was told to end
    problems: list[str] = field(default_factory=list)


def revoke(document: Document) -> bool:
    """Bars every run of the current launch from going on. False if the experiment has completed first."""
    return "folder" not in document or RunFolder(Path(document["folder"])).claims(document["_id"]).revoke()


def cancel(collection: Collection, settings: Settings, ids: Sequence[int], confirm: bool = True) -> Cancelled:
    """Makes those in flight INTERRUPTED. With `confirm`, waits until their processes have gone."""
    catch_up(collection)
    in_flight = [found for found in read_states(collection, ids) if read_state(found["status"]) in IN_FLIGHT]
    revoked, untouched = _revoke_all(settings, [found for found in in_flight if "token" in found])
    launches = {found["_id"]: last_attempt(found)["launch"] for found in revoked}
    outcome = Outcome(State.INTERRUPTED, Cause.CANCELLED, CANCELLED_BY_USER)
    now = to_date(server_time(collection))

    def interrupt(document: Document) -> Change | None:
        ours = document["status"] in IN_FLIGHT and last_attempt(document)["launch"] == launches[document["_id"]]
        has_result = last_attempt(document).get("ending", {}).get("event") == "completed"
        if not ours:
            return None
        change = transitions.end(document, SUCCESS if has_result else outcome, now)
        change.set |= {} if has_result else {"still_queued": True}
        return change

    # A run may have begun, or got further, between the first look and the revocation.
    catch_up(collection, {found["folder"] for found in in_flight if "folder" in found})
    insist(collection, list(launches), interrupt)
    stopped = [found for found in read_states(collection, launches) if found["status"] == State.INTERRUPTED]
    to_free = find_ids(collection, both({"_id": {"$in": list(ids)}}, STILL_QUEUED))
    result = cancel_idle_tasks(collection, settings, list(read_states(collection, to_free)))
    if not result.problems:
        collection.update_many({"_id": {"$in": to_free}}, {"$unset": {"still_queued": ""}})
    result.ids = [found["_id"] for found in stopped]
    if by_seml := {found["_id"] for found in in_flight if "token" not in found}:
        interrupted, obstacles = cancel_seml_runs(collection, settings, by_seml, outcome)
        result.ids += interrupted
        untouched |= obstacles
    for problem, its_ids in untouched.items():
        result.untouched += its_ids
        result.problems.append(f"Experiments {id_ranges(its_ids)} were not cancelled: {problem}")
    if confirm and not result.problems:
        result.problems += _await_end(collection, settings, result)
    return result


def call_off(collection: Collection, ids: Sequence[int]) -> None:
    """Keeps `watch` from submitting STAGED experiments that were held back."""
    collection.update_many(both({"_id": {"$in": list(ids)}}, DEFERRED), {"$unset": {"deferred": "", "refusal": ""}})


def _revoke_all(settings: Settings, documents: list[Document]) -> tuple[list[Document], dict[str, list[int]]]:
    revoked, homeless = [], []
    untouched: dict[str, list[int]] = {}
    for document in documents:
        try:
            revoked += [document] if revoke(document) else []
        except FileNotFoundError:
            homeless.append(document)
        except OSError as error:
            owner = last_attempt(document)["owner"]
            untouched.setdefault(f"{error.strerror}; they were started by {owner}.", []).append(document["_id"])
    # With no run folder in sight, it was either deleted, or is on another cluster's file system.
    inquiry = _ask(settings, (place for document in homeless for place in _places(document)))
    for document in homeless:
        if any(inquiry.queue(name).find(slot.job, slot.task) is Silence.UNKNOWN for name, slot in _places(document)):
            site = last_attempt(document)["cluster"]
            problem = f"neither their run folder nor their job can be seen from here. Try on {site}."
            untouched.setdefault(problem, []).append(document["_id"])
        else:
            revoked.append(document)
    return revoked, untouched


def _places(document: Document) -> list[Place]:
    attempt = last_attempt(document)
    slots = [] if attempt.get("waits_for_worker") else slots_of(attempt, with_twins=True)
    return [(attempt["scheduler"], slot) for slot in slots]


def _ask(settings: Settings, places: Iterable[Place]) -> Inquiry:
    inquiry = Inquiry(settings)
    inquiry.ask_queue((name, slot.job) for name, slot in places)
    return inquiry


def _is_live(inquiry: Inquiry, place: Place) -> bool | None:
    answer = inquiry.queue(place[0]).find(place[1].job, place[1].task)
    if isinstance(answer, Sighting):
        return answer.phase is not Phase.ENDED
    return None if answer is Silence.UNKNOWN else False


def cancel_idle_tasks(collection: Collection, settings: Settings, documents: Sequence[Document]) -> Cancelled:
    """Cancels the tasks of these attempts, but spares those in which another experiment is still in flight."""
    folders = list({last_attempt(document)["folder"] for document in documents})
    needed = {
        (slot.job.name, slot.task)
        for cohort in read_cohorts(collection, both(IN_FLIGHT_QUERY, {"folder": {"$in": folders}}))
        for _, slots in cohort.slots()
        for slot in slots
    }
    places = {place for document in documents for place in _places(document) if place[0] != LOCAL}
    idle = [place for place in places if (place[1].job.name, place[1].task) not in needed]
    # Only what the queue shows as ours is cancelled: by now the id may be another job's.
    inquiry = _ask(settings, idle)
    result = Cancelled(tasks=[place for place in idle if _is_live(inquiry, place)])
    problems = inquiry.problems
    for name in {name for name, _ in result.tasks}:
        targets: dict[Job, list[int]] = {}
        for slot in (slot for scheduler, slot in result.tasks if scheduler == name):
            targets.setdefault(replace(slot.job, id=inquiry.id_of(name, slot.job)), []).append(slot.task)
        try:
            get_scheduler(settings, name).cancel(targets)
        except SchedulerError as error:
            problems.append(str(error))
    jobs = ", ".join(sorted({slot.job.id or slot.job.name for _, slot in idle}))
    warning = f"The experiments will stop, but job {jobs} may still be queued. Until a reset, `cancel` tries again."
    result.problems = [f"{warning} {text}" for text in problems]
    return result


def _await_end(collection: Collection, settings: Settings, result: Cancelled) -> list[str]:
    deadline = time.monotonic() + settings.cancel_timeout
    tasks, ids, pause = result.tasks, result.ids, 0.2
    while True:
        catch_up(collection)
        attempts = {found["_id"]: last_attempt(found) for found in read_states(collection, ids)}
        # In a task that goes on, the exit record is the only proof that a script has stopped.
        scripts = {
            experiment_id: (attempt["scheduler"], slots_of(attempt)[0])
            for experiment_id, attempt in attempts.items()
            if "job" in attempt and "exit" not in attempt and attempt["state"] == State.INTERRUPTED
        }
        inquiry = _ask(settings, [*tasks, *scripts.values()])
        tasks = [place for place in tasks if _is_live(inquiry, place) is not False]
        ids = [experiment_id for experiment_id, place in scripts.items() if _is_live(inquiry, place) is not False]
        if not tasks and not ids:
            catch_up(collection)
            return []
        if time.monotonic() > deadline:
            jobs = sorted({slot.job.id or slot.job.name for _, slot in [*tasks, *scripts.values()]})
            return [f"Cancelled, but not confirmed to have stopped: job {', '.join(jobs)}.", *inquiry.problems]
        time.sleep(pause)
        pause = min(pause * 1.5, 5)
