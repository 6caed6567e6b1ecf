"""An experiment, as the rest of the program sees its document (docs/stored-format.md)."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from seml_like.model.attempt import Attempt
from seml_like.model.documents import Config, Document
from seml_like.model.outcome import Outcome
from seml_like.model.parent import Parent
from seml_like.model.request import Code, Program, Resources, read_resources
from seml_like.model.states import Deferral, State, read_state
from seml_like.util.quick import dataclass


class Progress(NamedTuple):
    """What the current attempt last reported, and what it reported first."""

    step: float
    total: float | None
    time: datetime
    first_step: float
    first_time: datetime

    @classmethod
    def read(cls, stored: Document) -> "Progress":
        return cls(stored["step"], stored["total"], stored["time"], stored["first_step"], stored["first_time"])

    def stored(self) -> Document:
        first = {"first_step": self.first_step, "first_time": self.first_time}
        return first | {"step": self.step, "total": self.total, "time": self.time}


class Starter(NamedTuple):
    """Whose `watch` is to submit a deferred experiment."""

    owner: str
    site: str | None

    @classmethod
    def read(cls, stored: Document) -> "Starter":
        return cls(stored["owner"], stored["site"])

    def stored(self) -> Document:
        return {"owner": self.owner, "site": self.site}


@dataclass(frozen=True, slots=True)
class Experiment:
    """Where an experiment stands: all that a transition decides on, and nothing large."""

    id: int
    status: str  # as stored, for a conditional write to expect
    state: State | None  # None if another tool made the status up
    batch_id: int | None = None
    lineage: str | None = None  # None until seml-like has changed a document of seml's
    token: str | None = None  # of the one attempt that may write
    last_attempt: Attempt | None = None
    folder: str | None = None  # the run folder, while it can still produce news

    outcome: Outcome | None = None
    stop_time: datetime | None = None
    recheck_until: datetime | None = None  # set while the verdict is provisional
    progress: Progress | None = None

    deferral: Deferral | None = None
    starter: Starter | None = None
    refusal: str | None = None  # the scheduler's words
    refusals: int = 0  # in a row
    cancel_requested: bool = False
    still_queued: bool = False  # it was cancelled, and the scheduler has yet to be told

    @property
    def attempt(self) -> Attempt | None:
        """The attempt that its state rests on. None while it is STAGED, and where seml launched it."""
        return self.last_attempt if self.token is not None else None

    def current_attempt(self) -> Attempt:
        """`attempt`, for a caller that knows there is one."""
        if self.attempt is None:
            raise ValueError(f"Experiment {self.id} has no current attempt")
        return self.attempt

    @property
    def launched_by_seml(self) -> bool:
        """Whether its state rests on a launch that seml or another tool made, of which there is no attempt."""
        return self.token is None and self.state is not State.STAGED

    @property
    def attempt_count(self) -> int:
        return self.last_attempt.number if self.last_attempt else 0

    @classmethod
    def read(cls, stored: Document) -> "Experiment":
        """Reads the `EXPERIMENT_FIELDS` of a document that has been through `repairs.repair`."""
        state, attempts = read_state(stored["status"]), stored.get("attempts")
        return cls(
            id=stored["_id"],
            status=stored["status"],
            state=state,
            batch_id=stored.get("batch_id"),
            lineage=stored.get("lineage"),
            token=stored.get("token"),
            last_attempt=Attempt.read(attempts[-1]) if attempts else None,
            folder=stored.get("folder"),
            outcome=Outcome.read(stored["outcome"], state) if state and "outcome" in stored else None,
            stop_time=stored.get("stop_time"),
            recheck_until=stored.get("recheck_until"),
            progress=Progress.read(stored["progress"]) if "progress" in stored else None,
            deferral=Deferral.read(stored["deferred"]) if "deferred" in stored and state is State.STAGED else None,
            starter=Starter.read(stored["starter"]) if "starter" in stored else None,
            refusal=stored.get("refusal"),
            refusals=stored.get("refusals", 0),
            cancel_requested=stored.get("cancel_requested") is True,
            still_queued=stored.get("still_queued") is True,
        )


# Besides the last entry of `attempts`.
EXPERIMENT_FIELDS = (
    *("status", "batch_id", "lineage", "token", "folder", "outcome", "stop_time", "recheck_until", "progress"),
    *("deferred", "starter", "refusal", "refusals", "cancel_requested", "still_queued", "schema"),
)


@dataclass(frozen=True, slots=True)
class Definition:
    """What an experiment runs, together with where it stood when that was read."""

    experiment: Experiment
    program: Program | None  # None if the document names no script, as where plain Sacred wrote it
    resources: Resources
    config: Config
    config_unresolved: Config | None  # as the sweep file gave it
    config_update: Config  # what reschedule hooks have changed since the last reset
    identity: str | None  # None in a forced duplicate
    commit: str | None
    parent: Parent | None = None
    filled_defaults: Sequence[str] = ()  # the parameters of `config` that its frozen code does not know

    @property
    def id(self) -> int:
        return self.experiment.id

    @property
    def code(self) -> Code:
        """The code that its next launch runs."""
        if self.program is None:
            return Code(None, None, self.commit)
        return Code(self.program.code_version, self.program.source_files, self.commit)

    @classmethod
    def read(cls, stored: Document) -> "Definition":
        """Reads the `EXPERIMENT_FIELDS` and the `DEFINITION_FIELDS` of a repaired document."""
        program = read_program(stored.get("seml")) if isinstance(stored.get("config"), dict) else None
        return cls.read_own(
            stored, program, read_resources(stored.get("slurm")), (stored.get("git") or {}).get("commit")
        )

    @classmethod
    def read_own(
        cls, stored: Document, program: Program | None, resources: Resources, commit: str | None
    ) -> "Definition":
        """Needs only the `OWN_FIELDS`, for what a batch shares can be large."""
        config = stored.get("config")
        return cls(
            experiment=Experiment.read(stored),
            program=program,
            resources=resources,
            config=config if isinstance(config, dict) else {},
            config_unresolved=stored.get("config_unresolved"),
            config_update=stored.get("reschedule_config_update") or {},
            identity=stored.get("identity"),
            commit=commit,
            parent=Parent.read(stored.get("parent")),
            filled_defaults=stored.get("filled_defaults") or (),
        )


# Those that differ within a batch, and the rest.
OWN_FIELDS = ("config", "config_unresolved", "reschedule_config_update", "identity", "parent", "filled_defaults")
DEFINITION_FIELDS = (*OWN_FIELDS, "seml", "slurm", "git")


def read_program(stored: Document | None) -> Program | None:
    """Reads the `seml` block. None if it names no script, or is too damaged to run."""
    try:
        return Program.read(stored or {})
    except (KeyError, TypeError):
        return None
