"""Conditional writes that change what an experiment is or asks for, and leave its state alone."""

from collections.abc import Mapping, Sequence

from seml_like.model.batch import GitState
from seml_like.model.change import Change
from seml_like.model.documents import Config
from seml_like.model.experiment import Definition, Experiment
from seml_like.model.request import Program, Resources
from seml_like.model.transitions import amend, asking_for, with_code

DESCRIPTION = "seml.description"
# The keys of the `seml` block that a reload sets.
_RELOADED = (
    *("python", "python_from_shell", "cluster", "environment_file"),
    *("source_files", "code", "use_uploaded_sources", "packages"),
)


def describe(experiment_id: int, old: str | None, new: str | None) -> Change:
    """Replaces the description, unless someone else just has. None stands for having none."""
    expect = {"_id": experiment_id, DESCRIPTION: old}
    return Change(expect, unset=[DESCRIPTION]) if new is None else Change(expect, {DESCRIPTION: new})


def change_resources(experiment: Experiment, old: Resources, new: Resources) -> Change:
    """Changes what its next launch asks for, unless another command has just done so."""
    change = amend(experiment)
    change.unset.append("refusal")  # which was of the old request
    change.expect |= asking_for(old)
    for index, alternative in enumerate(new):
        change.set |= {f"slurm.{index}.{name}": value for name, value in alternative.stored().items()}
    return change


def note_job_changed(experiment: Experiment, old: Resources, new: Resources) -> Change:
    """Records what its job has, now that the scheduler has changed it. That holds even if the job has begun since."""
    change = change_resources(experiment, old, new)
    del change.expect["status"]
    options = {f"jobs.{index}.options": alternative.options for index, alternative in enumerate(new)}
    change.set |= experiment.current_attempt().paths(**options)
    return change


def note_left_files(experiment_id: int, attempt: int, lineage: str) -> Change:
    """Marks an attempt that has left files in the experiment's folder, from which a later one may resume."""
    path = f"attempts.{attempt - 1}"
    return Change({"_id": experiment_id, f"{path}.lineage": lineage}, {f"{path}.left_files": True})


def reloaded_code(program: Program, git: GitState | None) -> Mapping[str, object]:
    """The fields that a reload sets alike in experiments and in the records of their batches."""
    stored = program.stored()
    return {f"seml.{name}": stored[name] for name in _RELOADED if name in stored} | {"git": git and git.stored()}


def reload(experiment: Experiment, old: Program, code: Mapping[str, object], config: Config) -> Change:
    """Gives it the fields of `reloaded_code`, and the config that this code makes."""
    expect = {"seml.working_dir": old.working_dir}
    reloaded = Change(expect, {**code, "config": config}, ["filled_defaults"])
    return amend(experiment) | with_code(old.code_version) | reloaded


def identify(identity: str, *, is_unique: bool = True) -> Change:
    """Gives it the hash of its config. A forced duplicate stays out of the unique index."""
    return Change({}, {"config_hash": identity} | ({"identity": identity} if is_unique else {}))


def remember_sources(program: Program) -> Change:
    """Keeps the code of a run of seml's, which has no attempt to remember it."""
    return Change({}, {"earlier_source_files": program.source_files or []})


def fill_defaults(old: Definition, names: Sequence[str], config: Config, unresolved: Config | None) -> Change:
    """Records defaults that its frozen code does not know, unless its config or its code has just changed."""
    fields = {"config": config, "filled_defaults": [*old.filled_defaults, *names]}
    if unresolved is not None:
        fields["config_unresolved"] = unresolved
    return Change({"_id": old.id, "config": old.config}, fields) | with_code(old.code.version)
