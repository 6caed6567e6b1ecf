"""Python environments that hold only some of the installed packages."""

import sysconfig
import venv
from importlib.util import find_spec
from pathlib import Path

SACRED_AND_ITS_NEEDS = (
    "colorama cpuinfo docopt git gitdb jsonpickle munch packaging pkg_resources sacred setuptools smmap wrapt"
)


def make_environment(folder, packages=SACRED_AND_ITS_NEEDS):
    venv.create(folder, symlinks=True)
    installed = Path(sysconfig.get_path("purelib", "posix_prefix", {"base": str(folder)}))
    for name in packages.split():
        (installed / name).symlink_to(Path(find_spec(name).origin).parent)
    return str(folder / "bin" / "python")
