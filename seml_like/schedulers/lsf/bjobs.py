"""Asking bjobs, which gives each element of an array a row."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from seml_like.model.replies import Job, Phase, TaskReport
from seml_like.model.settings import Settings
from seml_like.model.units import parse_memory
from seml_like.schedulers.commands import Finished
from seml_like.schedulers.lsf.replies import ending, fault_in, lsf_name, read_host, read_time, split_name
from seml_like.schedulers.rows import Listing, Row
from seml_like.util.identity import user_name

# Only the last field may hold the delimiter. The index is read from the name, which every fix pack shows.
BASIC_FIELDS = ("jobid", "stat", "user", "exit_code", "first_host", "finish_time", "job_name", "command")
ALL_FIELDS = (*BASIC_FIELDS[:-1], "max_mem", "exit_reason", "pend_reason", "command")
_DELIMITER = "^"
_SUCCEEDED = {"DONE", "PDONE", "POST_DONE", "POST_ERR", "PERR"}
_NEEDS_A_PERSON = re.compile(r"invalid or never satisfied", re.IGNORECASE)


def arguments(jobs: Sequence[Job], fields: Sequence[str]) -> list[str]:
    user = user_name() if {job.owner for job in jobs} == {user_name()} else "all"
    return ["-a", "-noheader", "-u", user, "-o", f"{' '.join(fields)} delimiter='{_DELIMITER}'"]


def lacks_a_field(finished: Finished) -> bool:
    return "valid field name" in finished.stderr


def parse(finished: Finished, fields: Sequence[str], jobs: Sequence[Job], settings: Settings) -> Listing:
    names = {lsf_name(job.name): job.name for job in jobs}
    rows, unread = [], []
    for line in finished.stdout.split("\n")[:-1]:
        cells = ["" if cell == "-" else cell for cell in line.split(_DELIMITER, len(fields) - 1)]
        row = _read_row(dict(zip(fields, cells, strict=True)), settings) if len(cells) == len(fields) else None
        if row:
            rows.append(replace(row, name=names.get(row.name, row.name)))
        else:
            unread.append(line)
    return Listing(rows, fault_in(finished, bool(rows), unread, jobs))


def _read_row(cells: dict[str, str], settings: Settings) -> Row | None:
    name, indices = split_name(cells["job_name"])
    if indices is None or not cells["jobid"].isdecimal():
        return None
    memory = parse_memory(cells.get("max_mem", "").removesuffix("bytes"))
    report = replace(_read_state(cells, settings), node=read_host(cells["first_host"]), peak_memory_bytes=memory)
    return Row(cells["jobid"], indices, cells["user"], name, report, _script_in(cells["command"]))


def _read_state(cells: dict[str, str], settings: Settings) -> TaskReport:
    state, code = cells["stat"], cells["exit_code"]
    if state not in settings.live_states and state in {"EXIT", *_SUCCEEDED, *settings.terminal_states}:
        status = 0 if state in _SUCCEEDED else int(code) if code.isdecimal() else None
        ended = ending(state, cells.get("exit_reason", ""), status)
        if ended.requeued:
            return TaskReport(Phase.ACTIVE, ended.state)
        return replace(ended, ended_at=read_time(cells["finish_time"]))
    if state not in ("PEND", "PSUSP", "WAIT"):
        return TaskReport(Phase.ACTIVE, state)
    reason = cells.get("pend_reason", "").strip("; ")
    held = state == "PSUSP"
    return TaskReport(Phase.WAITING, state, reason, stuck=held or bool(_NEEDS_A_PERSON.search(reason)), held=held)


@lru_cache(maxsize=256)
def _script_in(command: str) -> str:
    """The job script in a command. Ours end with it."""
    try:
        return ["", *shlex.split(command)][-1]
    except ValueError:
        return ""
