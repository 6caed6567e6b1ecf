"""Puts the story of an experiment into words."""

from collections.abc import Callable, Iterator
from dataclasses import asdict
from textwrap import indent
from typing import Any

from seml_like.model.outcome import Outcome, describe_exit
from seml_like.model.states import UNSUCCESSFUL, State
from seml_like.model.verdict.from_ranks import culprit_first
from seml_like.operations.inspect.overview import Waiting
from seml_like.operations.inspect.why import AttemptReport, Story
from seml_like.schedulers.registry import backend
from seml_like.util.text import experiments, human_bytes, human_duration
from seml_like.views.advice import advise
from seml_like.views.changed_code import provenance_json, provenance_lines
from seml_like.views.status import plain_reason, raw_reason

_LINES_OF_EARLIER_ATTEMPTS = 3


def story_json(collection: str, story: Story) -> dict[str, Any]:
    history = story.history
    return {
        "id": history.id,
        "state": history.state,
        "outcome": history.outcome.stored() if history.outcome else None,
        "trace": history.trace,
        "attempts": [asdict(attempt) for attempt in story.attempts],
        "advice": advice_for(collection, story),
        "waiting": _why_it_waits(story, raw_reason),
        "alike": story.alike,
        **provenance_json(story.provenance),
    }


def story_text(collection: str, story: Story, lines: int) -> str:
    """The story as text. `lines` is the most that it quotes of each output, stack or trace."""
    return "\n".join(_paragraphs(collection, story, lines))


def advice_for(collection: str, story: Story) -> str | None:
    history = story.history
    if history.outcome is None or history.state not in UNSUCCESSFUL:
        return None
    options = history.attempts[-1].array.options if history.attempts else {}
    return advise(collection, history.id, history.outcome, options)


def detail_of(story: Story) -> str | None:
    """How it ended, or why it waits."""
    outcome = story.history.outcome
    return outcome.detail if outcome and outcome.detail else _why_it_waits(story, plain_reason)


def _why_it_waits(story: Story, in_words: Callable[[Waiting], str]) -> str | None:
    if story.unconfirmed:
        return "it is not in the queue and no witness has said why, so it keeps its state for the grace period"
    if story.waiting is None:
        return None
    return in_words(story.waiting) + (" (it will never start unaided)" if story.waiting.stuck else "")


def _paragraphs(collection: str, story: Story, lines: int) -> Iterator[str]:
    history, outcome = story.history, story.history.outcome
    yield _headline(f"Experiment {history.id} is", history.state, story.cause, detail_of(story))
    yield from provenance_lines(history.id, story.provenance)
    for attempt in story.attempts:
        is_last = attempt is story.attempts[-1]
        yield "\n" + _headline(f"Attempt {attempt.number}:", attempt.state, attempt.cause, None)
        facts = dict(attempt_facts(attempt, outcome if is_last else None))
        yield from (f"  {name + ':':<14}{text}" for name, text in facts.items() if text)
        yield from (f"  {'Note:':<14}{note}" for note in attempt.notes)
        if attempt.state != State.COMPLETED:
            yield from _stacks_and_first_failure(attempt, lines)
            most = lines if is_last else min(lines, _LINES_OF_EARLIER_ATTEMPTS)
            yield from _excerpt("End of its output", attempt.output, most)
    if not story.attempts or (history.state == State.FAILED and not story.attempts[-1].output):
        yield from _excerpt("Trace", history.trace, lines)
    if advice := advice_for(collection, story):
        yield f"\nNext: {advice}"
    if story.alike:
        yield f"The same goes for {experiments(story.alike)}."


def _headline(subject: str, state: str, cause: str | None, detail: str | None) -> str:
    return f"{subject} {state}" + (f" ({cause})" if cause else "") + (f": {detail}" if detail else "")


def attempt_facts(attempt: AttemptReport, final: Outcome | None) -> Iterator[tuple[str, str]]:
    """Labelled facts. `final` is the experiment's own outcome, if this is its last attempt."""
    if attempt.detail and not (final and attempt.detail == final.detail):
        yield "Ended", attempt.detail
    yield "Where", _where(attempt)
    yield "Exit", describe_exit(attempt.exit_code, attempt.signal)
    if attempt.after_signal:
        yield "Caution", "it ended after the scheduler's signal, so check that its work is whole"
    if attempt.start_time:
        yield "Memory", _memory(attempt)
        allowed = f" of {human_duration(attempt.time_limit_seconds)} allowed" if attempt.time_limit_seconds else ""
        since = f"{attempt.start_time:%Y-%m-%d %H:%M:%S} UTC"
        yield "Time", f"{human_duration(attempt.seconds or 0)}{allowed}, from {since}"
    if attempt.checkpoint_step is not None:
        yield "Checkpoint", f"step {attempt.checkpoint_step}"
    evidence = final.evidence if final else attempt.evidence
    yield from ((witness.capitalize(), words) for witness, words in evidence.items())
    if list(evidence) == ["exit record"] and attempt.job and attempt.state != State.COMPLETED:
        yield "Scheduler", "its queue and accounting were not needed"
    yield "Output", attempt.output_file or ""


def _where(attempt: AttemptReport) -> str:
    ran_by = backend(attempt.scheduler)
    job = f"job {attempt.job}" if attempt.job else None
    return ", ".join(filter(None, [attempt.node, job if ran_by.has_queue else ran_by.title]))


def _memory(attempt: AttemptReport) -> str:
    used = f"peak {human_bytes(attempt.peak_memory_bytes)}" if attempt.peak_memory_bytes else "peak not recorded"
    if not attempt.requested_memory_bytes:
        return used
    sharing = f", shared by {attempt.experiments_per_job}" if attempt.experiments_per_job > 1 else ""
    return f"{used} of {human_bytes(attempt.requested_memory_bytes)} requested{sharing}"


def _stacks_and_first_failure(attempt: AttemptReport, lines: int) -> Iterator[str]:
    if failure := attempt.first_failure:
        yield from _excerpt(f"First failure, in {failure.culprit}", failure.lines or failure.detail, lines)
    for stack in attempt.stacks:
        title = f"Python stack of rank {stack.rank}" + (f" and {stack.others} more" if stack.others else "")
        yield from _excerpt(title, stack.stack, lines, from_end=False)
    if not attempt.stacks:
        yield from _excerpt("Python stack", culprit_first(attempt.stack), lines, from_end=False)


def _excerpt(title: str, text: str, lines: int, from_end: bool = True) -> Iterator[str]:
    # A progress bar rewrites its line; only its last form is of interest.
    shown = [line.rstrip("\r").rpartition("\r")[2][:300] for line in text.strip().split("\n") if line.strip()]
    if shown and lines:
        yield f"  {title}:\n" + indent("\n".join(shown[-lines:] if from_end else shown[:lines]), "    | ")
