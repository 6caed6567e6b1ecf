"""What `cancel`, `reset`, `delete`, `drop`, `hold` and `release` ask and report."""

from collections.abc import Collection, Iterator, Mapping
from typing import TYPE_CHECKING

from seml_like.legacy.cancel import SemlObstacle
from seml_like.model.stopping import Hindrance, Obstacle
from seml_like.util.text import about, agreeing, counted, counted_ids, experiments
from seml_like.views.blocks import Line, error, message, warning

if TYPE_CHECKING:
    from seml_like.operations.control.cancel import Cancelled
    from seml_like.operations.control.drop import Dropped
    from seml_like.operations.control.hold import Action, Held
    from seml_like.operations.control.reset_delete import Choice, Cleared
    from seml_like.operations.control.tasks import FreedTasks
    from seml_like.operations.ownership import OtherOwner

_HINDRANCES = {
    Hindrance.OTHER_USER: "{error}; {subject} {was} started by {owner}.",
    Hindrance.NO_ANSWER: "{its} run folder cannot be {folder}, and the scheduler cannot be asked about {its} job.",
    Hindrance.WORKER: "{its} run folder cannot be {folder}. Stop the local worker that runs {it}.",
    Hindrance.SHARED_TASK: (
        "{its} run folder cannot be {folder}, and {subject} share{s} a task with other experiments. Cancel those too."
    ),
    Hindrance.JOB_UNKNOWN: (
        "{its} run folder cannot be {folder}, and {its} job cannot be found. It may yet reach the scheduler."
    ),
    Hindrance.MAY_RUN: (
        "{its} run folder cannot be {folder}, and {its} job may still run {it}. "
        "{owner}, who started {it}, must `cancel` {it} first."
    ),
}
_OUT_OF_SIGHT = "neither {its} run folder nor {its} job can be seen from here."
_SEML_OBSTACLES = {
    SemlObstacle.LOCAL_WORKER: "a local worker of seml's runs {it}; stop it there.",
    SemlObstacle.NO_ANSWER: "the scheduler cannot be asked about {its} job.",
    SemlObstacle.SHARED_TASK: "seml runs {it} in one task with other experiments; cancel those too.",
    SemlObstacle.JOB_NOT_CANCELLED: "{subject} {is} marked INTERRUPTED, but {its} job may go on.",
}
_NOT_CANCELLED = "{Experiments} {was} not cancelled: "
_LEFT = "{Experiments} {was} left unchanged: "


def _obstacle_text(ids: Collection[int], lead: str, obstacle: Obstacle) -> str:
    template = _HINDRANCES[obstacle.hindrance]
    if obstacle.hindrance is Hindrance.NO_ANSWER and obstacle.folder_error is None:
        template = _OUT_OF_SIGHT + (" Try on {cluster}." if obstacle.cluster else "")
    folder = f"changed ({obstacle.folder_error})" if obstacle.folder_error else "seen from here"
    facts = {"error": obstacle.folder_error, "owner": obstacle.owner, "cluster": obstacle.cluster}
    return about(ids, lead + template, folder=folder, **facts)


def _jobs(names: Collection[str]) -> str:
    return f"{agreeing(len(names), 'job', 'jobs')} {', '.join(names)}"


def whose(other: "OtherOwner") -> str:
    return f"the {other.kind} {other.name}"


def still_queued(freed: "FreedTasks") -> list[str]:
    """One sentence for each thing that kept cancelled experiments from leaving the queue."""
    lead = f"The experiments will stop, but {_jobs(freed.jobs)} may still be queued."
    return [f"{lead} Until a reset, `cancel` tries again. {problem}" for problem in freed.problems]


def cancel_question(ids: Collection[int]) -> str:
    return f"Cancel {counted_ids(ids)}?"


def cancel_problems(cancelled: "Cancelled") -> list[str]:
    """Why some experiments may go on."""
    problems = still_queued(cancelled.freed)
    for obstacle, ids in cancelled.unrevoked.left.items():
        problems.append(_obstacle_text(ids, _NOT_CANCELLED, obstacle))
    if lingering := cancelled.unrevoked.lingering:
        template = "{Experiments} may still run: {its} run folder cannot be changed, and the queue still has {jobs}."
        problems += [about(lingering.ids, template, jobs=_jobs(lingering.jobs)), *lingering.problems]
    for seml_obstacle, ids in cancelled.by_seml.left.items():
        problems.append(about(ids, _NOT_CANCELLED + _SEML_OBSTACLES[seml_obstacle]))
    problems += cancelled.by_seml.problems
    if unconfirmed := cancelled.unconfirmed:
        problems += [f"Cancelled, but not confirmed to have stopped: {_jobs(unconfirmed.jobs)}.", *unconfirmed.problems]
    return problems


def cancel_lines(cancelled: "Cancelled") -> Iterator[Line]:
    if cancelled.ids:
        yield message(f"Cancelled {counted(len(cancelled.ids), 'experiment')}.")
    if ids := cancelled.not_submitted:
        yield message(about(ids, "{Experiments} stay{s} STAGED, and `watch` will not submit {it}."))
    if ids := cancelled.not_retried:
        yield message(about(ids, "{Experiments} had already failed, and `watch` will not retry {it}."))
    if ids := cancelled.dequeued:
        yield message(about(ids, "{Experiments}, cancelled earlier, {is} now out of the queue."))
    if ids := cancelled.completed:
        yield warning(about(ids, "{Experiments} completed before {subject} could be cancelled."))
    yield from map(error, cancel_problems(cancelled))
    if ids := cancelled.unrevoked.unaccounted:
        template = (
            "{Experiments} {has} left the queue, and `watch` will not retry {it}. No state was changed, since {its} "
            "run folder, which may hold results, cannot be seen from here. "
            "If it is gone for good, `reset` or `delete` {it} by id."
        )
        yield error(about(ids, template))


def _results_in(choice: "Choice") -> int:
    return sum(chosen.has_result for chosen in choice.values())


def clear_question(verb: str, choice: "Choice") -> str:
    results = _results_in(choice)
    loss = f" {counted(results, 'result')} will be lost." if results else ""
    return f"{verb.capitalize()} {counted_ids(choice)}?{loss}"


def clear_lines(verb: str, cleared: "Cleared") -> list[Line]:
    done = {"reset": "Reset", "delete": "Deleted"}[verb]
    return [message(f"{done} {counted(len(cleared.ids), 'experiment')}."), *map(warning, clear_problems(cleared))]


def clear_problems(cleared: "Cleared") -> list[str]:
    problems = cancel_problems(cleared.cancelled) if cleared.cancelled else []
    done = set(cleared.ids)
    remarks: list[tuple[Collection[int], str]] = [
        (done.intersection(cleared.fenced.unstored), "{Experiments} had returned a result that could not be stored."),
        (done.intersection(cleared.fenced.unreached), "{Experiments} {was} not told to stop: " + _OUT_OF_SIGHT),
        (cleared.uncancelled, _LEFT + "{its} job could not be cancelled (--no-cancel leaves the scheduler out)."),
        (cleared.moved_on, _LEFT + "{subject} {has} completed or been started meanwhile."),
    ]
    problems += [about(ids, template) for ids, template in remarks if ids]
    return problems + [_obstacle_text(ids, _LEFT, obstacle) for obstacle, ids in cleared.fenced.left.items()]


def drop_question(choices: Mapping[str, "Choice"]) -> str:
    listed = (
        f"{name} ({counted(len(choice), 'experiment')}, {counted(_results_in(choice), 'result')})"
        for name, choice in choices.items()
    )
    return f"Drop {', '.join(listed)}?"


def drop_lines(dropped: "Dropped") -> Iterator[Line]:
    yield from map(warning, clear_problems(dropped.deleted))
    if dropped.is_gone:
        yield message(f"Dropped {dropped.name}.")
    else:
        yield error(f"{dropped.name} was not dropped, because it still holds experiments.")


def hold_lines(action: "Action", held: "Held") -> Iterator[Line]:
    done = "held" if action == "hold" else "released"
    yield from map(warning, held.warnings)
    if held.ids:
        yield message(f"{done.capitalize()} {counted_ids(held.ids)}.")
    if ids := held.bystanders:
        yield warning(about(ids, "{Experiments} {is} {done} too, as {subject} share{s} a task with these.", done=done))
    if held.problems:
        yield error(f"Could not {action} {experiments(held.missed)}. {' '.join(held.problems)}")
    elif ids := held.missed:
        template = "{Experiments} {does} not wait in a scheduler's queue, so {subject} {is} not {done}."
        yield warning(about(ids, template, done=done))
