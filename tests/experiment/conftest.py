import sysconfig
import venv
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.experiment.project import Project

SACRED_AND_ITS_NEEDS = (
    "colorama cpuinfo docopt git gitdb jsonpickle munch packaging pkg_resources sacred setuptools smmap wrapt"
)


def make_environment(folder, packages=SACRED_AND_ITS_NEEDS):
    venv.create(folder, symlinks=True)
    installed = Path(sysconfig.get_path("purelib", "posix_prefix", {"base": str(folder)}))
    for name in packages.split():
        (installed / name).symlink_to(Path(find_spec(name).origin).parent)
    return str(folder / "bin" / "python")


@pytest.fixture(scope="session")
def bare_python(tmp_path_factory):
    """An interpreter with Sacred, but without seml_like, pymongo, YAML or NumPy. It also starts three times as fast."""
    return make_environment(tmp_path_factory.mktemp("bare"))


@pytest.fixture
def project(tmp_path, bare_python):
    project = Project(tmp_path)
    project.seml["python"] = bare_python
    yield project
    project.close()
