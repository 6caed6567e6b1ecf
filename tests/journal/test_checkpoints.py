import json
import os
import shutil

import numpy as np
import pytest

from seml_like.journal import checkpoints
from seml_like.journal.checkpoints import CheckpointError, CheckpointStore


class Store(CheckpointStore):
    def __init__(self, directory, kept=3):
        self.is_owner = True
        self.reports = []
        super().__init__(directory, kept, lambda: self.is_owner, self.reports.append)

    def save(self, step):
        with self.writing(step) as draft:
            draft.path.write_text(f"state {step}")
            draft.extra["step"] = step


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "checkpoints")


def test_the_last_saved_are_kept_whatever_their_steps(store):
    assert store.latest() is None
    for step in (10, 20, 30, 30, 5):
        store.save(step)
    latest = store.latest()
    assert (latest.step, latest.path.read_text(), latest.extra) == (5, "state 5", {"step": 5})
    assert sorted(os.listdir(store.directory)) == ["000003-step-30", "000004-step-30", "000005-step-5"]


def test_folders_and_added_suffixes_come_back(store):
    with store.writing(1) as draft:
        (draft.path / "shards").mkdir(parents=True)
        (draft.path / "shards" / "0").write_text("zero")
    assert (store.latest().path / "shards" / "0").read_text() == "zero"
    with store.writing(2) as draft:
        np.save(draft.path, [1, 2])
    assert np.load(store.latest().path).tolist() == [1, 2]


def test_a_failed_or_empty_save_leaves_nothing(store):
    def fail_halfway():
        with store.writing(2) as draft:
            draft.path.write_text("half")
            raise KeyboardInterrupt

    store.save(1)
    with pytest.raises(KeyboardInterrupt):
        fail_halfway()
    with pytest.raises(CheckpointError, match="Nothing was written"), store.writing(2):
        pass
    assert os.listdir(store.directory) == ["000001-step-1"]


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda folder: (folder / "data/state").write_text("state 3"), "state does not match its checksum"),
        (lambda folder: shutil.rmtree(folder / "data"), "state is missing"),
        (lambda folder: (folder / "manifest.json").unlink(), "manifest is missing"),
        (lambda folder: (folder / "manifest.json").write_bytes(b"\0\xff"), "manifest cannot be read"),
        (lambda folder: (folder / "manifest.json").write_text("{}"), "manifest does not match"),
    ],
)
def test_a_damaged_one_is_set_aside_with_a_note(store, damage, words):
    store.save(1)
    store.save(2)
    damage(store.directory / "000002-step-2")
    assert (store.latest().step, store.latest().step) == (1, 1)
    [report] = store.reports
    [note] = store.directory.glob("damaged/*.txt")
    assert (words in report, note.read_text(), note.with_suffix("").is_dir()) == (True, report + "\n", True)


def test_a_file_system_error_is_not_damage(store, monkeypatch):
    def stale(path):
        raise OSError(116, "Stale file handle")

    store.save(1)
    monkeypatch.setattr(checkpoints, "_checksum", stale)
    with pytest.raises(OSError, match="Stale"):
        store.latest()
    assert os.listdir(store.directory) == ["000001-step-1"]


def test_a_newer_format_is_refused_and_left_alone(store, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(checkpoints, "FORMAT", 2)
        store.save(1)
    with pytest.raises(CheckpointError, match="newer seml-like"):
        store.latest()
    assert json.loads((store.directory / "000001-step-1/manifest.json").read_text())["format"] == 2


def test_an_attempt_superseded_in_mid_save_changes_nothing(store):
    def save_while_superseded():
        with store.writing(2) as draft:
            draft.path.write_text("late")
            store.is_owner = False

    store.save(1)
    (store.directory / "000001-step-1/data/state").write_text("damaged")
    with pytest.raises(CheckpointError, match="no longer owns"):
        save_while_superseded()
    assert store.latest() is None
    assert os.listdir(store.directory) == ["000001-step-1"]


def test_the_next_attempt_fences_off_one_that_has_not_noticed(store):
    def save_past_the_next_attempts_start():
        with store.writing(2) as draft:
            draft.path.write_text("late")
            assert Store(store.directory).latest().step == 1

    store.save(1)
    with pytest.raises(CheckpointError):
        save_past_the_next_attempts_start()
    assert os.listdir(store.directory) == ["000001-step-1"]


def test_everything_is_synced_before_it_is_committed(store, monkeypatch):
    synced = []
    monkeypatch.setattr(checkpoints, "_sync", lambda path: synced.append((path.name, bool(store._saved()))))
    store.save(1)
    assert {("state", False), ("data", False), ("manifest.json", False)} < set(synced)
    assert synced[-1] == ("checkpoints", True)
