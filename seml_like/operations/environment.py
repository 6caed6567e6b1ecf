"""The shell environment of `add`, kept for its jobs. It holds secrets, so it stays out of the database."""

import hashlib
import json
import os
import re
from pathlib import Path

from seml_like.model.documents import Document
from seml_like.model.places import data_dir
from seml_like.store.private import write_private

_FORMAT = 1
# These describe one login, host or job, and would be wrong in another.
_PASSING = re.compile(
    r"(SLURM|SBATCH|SRUN|SALLOC|LSB|LSF|PMI|PMIX|SSH|TMUX|TERM|DBUS|XDG_SESSION|SEML_LIKE)(_.*)?|SLURMD_.*"
    r"|(CUDA|ROCR|HIP)_VISIBLE_DEVICES|GPU_DEVICE_ORDINAL|XDG_RUNTIME_DIR|KRB5CCNAME|XAUTHORITY|DISPLAY"
    r"|HOSTNAME|HOST|TMPDIR|PWD|OLDPWD|SHLVL|COLUMNS|LINES|_"
)


def save_environment() -> str:
    """The path of the owner-only file. Equal environments share one."""
    variables = {name: value for name, value in sorted(os.environ.items()) if not _PASSING.fullmatch(name)}
    text = json.dumps({"format": _FORMAT, "variables": variables})
    path = data_dir() / "environments" / f"{hashlib.sha256(text.encode()).hexdigest()[:24]}.json"
    if not path.exists():
        write_private(path, text)
    return str(path)


def replay_environment(seml: Document, cluster: str | None, warnings: list[str]) -> dict[str, str]:
    """That of `add`, laid over the present one. On another cluster its paths would mislead, so there it lies under."""
    # seml kept the variables in the document itself.
    saved = {name: value for name, value in seml.get("env", {}).items() if not _PASSING.fullmatch(name)}
    if path := seml.get("environment_file"):
        try:
            saved = json.loads(Path(path).read_text())["variables"]
        except OSError as error:
            warnings.append(f"The environment of `add` cannot be read ({path}: {error.strerror}); using this shell's.")
    return {**os.environ, **saved} if seml.get("cluster", cluster) == cluster else {**saved, **os.environ}
