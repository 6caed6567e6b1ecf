import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from bson import json_util

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def _trial_uri(mongo_lab, tmp_path_factory):
    folder = shutil.copytree(HERE / "trial", tmp_path_factory.mktemp("results") / "trial")
    uri = mongo_lab.uri_of("trial_runs")

    def seml_like(*words):
        argv = [sys.executable, "-m", "seml_like", "trial", *words]
        return subprocess.run(argv, cwd=folder, capture_output=True, text=True, timeout=200)

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SEML_LIKE_MONGODB_URI", uri)
        seml_like("add", "first.yaml").check_returncode()
        script = folder / "script.py"
        script.write_text(script.read_text().replace("BONUS = 0", "BONUS = 0.0"))
        done = seml_like("add", "second.yaml", "start", "--local", "--workers", "2")
    assert "4 COMPLETED" in done.stderr, done.stderr
    return uri


@pytest.fixture
def trial(_trial_uri, monkeypatch):
    """The name of a collection of real runs, which tests only read.

    id  width  seed  accuracy
    1   1      1     0.125
    2   1      2     0.25
    3   4      1     0.5
    4   4      2     (raises)
    5   4      3     1.5, from a second batch with edited code
    """
    monkeypatch.setenv("SEML_LIKE_MONGODB_URI", _trial_uri)
    return "trial"


@pytest.fixture
def seml_database(database):
    """What seml 0.5.7 stored for the collections `first` and `second`, less the details of the machine.

    Both have an experiment 1, so its series in `metrics` holds the points of both.
    """
    for name, documents in json_util.loads((HERE / "written_by_seml.json").read_text()).items():
        database[name].insert_many(documents)
    return database
