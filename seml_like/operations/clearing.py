"""`reset` and `delete`: they discard what the user chose, and nothing that has happened since."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from seml_like.journal.folder import RunFolder, checkpoint_dir
from seml_like.model import transitions
from seml_like.model.documents import Document, last_attempt, new_lineage
from seml_like.model.settings import Settings
from seml_like.model.states import IN_FLIGHT, State, read_state
from seml_like.model.units import id_ranges
from seml_like.operations.adoption import adopt
from seml_like.operations.cancel import cancel, revoke
from seml_like.store.connection import Collection
from seml_like.store.experiments import apply_all, chunks, delete_all, find_ids, read_states
from seml_like.store.files import delete_files_of
from seml_like.store.ingest import catch_up, release_folder
from seml_like.store.metrics import delete_metrics

# For each experiment, by id, whether it had completed and which launch it was in when the user was asked.
Choice = dict[int, tuple[bool, str | None]]


@dataclass
class Cleared:
    ids: list[int] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def choose(collection: Collection, selection: Document) -> Choice:
    return {found["_id"]: _as_chosen(found) for found in read_states(collection, find_ids(collection, selection))}


def _as_chosen(document: Document) -> tuple[bool, str | None]:
    return document["status"] == State.COMPLETED, last_attempt(document).get("launch")


def reset(collection: Collection, settings: Settings, choice: Choice, cancel_jobs: bool = True) -> Cleared:
    return _clear(collection, settings, choice, cancel_jobs, keep_documents=True)


def delete(collection: Collection, settings: Settings, choice: Choice, cancel_jobs: bool = True) -> Cleared:
    return _clear(collection, settings, choice, cancel_jobs, keep_documents=False)


def _clear(
    collection: Collection, settings: Settings, choice: Choice, cancel_jobs: bool, keep_documents: bool
) -> Cleared:
    result = Cleared()
    if cancel_jobs:
        unchanged = [
            found["_id"] for found in read_states(collection, choice) if _as_chosen(found) == choice[found["_id"]]
        ]
        result.warnings += cancel(collection, settings, unchanged).problems
    for ids in chunks(choice):
        documents = [
            found
            for found in read_states(collection, ids, "seml.output_dir")
            if _as_chosen(found) == choice[found["_id"]]
            and not (cancel_jobs and read_state(found["status"]) in IN_FLIGHT)
            and _is_fenced(found)
        ]
        if keep_documents:
            adopt(collection, {"_id": {"$in": [found["_id"] for found in documents]}}, in_flight_too=True)
            apply_all(collection, (transitions.reset(found, new_lineage()) for found in documents))
        else:
            delete_all(collection, (transitions.amend(found).expect for found in documents))
        lineages = {found["_id"]: found.get("lineage") for found in read_states(collection, ids)}
        cleared = [found for found in documents if lineages.get(found["_id"], "deleted") != found.get("lineage")]
        _discard_belongings(collection, cleared)
        result.ids += [found["_id"] for found in cleared]
    if skipped := set(choice) - set(result.ids):
        result.warnings.append(
            f"Experiments {id_ranges(skipped)} were left as they are: they have completed or been started meanwhile, "
            "or their jobs could not be cancelled (--no-cancel skips that)."
        )
    return result


def _is_fenced(document: Document) -> bool:
    """False if its result is on the way. Where the claim is out of reach, the token alone keeps the old run out."""
    try:
        return document["status"] == State.COMPLETED or revoke(document)
    except OSError:
        return True


def _discard_belongings(collection: Collection, documents: Sequence[Document]) -> None:
    lineages = {found["_id"]: found["lineage"] for found in documents if "lineage" in found}
    delete_metrics(collection, lineages)
    delete_files_of(collection, list(lineages.values()))
    for found in documents:
        if last_attempt(found):
            checkpoints = checkpoint_dir(found["seml"]["output_dir"], collection.name, found["_id"], found["lineage"])
            shutil.rmtree(checkpoints, ignore_errors=True)
    folders = {found["folder"] for found in documents if "folder" in found}
    for path in folders - catch_up(collection, folders).folders:
        release_folder(collection, RunFolder(Path(path)))
