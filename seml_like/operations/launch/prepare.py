"""Readies what an experiment needs before it can run anywhere: its code, its folders and its environment."""

import os
from pathlib import Path

from seml_like.journal.folder import as_file_name, checkpoint_dir, experiment_folder, work_area
from seml_like.journal.plan import Plan
from seml_like.model.errors import SemlLikeError
from seml_like.model.problems import Problem
from seml_like.model.request import Program
from seml_like.operations.context import Context
from seml_like.operations.sources.checkout import check_out
from seml_like.operations.sources.shared_folders import require_writable, share_folders
from seml_like.operations.stage.environment import replay_environment


def job_stem(collection_name: str, program: Program) -> str:
    """What the names of its jobs and output files begin with."""
    return as_file_name(program.name or collection_name)


def prepare(context: Context, program: Program, warnings: list[Problem]) -> tuple[Plan, dict[str, str]]:
    """Puts the code on disk. Returns a plan with no arrays yet, and the environment to run in."""
    collection, settings = context.collection, context.settings
    python = "" if program.container else program.python or ""
    if not os.path.isdir(program.working_dir):
        raise SemlLikeError(f"The project folder {program.working_dir} is not here. If it moved: `update-working-dir`.")
    if os.path.isabs(python) and not os.access(python, os.X_OK):
        raise SemlLikeError(f"The interpreter {python} is not here. `reload-sources` records the present one.")
    try:
        _prepare_output_dir(program.output_dir, collection.name)
        source_dir = check_out(collection.database, program)
    except OSError as error:
        raise cannot_write(error) from error
    environment = {**replay_environment(program, settings.cluster, warnings), **settings.environment}
    return Plan(collection.name, program, source_dir, settings), environment


def _prepare_output_dir(output_dir: str, collection: str) -> None:
    area, checkpoints = work_area(output_dir), checkpoint_dir(output_dir, collection, 0, "").parent
    folders = experiment_folder(output_dir, collection, 0, "").parent
    area.mkdir(parents=True, exist_ok=True)
    shared = [area, area / "runs", area / "code", checkpoints.parent, checkpoints, folders.parent, folders]
    share_folders(Path(output_dir), shared)
    require_writable([Path(output_dir), area, area / "runs"])
    if not (area / ".gitignore").exists():
        (area / ".gitignore").write_text("*\n")


def cannot_write(error: OSError) -> SemlLikeError:
    remedy = "Make room"
    if isinstance(error, PermissionError):
        remedy = "To share it, its owner must let you write to it, and then `start` once"
    return SemlLikeError(f"Cannot write to seml.output_dir ({error}). {remedy}; or choose another.")
