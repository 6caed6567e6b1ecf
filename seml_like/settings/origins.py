"""Where each setting in force came from."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from seml_like.settings.file import read_settings_file
from seml_like.settings.keys import KEYS
from seml_like.settings.load import choose_cluster, merged_values

DEFAULT = "default"


@dataclass(frozen=True)
class Origin:
    key: str
    value: Any  # fit for JSON, with secrets masked
    source: str


def setting_origins(cluster: str | None = None) -> list[Origin]:
    """The chosen cluster first, and then every key, with the last place that set it."""
    file = read_settings_file()
    name, chosen_by = choose_cluster(file, cluster) or (None, DEFAULT)
    sources = dict.fromkeys(file.common, str(file.path))
    if name:
        sources |= dict.fromkeys(file.clusters[name].overrides, f"CLUSTERS.{name} in {file.path}")
    return [
        Origin("cluster", name, chosen_by),
        *(
            Origin(key, _masked(value) if KEYS[key].secret else value, sources.get(key, DEFAULT))
            for key, value in merged_values(file, name).items()
        ),
    ]


def _masked(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _masked(item) for key, item in value.items()}
    return "***" if value else value
