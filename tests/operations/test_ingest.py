"""Storing journals: at once from several places, in pieces, and late."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from seml_like import get_metrics
from seml_like.journal.folder import RunFolder
from seml_like.store.ingest.journals import ingest_journals
from seml_like.views.problems import problem_text
from tests.operations.staging import stage, start_all


@pytest.fixture
def collection(database, tmp_path):
    return stage(database.sweep, tmp_path, [1])


@pytest.fixture
def world(collection):
    return start_all(collection)


def test_racing_readers_store_each_point_of_a_long_series_once(collection, world):
    for step in range(1, 110_000):
        world.runs[0].log(step)
    world.runs[0].finish()

    with ThreadPoolExecutor(2) as pool:
        assert [unread.problems for unread in pool.map(ingest_journals, [collection] * 2)] == [[], []]

    assert list(get_metrics("sweep")["step"]) == list(range(110_000))
    assert [part["count"] <= 100_000 for part in collection.database["sweep.metrics"].find()] == [True, True]


def kill_after_step_5_and_resume(collection, world, first_step):
    for step in range(1, 6):
        world.runs[0].log(step)
    ingest_journals(collection)
    world.runs[0].vanish()
    world.begin(world.tasks[0], first_step=first_step)
    return world.runs


def test_a_resumed_attempt_replaces_the_steps_that_it_repeats(collection, world):
    first, second = kill_after_step_5_and_resume(collection, world, first_step=3)
    second.log(4)
    second.finish()

    metrics = get_metrics("sweep")

    assert list(metrics["step"]) == [0, 1, 2, 3, 4]
    assert list(metrics["value"]) == [first.token] * 3 + [second.token] * 2


@pytest.mark.parametrize("stored_between", [False, True])
@pytest.mark.parametrize(("then", "kept"), [([3, 4], [1, 2]), ([1, 2], []), ([], [1, 2, 3, 4, 5])])
def test_a_baseline_that_every_start_logs_wipes_nothing(collection, world, then, kept, stored_between):
    first, second = kill_after_step_5_and_resume(collection, world, first_step=0)
    if stored_between:
        ingest_journals(collection)
    for step in then:
        second.log(step)
    second.finish()

    metrics = get_metrics("sweep")

    assert list(metrics["step"]) == [0, *kept, *then]
    assert list(metrics["value"]) == [second.token, *[first.token] * len(kept), *[second.token] * len(then)]


def test_an_exit_record_waits_for_a_result_that_shows_late(collection, world):
    world.runs[0].finish()
    stream = world.runs[0].journal.script_stream
    whole = stream.read_bytes()
    stream.write_bytes(whole[:-20])

    ingest_journals(collection)
    assert collection.find_one()["status"] == "RUNNING"
    stream.write_bytes(whole)
    ingest_journals(collection)

    assert collection.find_one()["result"] == world.runs[0].token
    assert not stream.exists()


def test_a_journal_from_a_newer_release_is_kept_and_named(collection, world):
    stream = world.runs[0].journal.runner_stream
    stream.write_text(stream.read_text().replace('"format":1', '"format":2'))

    unread = ingest_journals(collection)

    assert unread.ids == {1}
    assert "upgrade" in problem_text(unread.problems[0])
    assert RunFolder(Path(collection.find_one()["folder"])).journals() == {1: [0]}
