"""Which of a project's files are frozen besides the modules that it imports (docs/programs.md)."""

import glob
import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from seml_like.experiment.frozen_configs import CONFIG_SUFFIXES
from seml_like.model.errors import ConfigError
from seml_like.model.request import Program
from seml_like.programs.main_file import is_source
from seml_like.util.text import human_bytes

LARGEST_CONFIG_BYTES = 256 * 2**10
LARGEST_SOURCE_BYTES = 4 * 2**20
MOST_NAMED_BYTES = 256 * 2**20
# A folder with more holds data or results.
MOST_CONFIGS_IN_A_FOLDER = 200
MOST_CONFIGS = 2000
MOST_ENTRIES_SEARCHED = 100_000

_SECRET = re.compile(
    r"secret|credential|passw|service.?account|kaggle\.json|(?<![a-z])(token|(api)?keys?|auth)\.", re.I
)
_SWEEP = re.compile(rb"""^(\xef\xbb\xbf)?[ {]?["']?seml["']?\s*:""", re.M)
_NEVER_SOURCE = ("__pycache__", "node_modules", "site-packages", "wandb", "mlruns", "lightning_logs")
# At the top of a project these hold what runs read in bulk, or write. Further down they may be config groups.
_NO_CONFIGS = ("data", "datasets", "results", "logs", "runs", "out", "output", "outputs", "multirun", "checkpoints")
_RUN_FOLDER = re.compile(r"[0-9]+-[0-9a-f]{8,}")


def default_files(program: Program, with_sources: bool) -> Iterator[str]:
    """The config files, and `with_sources` the text of programs in any language. The nearest to the root come first."""
    root, room = Path(program.working_dir), MOST_CONFIGS
    for folder, names in _folders(root):
        paths = [folder / name for name in names]
        if with_sources:
            yield from (str(path) for path in paths if _is_small(root / path, LARGEST_SOURCE_BYTES, is_source))
        configs = [path for path in paths if path.suffix.lower() in CONFIG_SUFFIXES and not _SECRET.search(str(path))]
        if len(configs) <= min(MOST_CONFIGS_IN_A_FOLDER, room) and _may_hold_configs(folder, program):
            room -= len(configs)
            yield from (str(path) for path in configs if _is_small(root / path, LARGEST_CONFIG_BYTES, _is_no_sweep))


def named_files(program: Program) -> set[str]:
    """The files that `seml.freeze` names. A folder stands for all that is in it."""
    root = Path(program.working_dir)
    files: set[str] = set()
    for pattern in program.freeze or ():
        exact = glob.escape(pattern) if (root / pattern).exists() else pattern
        patterns = (exact, os.path.join(exact, "**")) if "**" not in pattern else (exact,)
        found = (name for each in patterns for name in glob.iglob(each, root_dir=root, recursive=True))
        matches = {name for name in found if "__pycache__" not in name and (root / name).is_file()}
        if not matches:
            raise ConfigError(f"seml.freeze has '{pattern}', which matches no file in {root}. Correct or remove it.")
        files |= matches
    if (size := sum((root / name).stat().st_size for name in files)) > MOST_NAMED_BYTES:
        raise ConfigError(
            f"seml.freeze names {human_bytes(size)}, and the limit is {human_bytes(MOST_NAMED_BYTES)}. "
            "Leave data sets out: a run finds them where they are."
        )
    return files


def _folders(root: Path) -> Iterator[tuple[Path, list[str]]]:
    """Each folder of the project with the names of its files, level by level."""
    folders, searched = [Path()], 0
    for folder in folders:
        files: list[str] = []
        inner: list[str] = []
        with suppress(OSError), os.scandir(root / folder) as entries:
            for entry in entries:
                searched += 1
                if searched > MOST_ENTRIES_SEARCHED:
                    return
                if not entry.name.startswith("."):
                    (inner if entry.is_dir(follow_symlinks=False) else files).append(entry.name)
        if "pyvenv.cfg" not in files and "conda-meta" not in inner:
            yield folder, sorted(files)
            wanted = (name for name in sorted(inner) if name not in _NEVER_SOURCE and not _RUN_FOLDER.fullmatch(name))
            folders += [folder / name for name in wanted]


def _may_hold_configs(folder: Path, program: Program) -> bool:
    output_dir, root = Path(program.output_dir), Path(program.working_dir)
    is_output = (root / folder).is_relative_to(output_dir) and not root.is_relative_to(output_dir)
    return not is_output and not (folder.parts and folder.parts[0] in _NO_CONFIGS)


def _is_small(path: Path, most_bytes: int, is_wanted: Callable[[Path], bool]) -> bool:
    with suppress(OSError):
        return is_wanted(path) and path.stat().st_size <= most_bytes and os.access(path, os.R_OK)
    return False


def _is_no_sweep(path: Path) -> bool:
    """Whether it is a file, and no sweep file: an edit to one of those is no change of code."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return _SWEEP.search(file.read(LARGEST_CONFIG_BYTES)) is None
