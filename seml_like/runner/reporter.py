"""Reports for a program what it does not report itself: harvested metrics, and for a command its start and its end."""

import json
import os
import shlex
import time
from contextlib import suppress
from typing import Any

from seml_like.journal.folder import Journal
from seml_like.journal.order import ScriptOrder
from seml_like.journal.ranks import RankFiles
from seml_like.journal.tracked import Tracked
from seml_like.model.outcome import EndedBy, ExitRecord
from seml_like.model.ranks import ProcessWord
from seml_like.model.request import Program
from seml_like.model.verdict.symptoms import PrintedError, printed_errors
from seml_like.programs.result_file import RESULT_FILE
from seml_like.runner.diagnosis import SIGNAL_LAG_SECONDS
from seml_like.runner.harvest import Harvest
from seml_like.runner.invocation import launch_mark
from seml_like.runner.signals import Alarms
from seml_like.util.files import write_atomically
from seml_like.values.encode import encode

# A scheduler's SIGKILL must not come before the exit record.
_DRAIN_SECONDS_AFTER_SIGNAL = 5
# The rest of a long message, a launcher's summary, and what libraries print as they shut down.
_LINES_AFTER_AN_ERROR = 60
_ERROR_CHARACTERS = 4000
_TRACE_CHARACTERS = 40_000


def word_of_command(
    record: ExitRecord, output: str, journal: Journal, rank: int, alarms: Alarms, scheduled: bool
) -> ProcessWord | None:
    """What a command's exit and output amount to. None if the exit record says all that is known."""
    now = time.time()
    if Tracked(journal).reschedule_request(rank) is not None:
        return ProcessWord("rescheduled", now, rank)
    if record.ended_by is not None or record.signal:
        return None
    if record.exit_code:
        if (error := _last_error(output)) is None:
            return None
        trace = error.lines[-_TRACE_CHARACTERS:] + "\n"
        return ProcessWord("failed", now, rank, error.error[:_ERROR_CHARACTERS], trace)
    # A program may answer the scheduler's signal with exit code 0, before we have heard of it.
    if scheduled and alarms.ending.wait(SIGNAL_LAG_SECONDS):
        return None
    if os.path.exists(RankFiles(journal).signalled):
        return ProcessWord("interrupted", now, rank, after_signal=True)
    has_heard_warning = os.path.exists(RankFiles(journal).saving(rank))  # through `track`
    return ProcessWord("completed", now, rank, after_signal=has_heard_warning)


def _last_error(output: str) -> PrintedError | None:
    """The Python exception with which the output ends, if it does."""
    errors = [error for error in printed_errors(output) if error.lines_after is not None]
    return errors[-1] if errors and (errors[-1].lines_after or 0) <= _LINES_AFTER_AN_ERROR else None


class Reporter:
    def __init__(self, program: Program, order: ScriptOrder, journal: Journal) -> None:
        self._program, self._order, self._journal = program, order, journal
        self._harvest = Harvest(program, order, journal)
        self._may_write = not order.has_ranks
        self._must_say_started = bool(program.command)
        self._began = time.time()
        self._in_copy: set[str] = set()

    def begin(self) -> None:
        """Notes what is there before the program starts."""
        self._harvest.begin()
        self._in_copy = self._files_in_copy()

    def note(self, text: str) -> None:
        """Tells the user, in the experiment's record and in its output."""
        text = text.encode(errors="backslashreplace").decode()[:_ERROR_CHARACTERS]
        self._harvest.write("note", text=text)
        with suppress(OSError), open(self._order.output_file or os.dup(2), "ab") as output:
            output.write(f"seml-like: {text}\n".encode())

    def tick(self) -> None:
        self._may_write = self._may_write or is_first_task_here(self._journal)
        if self._may_write:
            self._say_started()
            self._harvest.poll_if_due()

    def finish(self, word: ProcessWord | None, ended_by: str | None) -> None:
        """Writes the rest, once the program has ended. `word` is a command's. Raises OSError if that is lost."""
        if ended_by != EndedBy.LAUNCH:
            self._say_started()
        if ended_by != EndedBy.SUPERSEDED:  # the folder may be another attempt's by now
            self._harvest.drain(_DRAIN_SECONDS_AFTER_SIGNAL if ended_by else float("inf"))
        if new := sorted(self._files_in_copy() - self._in_copy):
            name = RESULT_FILE if RESULT_FILE in new else new[0]
            text = f"{name!a} was written to {self._order.source_dir}, the working directory of all these runs."
            self._harvest.write("note", text=f"{text} Have the program write to ${{folder}} or $SEML_LIKE_FOLDER.")
        if word:
            marks = {"after_signal": True} if word.after_signal else {}
            self._harvest.stream().write_last(word.event, **self._fields(word), **marks)
        elif (own := self._journal.last_word("completed")) and own.get("value", "in a file") is None:
            with suppress(OSError):
                if (result := self._harvest.result(with_tracked=not self._program.is_sacred)) is not None:
                    marks = {"after_signal": True} if own.get("after_signal") else {}
                    self._harvest.stream().write_last("completed", **self._stored(result), **marks)

    def close(self) -> None:
        self._harvest.close()

    def _files_in_copy(self) -> set[str]:
        """What lies at the top of the frozen copy, if the program runs there: nobody would look there for output."""
        if not self._program.is_sacred and self._order.source_dir != self._order.working_dir:
            with suppress(OSError), os.scandir(self._order.source_dir) as entries:
                return {entry.name for entry in entries if not entry.is_symlink() and entry.name[0] not in "._"}
        return set()

    def _say_started(self) -> None:
        program = self._program
        is_wrapped = program.container or program.conda_environment
        if self._must_say_started and (not is_wrapped or os.path.exists(launch_mark(self._journal))):
            self._must_say_started = False
            name = os.path.basename(program.executable).strip(".") or (program.command or [""])[0]
            host = {"hostname": os.uname().nodename}
            command = shlex.join(program.command or ())
            self._harvest.write("started", command=command, experiment={"name": name}, host=host, meta={})

    def _fields(self, word: ProcessWord) -> dict[str, Any]:
        tracked = Tracked(self._journal)
        stats = {"real_time": max(word.time - self._began, 0)}
        match word.event:
            case "completed" if tracked.has_result():
                return {"file": tracked.result_file.name, "stats": stats}
            case "completed":
                return {**self._stored(self._harvest.result(with_tracked=True)), "stats": stats}
            case "failed":
                return {"error": word.error, "trace": word.trace.splitlines(keepends=True), "stats": stats}
            case "rescheduled":
                return {"config_update": tracked.reschedule_request(word.rank or 0) or {}}
        return {}

    def _stored(self, result: Any) -> dict[str, Any]:
        """The fields of an event that hold the result. In a file, it can have any size."""
        if result is None:
            return {"value": None}
        file = self._journal.path / "harvested-result.json"
        self._harvest.stream().free_reserve()
        write_atomically(file, json.dumps(encode(result)).encode(), sync=True)
        return {"file": file.name}


def mark_first_task(journal: Journal) -> None:
    with suppress(OSError):
        (journal.path / f"first-task-on-{os.uname().nodename}").touch()


def is_first_task_here(journal: Journal) -> bool:
    """Whether the runner may add to the script's stream: NFS cannot append for two hosts."""
    return os.path.exists(journal.path / f"first-task-on-{os.uname().nodename}")
