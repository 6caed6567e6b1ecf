"""A journal or a document that is odd, huge or damaged harms no other, and keeps its result."""

import copy
import json
import os
import shutil
from datetime import datetime
from pathlib import Path

import bson
import pytest

from seml_like import get_metrics, get_results
from seml_like.journal.folder import RunFolder
from seml_like.model.experiment import Definition
from seml_like.model.repairs import repair
from seml_like.model.selection import EVERYTHING
from seml_like.operations.edit.working_dir import Moved, move_project
from seml_like.operations.inspect.overview import read_overview
from seml_like.operations.reconcile.look import look
from seml_like.runner.uplink import Uplink
from seml_like.store.ingest.history import trim_history
from seml_like.store.ingest.journals import catch_up, ingest_journals
from seml_like.store.ingest.one_journal import store_journals
from seml_like.store.run_folders import release_folder
from seml_like.views.problems import problem_text
from tests.operations.staging import context_of, stage, start_all


@pytest.fixture
def root(tmp_path):
    (tmp_path / "project").mkdir()
    (tmp_path / "project/train.py").touch()
    return tmp_path / "project"


@pytest.fixture
def collection(database, root):
    return stage(database.sweep, root, [1, 2])


@pytest.fixture
def world(collection):
    return start_all(collection)


@pytest.fixture
def context(collection, world):
    return context_of(collection, world)


@pytest.fixture
def folder(collection, world):
    return RunFolder(Path(collection.find_one(1)["folder"]))


def append(folder, *events, generation=0):
    """The run's own writer does not append, so these go with an ending of their own: see `finish`."""
    with folder.journal(1, generation).script_stream.open("a") as stream:
        stream.writelines(json.dumps({"time": 1.7e9} | event) + "\n" for event in events)


def finish(folder, generation=0):
    append(folder, {"event": "completed", "value": "kept"}, generation=generation)
    journal = folder.journal(1, generation)
    with journal.runner_stream.open("a") as stream:
        record = {"event": "exit", "time": 1.7e9, "exit_code": 0, "script_bytes": journal.script_bytes()}
        stream.write(json.dumps(record) + "\n")


def states(collection):
    return [document["status"] for document in collection.find(sort=[("_id", 1)])]


def results():
    return {document["_id"]: document["result"] for document in get_results("sweep")}


ODD = [None, "text", -1, 2**70, float("nan"), [1], {"\0": 1}, {"$a.b": "\ud800"}, "x" * 300_000]
EVENTS = {
    "started": {"command": "main", "experiment": {}, "host": {}, "meta": {}},
    "metric": {"name": "loss", "step": 1, "value": 1.0},
    "progress": {"step": 1, "total": 2},
    "info": {"value": {}},
    "artifact": {"name": "a", "file": "runner.jsonl", "content_type": None, "metadata": None},
    "resource": {"path": "data", "md5": "0"},
    "checkpoint": {"step": 1},
    "note": {"text": "hello"},
    "failed": {"error": "E", "trace": [], "stats": {}},
    "rescheduled": {"config_update": {}},
}


@pytest.mark.parametrize("kind", EVENTS)
def test_no_odd_field_of_an_event_costs_the_result(collection, world, folder, kind):
    sound = {"event": kind, **EVENTS[kind]}
    append(folder, {"event": kind}, *(sound | {name: odd} for name in (*sound, "time") for odd in ODD))
    finish(folder)
    world.runs[1].finish()

    unread = ingest_journals(collection)

    assert unread.ids == set()
    assert [problem_text(problem).startswith("In the journal of experiment 1,") for problem in unread.problems] == [
        True
    ]
    assert results() == {1: "kept", 2: world.runs[1].token}
    assert "no more than the outcome" not in repr(collection.find_one(1)["attempts"])


def test_an_info_that_is_a_list_stays_one_beside_metrics(collection, folder):
    append(folder, {"event": "info", "value": [0.9, 0.95]})
    ingest_journals(collection)
    append(folder, {"event": "metric", "name": "later", "step": 0, "value": 1})
    finish(folder)

    assert catch_up(collection) == []
    assert collection.find_one(1)["info"] == [0.9, 0.95]


def test_lists_stop_growing(collection, folder):
    append(folder, *[{"event": "resource", "path": "same", "md5": "0"}] * 5000)
    append(folder, *({"event": "resource", "path": f"{n:01000}", "md5": "0"} for n in range(3000)))
    append(folder, *({"event": "metric", "name": f"{n:0900}", "step": 0, "value": 1} for n in range(1500)))
    append(folder, *({"event": "note", "text": f"{n}" * 10_000} for n in range(100)))
    finish(folder)

    assert catch_up(collection) == []

    document = collection.find_one(1)
    assert document["resources"].count(["same", "0"]) == 1
    assert len(bson.encode(document)) < 1.3 * 2**20
    assert len(collection.database["sweep.metrics"].distinct("name", {"run_id": 1})) == 1501


def test_a_document_with_no_room_still_gets_its_result(collection, folder):
    ingest_journals(collection)
    collection.update_one({"_id": 1}, {"$set": {"another_tool": "x" * (2**24 - 20_000)}})
    append(folder, {"event": "info", "value": {"text": "y" * 100_000}})
    finish(folder)

    assert "experiment 1" in problem_text(ingest_journals(collection).problems[0])
    assert results() == {1: "kept"}


def test_a_large_info_replaces_the_one_before(collection, folder):
    for version in range(3):
        append(folder, {"event": "info", "value": {"too large for BSON": 2**70 + version}})
        ingest_journals(collection)

    assert collection.database["fs.files"].count_documents({}) == 1
    assert get_results("sweep", ["info"], states=[])[0]["info"]["too large for BSON"] == 2**70 + 2


def test_earlier_attempts_give_up_what_is_repeated_and_then_what_is_bulky(collection):
    def attempt(code):
        return {"code": code, "source_files": ["x" * 900_000], "series": [], "outcome": {"cause": "error"}}

    collection.update_one({"_id": 1}, {"$set": {"attempts": list(map(attempt, "abccdd"))}})

    trim_history(collection, 1, 6)

    attempts = collection.find_one(1)["attempts"]
    assert ["source_files" in one for one in attempts] == [False, True, False, True, False, True]
    assert ["series" in one for one in attempts] == [False] * 5 + [True]
    assert all(one["outcome"] == {"cause": "error"} for one in attempts)


def paths_in(value, prefix=""):
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
        yield f"{prefix}{key}"
        if isinstance(inner, dict | list):
            yield from paths_in(inner, f"{prefix}{key}.")


def test_whichever_field_is_damaged_the_result_arrives_and_the_neighbour_is_untouched(
    collection, context, folder, root
):
    ingest_journals(collection)
    sound = collection.find_one(1)
    finish(folder)
    spare = shutil.copytree(folder.journal(1, 0).path, root / "spare")
    lost = []
    fields = [path for path in paths_in(sound) if path != "_id" and "options." not in path]
    for number, path in enumerate(fields):
        for damage in ({"$unset": {path: ""}}, {"$set": {path: [None, 1.5, ["x"], {"a": 1}][number % 4]}}):
            collection.replace_one({"_id": 1}, sound)
            shutil.copytree(spare, folder.journal(1, 0).path, dirs_exist_ok=True)
            collection.update_one({"_id": 1}, damage)

            read_overview(context, EVERYTHING, look(context))

            if states(collection) != ["COMPLETED", "RUNNING"] or collection.find_one(1)["result"] != "kept":
                lost.append(damage)
    assert lost == []


def test_a_repair_is_complete_and_leaves_a_sound_document_alone(collection, world):
    ingest_journals(collection)
    sound = collection.find_one(1)
    assert repair(sound, whole=True).flaws == {}
    for name in sound.keys() - {"_id"}:
        for odd in (None, "text", 7, [None, {}], {"a": 1}, datetime(2020, 1, 1)):
            repaired = repair(copy.deepcopy(sound) | {name: odd}, whole=True).document
            assert repair(repaired, whole=True).flaws == {}, (name, odd)


def test_whatever_is_repaired_can_be_read_as_types(collection, folder):
    finish(folder)
    ingest_journals(collection)
    sound = collection.find_one(1)
    for path in set(paths_in(sound)) - {"_id"}:
        for odd in (None, "text", 7, [None, {}], {"a": 1}):
            parent = damaged = copy.deepcopy(sound)
            *outer, name = (int(key) if key.isdigit() else key for key in path.split("."))
            for key in outer:
                parent = parent[key]
            parent[name] = odd

            attempt = Definition.read(repair(damaged).document).experiment.last_attempt

            assert attempt.array.task_of(attempt.position) >= 0, (path, odd)


def test_the_result_corrects_a_death_that_seml_recorded(collection, world):
    ingest_journals(collection)
    world.runs[0].finish()
    collection.update_one({"_id": 1}, {"$set": {"status": "KILLED"}})

    assert "experiment 1 was damaged" in problem_text(catch_up(collection)[0])
    assert states(collection) == ["COMPLETED", "RUNNING"]


def test_zeros_in_place_of_the_result_decide_nothing(collection, world, context, folder):
    world.runs[0].finish()
    stream = folder.journal(1, 0).script_stream
    whole = stream.read_bytes()
    stream.write_bytes(whole[:-30] + bytes(30))

    assert "shows zeros" in problem_text(look(context).warnings[0])
    assert states(collection) == ["RUNNING", "RUNNING"]
    stream.write_bytes(whole)
    assert results() == {1: world.runs[0].token}


def test_zeros_in_the_file_of_a_large_result_are_not_stored(collection, folder):
    file = folder.journal(1, 0).path / "result-1.json"
    file.write_bytes(b'"' + bytes(2**22) + b'"')
    append(folder, {"event": "completed", "file": file.name})
    assert ingest_journals(collection).ids == {1}

    file.write_text(json.dumps("x" * 2**22))
    ingest_journals(collection)

    assert len(get_results("sweep", states=[])[0]["result"]) == 2**22


def test_zeros_that_a_crash_left_are_skipped_in_the_end(collection, folder):
    stream = folder.journal(1, 0).script_stream
    with stream.open("ab") as file:
        file.write(bytes(100))
    finish(folder)
    assert ingest_journals(collection).ids == {1}

    os.utime(stream, (0, 0))

    assert results() == {1: "kept"}


def test_a_moved_project_gets_no_verdict_and_its_journals_are_followed(collection, world, context, root):
    for run in world.runs:
        run.finish()
    for task in world.tasks:
        world.end(task)
    moved = root.rename(root.with_name("moved"))

    for _ in range(3):
        assert "cannot be seen from here, so experiments 1-2" in problem_text(look(context).warnings[0])
    assert states(collection) == ["PENDING", "PENDING"]

    assert move_project(context, EVERYTHING, str(moved)) == Moved([1, 2], [], [])
    assert results() == {1: world.runs[0].token, 2: world.runs[1].token}


@pytest.mark.parametrize("reaches_database", [True, False])
def test_a_runner_delivers_the_result_of_a_purged_folder(collection, world, folder, root, reaches_database):
    journal = folder.journal(1, 0)
    with (
        Uplink(lambda: collection if reaches_database else None, 60) as uplink,
        journal.script_stream.open("a") as script,
        journal.runner_stream.open("a") as runner,
    ):
        uplink.report(folder, 1, 0)
        shutil.rmtree(root if reaches_database else root / ".seml-like")
        print(json.dumps({"event": "completed", "time": 1.7e9, "value": "kept"}), file=script, flush=True)
        print(json.dumps({"event": "exit", "time": 1.7e9, "exit_code": 0, "script_bytes": 0}), file=runner, flush=True)
        uplink.report(folder, 1, 0, ended=True)

    assert results() == {1: "kept"}


def test_a_folder_that_no_document_names_goes_once_its_journals_have_aged(collection, world, folder, monkeypatch):
    monkeypatch.setattr("seml_like.store.ingest.one_journal.KEEP_SECONDS", float("inf"))
    for one in (1, 2):
        folder.claims(one).revoke()
    collection.delete_many({})
    release_folder(collection, folder)
    ingest_journals(collection)
    assert folder.path.exists()

    monkeypatch.setattr("seml_like.store.ingest.one_journal.KEEP_SECONDS", float("-inf"))
    ingest_journals(collection)

    assert not folder.path.exists()
    assert collection.database["seml_like.leftovers"].count_documents({}) == 0


def test_the_folder_of_failures_goes_after_a_week(collection, world, folder):
    for run in world.runs:
        run.fail()
    store_journals(collection, folder, 1, 0)
    store_journals(collection, folder, 2, 0)
    collection.update_one({"_id": 1}, {"$set": {"stop_time": datetime(2020, 1, 1)}})
    collection.update_one({"_id": 2}, {"$currentDate": {"stop_time": True}})
    ingest_journals(collection)
    assert folder.path.exists()

    collection.update_many({}, {"$set": {"stop_time": datetime(2020, 1, 1)}})
    ingest_journals(collection)

    assert not folder.path.exists()
    assert collection.distinct("folder") == []


def test_a_retry_stores_200_metrics_with_a_few_queries(collection, world, folder):
    def log(steps, value, generation):
        points = ({"name": f"m{name}", "step": step, "value": value} for step in steps for name in range(200))
        append(folder, *({"event": "metric", **point} for point in points), generation=generation)

    log(range(5), "first", 0)
    ingest_journals(collection)
    world.runs[0].vanish()
    world.begin(world.tasks[0])
    log(range(3, 7), "second", 1)
    finish(folder, 1)
    database = collection.database
    database.command("profile", 2)
    ingest_journals(collection)
    database.command("profile", 0)

    assert database["system.profile"].count_documents({"ns": f"{database.name}.sweep.metrics", "op": "query"}) < 10
    series = get_metrics("sweep").query("name == 'm199'")
    assert list(series["value"]) == ["first"] * 3 + ["second"] * 4


def test_status_names_results_that_came_after_the_schedulers_signal(collection, world, context):
    for run in world.runs:
        run.finish()
    ingest_journals(collection)
    collection.update_one({"_id": 2}, {"$set": {"outcome.after_signal": True}})

    assert read_overview(context, EVERYTHING, look(context)).after_signal == [2]


def test_a_result_outlives_a_cancel_that_could_not_see_it(collection, world):
    world.runs[0].finish()
    interrupted = {"status": "INTERRUPTED", "attempts.0.state": "INTERRUPTED", "stop_time": datetime(2020, 1, 1)}
    collection.update_one({"_id": 1}, {"$set": interrupted | {"outcome": {"cause": "cancelled", "detail": ""}}})

    ingest_journals(collection)

    assert results() == {1: world.runs[0].token}
