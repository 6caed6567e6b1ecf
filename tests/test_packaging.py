import shutil
import subprocess
import sys
import sysconfig
import zipfile

import pytest

from seml_like import __version__
from tests.support import REPOSITORY


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A copy, because a build writes into its source and reuses what an earlier one left there."""
    folder = tmp_path_factory.mktemp("source")
    shutil.copytree(REPOSITORY / "seml_like", folder / "seml_like", ignore=shutil.ignore_patterns("__pycache__"))
    for path in REPOSITORY.iterdir():
        if path.is_file():
            shutil.copy(path, folder)
    return folder


@pytest.fixture(scope="module")
def wheel(source):
    build = "from setuptools import build_meta; build_meta.build_wheel('dist')"
    done = subprocess.run([sys.executable, "-c", build], cwd=source, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    [path] = (source / "dist").iterdir()
    with zipfile.ZipFile(path) as archive:
        yield archive


def test_the_wheel_holds_every_file_of_the_package_and_nothing_else(source, wheel):
    expected = {str(path.relative_to(source)) for path in (source / "seml_like").rglob("*") if path.is_file()}
    assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected


def test_the_command_runs_from_the_wheel_alone(wheel, database, tmp_path):
    wheel.extractall(tmp_path)
    # Without site (-S), the editable install is out of reach, and only the libraries beside it are put back.
    script = f"""
import sys
sys.path += {[str(tmp_path), sysconfig.get_path("purelib"), sysconfig.get_path("platlib")]!r}
from importlib.metadata import distribution
[command] = distribution("seml-like").entry_points
run = command.load()
assert command.name == "seml-like" and run.__code__.co_filename.startswith({str(tmp_path)!r})
run()
"""
    for words, expected in ((["--version"], __version__), (["db", "status"], database.name)):
        argv = [sys.executable, "-I", "-S", "-c", script, *words]
        done = subprocess.run(argv, cwd="/", capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")
        assert expected in done.stdout
