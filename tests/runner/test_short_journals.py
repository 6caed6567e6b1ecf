"""The journals of short experiments are stored together, and a short job may leave its own to another."""

import pytest

from seml_like.journal.folder import RunFolder
from seml_like.journal.stream import StreamWriter
from seml_like.operations.launch import workers
from seml_like.runner import handover
from seml_like.runner.handover import Handover
from seml_like.runner.uplink import Uplink
from seml_like.store.ingest import many_journals
from tests.programs.conftest import place  # noqa: F401
from tests.support.waiting import wait_for


@pytest.fixture
def stored_together(place, monkeypatch):  # noqa: F811
    """Runs six commands, of which the first fails. Returns the ids whose journals went in one go."""
    removed, store = set(), many_journals.store_together
    monkeypatch.setattr(workers, "Uplink", lambda _, interval: Uplink(lambda: None, interval))
    monkeypatch.setattr(many_journals, "store_together", lambda *given: removed.update(store(*given)) or removed)

    def run():
        command = ["sh", "-c", "echo loss=${config.x}; test ${config.x} != 0"]
        seml = {"command": command, "arguments": "none", "metric_patterns": {"loss": "loss=(.+)"}}
        place.add(seml, grid={"x": {"type": "range", "min": 0, "max": 6, "step": 1}})
        place.runs.start(local=True, workers=2)
        return removed

    return run


def test_each_journal_keeps_its_own_outcome(place, stored_together):  # noqa: F811
    assert stored_together() == {1, 2, 3, 4, 5, 6}
    documents = [place.document(number) for number in range(1, 7)]
    assert [each["status"] for each in documents] == ["FAILED", *["COMPLETED"] * 5]
    assert [each["result"] for each in documents[1:]] == [{"loss": x} for x in range(1, 6)]
    assert not list(place.root.glob("logs/.seml-like/runs/*/journals/*"))


def test_a_delete_between_the_read_and_the_write_wins(place, stored_together, monkeypatch):  # noqa: F811
    write = many_journals.apply_all

    def delete_first(collection, changes):
        monkeypatch.setattr(many_journals, "apply_all", write)
        collection.delete_one({"_id": 3})
        return write(collection, changes)

    monkeypatch.setattr(many_journals, "apply_all", delete_first)
    assert stored_together() == {1, 2, 4, 5, 6}
    assert sorted(place.database["runs.metrics"].distinct("run_id")) == [1, 2, 4, 5, 6]


@pytest.fixture
def folder(tmp_path):
    folder = RunFolder.of_launch(str(tmp_path), "launch")
    folder.create()
    return folder


def write(folder, number, event, **fields):
    journal = folder.journal(number, 0)
    journal.path.mkdir(exist_ok=True)
    stream = StreamWriter(journal.runner_stream, joins=True)
    stream.write(event, **fields)
    stream.close()


def connects(folder, number):
    """Whether a short job that has just ended opens the database."""
    opened = []
    write(folder, number, "exit")
    uplink = Uplink(lambda: opened.append(True), 60, Handover(folder, longest_silence=90))
    with uplink:
        uplink.report(folder, number, 0, ended=True)
    uplink._thread.join()
    return bool(opened)


def test_the_last_short_job_takes_the_journals_of_the_others(folder):
    for number in (1, 2, 3):
        write(folder, number, "claimed")
    assert [connects(folder, number) for number in (3, 1, 2)] == [False, False, True]
    assert sorted(number for _, number, _ in Handover(folder, 90).take()) == [1, 2, 3]
    assert Handover(folder, 90).take() == []


def test_nothing_is_left_to_a_silent_job_or_on_a_large_heap(folder, monkeypatch):
    write(folder, 1, "claimed", time=1)
    assert connects(folder, 2)
    write(folder, 1, "beat")
    monkeypatch.setattr(handover, "_MOST_WAITING", 2)
    assert [connects(folder, number) for number in (3, 4)] == [False, True]


def test_a_young_attempt_is_stored_only_in_a_round_in_which_none_has_ended(folder, monkeypatch):
    stored = []
    monkeypatch.setattr(
        "seml_like.store.ingest.one_journal.store_journals", lambda _, home, one, run: stored.append(one)
    )
    monkeypatch.setattr("seml_like.store.run_folders.release_folder", lambda *_: None)
    monkeypatch.setattr("seml_like.runner.uplink._YOUNG_SECONDS", 3600)
    uplink = Uplink(object, 3600)
    write(folder, 1, "claimed")
    uplink.report(folder, 1, 0)
    uplink.report(folder, 2, 0, ended=True)
    with uplink:
        wait_for(lambda: 1 in stored)
        uplink.report(folder, 1, 0, ended=True)
    assert stored[:2] == [2, 1]
