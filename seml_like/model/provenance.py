"""Whether a run is the work of one version of the code."""

from typing import NamedTuple

from seml_like.model.documents import Document
from seml_like.model.parent import Parent

RESUME_FIELDS = ("lineage", *(f"attempts.{name}" for name in ("lineage", "code", "checkpoint_step", "left_files")))
# And what `origin_of` reads.
ORIGIN_FIELDS = (
    *("seml.code", "git.commit", "outcome.after_signal", *RESUME_FIELDS),
    *(f"parent.{name}" for name in ("id", "lineage", "batch_id", "code", "after_signal", "resumed_other_code")),
)


class CodeOrigin(NamedTuple):
    """What made a result, and what casts doubt on it. That of a follower covers its parent's."""

    code: str | None
    after_signal: bool
    resumed_other_code: bool


class AttemptCode(NamedTuple):
    """Which code an attempt ran, and whether it is known to have left something to resume from."""

    lineage: str | None
    code: str | None
    left_state: bool


class CodeHistory(NamedTuple):
    lineage: str | None
    attempts: list[AttemptCode]

    @classmethod
    def read(cls, document: Document) -> "CodeHistory":
        """Reads the `RESUME_FIELDS`, which nobody need have repaired."""
        stored = document.get("attempts")
        attempts = []
        for entry in stored if isinstance(stored, list) else ():
            attempt = entry if isinstance(entry, dict) else {}
            left_state = attempt.get("checkpoint_step") is not None or bool(attempt.get("left_files"))
            attempts.append(AttemptCode(attempt.get("lineage"), attempt.get("code"), left_state))
        return cls(document.get("lineage"), attempts)

    def inherited_from(self, code: str | None) -> int | None:
        """The number of the last attempt since a reset that ran other code than this, and left something behind."""
        others = (
            number
            for number, attempt in enumerate(self.attempts, 1)
            if attempt.lineage == self.lineage and attempt.code != code and attempt.left_state
        )
        return max(others, default=None)

    @property
    def resumed_from(self) -> int | None:
        """The number of the attempt whose checkpoint the last one was given, if the two ran different code."""
        return self.inherited_from(self.attempts[-1].code) if self.attempts else None


def origin_of(document: Document) -> CodeOrigin:
    parent = Parent.read(document.get("parent")) or Parent(0, {}, {})
    code = (document.get("seml") or {}).get("code") or (document.get("git") or {}).get("commit")
    return CodeOrigin(
        code=code if parent.code in (None, code) else "+".join(filter(None, (code, parent.code))),
        after_signal=(document.get("outcome") or {}).get("after_signal") is True or parent.after_signal,
        resumed_other_code=CodeHistory.read(document).resumed_from is not None or parent.resumed_other_code,
    )
