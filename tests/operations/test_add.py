"""`add`, and the errors that a new user meets first."""

import json
import subprocess

import pytest

from seml_like.cli.main import main

SCRIPT = """
from seml_like import Experiment
import shared_module
ex = Experiment()

@ex.config
def defaults():
    learning_rate = 0.1
    model = {"depth": 2, "width": 8}

@ex.automain
def main(n, learning_rate, model): ...
"""


@pytest.fixture
def project(project):
    (project.folder / "train.py").write_text(SCRIPT)
    (project.folder / "shared_module.py").write_text("")
    return project


def test_configs_get_their_defaults_and_duplicates_are_skipped(project):
    git = ["git", "-C", project.folder, "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for words in ("init", "add .", "commit -m first", "remote add origin https://user:token@example.org/r.git"):
        subprocess.run([*git, *words.split()], check=True, capture_output=True, timeout=60)
    first = project.write_sweep([{"model.depth": 3}, {}], name="first.yaml", seml={"description": "n=${config.n}"})
    second = project.write_sweep([{"model.depth": 3}, {"learning_rate": 0.1}, {"n": "${batch_id}"}], name="second.yaml")
    (project.folder / "third.yaml").write_text(second.read_text().replace("${batch_id}", "7"))

    (planned,) = json.loads(project.run("add", first, "--dry-run", "--json").stdout)
    assert project.collection.database.list_collection_names() == []
    added = json.loads(project.run("add", first, "third.yaml", "--json").stdout)

    assert planned["configs"][0] == {"learning_rate": 0.1, "model": {"depth": 3, "width": 8}, "n": 1}
    assert [(batch["batch_id"], batch["ids"], batch["duplicates"]) for batch in added] == [(1, [1, 2], 0), (2, [3], 2)]
    document = project.document(2)
    assert (document["config_unresolved"], document["seml"]["description"]) == ({"n": 2}, "n=2")
    assert (document["git"]["path"], document["git"]["dirty"]) == ("https://example.org/r.git", False)
    stored = [file["filename"] for file in project.collection.database["fs.files"].find()]
    assert sorted(stored) == ["packages.txt", "shared_module.py", "train.py"]

    project.run("delete", "-id", "3", "-y", "add", second, "--force")
    assert [(found["_id"], found["config"]["n"]) for found in project.collection.find({"batch_id": 3})] == [
        *((4, 1), (5, 2), (6, 3))
    ]


def test_one_bad_file_stores_nothing_from_any(project):
    good, bad = project.write_sweep(1), project.write_sweep([{"lerning_rate": 1}], name="bad.yaml")

    error = project.run("add", good, bad, check=2).stderr

    line = bad.read_text().splitlines().index("    lerning_rate: 1") + 1
    assert f"bad.yaml:{line}" in error
    assert "learning_rate" in error
    assert project.collection.database.list_collection_names() == []


def test_a_script_that_cannot_be_imported_is_one_message(project):
    (project.folder / "shared_module.py").write_text("import not_installed\n")

    error = project.run("add", project.write_sweep(1), check=2).stderr

    assert "not_installed" in error
    assert "seml_like/" not in error


def test_without_sbatch_they_stay_staged(project, tmp_path):
    project.run("add", project.write_sweep(1), env={"PATH": tmp_path})

    error = project.run("start", env={"PATH": tmp_path}, check=False)

    assert error.returncode != 0
    assert all(word in error.stderr for word in ("sbatch", "SCHEDULER_PATH"))
    assert project.counts() == {"STAGED": 1}


@pytest.mark.parametrize(
    ("argv", "words"),
    [
        (["swep", "status"], "Did you mean 'sweep'?"),
        (["sweep", "add", "missing.yaml"], "missing.yaml"),
        (["fs.files", "add", "sweep.yaml"], "choose another"),
        (["sweep", "why", "99"], "matches id 99"),
        (["sweep", "status", "-fd", '{"$bad": 1}'], "$bad"),
    ],
)
def test_bad_input_gets_one_line(project, capsys, argv, words):
    project.collection.insert_one({"_id": 1, "status": "STAGED"})

    assert main(argv) != 0

    (line,) = capsys.readouterr().err.splitlines()
    assert words in line
