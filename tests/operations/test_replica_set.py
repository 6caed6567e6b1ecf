"""A real primary, secondary and arbiter, whose own default is to answer before the secondary has a write."""

from contextlib import ExitStack
from pathlib import Path

import pymongo
import pytest
from pymongo.errors import WTimeoutError

from seml_like.journal.folder import RunFolder
from seml_like.store.connection.address import Address
from seml_like.store.connection.client import open_client
from seml_like.store.ingest.journals import ingest_journals
from seml_like.views.problems import problem_text
from tests.operations.staging import stage, start_all
from tests.support import running
from tests.support.mongo_lab import MongoLab
from tests.support.waiting import wait_for


@pytest.fixture
def members():
    with ExitStack() as stack:
        labs = [stack.enter_context(running(MongoLab("--replSet=set", "--oplogSize=16"))) for _ in range(3)]
        roles = [{}, {}, {"arbiterOnly": True}]
        listed = [{"_id": n, "host": f"127.0.0.1:{lab.port}", **roles[n]} for n, lab in enumerate(labs)]
        settings = {"electionTimeoutMillis": 4000, "heartbeatIntervalMillis": 500, "catchUpTimeoutMillis": 0}
        admins = [stack.enter_context(pymongo.MongoClient(lab.uri, directConnection=True)).admin for lab in labs]
        admins[0].command("replSetInitiate", {"_id": "set", "members": listed, "settings": settings})
        wait_for(lambda: admins[0].command("hello")["isWritablePrimary"] and admins[1].command("hello")["secondary"])
        yield labs, admins[1]


def test_a_result_that_only_the_primary_had_survives_its_death(members, tmp_path, monkeypatch):
    (primary, secondary, _), lagging = members
    uri = f"mongodb://127.0.0.1:{primary.port},127.0.0.1:{secondary.port}/test?replicaSet=set"
    with ExitStack() as stack:
        usual, impatient, hasty = (
            stack.enter_context(open_client(Address.from_uri(uri + options, "the test"))).test.sweep
            for options in ("", "&wTimeoutMS=300", "&w=1")
        )
        world = start_all(stage(usual, tmp_path, [1]))
        journal = RunFolder(Path(usual.find_one()["folder"])).journal(1, 0)
        world.runs[0].finish()
        stopped = lagging.command("configureFailPoint", "stopReplProducer", mode="alwaysOn")
        entered = {"timesEntered": stopped["count"] + 1, "maxTimeMS": 60_000}
        lagging.command("waitForFailPoint", "stopReplProducer", **entered)

        with pytest.raises(WTimeoutError):
            impatient.update_one({"_id": 1}, {"$set": {"as": "the intent of a start would be"}})
        with monkeypatch.context() as patch:
            patch.setattr("seml_like.store.run_folders.MAJORITY_WAIT_MS", 300)
            assert "No majority" in problem_text(ingest_journals(hasty).problems[0])
        assert hasty.find_one()["status"] == "COMPLETED"
        assert journal.path.exists()

        primary.stop(kill=True)
        lagging.command("configureFailPoint", "stopReplProducer", mode="off")
        wait_for(lambda: lagging.command("hello")["isWritablePrimary"])
        assert lagging.client.test.sweep.find_one()["status"] == "PENDING"
        usual = stack.enter_context(open_client(Address.from_uri(uri, "the test"))).test.sweep
        primary.start()  # as a secondary, which rolls back; a majority needs it
        wait_for(lambda: not ingest_journals(usual).problems, timeout=120)

        assert usual.find_one()["result"] == world.runs[0].token
        assert not journal.path.exists()
