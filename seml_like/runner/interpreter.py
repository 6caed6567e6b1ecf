"""The command that starts our boot file in a sweep's interpreter, conda environment or container."""

import os
import shlex
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from seml_like.model.documents import Document
from seml_like.model.errors import ConfigError
from seml_like.model.settings import Settings

_PACKAGE = Path(os.path.abspath(__file__)).parents[1]
_BOOT = _PACKAGE / "experiment" / "boot" / "__main__.py"

# Arguments: the environment, the interpreter or "", and the interpreter's arguments. `conda run` would stay
# between the runner and the script, and hold back its output and its signals.
_ACTIVATE = r"""
wanted=$1 python=$2; shift 2
said="none of conda, mamba and micromamba is on PATH; load one in SETUP_COMMAND"
for tool in "${CONDA_EXE:-}" "${MAMBA_EXE:-}" conda micromamba mamba; do
    command -v "$tool" >/dev/null || continue
    said="it is unknown to $tool; correct seml.conda_environment, or give the environment's path"
    if activation=$("$tool" shell.posix activate "$wanted" 2>/dev/null) ||
        activation=$("$tool" shell activate --shell bash "$wanted" 2>/dev/null); then
        arguments=("$@"); set --
        eval "$activation"
        exec "${python:-$CONDA_PREFIX/bin/python}" "${arguments[@]}"
    fi
done
printf "The conda environment '%s' cannot be activated: %s.\n" "$wanted" "$said" >&2
exit 127
"""
_KEEP_RANK = r"""
for name in SLURM_PROCID SLURM_LOCALID SLURM_NTASKS; do
    export "APPTAINERENV_$name=${!name}" "SINGULARITYENV_$name=${!name}"
done
exec "$@"
"""


def script_command(
    seml: Document, settings: Settings, arguments: Sequence[str], binds: Sequence[str] = ()
) -> list[str]:
    """`binds` are the folders, besides the working directory, that the script needs inside a container."""
    container = seml.get("container")
    if not container:
        return [*_python(seml, seml.get("python"), sys.executable), str(_BOOT), *arguments]
    python = _python(seml, container.get("python") or seml.get("python"), "python3")
    return [*_container(container, seml["working_dir"], settings, binds), *python, str(_BOOT), *arguments]


def keeping_rank(container_command: Sequence[str]) -> list[str]:
    """For each task of a job. With `--cleanenv`, all would otherwise take themselves for the first."""
    return _in_bash(_KEEP_RANK, *container_command)


def _in_bash(code: str, *arguments: str) -> list[str]:
    return [shutil.which("bash") or "/bin/bash", "-c", code, "seml-like", *arguments]


def _python(seml: Document, python: str | None, default: str) -> list[str]:
    environment = seml.get("conda_environment")
    if not environment:
        return [python or default]
    if environment.startswith("-"):
        raise ConfigError(f"'{environment}' is not a conda environment; give its name or path in conda_environment.")
    return _in_bash(_ACTIVATE, environment, python or "")


def _container(container: Document, working_dir: str, settings: Settings, binds: Sequence[str]) -> list[str]:
    folders = dict.fromkeys(os.path.abspath(folder) for folder in (str(_PACKAGE), working_dir, *binds))
    return [
        *_runtime(settings),
        "exec",
        *(word for folder in folders for word in _bind(folder)),
        *("--pwd", working_dir),
        *map(str, container.get("options") or ()),
        _image(str(container["image"]), working_dir),
    ]


def _runtime(settings: Settings) -> list[str]:
    if settings.container_command:
        return shlex.split(settings.container_command)
    if found := shutil.which("apptainer") or shutil.which("singularity"):
        return [found]
    raise ConfigError(
        "seml.container is set, but neither apptainer nor singularity is on PATH. "
        "Load one first, or name it in the CONTAINER_COMMAND setting."
    )


def _bind(folder: str) -> list[str]:
    if any(mark in folder for mark in ',:"\n'):
        raise ConfigError(
            f"{folder!r} cannot be bound into a container, because its path has a comma, colon, double quote or "
            "line break. Rename the folder."
        )
    return ["--bind", folder]


def _image(image: str, working_dir: str) -> str:
    if "://" in image:
        return image
    path = os.path.join(working_dir, os.path.expanduser(image))
    if not os.path.exists(path):
        raise ConfigError(f"The container image {path} does not exist. Build it, or correct seml.container.image.")
    return path
