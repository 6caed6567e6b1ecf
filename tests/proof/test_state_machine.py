"""Interleaves submissions, deaths, requeues, lies, outages and user commands over the real operations.

The documents are in a real MongoDB and the claims and journals on a real disk; only the scheduler and the clock are
modelled. `python -m tests.proof.mutants` breaks one rule after another and checks that this notices.
"""

import os
import sys
import tempfile
from contextlib import ExitStack
from unittest.mock import patch

import pytest
from hypothesis import Phase as Stage
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from seml_like.model.options import resolve_alternative
from seml_like.model.outcome import EndedBy, ExitRecord
from seml_like.model.settings import Liveness, Settings
from seml_like.model.states import IN_FLIGHT, Cause
from seml_like.operations import clearing
from seml_like.operations.cancel import cancel
from seml_like.operations.look import look
from seml_like.operations.submit import submit
from seml_like.schedulers.registry import get_witness
from seml_like.store.ingest import catch_up
from tests.proof.world import RUNNING, WAITING, World

BEAT, GRACE = 30, 300
SETTINGS = Settings(liveness=Liveness(BEAT, GRACE), jobs_use_database=False)
IDS = (1, 2)
DEAD = ("KILLED", "FAILED")
EXAMPLES = int(os.environ.get("PROOF_EXAMPLES", "40"))

answers = st.sampled_from(["accepted", "accepted", "refused", "unanswered", "delayed", "dropped"])
queue_modes = st.sampled_from(["true", "true", "empty", "empty", "fails"])
accounting_modes = st.sampled_from(["true", "fails", "disabled", "stale"])
picks = st.integers(0, 3)
causes = st.sampled_from([Cause.TIME_LIMIT, Cause.PREEMPTED, Cause.NODE_FAILURE, Cause.CANCELLED, Cause.OUT_OF_MEMORY])
happenings = st.one_of(
    st.tuples(st.sampled_from(["begin", "begin", "finish", "fail", "cut_off", "forget", "arrive", "revive"]), picks),
    st.tuples(st.just("die"), picks, causes, st.sampled_from(["record", "silent", "after result"]), st.booleans()),
    st.tuples(
        st.just("die"), picks, st.just(Cause.PREEMPTED), st.sampled_from(["record", "after result"]), st.just(True)
    ),
    st.tuples(st.just("accounting"), accounting_modes),
    st.tuples(st.just("wait"), st.sampled_from([1, BEAT, 4 * BEAT, GRACE + 1])),
)
events = st.lists(happenings, max_size=3)


class Cluster(RuleBasedStateMachine):
    def __init__(self, collection):
        super().__init__()
        self.collection, self.world, self.cleanup = collection, World(), ExitStack()
        self.forgiven = set()  # results whose experiment a user gave up before they were stored
        self.lying_since, self.forgetful = None, False
        folder = self.cleanup.enter_context(tempfile.TemporaryDirectory())
        self._patch("server_time", lambda _: self.world.now, "look", "launching", "cancel")
        self._patch("get_scheduler", lambda *_: self.world, "submit", "cancel")
        self._patch("get_witness", lambda s, name: self.world if name == "slurm" else get_witness(s, name), "inquiry")
        self.cleanup.enter_context(patch("seml_like.store.ingest._KEEP_SECONDS", float("inf")))
        collection.delete_many({})
        collection.database[f"{collection.name}.metrics"].delete_many({})
        seml = {"executable": "train.py", "working_dir": folder, "output_dir": folder}
        staged = {"schema": 1, "batch_id": 1, "status": "STAGED", "attempts": [], "config": {}, "info": {}}
        staged |= {"seml": seml, "slurm": [resolve_alternative({}, SETTINGS)]}
        collection.insert_many({"_id": one, "lineage": f"first-{one}", **staged} for one in IDS)

    def _patch(self, name, replacement, *modules):
        for module in modules:
            self.cleanup.enter_context(patch(f"seml_like.operations.{module}.{name}", replacement))

    def documents(self):
        return {found["_id"]: found for found in self.collection.find()}

    # What users do

    @rule(answer=answers)
    def start(self, answer):
        self.world.submission = answer
        submit(self.collection, SETTINGS, {})

    @rule(one=st.sampled_from(IDS), command=st.sampled_from(["cancel", "reset", "reset without cancel"]))
    def give_up(self, one, command):
        self.forgiven |= {run for run in self.world.results if run.experiment_id == one and command != "cancel"}
        if command == "cancel":
            cancel(self.collection, SETTINGS, [one], confirm=False)
            return
        if command == "reset":
            cancel(self.collection, SETTINGS, [one], confirm=False)
        clearing.reset(self.collection, SETTINGS, clearing.choose(self.collection, {"_id": one}), cancel_jobs=False)
        self.start("accepted")

    @rule(before=events, meanwhile=events, stored=st.booleans(), replies=st.lists(queue_modes, min_size=1, max_size=3))
    def status(self, before, meanwhile, stored, replies):
        self.happen(before)
        for reply in replies:
            self._queue(reply)
            self.look(meanwhile, stored)
            meanwhile = []

    @rule(reply=queue_modes, seconds=st.sampled_from([BEAT, GRACE + 1]))
    def watch(self, reply, seconds):
        self._queue(reply)
        self.look()
        self._wait(seconds)
        self.look()

    # Two long stories that single steps would seldom add up to

    @rule(pick=picks, how=st.sampled_from(["record", "silent"]), replies=st.permutations(["true", "empty"]))
    def preempt_and_requeue(self, pick, how, replies):
        self.status([("die", pick, Cause.PREEMPTED, how, True)], [], False, replies)

    @precondition(lambda self: self.world.on_the_way)
    @rule(pick=picks)
    def give_up_on_a_late_job(self, pick):
        self.watch("true", GRACE + 1)
        self.start("accepted")
        self._arrive(pick)
        for _ in self.world.tasks:
            self._begin(pick)

    def look(self, meanwhile=(), stored=False):
        catch_up(self.collection)
        earlier = self.documents()
        were_live = {one for one, found in earlier.items() if self.is_live(found)}

        def while_answering():
            self.happen(meanwhile)
            if stored:
                catch_up(self.collection)

        self.world.while_answering = while_answering
        ended = look(self.collection, SETTINGS).ended
        for one, found in self.documents().items():
            if one in ended and found["status"] in DEAD and one in were_live and self.is_live(found):
                assert self.is_misled(found), f"a look ended the live experiment {one}: {found['outcome']}"

    @rule(happenings=st.lists(happenings, min_size=1, max_size=3), stored=st.booleans())
    def nobody_looks(self, happenings, stored):
        self.happen(happenings)
        if stored:  # or else the database is down
            catch_up(self.collection)

    @initialize(answer=answers, accounting=accounting_modes, forgetful=st.booleans(), folders_stay=st.booleans())
    def set_out(self, answer, accounting, forgetful, folders_stay):
        self.forgetful = forgetful
        if folders_stay:  # as on NFS, while a file in them is open
            self.cleanup.enter_context(patch("seml_like.journal.folder.RunFolder.remove"))
        self.start(answer)
        self._accounting(accounting)

    def _queue(self, mode):
        if mode == "empty" and self.lying_since is None:
            self.lying_since = self.world.now
        self.world.queue_mode = mode

    def _accounting(self, mode):
        if self.world.accounting_mode != "stale":
            self.world.stale_records = {task: task.record for task in self.world.tasks}
        self.world.accounting_mode = mode

    # What happens on the cluster

    def happen(self, happenings):
        for name, *arguments in happenings:
            getattr(self, f"_{name}")(*arguments)

    def _pick(self, pick, condition):
        tasks = [task for task in self.world.tasks if condition(task)]
        return tasks[pick % len(tasks) :][:1] if tasks else []

    def _running(self, pick):
        if not any(task.row == RUNNING for task in self.world.tasks):
            self._begin(pick)
        return self._pick(pick, lambda task: task.row == RUNNING and task.run.alive)

    def _begin(self, pick):
        for task in self._pick(pick, lambda task: task.row == WAITING):
            self.world.begin(task)

    def _finish(self, pick):
        for task in self._pick(pick, lambda task: task.run and task.run.alive):
            task.run.finish()
            if task.row == RUNNING:
                self.world.end(task, exit_code=0)

    def _fail(self, pick):
        for task in self._running(pick):
            task.run.fail()
            self.world.end(task, exit_code=1)

    def _die(self, pick, cause, how, requeued):
        for task in self._running(pick):
            if how == "after result":
                task.run.return_result()
            if how == "record":
                task.run.exit(ExitRecord(signal=15, ended_by=EndedBy.SCHEDULER))
            else:
                task.run.vanish()
            self.world.end(task, cause)
            if requeued and cause in (Cause.PREEMPTED, Cause.NODE_FAILURE):
                self.world.requeue(task)

    def _cut_off(self, pick):
        """The controller gives the node up, but the script goes on."""
        for task in self._running(pick):
            self.world.end(task, Cause.NODE_FAILURE)

    def _revive(self, pick):
        """`scontrol requeue` of a task whose script has returned its result."""
        for task in self._pick(pick, lambda task: task.row and not task.live and task.run in self.world.results):
            self.world.requeue(task)

    def _forget(self, pick):
        for task in self._pick(pick, lambda task: task.row and not task.live):
            task.row = None

    def _arrive(self, pick):
        if self.world.on_the_way:
            self.world.enqueue(self.world.on_the_way.pop())

    def _wait(self, seconds):
        self.world.pass_time(seconds)

    # The truth, and what must hold

    def task_of(self, document):
        attempt = document["attempts"][-1] if "token" in document else None
        tasks = self.world.tasks if attempt else []
        return next((t for t in tasks if (t.name, t.index) == (attempt["jobs"][0]["name"], attempt["position"])), None)

    def is_live(self, document):
        task = self.task_of(document)
        return bool(task and (task.live or (task.run and task.run.alive)) and task.run not in self.world.results)

    def is_misled(self, document):
        """The limits that docs/guarantee.md states: a queue that hides a waiting job, with nothing to contradict it."""
        task, cause = self.task_of(document), document["outcome"]["cause"]
        if self.world.queue_mode != "empty" or "recheck_until" not in document or (task.run and task.run.alive):
            # Only a task that started while the queue answered can have been waiting for it.
            return self.world.queue_mode == "empty" and task.row == RUNNING and task.run.token != document["token"]
        if cause == Cause.LOST:
            vouched = self.world.accounting_mode == "true" and task.record == WAITING
            return self.world.now - self.lying_since >= GRACE * (20 if vouched else 1)
        return task.requeued and document["attempts"][-1]["state"] != "REQUEUED"

    @invariant()
    def at_most_one_attempt_can_write(self):
        for one, document in self.documents().items():
            runs = [run for run in self.world.runs if run.experiment_id == one]
            assert sum(run.alive and not run.superseded for run in runs) <= 1
            assert document.get("result") in (None, document.get("token"))
            assert sum(run in self.world.results and run.lineage == document["lineage"] for run in runs) <= 1

    def teardown(self):
        try:
            if not self.failed():
                self.once_faults_stop()
        finally:
            for run in self.world.runs:
                if run.alive:
                    run.vanish()
            self.cleanup.close()

    @staticmethod
    def failed():
        return sys.exc_info()[0] is not None

    def once_faults_stop(self):
        self.world.while_answering = None
        self.world.queue_mode = "true"
        for _ in self.world.tasks if self.forgetful else ():
            self._forget(0)
        for _ in range(3):
            self.world.pass_time(1)
            look(self.collection, SETTINGS)
            self.world.pass_time(21 * GRACE)
        for one, document in self.documents().items():
            entitled = {run for run in self.world.results - self.forgiven if run.experiment_id == one}
            if entitled:
                assert (document["status"], document.get("result")) == ("COMPLETED", entitled.pop().token), (
                    "a lost result"
                )
            task = self.task_of(document)
            if document["status"] in IN_FLIGHT:
                assert task is not None, "a submission that never arrived has no verdict"
                assert task.live or task.run.alive, "a dead job has no verdict"
            elif document["status"] in DEAD:
                assert not self.is_live(document), "a live job is still recorded as dead"
            if document["status"] == "COMPLETED":
                parts = self.collection.database["sweep.metrics"].find({"run_id": one, "lineage": document["lineage"]})
                assert [part["values"] for part in parts] == [[document["token"]]]


@pytest.mark.timeout(3000)
def test_the_guarantee_holds_under_every_interleaving_tried(database):
    effort = settings(max_examples=EXAMPLES, stateful_step_count=8, phases=[Stage.generate], report_multiple_bugs=False)
    run_state_machine_as_test(lambda: Cluster(database["sweep"]), settings=effort)
