"""Stage sweeps in MongoDB, run them on a cluster, and query the results.

The names in `__all__` are the public Python interface, with the modules `track`, `lightning` and `transformers` for
programs, and `seml`, which stands in for seml in a notebook. Every other submodule is private.
"""

from __future__ import annotations

from importlib import import_module

TYPE_CHECKING = False  # importing `typing` would take most of the time that `track` may take to import
if TYPE_CHECKING:
    from typing import Any

    from seml_like.api.collection import Collection
    from seml_like.api.queries import get_artifact, get_attempts, get_metrics, get_results, summarize
    from seml_like.experiment.sacred.experiment import Experiment
    from seml_like.model.errors import ConfigError, SemlLikeError
    from seml_like.sweep.load import expand

__version__ = "0.1.0"
__all__ = [
    "Collection",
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
    "Collection": "api.collection",
    "ConfigError": "model.errors",
    "Experiment": "experiment.sacred.experiment",
    "SemlLikeError": "model.errors",
    "expand": "sweep.load",
    "get_artifact": "api.queries",
    "get_attempts": "api.queries",
    "get_metrics": "api.queries",
    "get_results": "api.queries",
    "summarize": "api.queries",
}
_ONLY_IN_SEML = ("config", "database", "evaluation", "get_collection", "utils")


def __getattr__(name: str) -> Any:
    # Not in `__all__`, where a star import would replace the real seml with it.
    if name in ("seml", "track"):
        return import_module(f"{__name__}.{name}")
    if name not in _HOMES:
        hint = f"; seml's is in `from {__name__} import seml`" if name in _ONLY_IN_SEML else ""
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}{hint}")
    try:
        home = import_module(f"{__name__}.{_HOMES[name]}")
    except AttributeError as error:
        # Python would take it to mean that there is no such name, and hide the cause.
        raise ImportError(f"{__name__}.{name} cannot be loaded: {error}") from error
    return getattr(home, name)


def __dir__() -> list[str]:
    return [*__all__, "seml", "track", "__version__"]
