"""Tells what became of a `start`, and of a local worker's run."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from seml_like.model.documents import MOST_ATTEMPTS, Json
from seml_like.model.states import Deferral, State
from seml_like.operations.launch.dependencies import Blocker, BlockReason
from seml_like.util.text import about, agreeing, counted, experiments, listed
from seml_like.views.blocks import Block, error, message, warning
from seml_like.views.changed_code import changed_code_text, inheriting_text
from seml_like.views.problems import problem_text

if TYPE_CHECKING:
    from seml_like.operations.control.tasks import FreedTasks
    from seml_like.operations.launch.started import Deferred, Started
    from seml_like.operations.launch.workers import Worked

NOT_RUNNABLE = (
    "if it was imported, `update-working-dir` gives it a project to run in. Otherwise its document "
    f"names no script, config or resources, or is full with {MOST_ATTEMPTS:,} attempts. Delete it, and add it anew"
)
_MOST_JOBS_NAMED = 8
_OBSTACLES = {
    BlockReason.UNFINISHED: " to complete",
    BlockReason.CYCLE: ", which waits for itself",
    BlockReason.MISSING: ", which does not exist. Delete these, and add them with another `after`",
    BlockReason.NEVER_STARTED: ", which has experiments that were never started",
    BlockReason.LOCAL_SEARCH: ", whose search was started locally. Only `start --local` carries it on",
}
_OBSTACLES_OF_A_PARENT = {
    BlockReason.MISSING: ", which has been deleted. Delete its followers too",
    BlockReason.NEVER_STARTED: ", which was never started",
    BlockReason.STOPPED_EARLY: ", which was stopped early, so `start` or `watch` skips its followers",
    BlockReason.RETRY_OVERDUE: ", whose retry is overdue. Run a `watch` that covers the parent, or `retry` it",
}


def blocker_text(blocker: Blocker) -> str:
    """The words that follow "waits for"."""
    name = f"batch {blocker.batch}" + (f" of {blocker.collection}" if blocker.collection else "")
    if blocker.of_a_parent:
        name = f"a parent in {name}"
    if blocker.blocked_by:
        return f"{name}, which waits for {blocker_text(blocker.blocked_by)}"
    if blocker.unsuccessful:
        states = (about(ids, "{experiments} {is} ") + state for state, ids in blocker.unsuccessful.items())
        remedy = "Retry or rerun the parent" if blocker.of_a_parent else "Retry or delete what failed"
        return f"{name}, which cannot complete: {'; '.join(states)}. {remedy}"
    return name + (_OBSTACLES | _OBSTACLES_OF_A_PARENT if blocker.of_a_parent else _OBSTACLES)[blocker.obstacle]


def awaited_text(deferred: "Deferred") -> str:
    """The words that follow "waiting for"."""
    if deferred.blocker:
        return blocker_text(deferred.blocker)
    if deferred.reason is Deferral.QUOTA:
        return f"room under a limit ({deferred.refusal})"
    return "the scheduler to answer"


def start_blocks(started: "Started", local: bool = False) -> list[Block]:
    """All that there is to say, which is nothing if no experiment was STAGED."""
    blocks: list[Block] = [message(_submitted(started))] if started.arrays else []
    blocks += map(warning, start_warnings(started))
    for awaited, ids in _by_text((awaited_text(deferred), deferred.ids) for deferred in started.deferred):
        advice = "Start {it} again then." if local else "`watch` submits {it} when it can."
        blocks.append(message(about(ids, "{Experiments} stay{s} STAGED, waiting for {what}. " + advice, what=awaited)))
    if started.skipped:
        blocks.append(message(f"Skipped {experiments(started.skipped)}, whose parent was stopped early."))
    for words, ids in _by_text((unsure.message, unsure.ids) for unsure in started.unsure):
        they_stay = agreeing(len(ids), "It stays PENDING and is", "They stay PENDING and are")
        template = (
            "The scheduler may or may not have taken {experiments}: {words}\n"
            "{they_stay} not sent again. `status` finds the job, or stages {it} again if there is none."
        )
        blocks.append(warning(about(ids, template, words=words, they_stay=they_stay)))
    for words, ids in _by_text((refusal.message, refusal.ids) for refusal in started.refused):
        blocks.append(error(about(ids, "The scheduler refused {experiments}, which stay{s} STAGED: ") + words))
        blocks.append(message("Change the request with `start --set KEY=VALUE`."))
    if started.damaged:
        blocks.append(error(f"{experiments(started.damaged).capitalize()} not started: {NOT_RUNNABLE}."))
    return blocks


def start_warnings(started: "Started") -> list[str]:
    refused = (
        f"Alternative {alternative.number} of `slurm` was refused: {alternative.message}"
        for alternative in started.refused_alternatives
    )
    about_code = list(map(changed_code_text, started.changed_code))
    if started.inheriting:
        about_code.append(inheriting_text(started.inheriting))
    return list(
        dict.fromkeys([*map(problem_text, started.warnings), *about_code, *refused, *_still_queued(started.freed)])
    )


def _submitted(started: "Started") -> str:
    job_ids = [array.job_id for array in started.arrays]
    jobs = listed(job_ids, _MOST_JOBS_NAMED)
    tasks = counted(sum(array.tasks for array in started.arrays), "task")
    noun = agreeing(len(job_ids), "job", "jobs")
    return f"Submitted {counted(len(started.ids), 'experiment')} as {tasks} ({noun} {jobs})."


def _by_text(parts: Iterable[tuple[str, list[int]]]) -> Iterable[tuple[str, list[int]]]:
    """Joins the ids of the parts that read the same."""
    joined: dict[str, list[int]] = {}
    for text, ids in parts:
        joined.setdefault(text, []).extend(ids)
    return joined.items()


def _still_queued(freed: "Iterable[FreedTasks]") -> Iterator[str]:
    for tasks in freed:
        from seml_like.views.control import still_queued

        yield from still_queued(tasks)


def enqueued_block(ids: list[int]) -> Block:
    if not ids:
        return message("No STAGED experiments to hand to `launch-worker`.")
    return message(f"{counted(len(ids), 'experiment')} now {agreeing(len(ids), 'waits', 'wait')} for `launch-worker`.")


def worked_blocks(worked: "Worked", collection_name: str) -> list[Block]:
    """The warnings, and how the experiments ended if any ran."""
    unwritable = (
        f"Nothing can be stolen from the run folder {folder}: {problem}."
        for folder, problem in worked.unwritable.items()
    )
    warnings = dict.fromkeys([*unwritable, *_still_queued(worked.freed), *worked.warnings])
    blocks: list[Block] = list(map(warning, warnings))
    if worked.ids:
        ends = ", ".join(f"{count} {state}" for state, count in worked.counts.items())
        hint = f" `seml-like {collection_name} why` tells why." if set(worked.counts) - {State.COMPLETED} else ""
        blocks.append(message(f"Ran {counted(len(worked.ids), 'experiment')}: {ends}.{hint}"))
    return blocks


def start_json(started: "Started") -> Json:
    return {
        "ids": started.ids,
        "jobs": [array.job_id for array in started.arrays],
        "deferred": started.deferred_ids,
        "refused": started.refused_ids,
        "unsure": started.unsure_ids,
        "damaged": started.damaged,
    }


def worked_json(worked: "Worked") -> Json:
    return {"ids": worked.ids, "counts": {state.value: worked.counts.get(state, 0) for state in State}}
