"""What the rest of the program may assume about an experiment's document, and how a damaged one is made to comply.

People edit documents, and seml may share the collection. `result`, `info` and `config` are the user's, and stay.
"""

import re
from typing import Any

from seml_like.model.documents import LOCAL, Document, new_lineage, to_date
from seml_like.model.states import ENDED, IN_FLIGHT, UNSUCCESSFUL, Cause, State
from seml_like.util.quick import dataclass
from seml_like.util.shapes import (
    Fields,
    Flaws,
    Records,
    conform,
    having,
    is_count,
    is_date,
    is_flag,
    is_integer,
    is_mapping,
    is_number,
    is_path,
    is_text,
    list_of,
    or_null,
)

# A state read has only the last attempt, and says in this field how many there are.
ATTEMPT_COUNT = "attempt_count"
UNKNOWN = "UNKNOWN"

_TOKEN = re.compile(r"(\w+)\.([0-9]{1,9})")
_TEXT, _NUMBER, _INTEGER, _DATE = map(or_null, (is_text, is_number, is_integer, is_date))

_FAILURE: Fields = {
    "state": lambda value: value in UNSUCCESSFUL,
    "cause": lambda value: value in tuple(Cause),
    **dict.fromkeys(("detail", "lines"), is_text),
}
_STACK: Fields = {"rank": is_integer, "others": is_integer, "stack": is_text}
_EARLY_STOP: Fields = {"metric": is_text, "step": is_number, "value": _NUMBER, "threshold": _NUMBER}
_OUTPUT_PART: Fields = {
    "file_name": lambda value: is_path(value) and "/" not in value,
    **dict.fromkeys(("start", "end"), is_count),
}
EXIT_FIELDS: Fields = {
    **dict.fromkeys(("exit_code", "signal", "peak_memory_bytes"), _INTEGER),
    **dict.fromkeys(("cpu_seconds", "seconds"), _NUMBER),
    **dict.fromkeys(("oom_killed", "disk_full", "rescheduled", "after_signal", "warned", "runs_again"), is_flag),
    **dict.fromkeys(("output", "stack"), is_text),
    **dict.fromkeys(("ended_by", "filtered_output"), _TEXT),
    "failure": or_null(having({**_FAILURE, "rank": _INTEGER, "node": _TEXT}, *_FAILURE)),
    "stacks": list_of(having(_STACK, *_STACK)),
    "script_bytes": is_count,
    "early_stop": having(_EARLY_STOP, "metric", "step"),
    "output_part": having(_OUTPUT_PART, *_OUTPUT_PART),
}
_OUTCOME: Fields = {
    **dict.fromkeys(("cause", "detail", "node"), _TEXT),
    **dict.fromkeys(("exit_code", "signal"), _INTEGER),
    "peak_memory_bytes": _NUMBER,
    "evidence": is_mapping,
}
_JOB: Fields = {
    **dict.fromkeys(("id", "remote", "log_stem"), or_null(is_path)),
    "name": is_path,
    **dict.fromkeys(("per_job", "in_a_row"), lambda value: is_count(value) and value > 0),
    "first_task": is_count,
    "options": is_mapping,
}
_ATTEMPT: Fields = {
    **dict.fromkeys(("number", "generation", "position", "job"), is_count),
    **dict.fromkeys(("runner_offset", "script_offset", "log_offset"), is_count),
    **dict.fromkeys(("token", "launch", "lineage", "state", "site", "owner"), is_text),
    **dict.fromkeys(("submit_time", "start_time", "heartbeat", "stop_time", "doubt_since"), is_date),
    **dict.fromkeys(("node", "code", "commit"), _TEXT),
    "scheduler": lambda value: is_text(value) and value.isidentifier(),
    "folder": is_path,
    "output_file": or_null(is_path),
    "jobs": Records(_JOB),
    "submitter": having({"id": is_text, "site": is_text}, "id", "site"),
    "source_files": lambda value: isinstance(value, list),
    "checkpoint_step": _NUMBER,
    "notes": list_of(is_text),
    "series": list_of(is_mapping),
    "ending": {"event": is_text, "error": is_text, "after_signal": is_flag},
    "exit": EXIT_FIELDS,
    "turn": is_mapping,
    "outcome": _OUTCOME,
}
_PROGRESS: Fields = {"step": is_number, "first_step": is_number, "total": _NUMBER}
_PROCESS = dict.fromkeys(("user_time", "system_time", "max_memory_bytes"), is_number)
_ALTERNATIVE = having(
    {
        "sbatch_options": is_mapping,
        **dict.fromkeys(("experiments_per_job", "experiments_in_a_row", "num_tasks"), _INTEGER),
    }
)
_DOCUMENT: Fields = {
    **dict.fromkeys(("status", "lineage", "deferred", "refusal"), is_text),
    **dict.fromkeys(("batch_id", "refusals"), is_integer),
    **dict.fromkeys(("start_time", "heartbeat", "stop_time"), _DATE),
    **dict.fromkeys(("add_time", "recheck_until"), is_date),
    "token": lambda value: is_text(value) and _TOKEN.fullmatch(value) is not None,
    "folder": is_path,
    "attempts": Records(_ATTEMPT),
    "outcome": _OUTCOME,
    "progress": having({**_PROGRESS, "time": is_date, "first_time": is_date}, *_PROGRESS, "time", "first_time"),
    "announced": {"failure": is_integer, "end": is_integer},
    "starter": having({"owner": is_text, "site": is_text}, "owner", "site"),
    "reschedule_config_update": or_null(is_mapping),
    "seml": {
        **dict.fromkeys(("executable", "working_dir"), is_path),
        **dict.fromkeys(("output_dir", "output_file", "code"), _TEXT),
        "retry": or_null(is_mapping),
    },
    "slurm": list_of(_ALTERNATIVE),
    "execution": {"cluster": _TEXT, "task_id": _INTEGER, "slurm_output_file": _TEXT},
    "git": or_null(having({"commit": _TEXT})),
    "host": or_null(having({"hostname": _TEXT})),
    "experiment": having({"sources": lambda value: isinstance(value, list)}),
    "stats": or_null(having({"real_time": is_number, **dict.fromkeys(("self", "children"), having(_PROCESS))})),
    "fail_trace": or_null(lambda value: is_text(value) or list_of(is_text)(value)),
}
CHECKED_FIELDS = tuple(_DOCUMENT)

# Without any of these no scheduler can be asked about the attempt. The values only keep its readers going.
_WHEREABOUTS: Document = {"scheduler": LOCAL, "site": "", "owner": "", "position": 0, "submit_time": to_date(0)}
_JOB_WHEREABOUTS: Document = {"name": UNKNOWN, "per_job": 1, "first_task": 0}
MOST_JOBS = 1000


@dataclass(frozen=True)
class Repair:
    document: Document
    flaws: Flaws  # None stands for a field that was missing


def without_wrong_types(document: Document) -> Document:
    """A copy of any projection without its mistyped fields, for a reader that takes every field to be optional."""
    return conform(document, _DOCUMENT, {})


def repair(stored: Document, whole: bool = False) -> Repair:
    """A copy of the document that complies, and what was wrong with it.

    `stored` may be a projection that has the status and whole attempts; with the token, it must have the rest of the
    state. `whole` says that it is one of ours, read with all `CHECKED_FIELDS`.
    """
    flaws: Flaws = {}
    document = conform(stored, _DOCUMENT, flaws)
    count = document.pop(ATTEMPT_COUNT, 0)
    _repair_attempts(document, count, flaws)
    if "token" in document or "folder" in document:
        _repair_launch(document, flaws)
    _supply(document, {"status": UNKNOWN}, flaws)
    if "outcome" in document:
        _supply(document["outcome"], {"cause": None, "detail": ""}, flaws, "outcome.")
    if whole:
        _repair_request(document, flaws)
    return Repair(document, flaws)


def is_sound_attempt(attempt: Document) -> bool:
    """Whether the fields that say where it runs are all there."""
    flaws: Flaws = {}
    checked = conform(attempt, _ATTEMPT, flaws)
    _repair_whereabouts(checked, flaws, "")
    return not flaws and all(name in checked for name in ("launch", "token", "state", "folder"))


def _supply(record: Document, defaults: Document, flaws: Flaws, prefix: str = "") -> list[str]:
    """Fills in the missing fields, and returns their names."""
    missing = [name for name in defaults if name not in record]
    for name in missing:
        flaws.setdefault(prefix + name, None)
        record[name] = defaults[name]
    return missing


def _correct(record: Document, name: str, value: Any, flaws: Flaws, prefix: str = "") -> None:
    if record.get(name) != value:
        flaws.setdefault(prefix + name, record.get(name))
        record[name] = value


def _repair_attempts(document: Document, count: int, flaws: Flaws) -> None:
    if "token" in document and not document.get("attempts"):
        flaws.setdefault("attempts", None)
        document["attempts"] = [{}]
    attempts = document.get("attempts", [])
    for index, attempt in enumerate(attempts, max(0, count - len(attempts))):
        prefix = f"attempts.{index}."
        _correct(attempt, "number", index + 1, flaws, prefix)
        is_current = attempt is attempts[-1] and "token" in document
        token = _TOKEN.fullmatch(document["token"] if is_current else attempt.get("token", ""))
        launch, generation = (token[1], int(token[2])) if token else ("unknown", 0)
        known = {"launch": launch, "generation": generation, "runner_offset": 0, "script_offset": 0}
        known |= {"state": document.get("status", UNKNOWN) if is_current else UNKNOWN}
        known |= {"folder": document.get("folder", UNKNOWN), "lineage": document.get("lineage", UNKNOWN)}
        _supply(attempt, known, flaws, prefix)
        _correct(attempt, "token", f"{attempt['launch']}.{attempt['generation']}", flaws, prefix)
        _repair_whereabouts(attempt, flaws, prefix)
        if is_current:
            # A requeue hands these on. Nothing is decided by them, so their absence is no flaw.
            attempt |= {"cluster": None, "code": None, "commit": None, "seed": None, "source_files": []} | attempt


def _repair_whereabouts(attempt: Document, flaws: Flaws, prefix: str) -> None:
    """Fills in where the attempt runs. If its task cannot be named it is marked, so no verdict rests on a guess."""
    missing = _supply(attempt, _WHEREABOUTS, flaws, prefix)
    if attempt.get("job", 0) >= MOST_JOBS:
        flaws[f"{prefix}job"] = attempt.pop("job")
    jobs = attempt.setdefault("jobs", [])
    jobs += [{} for _ in range(attempt.get("job", 0) + 1 - len(jobs))]
    for index, job in enumerate(jobs):
        _supply(job, {"id": None, "options": {}}, flaws, f"{prefix}jobs.{index}.")
        missing += _supply(job, _JOB_WHEREABOUTS, flaws, f"{prefix}jobs.{index}.")
    if missing:
        for job in jobs:
            job["untraceable"] = True


def _repair_launch(document: Document, flaws: Flaws) -> None:
    """Restores the top of the document from the current attempt, much of which it repeats."""
    if not document.get("attempts"):
        flaws["folder"] = document.pop("folder")
        return
    attempt = document["attempts"][-1]
    _correct(document, "token", attempt["token"], flaws)
    state = attempt["state"] if attempt["state"] in State.__members__ else State.PENDING.value
    _supply(document, {"status": state, "lineage": attempt["lineage"]}, flaws)
    if document["status"] in IN_FLIGHT:
        _supply(document, {"folder": attempt["folder"]}, flaws)
    elif document["status"] in ENDED:
        last_sign = attempt.get("stop_time") or attempt.get("heartbeat") or attempt["submit_time"]
        _correct(document, "stop_time", document.get("stop_time") or last_sign, flaws)
        outcome = attempt.get("outcome") or {"cause": None, "detail": "another tool set this state"}
        _supply(document, {"outcome": dict(outcome)}, flaws)
        _supply(document["outcome"], {"cause": outcome.get("cause")}, flaws, "outcome.")


def _repair_request(document: Document, flaws: Flaws) -> None:
    """Restores the resources from the last launch. What to run cannot be made up."""
    if document.get("attempts"):
        _supply(document, {"lineage": new_lineage()}, flaws)
    jobs = document["attempts"][-1]["jobs"] if document.get("attempts") else [{"options": {}, "per_job": 1}]
    if not document.get("slurm"):
        slurm = list(map(_request_of, jobs))
        _correct(document, "slurm", slurm, flaws)
    document["slurm"] = [dict(entry) for entry in document["slurm"]]
    for index, entry in enumerate(document["slurm"]):
        _supply(entry, {"sbatch_options": {}, "experiments_per_job": 1}, flaws, f"slurm.{index}.")
    _supply(document, {"batch_id": 0, "seml": {}}, flaws)


def _request_of(job: Document) -> Document:
    in_a_row = job.get("in_a_row", 1)
    packing = {"experiments_in_a_row": in_a_row} if in_a_row > 1 else {}
    return {"sbatch_options": job["options"], "experiments_per_job": max(1, job["per_job"] // in_a_row), **packing}
