"""Notices when an experiment is about to go on from what other code has left."""

from pathlib import Path

from seml_like.journal.folder import experiment_folder
from seml_like.model.edits import note_left_files
from seml_like.operations.context import Context
from seml_like.store.experiments import commit
from seml_like.store.provenance import ran_other_code
from seml_like.store.staged import StagedGroup

# A program writes these to report, and does not resume from them.
_REPORTS = ("result.json", "metrics.jsonl", "*tfevents*", "*.log", ".hydra/*")


def note_inheritance(context: Context, group: StagedGroup) -> list[int]:
    """Returns the members that will find a checkpoint of other code.

    A program may keep checkpoints of its own in its folder, so an attempt that has left files there is marked.
    """
    collection, code, heirs = context.collection, group.program.code_version, []
    for number, history in ran_other_code(collection, group.ids, code).items():
        lineage, last = history.lineage, history.attempts[-1]
        goes_on = lineage and last.lineage == lineage and last.code != code
        if goes_on and _holds_state(experiment_folder(group.program.output_dir, collection.name, number, str(lineage))):
            commit(collection, note_left_files(number, len(history.attempts), str(lineage)))
            heirs.append(number)
        elif history.inherited_from(code):
            heirs.append(number)
    return heirs


def _holds_state(folder: Path) -> bool:
    return any(path.is_file() and not any(map(path.match, _REPORTS)) for path in folder.rglob("*"))
