"""The `search` and `early_stopping` keys of the `seml` block."""

import secrets

from seml_like.model.documents import Document
from seml_like.model.early_stopping import EarlyStopping
from seml_like.sweep.distributions import SEED_REMEDY, is_seed
from seml_like.sweep.fields import Field

_DEFAULT_PARALLEL = 4
# Rungs that lie closer would be thousands, and stop hardly anything.
_LEAST_FACTOR = 1.5


def read_search(block: Field) -> Document:
    from seml_like.model.search import SAMPLERS  # `add` loads it only for a search

    members = block.members(("metric", "minimize", "parallel", "seed", "over", "sampler"))
    metric, minimize = _goal(block, members)
    if "seed" in members and not is_seed(members["seed"].literal()):
        raise members["seed"].wrong(SEED_REMEDY)
    if "sampler" in members and members["sampler"].value not in SAMPLERS:
        raise members["sampler"].wrong(" or ".join(SAMPLERS))
    return {
        "metric": metric,
        "minimize": minimize,
        "parallel": members["parallel"].count() if "parallel" in members else _DEFAULT_PARALLEL,
        "seed": members["seed"].literal() if "seed" in members else None,
        "over": sorted({item.name() for item in members["over"].items()}) if "over" in members else [],
        "sampler": members["sampler"].value if "sampler" in members else SAMPLERS[0],
    }


def read_early_stopping(block: Field) -> Document:
    members = block.members(("metric", "minimize", "first_step", "factor"))
    metric, minimize = _goal(block, members)
    first_step = members["first_step"].count() if "first_step" in members else 1
    factor = members["factor"].literal() if "factor" in members else 3
    if type(factor) not in (int, float) or not _LEAST_FACTOR <= factor <= 100:
        raise members["factor"].wrong(f"a number from {_LEAST_FACTOR} to 100; with 3, the best third goes on")
    return EarlyStopping(metric, minimize, first_step, factor, group=secrets.token_hex(8)).stored()


def _goal(block: Field, members: dict[str, Field]) -> tuple[str, bool]:
    """Reads the metric and its direction. That has no default: a wrong guess would spend the whole budget."""
    if "metric" not in members:
        raise block.error(f"{block.key} names no metric. Add `metric:` with its name, such as val_loss.")
    metric = members["metric"].name()
    if "minimize" not in members:
        raise block.error(f"{block.key} does not say if a lower {metric} is better. Add `minimize: true` or false.")
    return metric, members["minimize"].flag()
