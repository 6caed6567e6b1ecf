"""`seml.settings.SETTINGS`: the settings that a script can use, under seml's keys."""

from collections.abc import Mapping
from typing import Any

from seml_like.model.states import State, stored_names
from seml_like.settings.load import load_settings


class _Section(dict[str, Any]):
    """Its entries are attributes too."""

    def __getattr__(self, key: str) -> Any:
        if key not in self:
            raise AttributeError(f"seml-like stands in for seml here, and its SETTINGS have no {key} at this place.")
        return self[key]

    def __setattr__(self, key: str, value: Any) -> None:
        self[key] = value


def _sections(value: Any) -> Any:
    return _Section({key: _sections(item) for key, item in value.items()}) if isinstance(value, Mapping) else value


_settings = load_settings()

SETTINGS = _sections(
    {
        "END_COMMAND": _settings.end_command,
        "EXPERIMENT": {"CAPTURE_OUTPUT": False},
        "OBSERVERS": {"FILE": {}, "MATTERMOST": {}, "SLACK": {}, **_settings.observers},
        "SBATCH_OPTIONS_TEMPLATES": _settings.sbatch_options_templates,
        "SETUP_COMMAND": _settings.setup_command,
        "SLURM_DEFAULT": {
            "experiments_per_job": _settings.experiments_per_job,
            "sbatch_options": _settings.sbatch_options,
        },
        "STATES": {state.value: stored_names(state) for state in State},
    }
)
