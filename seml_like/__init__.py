"""Stage sweeps in MongoDB, run them on a cluster, and query the results.

The names in `__all__` are the public Python interface; every submodule is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from seml_like.experiment.experiment import Experiment
    from seml_like.model.errors import ConfigError, SemlLikeError
    from seml_like.results.queries import get_artifact, get_attempts, get_metrics, get_results
    from seml_like.results.summary import summarize
    from seml_like.sweep.load import expand

__version__ = "0.1.0"
__all__ = [
    "ConfigError",
    "Experiment",
    "SemlLikeError",
    "expand",
    "get_artifact",
    "get_attempts",
    "get_metrics",
    "get_results",
    "summarize",
]

# Imported on first use: Sacred, NumPy and pandas take a second, which `status` must not pay.
_HOMES = {
    "ConfigError": "model.errors",
    "Experiment": "experiment.experiment",
    "SemlLikeError": "model.errors",
    "expand": "sweep.load",
    "get_artifact": "results.queries",
    "get_attempts": "results.queries",
    "get_metrics": "results.queries",
    "get_results": "results.queries",
    "summarize": "results.summary",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
