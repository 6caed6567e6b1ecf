"""One small sweep is really run and retried, once. Each test gets its database as it was at either moment."""

import os
from contextlib import suppress
from datetime import datetime

import pytest

from seml_like.api.answers import IncompleteError
from seml_like.api.collection import Collection
from seml_like.model.selection import EVERYTHING
from seml_like.operations.context import Context
from seml_like.operations.mirror.copying import Copied, MirrorRequest, copy_news
from seml_like.operations.mirror.destination import choose_mirror
from seml_like.settings.load import load_settings
from seml_like.store.connection.connect import disconnect

# The first attempt of experiment 2 fails after step 5. The second goes on from step 3, and differs from step 4 on.
SCRIPT = """\
import math
from seml_like import track

def main(lr, model, api_key):
    is_retry = (track.folder / "tried").exists()
    (track.folder / "tried").touch()
    for step in range(3, 8) if is_retry else range(6):
        track.log({"loss": lr * step + (0.5 if is_retry and step > 3 else 0)}, step)
    if not is_retry:
        for step, value in enumerate([math.nan, math.inf, 1e300]):
            track.log({"acc@1": value}, step)
    if lr == 2 and not is_retry:
        raise ValueError("diverged")
    return {"accuracy": lr / 4, "verdict": "fine"}
"""
FIRST_LOSS = [(step, 2.0 * step) for step in range(6)]
FINAL_LOSS = [(step, 2.0 * step + (0.5 if step > 3 else 0)) for step in range(8)]
SECRET = "hunter2-key"


@pytest.fixture(autouse=True)
def _nothing_leaves_this_machine(monkeypatch):
    for name in [name for name in os.environ if name.startswith(("MLFLOW_", "WANDB_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    monkeypatch.setenv("WANDB_MODE", "offline")


@pytest.fixture(scope="session")
def _moments(mongo_lab, tmp_path_factory, bare_python):
    root, source = tmp_path_factory.mktemp("mirrored"), mongo_lab.client["mirrored"]
    (root / "train.py").write_text(SCRIPT)

    def moment():
        # The run folders do not go back in time with the database.
        return {name: list(source[name].find({}, {"folder": 0})) for name in ("ours", "ours.metrics")}

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SEML_LIKE_MONGODB_URI", mongo_lab.uri_of(source.name))
        patch.setenv("XDG_DATA_HOME", str(tmp_path_factory.mktemp("data")))
        patch.chdir(root)
        runs = Collection("ours")
        runs.add(
            {
                "seml": {"function": "train:main", "output_dir": "logs", "python": str(bare_python)},
                "fixed": {"model": {"layers": [4, 2]}, "api_key": SECRET},
                "grid": {"lr": {"type": "choice", "options": [1, 2, 3]}},
            }
        )
        with suppress(IncompleteError):
            runs.start(local=True, ids=[1, 2])
        moments = {"failed": moment()}
        runs.retry(ids=2, local=True)
        moments["retried"] = moment()
    disconnect()
    mongo_lab.client.drop_database(source.name)
    return moments


class Sweep:
    """At first 1 is COMPLETED, 2 FAILED and 3 STAGED."""

    def __init__(self, database, moments):
        self.runs, self.database, self._moments = Collection("ours"), database, moments
        self._go_to("failed")

    @property
    def documents(self):
        return self.database[self.runs.name]

    def retry(self):
        """Completes 2, with the history that the real retry left."""
        self._go_to("retried")

    def log(self, experiment_id, step, value):
        """Stores one more point of `loss`."""
        point = {"steps": step, "values": value, "timestamps": datetime(2040, 1, 1)}
        series = {"run_id": experiment_id, "name": "loss"}
        self.database[f"{self.runs.name}.metrics"].update_one(series, {"$push": point, "$inc": {"count": 1}})
        self.documents.update_one({"_id": experiment_id}, {"$inc": {"attempts.0.script_offset": 1}})

    def copy(self, tool, output=None, **request):
        """Makes a pass in this process, which saves loading the tool's library each time."""
        settings, copied = load_settings(), Copied()
        mirror = choose_mirror(settings, tool, output and str(output))
        copy_news(Context.of(self.documents, settings), MirrorRequest(mirror, EVERYTHING, **request), copied)
        return copied

    def _go_to(self, moment):
        for name, documents in self._moments[moment].items():
            self.database[name].delete_many({})
            self.database[name].insert_many(documents)


@pytest.fixture
def sweep(_moments, database, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    return Sweep(database, _moments)
