"""The verbs that add and edit experiments, and the record of a batch."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest

from seml_like.api.collection import Collection
from seml_like.model.change import Change
from seml_like.model.errors import ConfigError, DatabaseError
from seml_like.model.settings import Settings
from seml_like.operations.context import Context
from seml_like.operations.stage.add import stage
from seml_like.operations.stage.references import new_experiments
from seml_like.store.batches import delete_empty_batches, load_batch
from seml_like.store.edits import apply_edits
from seml_like.store.records import BATCHES

SCRIPT = """
from seml_like import Experiment
ex = Experiment()
ex.add_config(rate={rate})

@ex.automain
def main(n, rate): ...
"""


@pytest.fixture
def runs(database, tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    (tmp_path / "project" / "train.py").write_text(SCRIPT.format(rate=1))
    monkeypatch.chdir(tmp_path / "project")
    return Collection("runs")


@pytest.fixture
def sweep(bare_python):
    seml = {"executable": "train.py", "python": bare_python, "output_dir": "logs", "description": "n=${config.n}"}
    return lambda *options: {"seml": seml, "grid": {"n": {"type": "choice", "options": options}}}


def test_a_dict_is_added_from_any_thread_in_silence(runs, sweep, database, tmp_path, capfd):
    with pytest.raises(ConfigError, match=r"the sweep, at fixed\.rat: .*rate"):
        runs.add(sweep(1) | {"fixed": {"rat": 2}})
    with pytest.raises(ConfigError, match=r"the sweep: a config is over 1 MiB"):
        runs.add(sweep("x" * 2**20))
    assert database.list_collection_names() == []

    with ThreadPoolExecutor(1) as pool:
        added = pickle.loads(pickle.dumps(pool.submit(runs.add, sweep(1, 2)).result()))
    planned = runs.add(sweep(2, 3), dry_run=True)
    again = runs.add(sweep(2), force=True)

    assert (added.ids, added.batch_id, repr(added)) == ([1, 2], 1, "Added 2 experiments to runs as batch 1 (ids 1-2).")
    assert (planned.configs, planned.duplicates, planned.batch_id) == ([{"n": 3, "rate": 1}], 1, None)
    assert (again.ids, runs.detect_duplicates().groups) == ([3], [[2, 3]])
    assert database.runs.find_one()["seml"]["output_dir"] == str(tmp_path / "project" / "logs")
    assert runs.description_set("rate ${config.rate}", ids=1).ids == [1]
    assert runs.description_delete(batch=2).ids == [3]
    assert runs.description_list().descriptions == {1: "rate 1", 2: "n=2"}
    assert runs.download_sources(tmp_path / "copy").folders == {str(tmp_path / "copy"): [1, 2, 3]}
    assert capfd.readouterr() == ("", "")


def test_the_record_follows_its_batch_and_is_enough_to_stage_more(runs, sweep, database, tmp_path):
    runs.add(sweep(1))
    moved = (tmp_path / "project").rename(tmp_path / "moved")
    (moved / "train.py").write_text(SCRIPT.format(rate=2))
    assert runs.update_working_dir(moved).ids == [1]
    assert "rate: 1 -> 2" in repr(runs.reload_sources())

    batch = load_batch(database.runs, 1)
    more = new_experiments(batch, [{"n": 1, "rate": 2}, {"n": 5, "rate": 2}], [{"n": 1}, {"n": 5}])
    assert stage(Context.of(database.runs, Settings()), batch, more) == [3]

    first, later = database.runs.find(sort=[("_id", 1)])
    assert later["seml"] == first["seml"] | {"description": "n=5"}
    assert (later["seml"]["output_dir"], later.keys()) == (str(moved / "logs"), first.keys())
    assert [later[name] for name in ("batch_id", "slurm", "git")] == [1, first["slurm"], first["git"]]


def test_a_record_goes_with_its_last_experiment_and_a_batch_works_without_one(runs, sweep, database, tmp_path):
    assert runs.add(sweep(1), sweep(2)).ids == [1, 2]
    database.runs.delete_one({"_id": 1})
    delete_empty_batches(database.runs)
    assert database[BATCHES.name].distinct("batch_id") == [2]

    database[BATCHES.name].update_many({}, {"$inc": {"format": 1}})
    with pytest.raises(DatabaseError, match="newer"):
        load_batch(database.runs, 2)

    database[BATCHES.name].drop()
    assert (runs.reload_sources().ids, runs.update_working_dir(".").ids) == ([2], [2])
    assert load_batch(database.runs, 2) is None


def test_an_edit_that_another_writer_overtook_is_not_reported(database):
    database.runs.insert_many({"_id": number, "text": text} for number, text in enumerate(["old", "theirs", "old"]))
    changes = [Change({"_id": number, "text": "old"}, {"text": "new"}) for number in (0, 1)]
    assert apply_edits(database.runs, [*changes, Change({"_id": 2, "text": "old"}, unset=["text"])]) == [0, 2]
