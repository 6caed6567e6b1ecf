"""Finds the first failure among the processes of an attempt: its ranks, and the workers that a script starts."""

import re
from collections.abc import Sequence
from dataclasses import replace

from seml_like.model.attempt import LastWord
from seml_like.model.outcome import EndedBy, ExitRecord, RankFailure, RankStack
from seml_like.model.ranks import ProcessWord, RankEnd
from seml_like.model.states import Cause, State
from seml_like.model.verdict.from_exit import classify
from seml_like.model.verdict.symptoms import (
    cause_of_error,
    is_secondary,
    printed_errors,
    tells_of_a_dead_worker,
    tells_of_a_lost_peer,
)

_DETAIL_CHARACTERS = 1000
_LINES_CHARACTERS = 4000
# A launcher prints much between its worker's error and its own. A script that hangs has printed little since.
_LAUNCHER_LINES = 1000
_LINES_BEFORE_A_HANG = 10
_MOST_STACKS = 4
_STACK_CHARACTERS = 2000


def failure_of_worker(
    own: ProcessWord | None, workers: Sequence[ProcessWord], output: str, hung: bool
) -> RankFailure | None:
    """The failure of a process that the script started, if it explains the script's end better than its own word.

    `workers` are the copies of the script, and `hung` says that the script was silent until a limit ended it.
    """
    has_result = own is not None and own.event == "completed"
    if own and not has_result and (own.event != "failed" or not is_secondary(own.error)):
        return None
    blames_another = not has_result and (own is not None or tells_of_a_dead_worker(last_lines(output)))
    # A script that went on working has dealt with a helper's failure. Without a rank, the work is not whole.
    failed = [word for word in workers if word.event == "failed"]
    if has_result or not (blames_another or hung):
        failed = [word for word in failed if word.rank is not None]
    failures = [_raised(word.error, word.trace, word.rank) for word in sorted(failed, key=lambda word: word.time)]
    if blames_another or (hung and not has_result):
        failures += _printed_failures(output, own, only_last=not blames_another)
    primary = [failure for failure in failures if failure.cause != Cause.ERROR or not is_secondary(failure.detail)]
    if primary:
        return primary[0]
    return failures[0] if failures and (own is None or has_result) else None


def _printed_failures(output: str, own: ProcessWord | None, only_last: bool) -> list[RankFailure]:
    """The errors in the output, other than the script's own. With `only_last`, those that little has followed."""
    own_error = own.error.partition("\n")[0] if own else None
    failures = []
    for printed in printed_errors("\n".join(output.splitlines()[-_LAUNCHER_LINES:])):
        is_last = printed.lines_after is not None and printed.lines_after <= _LINES_BEFORE_A_HANG
        if printed.error.strip() != own_error and (is_last or not only_last):
            failures.append(_raised(printed.error, printed.lines, printed.rank))
    return failures


def last_lines(output: str) -> str:
    return "\n".join(output.splitlines()[-3:])


def _raised(error: str, lines: str, rank: int | None) -> RankFailure:
    cause = cause_of_error(error)
    return RankFailure(State.FAILED.value, cause.value, error[:_DETAIL_CHARACTERS], lines[-_LINES_CHARACTERS:], rank)


def failure_of_rank(end: RankEnd) -> RankFailure | None:
    """How a rank failed. None if it did its part, or was ended from outside with nothing wrong."""
    record = end.record
    if record.failure:
        own_rank = end.rank if record.failure.rank is None else record.failure.rank
        return replace(record.failure, rank=own_rank, node=end.node)
    was_ended = record.ended_by not in (None, EndedBy.LAUNCH)
    if end.has_completed or end.has_rescheduled or (was_ended and not record.oom_killed):
        return None
    ended_alone = replace(record, ended_by=None) if was_ended else record
    ending = classify(ended_alone, _as_last_word(end.word) if end.word else None, started=end.word is not None)
    assert ending is not None, "only a reschedule or the scheduler's signal leaves the outcome open"
    state, cause, detail = ending
    lines = (end.word.trace if end.word else "") or record.stack[:_LINES_CHARACTERS] or record.output
    cause = cause or Cause.ERROR
    return RankFailure(
        state.value, cause.value, detail[:_DETAIL_CHARACTERS], lines[-_LINES_CHARACTERS:], end.rank, end.node
    )


def _as_last_word(word: ProcessWord) -> LastWord:
    return LastWord(word.event, word.error, gpu=cause_of_error(word.error + word.trace) is Cause.GPU_OUT_OF_MEMORY)


def join_ranks(step: ExitRecord, ends: Sequence[RankEnd], memory_is_per_node: bool) -> ExitRecord:
    """The exit record of the whole attempt. `step` is that of the launcher, such as srun."""
    if not ends:
        return step
    rescheduled = any(end.has_rescheduled for end in ends)
    first = _first_failure(ends, rescheduled)
    decisive = first[0] if first else next((end for end in ends if not end.has_completed), ends[0])
    # A rank that left no report was killed along with its supervisor, and only the launcher's status tells of that.
    status = step if step.exit_code != 0 and not first else decisive.record
    ended_by = step.ended_by
    if any(end.record.ended_by == EndedBy.SCHEDULER for end in ends):
        ended_by = ended_by or EndedBy.SCHEDULER
    if first and first[0].record.ended_by is None and ended_by in (EndedBy.SCHEDULER, EndedBy.STALL):
        ended_by = None  # it had failed before
    return replace(
        step,
        exit_code=status.exit_code,
        signal=status.signal,
        ended_by=ended_by,
        oom_killed=any(end.record.oom_killed for end in ends),
        disk_full=decisive.record.disk_full,
        peak_memory_bytes=_peak_memory(ends, memory_is_per_node),
        cpu_seconds=max(end.record.cpu_seconds or 0 for end in ends),
        stack=decisive.record.stack,
        stacks=_distinct_stacks(ends),
        failure=first[1] if first else None,
        rescheduled=rescheduled and not first,
        after_signal=not first and any(end.record.after_signal or not end.has_completed for end in ends),
        warned=step.warned or any(end.record.warned for end in ends),
    )


def _first_failure(ends: Sequence[RankEnd], rescheduled: bool) -> tuple[RankEnd, RankFailure] | None:
    """The rank that failed first, and how.

    The clocks of nodes differ, so a lost peer comes last whatever its time. After a reschedule it is expected.
    """

    def lost_peer(end: RankEnd) -> bool:
        said = end.word.error if end.word else end.record.output[-500:]
        return end.record.failure is None and tells_of_a_lost_peer(said)

    def precedence(candidate: tuple[RankEnd, RankFailure]) -> tuple[bool, bool, float]:
        end, _ = candidate
        return end.record.ended_by is not None, lost_peer(end), end.word.time if end.word else end.time

    failures = [(end, failure) for end in ends if (failure := failure_of_rank(end))]
    if rescheduled or any(end.record.ended_by == EndedBy.SCHEDULER for end in ends):
        failures = [(end, failure) for end, failure in failures if not lost_peer(end)]
    return min(failures, key=precedence, default=None)


def _peak_memory(ends: Sequence[RankEnd], per_node: bool) -> int | None:
    """The peak of the fullest node or the largest task, whichever the job's request is for."""
    totals: dict[object, int] = {}
    for end in ends:
        place = end.node if per_node else end.rank
        totals[place] = totals.get(place, 0) + (end.record.peak_memory_bytes or 0)
    return max(totals.values()) or None


def _distinct_stacks(ends: Sequence[RankEnd]) -> tuple[RankStack, ...]:
    """One of each stack, the rarest first: the rank that hangs is the one that is not waiting with the others."""
    ranks_by_stack: dict[str, list[int]] = {}
    for end in ends:
        if end.record.stack:
            stack = re.sub(r" 0x[0-9a-f]+", "", end.record.stack.partition("\nExtension modules")[0])
            ranks_by_stack.setdefault(stack, []).append(end.rank)
    rarest = sorted(ranks_by_stack.items(), key=lambda item: len(item[1]))[:_MOST_STACKS]
    return tuple(
        RankStack(ranks[0], len(ranks) - 1, culprit_first(stack)[:_STACK_CHARACTERS]) for stack, ranks in rarest
    )


def culprit_first(stack: str) -> str:
    """Moves the thread that crashed to the top. faulthandler lists idle ones, such as a heartbeat, before it."""
    blocks = stack.partition("\nExtension modules")[0].split("\n\n")
    return "\n".join(sorted(blocks, key=lambda block: block.startswith("Thread ")))
