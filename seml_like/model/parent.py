"""The experiment that a follower builds on (`seml.after` with `each`)."""

from typing import NamedTuple

from seml_like.model.documents import Config, Document


class Parent(NamedTuple):
    """The `parent` field of a follower. The parent is in the collection that `seml.after` names."""

    id: int
    config: Config  # as it was when the follower was last launched, or else added
    config_unresolved: Config  # which tells its parameters from a drawn seed
    lineage: str | None = None  # the parent's at that launch
    batch_id: int | None = None
    # What casts doubt on the parent's result does so on the follower's. These cover the parent's own parents too.
    code: str | None = None
    after_signal: bool = False
    resumed_other_code: bool = False

    @classmethod
    def read(cls, stored: object) -> "Parent | None":
        """Reads the field. None for an experiment that follows no other."""
        if not isinstance(stored, dict) or not isinstance(stored.get("id"), int):
            return None
        return cls(
            id=stored["id"],
            config=stored.get("config") or {},
            config_unresolved=stored.get("config_unresolved") or {},
            lineage=stored.get("lineage"),
            batch_id=stored["batch_id"] if isinstance(stored.get("batch_id"), int) else None,
            code=stored["code"] if isinstance(stored.get("code"), str) else None,
            after_signal=stored.get("after_signal") is True,
            resumed_other_code=stored.get("resumed_other_code") is True,
        )

    def stored(self) -> Document:
        return {
            "id": self.id,
            "config": self.config,
            "config_unresolved": self.config_unresolved,
            "lineage": self.lineage,
            "batch_id": self.batch_id,
            "code": self.code,
            "after_signal": self.after_signal,
            "resumed_other_code": self.resumed_other_code,
        }
