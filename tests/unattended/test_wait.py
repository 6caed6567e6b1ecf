"""`Collection.wait` and `Collection.retry`, and how a step joins a round."""

import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pytest

from seml_like import Collection, SemlLikeError
from seml_like.api.answers import IncompleteError
from seml_like.model.errors import UsageError
from seml_like.model.selection import EVERYTHING
from seml_like.operations.context import Context
from seml_like.operations.watch import round as rounds
from seml_like.operations.watch.step import ExperimentEvent, Report
from seml_like.settings.load import load_settings
from tests.support.project import COLLECTION
from tests.unattended.tools import add_trainers, causes, requests, scancel


def test_a_sweep_is_seen_through_from_a_thread_and_nothing_is_printed(project, slurm, capfd):
    project.add(2, seml={"retry": {"cancelled": 1}}, partition="closed")
    runs = Collection(COLLECTION)
    runs.start()
    scancel(project, slurm, 1)
    runs.cancel(ids=2)
    slurm.run("scontrol", "update", "PartitionName=closed", "State=UP")
    capfd.readouterr()

    with ThreadPoolExecutor() as pool:
        status = pool.submit(runs.wait, interval=0.3, timeout=120).result()

    assert capfd.readouterr() == ("", "")
    assert (status.ended, status.incomplete) == (True, [2])
    assert (status.counts["COMPLETED"], status.counts["FAILED"], causes(project)) == (1, 0, ["cancelled", None])
    assert "1 COMPLETED, 1 INTERRUPTED" in repr(pickle.loads(pickle.dumps(status)))


def test_a_timeout_and_an_interrupt_leave_the_jobs_alone(project, slurm, monkeypatch):
    def interrupt(seconds):
        raise KeyboardInterrupt

    project.add(1, partition="closed")
    runs = Collection(COLLECTION)
    runs.start()

    with pytest.raises(TimeoutError, match="Their jobs go on"):
        runs.wait(interval=1000, timeout=0.5)
    with monkeypatch.context() as patch:
        patch.setattr("seml_like.operations.watch.loop.time", type("Clock", (), {"sleep": interrupt, "monotonic": int}))
        with pytest.raises(KeyboardInterrupt):
            runs.wait(give_up_after=1, cancel_on_give_up=True)

    status = runs.wait(once=True)
    assert (status.ended, status.counts["PENDING"], status.incomplete) == (False, 1, [])
    assert slurm.run("squeue", "-h", "-r", "-o", "%i") == project.task()


def test_a_round_that_retries_asks_the_queue_no_more_than_a_look_does(project, slurm, stand_ins):
    project.add(2, seml={"retry": {"cancelled": 1}}, partition="closed")
    runs = Collection(COLLECTION)
    runs.start(ids=1)
    runs.start(ids=2)
    scancel(project, slurm, 1)
    project.collection.update_one({"_id": 1}, {"$unset": {"recheck_until": ""}})
    stand_ins.watch("squeue")
    project.look()
    for_a_look = len(stand_ins.calls("squeue"))

    runs.wait(once=True, states=["KILLED"])

    assert len(stand_ins.calls("squeue")) == 2 * for_a_look
    assert (project.document()["status"], causes(project)) == ("PENDING", ["cancelled", None])


def test_a_new_step_can_keep_the_watch_going_and_report_trouble_and_events(project, monkeypatch):
    @dataclass(frozen=True)
    class Pruned(ExperimentEvent):
        lasts = True

    project.add(1)
    reports = iter([Report([Pruned(1)], work_is_due=True, trouble=["down"]), *[Report([Pruned(1)])] * 2])
    monkeypatch.setattr(rounds, "STEPS", (*rounds.STEPS, lambda snapshot, earlier: next(reports)))
    watcher, context = rounds.Watcher(EVERYTHING, str), Context.of(project.collection, load_settings())

    first, second = watcher.round(context), watcher.round(context)

    assert (first.ended, first.report.trouble, first.news) == (False, ["down"], [Pruned(1)])
    assert (second.ended, second.report.trouble, second.news) == (True, [], [])


def test_retry_tells_what_it_did_and_what_it_left(project, slurm, stand_ins):
    project.add(2, partition="closed")
    runs = Collection(COLLECTION)
    runs.start()
    runs.cancel(ids=2)
    assert "add -s INTERRUPTED" in repr(runs.retry())
    scancel(project, slurm, 1)
    stand_ins.reply("squeue", stderr="slurm_load_jobs error: Socket timed out on send/recv operation")
    with pytest.raises(IncompleteError, match="Experiment 1 not retried: the scheduler cannot be asked") as raised:
        runs.retry()
    assert (raised.value.result.ids, raised.value.result.not_retried) == ([], [1])
    stand_ins.remove("squeue")

    retried = runs.retry(cause="cancelled", set={"mem": "2G"})

    assert (retried.ids, retried.jobs) == ([1], [project.task().partition("_")[0]])
    assert requests(project, "mem") == ["500M", "2G"]
    printed = json.loads(project.run("retry", "-id", "2", "--json").stdout)
    assert (printed["ids"], printed["not_retried"]) == ([2], [])


def test_a_local_retry_works_from_a_thread(project):
    add_trainers(project, "raise go")
    runs = Collection(COLLECTION)
    runs.start(local=True)

    with ThreadPoolExecutor() as pool:
        retried = pool.submit(runs.retry, local=True).result()

    assert (retried.ids, causes(project)) == ([1], ["error", None])


@pytest.mark.parametrize(
    ("verb", "options", "complaint"),
    [
        ("wait", {"interval": 0}, "interval is 0"),
        ("wait", {"timeout": "1h"}, "timeout is '1h'"),
        ("wait", {"timeout": float("nan")}, "timeout is nan"),
        ("wait", {"cancel_on_give_up": True}, "add --give-up-after .give_up_after="),
        ("wait", {"once": True, "give_up_after": 5}, "drop --give-up-after .give_up_after="),
        ("retry", {"cause": "out_of_memroy"}, "Did you mean 'out_of_memory'"),
        ("retry", {"cause": 3}, "cause is 3; give text"),
        ("retry", {"workers": 2}, "local=True in Python"),
        ("retry", {"local": True, "workers": 0}, "workers is 0"),
        ("retry", {"local": True, "set": {"mem": "1G"}}, "drop one"),
    ],
)
def test_bad_options_are_refused_before_the_database_is_opened(verb, options, complaint):
    with pytest.raises(UsageError, match=complaint):
        getattr(Collection(COLLECTION), verb)(**options)


def test_a_missing_collection_is_no_outage_to_wait_out(project):
    with pytest.raises(SemlLikeError, match="nothing-here"):
        Collection("nothing-here").wait(timeout=0)
