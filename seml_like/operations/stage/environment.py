"""The shell environment of `add`, kept for its jobs. It holds secrets, so it stays out of the database."""

import hashlib
import json
import os
import re
from collections.abc import Mapping
from pathlib import Path

from seml_like.model.problems import EnvironmentUnreadable, Problem
from seml_like.model.request import Program
from seml_like.model.settings import Settings
from seml_like.util.files import write_private
from seml_like.util.xdg import data_dir

_FORMAT = 1
# These describe one login or host, and would be wrong on another.
_OF_THIS_HOST = re.compile(
    r"SSH_(AUTH_SOCK|AGENT_PID|CLIENT|CONNECTION|TTY|USER_AUTH)|(TMUX|TERM|DBUS|XDG_SESSION|VSCODE)(_.*)?|STY"
    r"|(CUDA|ROCR|HIP|NVIDIA)_VISIBLE_DEVICES|GPU_DEVICE_ORDINAL|ZE_AFFINITY_MASK|XDG_(RUNTIME_DIR|SEAT|VTNR)"
    r"|XAUTHORITY|(WAYLAND_)?DISPLAY|SESSION_MANAGER|GPG_(TTY|AGENT_INFO)"
    r"|HOSTNAME|HOST|TMPDIR|PWD|OLDPWD|SHLVL|COLUMNS|LINES|_"
)
# Nor do these outlast `add`. The submit command gets the present ones: it may need KRB5CCNAME to pass a ticket on.
_PASSING = re.compile(
    rf"(SLURM|SBATCH|SRUN|SALLOC|LSB|LSF|PMI|PMIX|SSH|SEML_LIKE)(_.*)?|SLURMD_.*|KRB5CCNAME|{_OF_THIS_HOST.pattern}"
)


def save_environment() -> str:
    """Saves the variables in an owner-only file, and returns its path. Equal environments share one."""
    variables = {name: value for name, value in sorted(os.environ.items()) if not _PASSING.fullmatch(name)}
    text = json.dumps({"format": _FORMAT, "variables": variables})
    path = data_dir() / "environments" / f"{hashlib.sha256(text.encode()).hexdigest()[:24]}.json"
    if not path.exists():
        write_private(path, text)
    return str(path)


def for_a_node(environment: Mapping[str, str], settings: Settings) -> dict[str, str]:
    """What a job on another host may inherit. EXPERIMENT.ENVIRONMENT has the last word."""
    portable = {name: value for name, value in environment.items() if not _OF_THIS_HOST.fullmatch(name)}
    return {**portable, **settings.environment}


def replay_environment(program: Program, cluster: str | None, warnings: list[Problem]) -> dict[str, str]:
    """The variables of `add`, laid over the present ones. On another cluster they would mislead, and lie under."""
    saved = {name: value for name, value in program.seml_variables.items() if not _PASSING.fullmatch(name)}
    if path := program.environment_file:
        try:
            saved = json.loads(Path(path).read_text())["variables"]
        except OSError as error:
            warnings.append(EnvironmentUnreadable(path, error.strerror))
    # seml noted no cluster, and saved no file.
    is_same_cluster = program.cluster == cluster or program.environment_file is None
    return {**os.environ, **saved} if is_same_cluster else {**saved, **os.environ}
