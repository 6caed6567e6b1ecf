"""`project`."""

import shlex
import subprocess
import sys
from pathlib import Path


def test_a_new_project_runs_as_its_message_says(run, database, tmp_path, monkeypatch):
    said = run("project", "init", tmp_path / "My Projét", "-u", 'Ana "A"', "-m", "ana@example.org")
    change_folder, command = map(shlex.split, said.err.splitlines()[-2:])
    monkeypatch.chdir(change_folder[1])

    run(*command[1:])

    losses = [found["result"]["loss"] for found in database[command[1]].find({"status": "COMPLETED"})]
    assert (len(losses), min(losses) < 0.02 < max(losses)) == (4, True)
    assert 'name = "Ana \\"A\\"", email = "ana@example.org"' in (tmp_path / "My Projét/pyproject.toml").read_text()
    assert (tmp_path / "My Projét/.gitignore").exists()
    ruff = [sys.executable, "-m", "ruff", "check", "--no-cache", "--stdin-filename", "train.py"]
    subprocess.run(ruff, input=Path("train.py").read_bytes(), cwd=Path(__file__).parents[2], check=True, timeout=60)


def test_it_asks_about_a_folder_in_use_and_replaces_nothing(run, tmp_path):
    (tmp_path / "train.py").write_text("mine")

    run("project", "init", tmp_path, code=2)
    assert not (tmp_path / "sweep.yaml").exists()
    assert "seml-like my_list add" in run("project", "init", tmp_path, "-n", "list", "-y").err

    assert ((tmp_path / "train.py").read_text(), (tmp_path / "sweep.yaml").exists()) == ("mine", True)
    assert "default" in run("project", "list-templates").out
