"""What `start` leaves in a run folder for the runners, which may have no other source of knowledge.

A queued job reads these files with whichever version is installed when it starts. So every stored name is spelled
out here, and none follows from the name of a field.
"""

import json
import sys
from collections.abc import Sequence

from seml_like.journal.folder import FORMAT, RunFolder
from seml_like.model.documents import Config, Document
from seml_like.model.errors import SemlLikeError
from seml_like.model.experiment import Definition
from seml_like.model.launch import Array
from seml_like.model.replies import Job
from seml_like.model.request import Program
from seml_like.model.settings import Liveness, Settings
from seml_like.util.files import write_atomically
from seml_like.util.nesting import merge_dicts
from seml_like.util.quick import dataclass

# A runner of format 1 would start all the experiments of a packed task at once.
_PACKED_FORMAT = 2
# What a runner needs of the `seml` block. The list of source files, above all, would only slow each task down.
_PROGRAM_KEYS = (
    *("executable", "command", "arguments", "function", "metric_patterns", "freeze", "working_dir", "output_dir"),
    *("python", "python_from_shell", "conda_environment", "container", "stall_timeout", "early_stopping", "preload"),
    *("reschedule_timeout", "code"),
)


@dataclass(frozen=True)
class Entry:
    """One experiment of a launch."""

    experiment_id: int
    attempt: int
    lineage: str
    config: Config
    config_unresolved: Config
    parent: Document | None = None  # of a follower
    alone: bool = False  # in a packed job, no other may run beside it

    @classmethod
    def of(cls, definition: Definition) -> "Entry":
        """The entry for the last attempt of an experiment, with that attempt's seed and its hooks' updates."""
        attempt = definition.experiment.last_attempt
        assert attempt is not None, "the intent is recorded before the plan is written"
        config = definition.config if attempt.seed is None else {**definition.config, "seed": attempt.seed}
        if definition.config_update:
            config = merge_dicts(config, definition.config_update)
        unresolved = definition.config_unresolved or {}
        return cls(definition.id, attempt.number, attempt.lineage, config, unresolved, alone=attempt.turn.alone)

    @classmethod
    def read(cls, stored: Document) -> "Entry":
        return cls(
            experiment_id=stored["experiment_id"],
            attempt=stored["attempt"],
            lineage=stored["lineage"],
            config=stored["config"],
            config_unresolved=stored["config_unresolved"],
            parent=stored.get("parent"),
            alone=stored.get("alone", False),
        )

    def stored(self) -> Document:
        return {
            "experiment_id": self.experiment_id,
            "attempt": self.attempt,
            "lineage": self.lineage,
            "config": self.config,
            "config_unresolved": self.config_unresolved,
            **({"parent": self.parent} if self.parent else {}),
            **({"alone": True} if self.alone else {}),
        }


@dataclass(frozen=True)
class Plan:
    """What the experiments of a launch share. Of `program` and `settings`, only what matters on a node is stored."""

    collection: str
    program: Program
    source_dir: str  # the frozen copy of the project, or the working directory if there is none
    settings: Settings  # copied, as the node may not see the user's file
    arrays: tuple[Array, ...] = ()
    credentials: str | None = None  # the path of an owner-only file; None if jobs leave the database alone

    @classmethod
    def read(cls, stored: Document) -> "Plan":
        if stored.get("format", FORMAT) > _PACKED_FORMAT:
            raise SemlLikeError(f"A newer seml-like planned this job than the one in {sys.executable}.")
        return cls(
            collection=stored["collection"],
            program=Program.read(stored["seml"]),
            source_dir=stored["source_dir"],
            settings=_read_settings(stored["node_settings"]),
            arrays=tuple(map(Array.read, stored["jobs"])),
            credentials=stored["credentials"],
        )

    def stored(self) -> Document:
        return {
            "collection": self.collection,
            "seml": {key: value for key, value in self.program.stored().items() if key in _PROGRAM_KEYS},
            "source_dir": self.source_dir,
            "node_settings": _stored_settings(self.settings),
            "jobs": [array.stored() for array in self.arrays],
            "credentials": self.credentials,
            "format": _PACKED_FORMAT if any(array.is_packed for array in self.arrays) else FORMAT,
        }


def _read_settings(stored: Document) -> Settings:
    liveness = stored["liveness"]
    return Settings(
        scheduler=stored["scheduler"],
        scheduler_path=stored["scheduler_path"],
        scheduler_timeout=stored["scheduler_timeout"],
        scheduler_notices=tuple(stored.get("scheduler_notices", ())),
        max_requeues=stored["max_requeues"],
        checkpoints_kept=stored["checkpoints_kept"],
        container_command=stored["container_command"],
        end_command=stored["end_command"],
        liveness=Liveness(heartbeat_seconds=liveness["heartbeat_seconds"], grace_seconds=liveness["grace_seconds"]),
    )


def _stored_settings(settings: Settings) -> Document:
    liveness = settings.liveness
    return {
        "scheduler": settings.scheduler,
        "scheduler_path": settings.scheduler_path,
        "scheduler_timeout": settings.scheduler_timeout,
        "scheduler_notices": list(settings.scheduler_notices),
        "max_requeues": settings.max_requeues,
        "checkpoints_kept": settings.checkpoints_kept,
        "container_command": settings.container_command,
        "end_command": settings.end_command,
        "liveness": {"heartbeat_seconds": liveness.heartbeat_seconds, "grace_seconds": liveness.grace_seconds},
    }


def write_plan(folder: RunFolder, plan: Plan, entries: Sequence[Entry]) -> None:
    """Writes the entries, and then the plan with their offsets, so that each task reads only its own lines."""
    offsets = [0]
    with (folder.path / "experiments.jsonl").open("wb") as file:
        for entry in entries:
            file.write(json.dumps(entry.stored()).encode() + b"\n")
            offsets.append(file.tell())
    (folder.path / "plan.json").write_text(json.dumps({**plan.stored(), "offsets": offsets}))


def read_plan(folder: RunFolder) -> tuple[Plan, list[int]]:
    """The plan, and the offsets that `read_entries` needs."""
    stored = json.loads((folder.path / "plan.json").read_text())
    return Plan.read(stored), stored["offsets"]


def read_entries(folder: RunFolder, offsets: Sequence[int], positions: range) -> list[Entry]:
    """The entries at those of the positions that the launch has."""
    count = len(offsets) - 1
    start, end = offsets[min(positions.start, count)], offsets[min(positions.stop, count)]
    with (folder.path / "experiments.jsonl").open("rb") as file:
        file.seek(start)
        return [Entry.read(json.loads(line)) for line in file.read(end - start).splitlines()]


def write_submitted(folder: RunFolder, jobs: Sequence[Job]) -> None:
    """Lists the arrays of all alternatives, so that the task that wins an experiment can cancel its twins."""
    write_atomically(folder.path / "submitted.json", json.dumps(list(map(_stored_job, jobs))).encode())


def read_submitted(folder: RunFolder) -> list[Job]:
    try:
        return list(map(_read_job, json.loads((folder.path / "submitted.json").read_text())))
    except FileNotFoundError:
        return []


def _read_job(stored: Document) -> Job:
    return Job(
        name=stored["name"],
        id=stored["id"],
        owner=stored["owner"],
        site=stored["site"],
        submitted_at=stored["submitted_at"],
        script=stored["script"],
        remote=stored.get("remote"),
        single=stored.get("single", False),
    )


def _stored_job(job: Job) -> Document:
    return {
        "name": job.name,
        "id": job.id,
        "owner": job.owner,
        "site": job.site,
        "submitted_at": job.submitted_at,
        "script": job.script,
        "remote": job.remote,
        "single": job.single,
    }
