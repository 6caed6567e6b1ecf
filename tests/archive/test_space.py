"""`disk` and `clean` on a sweep that has really run."""

import json
import os
import shutil

import pytest

from seml_like import get_artifact
from seml_like.api.base import Audience
from seml_like.api.collection import Collection
from seml_like.cli.main import main
from seml_like.journal.folder import RunFolder
from seml_like.journal.plan import Plan, write_plan
from seml_like.model.request import Program
from seml_like.settings.load import load_settings


def checkpointed(logs):
    return sorted(int(folder.name.partition("-")[0]) for folder in logs.glob("checkpoints/ours/*"))


def files_under(folder):
    return [path for path in folder.rglob("*") if path.is_symlink() or path.is_file()]


def test_disk_counts_what_is_there(ours, logs, capsys):
    (logs / "checkpoints" / "ours" / "1-of_another_database").mkdir()
    saved = files_under(logs / "checkpoints")
    (logs / "checkpoints" / "ours" / "1-of_another_database" / "weights").write_text("theirs")

    assert main(["ours", "disk", "--json"]) == 0

    kinds = json.loads(capsys.readouterr().out)["kinds"]
    assert kinds["checkpoints"] == {"files": len(saved), "bytes": sum(path.stat().st_size for path in saved)}
    assert kinds["artifacts"] == {"files": 3, "bytes": 3 * 9 * 40_000}
    assert kinds["code"]["files"] == len(files_under(logs / ".seml-like" / "code"))
    assert [kinds[kind]["files"] for kind in ("logs", "experiments", "metrics", "environments")] == [3, 4, 3, 1]


def test_clean_removes_what_its_dry_run_shows_and_keeps_results(ours, logs, database):
    os.utime(logs / "ours_1.out", (0, 0))
    before, documents = files_under(logs), list(database["ours"].find())
    planned = ours.clean(dry_run=True)
    assert files_under(logs) == before

    cleaned = ours.clean()

    assert cleaned.files == planned.files
    assert list(cleaned.files) == ["checkpoints", "logs", "code"]
    assert len(before) - len(files_under(logs)) == sum(cleaned.files.values())
    assert checkpointed(logs) == [3]
    assert sorted(path.name for path in logs.glob("*.out")) == ["ours_2.out", "ours_3.out"]
    assert ["mended" in path.read_text() for path in logs.glob(".seml-like/code/*/train.py")] == [True]
    assert list(database["ours"].find()) == documents
    assert get_artifact("ours", 1, "plot.txt").startswith(b"plot of 1")
    assert repr(ours.clean()).startswith("Nothing to clean.")


def test_the_command_asks_first(ours, logs, monkeypatch):
    monkeypatch.setattr("sys.stdin", open(os.devnull))  # noqa: SIM115

    assert main(["ours", "clean"]) != 0
    assert checkpointed(logs) == [1, 2, 3]
    assert main(["ours", "clean", "--yes", "-s", "FAILED"]) == 0
    assert checkpointed(logs) == [1, 2]


def test_the_best_checkpoint_stays(ours, logs):
    (last,) = logs.glob("checkpoints/ours/1-*/*-step-3")
    best = shutil.copytree(last, last.with_name("000000-step-1-best"))

    ours.clean()

    assert list(last.parent.iterdir()) == [best]


@pytest.mark.parametrize(
    "change",
    [
        {"$set": {"seml.retry": {"error": 1}}},
        {"$set": {"status": "STAGED", "deferred": "retry"}, "$unset": {"token": "", "folder": ""}},
        {"$unset": {"attempts.0.exit": ""}},
    ],
    ids=["due for a retry", "staged again", "perhaps alive"],
)
def test_what_may_go_on_keeps_its_checkpoints_and_log(ours, logs, database, change):
    database["ours"].update_one({"_id": 3}, change)

    cleaned = ours.clean(states=[], log_days=0)

    assert checkpointed(logs) == [3]
    assert [path.name for path in logs.glob("*.out")] == ["ours_3.out"]
    assert "Spared experiments 3-4" in repr(cleaned)


def test_a_follower_that_is_added_during_the_question_keeps_its_parents(ours, logs, database):
    class AddsAFollower(Audience):
        def confirm(self, question):
            after = {"collection": "ours", "batches": [1], "each": True}
            database["later"].insert_one({"_id": 1, "status": "STAGED", "seml": {"after": after}})

    ours._audience = AddsAFollower()
    ours.clean()
    assert checkpointed(logs) == [1, 2, 3]

    database["later"].update_one({}, {"$set": {"status": "COMPLETED"}})
    Collection("ours").clean()
    assert checkpointed(logs) == [3]


def test_code_and_environments_stay_while_anything_needs_them(ours, logs, database):
    first = database["ours"].find_one({"_id": 1})
    environment, (code,) = first["seml"]["environment_file"], logs.glob(f".seml-like/code/{first['seml']['code']}-*")
    ours.delete(ids=[3, 4])
    database["other"].insert_one({"_id": 1, "status": "STAGED", "seml": first["seml"]})
    assert list(ours.clean().files) == ["checkpoints"]

    database["other"].drop()
    of_another_database = logs / ".seml-like" / "runs" / "elsewhere"
    of_another_database.mkdir()
    program = Program.read(first["seml"])
    write_plan(RunFolder(of_another_database), Plan("theirs", program, str(code), load_settings()), [])
    assert list(ours.clean().files) == ["environments"]
    assert not os.path.exists(environment)

    shutil.rmtree(of_another_database)
    (code / "model.pt").write_text("written to a relative path")
    assert ours.clean().files == {}

    (code / "model.pt").unlink()
    assert list(ours.clean().files) == ["code"]
    assert not code.exists()
    assert (logs.parent / "train.py").exists()


def test_an_edited_document_cannot_have_other_files_removed(ours, logs, database, tmp_path):
    (thesis := tmp_path / "thesis.out").write_text("years of work")
    paths = {"seml.output_file": str(thesis), "seml.environment_file": str(thesis)}
    database["ours"].update_one({"_id": 1}, {"$set": paths})

    ours.clean(log_days=0)

    assert thesis.exists()
