"""What a document that seml wrote needs before seml-like can launch it: our fields, and its config's identity."""

import os
import shutil
from functools import cache
from typing import Any

from seml_like.legacy.documents import BOOKKEEPING_KEYS, in_present_form, is_by_seml, stored_files
from seml_like.model.documents import SCHEMA, Document
from seml_like.model.errors import SemlLikeError
from seml_like.model.request import Alternative, code_version, read_resources, stored_resources
from seml_like.model.resources import layer_options
from seml_like.sweep.identity import config_hash
from seml_like.util.nesting import map_scalars

_SET_AT_SUBMISSION = dict.fromkeys(("job-name", "comment", "array", "output"))
_SET_BY_A_RUN = ("command", "command_unresolved", "temp_dir")
_ADDED_TO_THE_CONFIG = ("overwrite", "db_collection")

IDENTITY_FIELDS = ("config", "config_unresolved", "config_hash", "meta.config_updates")
# Sacred draws a seed from 1 to 10**9, so 999 in 1,000 are above this. Few that people type are.
_LARGEST_TYPED_SEED = 10**6


def names_a_script(document: Document) -> bool:
    return "config" in document and {"executable", "working_dir"} <= set(document.get("seml", {}))


def upgraded_fields(document: Document) -> Document:
    """The fields to set, except the identity. The result, the trace and the metrics of its last run stay."""
    if not names_a_script(document):
        raise SemlLikeError(f"Experiment {document['_id']} names no script, so it cannot run. Add it anew.")
    resources = tuple(map(_as_before_submission, read_resources(in_present_form(document).get("slurm") or [{}])))
    return {
        "schema": SCHEMA,
        "attempts": [],
        "seml": _upgraded_block(document["seml"]),
        "slurm": stored_resources(resources),
        "config": {name: value for name, value in document["config"].items() if name not in _ADDED_TO_THE_CONFIG},
    }


def _as_before_submission(entry: Alternative) -> Alternative:
    options = layer_options(entry.options, _SET_AT_SUBMISSION)
    return Alternative(options, entry.experiments_per_job, entry.max_simultaneous_jobs or None)


def _upgraded_block(stored: Document) -> Document:
    seml = {name: value for name, value in stored.items() if name not in _SET_BY_A_RUN}
    seml["output_dir"] = os.path.normpath(os.path.join(seml["working_dir"], seml.get("output_dir") or "."))
    files = stored_files(seml.get("source_files"))
    seml["code"] = code_version(files) if files else None
    if "source_files" in seml:
        seml["source_files"] = files
    if not seml.get("conda_environment") and (python := _python_of_seml(seml.get("env", {}).get("PATH", ""))):
        seml |= {"python": python, "python_from_shell": True}
    return seml


@cache
def _python_of_seml(search_path: str) -> str | None:
    """The interpreter that seml's job would have run. None if seml is no longer beside it: it is another one then."""
    python = shutil.which("python", path=search_path)
    if python and os.path.isabs(python) and shutil.which("seml", path=os.path.dirname(python)):
        return python
    return None


def stored_identity(document: Document) -> str:
    """The `config_hash` that adding this experiment again would give, for a document that seml wrote.

    Reads the `IDENTITY_FIELDS`.
    """
    return config_hash(stored_parameters(document))


def identity_by_anyone(document: Document) -> str:
    """As `stored_identity`, for a document that may also be ours. Reads `schema` too."""
    return stored_identity(document) if is_by_seml(document) else str(document.get("config_hash"))


def stored_parameters(document: Document) -> Document:
    """The config of a document that seml wrote, without what a run has added. Reads the `IDENTITY_FIELDS`."""
    config = {key: value for key, value in (document.get("config") or {}).items() if key not in BOOKKEEPING_KEYS}
    if "seed" in config and config_hash(config) != document.get("config_hash") and _seed_was_drawn(document):
        del config["seed"]
    return config


def booleans_as_numbers(value: Any) -> Any:
    """The value with 1 and 0 for true and false, also inside lists: a script may have put a parameter into one."""
    return map_scalars(lambda item: int(item) if isinstance(item, bool) else item, value)


def _seed_was_drawn(document: Document) -> bool:
    """Whether a run put the seed there, and not the file, the script's defaults or a named config."""
    config = document["config"]
    has_run = "overwrite" in config
    if not has_run or "seed" in (document.get("config_unresolved") or {}):
        return False
    passed = list((document.get("meta") or {}).get("config_updates") or {})
    if passed and "seed" not in passed:
        return True
    # A first launch passes the staged config and then `overwrite`. Later ones pass what the first left behind.
    if passed[-1:] == ["overwrite"]:
        return False
    # After seml's `reset` nothing on record says where the seed came from.
    return isinstance(config["seed"], int) and config["seed"] > _LARGEST_TYPED_SEED
