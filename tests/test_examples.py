"""The examples run as their comments say."""

import io
import json
import shutil

import nbformat
import numpy as np
from nbclient import NotebookClient

from seml_like import get_artifact, get_results, summarize
from tests.support import REPOSITORY


def copy_of(example, tmp_path):
    ignore = shutil.ignore_patterns("logs")
    return shutil.copytree(REPOSITORY / "examples" / example, tmp_path / example, ignore=ignore)


def test_the_quick_start_learns_and_the_notebook_plots_it(database, cli, tmp_path):
    sweep = copy_of("quickstart", tmp_path) / "sweep.yaml"
    cli(
        "quickstart", "add", sweep, "start", "--local", "--workers", "2", "--filter-dict", '{"config.seed": {"$lt": 3}}'
    )
    summary = summarize("quickstart", "accuracy")
    assert list(summary["count"]) == [2] * 4
    assert list(summary["missing_seeds"]) == [[3]] * 4
    assert summary["mean"].max() > 0.95

    notebook = nbformat.read(REPOSITORY / "examples" / "analysis.ipynb", as_version=4)
    NotebookClient(notebook, timeout=200, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert sum("image/png" in output.get("data", ()) for output in outputs) == 3
    assert not [output["text"] for output in outputs if output.get("name") == "stderr"]


def test_the_slurm_sweep_expands_and_learns(database, cli, tmp_path):
    sweep = copy_of("slurm_sweep", tmp_path) / "sweep.yaml"
    chosen = json.dumps(
        {"config.model.rank": 5, "config.optimizer.name": "adagrad", "config.optimizer.lr": {"$gt": 0.1}}
    )
    cli("ratings", "add", sweep, "start", "--local", "-n", "1", "--filter-dict", chosen)
    assert database.ratings.count_documents({}) == 72
    (run,) = get_results("ratings")
    assert run["result"]["val_rmse"] < 0.5
    assert np.load(io.BytesIO(get_artifact("ratings", run["_id"], "factors.npy"))).shape == (1500, 5)
