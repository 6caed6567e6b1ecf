"""Makes resolved configs into the experiments of a batch: fills in each `${...}`, and checks that they fit."""

from collections.abc import Sequence
from dataclasses import replace

from seml_like.model.batch import Batch, GitState, NewExperiment
from seml_like.model.documents import Config, Json
from seml_like.model.errors import ConfigError
from seml_like.model.request import Program
from seml_like.store.adding import stored_size
from seml_like.sweep.identity import experiment_hash
from seml_like.sweep.interpolation import interpolate, mentions_references
from seml_like.sweep.limits import MAX_REFERENCED_BYTES
from seml_like.util.text import human_bytes
from seml_like.values.encode import encode

# The resolved and the unresolved config share a document's 16 MB with the result and `info`.
_LARGEST_CONFIG_BYTES = 2**20
_GROWTH_SAMPLE_BYTES = 16 * 2**20
_PASS_A_PATH = "Put large data in a file, and pass its path."


def referable(program: Program, batch_id: int | None, git: GitState | None) -> Json:
    """What a reference can see besides the config."""
    # The ids of files are not plain data.
    return {"seml": replace(program, source_files=None).stored(), "batch_id": batch_id, "git": git and git.stored()}


def new_experiments(batch: Batch, resolved: Sequence[Config], given: Sequence[Config]) -> list[NewExperiment]:
    """One for each resolved config. `given` has the same configs before they were resolved."""
    program = batch.program if batch.fills_description else replace(batch.program, description=None)
    record = referable(program, batch.id, batch.git)
    has_own_description = mentions_references(program.description)
    experiments: list[NewExperiment] = []
    growth = 0
    for config, unresolved in zip(resolved, given, strict=True):
        size, description = stored_size(config), None
        if has_own_description or mentions_references(config):
            filled = interpolate({"config": config, **record})
            config = filled["config"]
            size_before, size = size, stored_size(config)
            growth += (size or 0) - (size_before or 0)
            if has_own_description:
                description = filled["seml"]["description"]
                growth += len(str(description))
            _check_growth(growth, len(experiments) + 1, len(resolved))
        if size is None or size > _LARGEST_CONFIG_BYTES:
            raise ConfigError(f"a config is over 1 MiB, or holds a value that MongoDB cannot. {_PASS_A_PATH}")
        storable = unresolved if stored_size(unresolved) else encode(unresolved)
        experiments.append(NewExperiment(config, storable, experiment_hash(config, batch.program), description))
    return experiments


def _check_growth(added_bytes: int, configs_seen: int, total: int) -> None:
    """Refuses references that add too much. It projects from the first configs: reaching the limit takes minutes."""
    if added_bytes > _GROWTH_SAMPLE_BYTES and added_bytes / configs_seen * total > MAX_REFERENCED_BYTES:
        limit = human_bytes(MAX_REFERENCED_BYTES)
        raise ConfigError(f"its references would add over {limit} to the configs, which is the limit. {_PASS_A_PATH}")
