"""How to tell a document that seml wrote, and how to read the fields in which it differs from ours."""

from typing import Any

from seml_like.model.change import ABSENT, OneOf
from seml_like.model.documents import Document
from seml_like.model.request import SourceFiles

# What a `Change` expects of a document for which `is_by_seml` holds.
WRITTEN_BY_SEML: dict[str, object] = {"schema": ABSENT}
# And of those that seml added, also after an upgrade.
ADDED_BY_SEML: dict[str, object] = {"seml.environment_file": None}
# seml 0.4.0 stored a sweep file's `true` as 1. Later releases rewrote the version as a list.
WITH_BOOLEANS_AS_NUMBERS = {**ADDED_BY_SEML, "seml.version": OneOf(["0.4.0", [0, 4, 0]])}
# Before seml 0.4, a config held only the sweep file's parameters until it ran.
WITHOUT_DEFAULTS = {**ADDED_BY_SEML, "config_unresolved": None}

# Sacred and seml put these into a config. They are no parameters.
BOOKKEEPING_KEYS = ("__doc__", "db_collection", "overwrite")


def is_by_seml(stored: Document) -> bool:
    """Whether seml or plain Sacred wrote the document, and we have not upgraded it."""
    return "schema" not in stored


def without_environment(seml: Document) -> Document:
    """The `seml` block without `env`, in which seml kept the user's environment variables, secrets included."""
    return {name: value for name, value in seml.items() if name != "env"}


def in_present_form(stored: Document) -> Document:
    """A document of seml's as its last release would have written it. Before 0.5, `slurm` was one mapping."""
    if is_by_seml(stored) and isinstance(stored.get("slurm"), dict):
        return stored | {"slurm": [stored["slurm"]]}
    return stored


def stored_files(source_files: SourceFiles | None) -> list[list[Any]]:
    """The source files that are in the database. seml also lists modules with no file, such as `torch.ops`."""
    return [[name, file_id] for name, file_id in source_files or () if file_id is not None]
