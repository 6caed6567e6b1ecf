"""What the table of a second stage says of the runs that it rests on."""

import pytest

from seml_like import Collection
from seml_like.model.errors import ConfigError, SemlLikeError
from tests.support.project import QUICK

TRAIN = """
from seml_like import track
def train(seed, wd=0.0):
    (track.folder / "model.txt").write_text(f"model {seed}")
    return {"acc": 0.9 - wd + seed / 100}
"""
EVALUATE = """
from seml_like import track
def evaluate():
    return {"acc": track.parent.result["acc"]}
"""


@pytest.fixture
def add(desk):
    (desk.folder / "train.py").write_text(TRAIN)
    (desk.folder / "evaluate.py").write_text(EVALUATE)

    def add_sweep(function=None, follows=None, seml=None, **grid):
        sweep = desk.sweep({"function": function} if function else seml, **grid)
        del sweep["seml"]["executable"]
        if follows:
            sweep["seml"]["after"] = {"batch": follows, "each": True}
        return desk.runs.add(sweep)

    return add_sweep


def test_followers_of_parents_with_other_defaults_are_not_averaged(desk, add):
    add("train:train", seed=[0, 1])
    desk.edit("wd=0.0", "wd=0.50")
    add("train:train", seed=[2, 3])
    add("evaluate:evaluate", follows=[1, 2])
    desk.runs.start(local=True, workers=2)

    rows = desk.runs.rank("acc", over="seed", batch=3).rows
    assert [(row["parent.config.wd"], round(row["mean"], 3)) for row in rows] == [(0.0, 0.905), (0.5, 0.425)]
    table = desk.runs.results()
    assert list(table["parent.config.seed"][4:]) == [0, 1, 2, 3]
    assert list(table["program"]) == ["train:train"] * 4 + ["evaluate:evaluate"] * 4
    assert "2 versions of the code" in repr(desk.runs.rank("acc", batch=[1, 2]))


def test_a_follower_has_the_flags_of_its_parent_and_is_marked_when_that_runs_again(desk, add):
    add("train:train", seed=[0, 1])
    desk.runs.start(local=True)
    desk.collection.update_one({"_id": 2}, {"$set": {"outcome.after_signal": True}})
    add("evaluate:evaluate", follows=1)
    desk.runs.start(local=True)
    (row,) = desk.runs.rank("acc", over="seed", batch=2).rows
    assert (row["after_signal"], row["outdated_parent"], row["mixed_code"]) == ([4], [], False)
    assert "its parent had returned after the scheduler's signal" in repr(desk.runs.why(4))

    desk.edit("0.9 -", "0.80 -")
    desk.runs.rerun(ids=1, local=True)
    assert "outdated parent: 3" in " ".join(desk.runs.rank("acc", over="seed", batch=2, format="latex").warnings)
    assert list(desk.runs.results(batch=2)["outdated_parent"]) == [True, False]

    desk.runs.rerun(ids=3, local=True)
    (row,) = desk.runs.rank("acc", over="seed", batch=2).rows
    assert (row["outdated_parent"], row["mixed_code"]) == ([], True)


def test_a_follower_whose_parent_is_gone_keeps_its_result(desk, add):
    add("train:train", seed=[0])
    add("evaluate:evaluate", follows=1)
    desk.runs.start(local=True)
    desk.runs.delete(ids=1)
    with pytest.raises(SemlLikeError, match="parent of experiment 2 has been deleted"):
        desk.runs.rerun(ids=2, local=True)
    assert [(row["result.acc"], row["outdated_parent"]) for row in desk.runs.rank().rows] == [(0.9, False)]
    assert "rerun" not in repr(desk.runs.why(2))


def test_a_command_gets_its_parent_in_its_words(desk, add):
    add("train:train", seed=[7])
    script = 'echo "[\\"$(cat "$1")\\", $2, $3]" > "$SEML_LIKE_FOLDER/result.json"'
    words = ["sh", "-c", script, "sh", "${parent.folder}/model.txt", "${parent.config.seed}", "${parent.result.acc}"]
    add(seml={"command": words}, follows=1)
    add(seml={"command": ["echo", "${parent.checkpoint}"]}, follows=1)
    desk.runs.start(local=True)
    assert desk.results()[1] == ["model 7", 7, 0.97]
    assert "${parent.checkpoint}, but the parent has no such value" in repr(desk.runs.why(3))
    with pytest.raises(ConfigError, match="needs `after"):
        add(seml={"command": words})
    with pytest.raises(ConfigError, match="A parent has no 'model'"):
        add(seml={"command": ["echo", "${parent.model}"]}, follows=1)


def test_a_value_that_the_sweep_names_outlasts_a_new_default(desk, add):
    desk.edit("seed, wd=0.0):", "seed):\n    wd = 0.0")
    add("train:train", seed=[0])
    desk.edit("seed):\n    wd = 0.0", "seed, wd=0.0):")
    sweep = desk.sweep({"function": "train:train"}, seed=[0], wd=[0.0, 0.1])
    del sweep["seml"]["executable"]
    assert desk.runs.add(sweep, fill_defaults=True).ids == [2]
    desk.runs.start(ids=1, local=True)
    assert desk.results()[0] == {"acc": 0.9}
    desk.edit("wd=0.0", "wd=0.50")
    desk.runs.rerun(ids=1, local=True)
    assert (desk.document(1)["config"], desk.results()[0]) == ({"seed": 0, "wd": 0.0}, {"acc": 0.9})


def test_add_says_that_the_stored_experiments_keep_their_patterns(desk, add):
    seml = {"command": "echo loss=1", "metric_patterns": {"loss": "los=(.+)"}, "retry": {"error": {"times": 2}}}
    add(seml=seml, n=[1, 2])
    assert add(seml=seml, n=[1, 2]).warnings == []
    (warning,) = add(seml=seml | {"metric_patterns": {"loss": "loss=(.+)"}}, n=[1, 2]).warnings
    assert warning.startswith("Experiments 1-2 keep another seml.metric_patterns than")


def test_parents_keep_their_name_while_a_follower_elsewhere_is_in_flight(desk, add):
    add("train:train", seed=[0])
    desk.runs.start(local=True)
    later = Collection("later")
    after = {"collection": desk.runs.name, "batch": 1, "each": True}
    later.add({"seml": {"function": "evaluate:evaluate", "after": after}})
    later.start(local=True, workers=0)
    with pytest.raises(SemlLikeError, match="still needed by experiment 1 of later"):
        desk.runs.rename("other")


def test_a_follower_with_two_tasks_finds_its_parent_on_a_closed_network_and_in_a_retry(
    desk, add, slurm, write_settings
):
    write_settings(QUICK | {"JOBS_USE_DATABASE": False})
    add("train:train", seed=[7, 8])
    script = 'test -e "$SEML_LIKE_FOLDER/mended" || exit 3; cp "$1" "$SEML_LIKE_FOLDER/copy-$SLURM_PROCID"'
    sweep = desk.sweep({"command": ["sh", "-c", script, "sh", "${parent.folder}/model.txt"]}, {"ntasks": 2})
    del sweep["seml"]["executable"]
    sweep["seml"]["after"] = {"batch": 1, "each": True}
    desk.runs.add(sweep)
    desk.runs.start()
    desk.runs.cancel(ids=4)
    assert desk.runs.wait(interval=0.5, timeout=200).ids["FAILED"] == [3]
    (folder,) = desk.folder.glob("logs/experiments/*/3-*")
    (folder / "mended").touch()
    desk.runs.retry()
    status = desk.runs.wait(interval=0.5, timeout=200)
    assert (status.ids["COMPLETED"], status.ids["STAGED"]) == ([1, 2, 3], [4])
    assert [(folder / f"copy-{rank}").read_text() for rank in (0, 1)] == ["model 7"] * 2


def test_parents_and_followers_of_one_unedited_function_have_one_version_of_the_code(desk, add):
    add("train:train", seed=[0])
    add("train:train", follows=1, seed=[1])
    desk.runs.start(local=True)

    ranked = desk.runs.rank("acc")

    assert len(ranked.rows) == 2
    assert "versions of the code" not in repr(ranked)
