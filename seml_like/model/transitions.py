"""Every change of state, as a write that only succeeds if the experiment is still as it was read."""

from dataclasses import replace
from datetime import datetime
from enum import Enum, auto

from seml_like.model.attempt import Attempt
from seml_like.model.change import ABSENT, PRESENT, Change, Not, OneOf
from seml_like.model.documents import REQUEUED
from seml_like.model.experiment import Experiment, Starter
from seml_like.model.launch import Launch, Process
from seml_like.model.outcome import Outcome
from seml_like.model.parent import Parent
from seml_like.model.request import Resources, stored_resources
from seml_like.model.states import DEAD, ENDED, IN_FLIGHT, UNSUCCESSFUL, Cause, Deferral, State, stored_names


class Move(Enum):
    LAUNCH = auto()  # the intent to submit, or to run locally
    ASSIGN = auto()  # a local worker takes one that has waited for any
    WITHDRAW = auto()  # no scheduler or worker has it after all, or its job ended before its turn
    DEFER = auto()  # `watch` is to submit it
    CALL_OFF = auto()  # `watch` is not to submit it any more
    SKIP = auto()  # a follower whose parent was stopped early
    BEGIN = auto()  # a runner has claimed it
    REQUEUE = auto()
    END = auto()
    CORRECT = auto()  # later evidence about an attempt that had ended
    RECOVER = auto()  # it had completed before a `cancel` that could not see its run folder
    RETRY = auto()
    RESET = auto()


# A deferral is a sub-state of STAGED. In the table, STAGED itself is the one that waits for a user.
Substate = State | Deferral

_STAGED = (State.STAGED, *Deferral)

# Where each move starts from, and where it may lead. None is a status that another tool made up.
TRANSITIONS: dict[Move, tuple[tuple[Substate | None, ...], tuple[Substate, ...]]] = {
    Move.LAUNCH: (_STAGED, (State.PENDING,)),
    Move.ASSIGN: ((State.PENDING,), (State.PENDING,)),
    Move.WITHDRAW: (
        (State.PENDING,),
        (State.STAGED, Deferral.QUOTA, Deferral.UNSENT, Deferral.REFUSED, Deferral.RETURNED),
    ),
    Move.DEFER: (_STAGED, tuple(Deferral)),
    Move.CALL_OFF: (_STAGED, (State.STAGED,)),
    Move.SKIP: (_STAGED, (State.INTERRUPTED,)),
    Move.BEGIN: ((*IN_FLIGHT, *DEAD), (State.RUNNING,)),
    Move.REQUEUE: ((State.RUNNING,), (State.PENDING,)),
    Move.END: ((*IN_FLIGHT, None), ENDED),
    Move.CORRECT: (DEAD, (*IN_FLIGHT, *ENDED)),
    Move.RECOVER: ((State.INTERRUPTED,), (State.COMPLETED,)),
    Move.RETRY: (UNSUCCESSFUL, (State.STAGED, Deferral.RETRY)),
    Move.RESET: ((*State, *Deferral, None), (State.STAGED,)),
}
_ENDING_MOVES: dict[State | None, Move] = {State.INTERRUPTED: Move.RECOVER, **dict.fromkeys(DEAD, Move.CORRECT)}

# A controller that is just restarting also refuses, so one refusal is not yet for good.
MOST_REFUSALS = 3

# `cancel` stores its request before it acts. Every move toward a new run expects this, and only a user lifts it.
NOT_CANCELLED: dict[str, object] = {"cancel_requested": Not(True)}
# What `watch` expects of an experiment that it submits: nobody has cancelled or reset it since it was held back.
STILL_DEFERRED: dict[str, object] = {"deferred": PRESENT}

# What describes one run of the script, and must not be taken for the next run's.
_ENDING_FIELDS = ("outcome", "stop_time", "fail_trace", "recheck_until")
_RUN_FIELDS = (*_ENDING_FIELDS, "start_time", "heartbeat", "progress", "captured_out", "stats", "result")
_LAUNCH_FIELDS = ("token", "folder", "still_queued", "execution", "seml.output_file")
_LINEAGE_FIELDS = ("command", "experiment", "host", "meta", "resources", "reschedule_config_update", "format")


def amend(experiment: Experiment) -> Change:
    """An empty change that holds only while the state and the attempt are the ones that were read."""
    expect: dict[str, object] = {"_id": experiment.id, "status": experiment.status, "token": experiment.token}
    if experiment.token is None:
        # With no token to tell them apart, a STAGED experiment could have run and been staged again meanwhile.
        expect |= {f"attempts.{experiment.attempt_count}": ABSENT, "lineage": experiment.lineage}
    return Change(expect)


def unless_journal_advanced(experiment: Experiment, change: Change) -> Change:
    """Makes the change hold only if no more of the journal has been stored since the experiment was read."""
    if attempt := experiment.attempt:
        change.expect |= attempt.paths(runner_offset=attempt.runner_offset, script_offset=attempt.script_offset)
    return change


def move(experiment: Experiment, how: Move, target: Substate) -> Change:
    """The change of state alone. Raises ValueError if the table does not allow it."""
    sources, targets = TRANSITIONS[how]
    source = experiment.deferral or experiment.state
    if source not in sources or target not in targets:
        raise ValueError(f"{how.name} cannot take an experiment from {source or experiment.status} to {target}")
    change = amend(experiment)
    if isinstance(target, Deferral):
        change.expect |= NOT_CANCELLED
        change.set |= {"status": State.STAGED.value, "deferred": target.value}
    else:
        change.set["status"] = target.value
        change.unset.append("deferred")
    return change


def still_wanted(as_read: Resources, ours: Resources, only_deferred: bool) -> Change:
    """Holds for a STAGED experiment that nobody has cancelled, reset or given other options since it was read.

    It may have our own options already, left by a larger array that a quota refused.
    """
    options: dict[str, object] = {
        f"slurm.{index}.sbatch_options": OneOf([old.options, new.options])
        for index, (old, new) in enumerate(zip(as_read, ours, strict=True))
    }
    return Change(options | NOT_CANCELLED | (STILL_DEFERRED if only_deferred else {}))


def with_code(version: str | None) -> Change:
    """Holds unless `reload-sources` has changed the code, and the config with it."""
    return Change({"seml.code": version})


def join_launch(launch: Launch, resources: Resources, only_deferred: bool) -> Change:
    """The part of the intent that is the same for all experiments of a launch."""
    fields = {
        "slurm": stored_resources(resources),
        "execution": {"cluster": launch.cluster},
        "starter": Starter(launch.owner, launch.site).stored(),
    }
    return Change(dict(STILL_DEFERRED) if only_deferred else {}, fields)


def launch(experiment: Experiment, attempt: Attempt, parent: Parent | None = None) -> Change:
    """Records the intent to run `attempt`, which is PENDING and has the next number."""
    change = move(experiment, Move.LAUNCH, State.PENDING)
    change.expect |= NOT_CANCELLED
    _append_attempt(change, attempt)
    change.set |= {"folder": attempt.launch.folder, "lineage": attempt.lineage}
    if attempt.seed is not None:
        change.set["config.seed"] = attempt.seed
    if parent:
        change.set["parent"] = parent.stored()
    change.unset.append("refusal")
    return change


def renumber(experiment: Experiment, position: int) -> Change:
    """Gives it another place in its launch, which no scheduler has yet."""
    return Change(amend(experiment).expect, experiment.current_attempt().paths(position=position))


def assign(experiment: Experiment, owner: str, worker: Process) -> Change:
    """Gives an experiment that waits for any local worker of its owner's to this one."""
    change, attempt = move(experiment, Move.ASSIGN, State.PENDING), experiment.current_attempt()
    change.expect |= attempt.paths(waits_for_worker=True, owner=owner) | NOT_CANCELLED
    change.set |= attempt.paths(waits_for_worker=False, site=worker.site, position=0, **{"jobs.0.id": worker.id})
    return change


def reopen(experiment: Experiment, generation: int, earlier: Outcome, when: datetime) -> Change:
    """Opens a new attempt, as the scheduler has run the task again. `earlier` closes the last one if it is open."""
    change = move(experiment, Move.BEGIN, State.RUNNING)
    previous = experiment.current_attempt()
    if previous.state in IN_FLIGHT:
        change.set |= _close_as_requeued(previous, earlier, when)
    again = Attempt(
        number=previous.number + 1,
        launch=replace(previous.launch, submitter=None, waits_for_worker=None),
        generation=generation,
        position=previous.position,
        lineage=previous.lineage,
        status=State.RUNNING.value,
        code=previous.code,
        seed=previous.seed,
    )
    _append_attempt(change, again)
    change.unset += _RUN_FIELDS
    return change


def _append_attempt(change: Change, attempt: Attempt) -> None:
    change.set[f"attempts.{attempt.number - 1}"] = attempt.stored_at_start()
    change.set["token"] = attempt.token


def withdraw(
    experiment: Experiment,
    refusal: str | None = None,
    deferral: Deferral | None = None,
    resources: Resources | None = None,
) -> Change:
    """Takes back a launch that never reached a runner. It leaves no attempt, or a quota would add one each round.

    `resources` are what it is to ask for from now on, if not what the launch did.
    """
    if experiment.cancel_requested:
        refusal, deferral = None, None
    change = move(experiment, Move.WITHDRAW, deferral or State.STAGED)
    attempt = experiment.current_attempt()
    change.expect |= attempt.paths(state=State.PENDING.value)
    if attempt.launch.waits_for_worker:
        change.expect |= attempt.paths(waits_for_worker=True)
    if resources:
        change.set["slurm"] = stored_resources(resources)
    change.expect |= {"cancel_requested": True} if experiment.cancel_requested else NOT_CANCELLED
    if refusal:
        change.set["refusal"] = refusal
    change.unset += _LAUNCH_FIELDS
    change.drop_last_attempt = True
    return change


def withdraw_unsent(experiment: Experiment) -> Change:
    """Takes back a launch that the scheduler never had. An error that we could not read was a refusal after all."""
    error = next((array.error for array in experiment.current_attempt().launch.arrays if array.error), None)
    if error is None:
        return withdraw(experiment, deferral=Deferral.UNSENT)
    refusals = _refusals_with_one_more(experiment)
    change = withdraw(experiment, error, Deferral.REFUSED if refusals else None)
    change.set["refusals"] = refusals
    return change


def _refusals_with_one_more(experiment: Experiment) -> int:
    """The new count of refusals in a row. It is back at 0 when `watch` is to stop trying."""
    return (experiment.refusals + 1) % MOST_REFUSALS


def defer(deferral: Deferral, resources: Resources, starter: Starter, refusal: str | None = None) -> Change:
    """Leaves STAGED experiments for the `watch` of `starter`, which will ask for `resources`."""
    change = Change({"status": OneOf(stored_names(State.STAGED)), **NOT_CANCELLED})
    change.set |= {"deferred": deferral.value, "starter": starter.stored(), "slurm": stored_resources(resources)}
    if refusal:
        change.set["refusal"] = refusal
    return change


def skip(experiment: Experiment, when: datetime) -> Change:
    """Ends a follower without an attempt. It takes its parent's cause, so it blocks nothing either."""
    change = move(experiment, Move.SKIP, State.INTERRUPTED)
    outcome = Outcome(State.INTERRUPTED, Cause.STOPPED_EARLY, "it did not run, as its parent was stopped early")
    change.set |= {"outcome": outcome.stored(), "stop_time": when}
    return change


def count_refusal(experiment: Experiment, message: str) -> Change:
    """Notes a refusal. The experiment stays deferred until it has been refused `MOST_REFUSALS` times in a row."""
    if refusals := _refusals_with_one_more(experiment):
        change = move(experiment, Move.DEFER, Deferral.REFUSED)
        change.set["refusals"] = refusals
    else:
        change = move(experiment, Move.CALL_OFF, State.STAGED)
        change.unset.append("refusals")
    change.expect |= STILL_DEFERRED
    change.set["refusal"] = message
    return change


def forget_refusals() -> Change:
    return Change({"refusals": PRESENT}, unset=["refusals"])


def asking_for(resources: Resources) -> dict[str, object]:
    """What to expect of an experiment whose resources nobody has changed since they were read."""
    return {f"slurm.{index}.sbatch_options": alternative.options for index, alternative in enumerate(resources)}


def ask_for_more_nodes(experiment: Experiment, refused: Resources, resources: Resources) -> Change:
    """Tries again, with `resources`, a retry that was refused while it avoided nodes."""
    change = move(experiment, Move.DEFER, Deferral.RETRY)
    change.expect |= {"refusal": PRESENT, **asking_for(refused)}
    change.set["slurm"] = stored_resources(resources)
    change.unset.append("refusal")
    return change


def give_up_retry(experiment_id: int, refused: Resources, resources: Resources) -> Change:
    """Leaves to the user a retry by hand that was refused, and gives it its earlier `resources` back."""
    expect = {"_id": experiment_id, "status": State.STAGED.value, **asking_for(refused)}
    return Change(expect, {"slurm": stored_resources(resources)}, ["deferred"])


def restore_request(experiment: Experiment, refused: Resources, resources: Resources) -> Change:
    """Gives one that `update` has withdrawn its earlier `resources` back, for whoever had launched it to submit."""
    launch = experiment.current_attempt().launch
    restored = defer(Deferral.UNSENT, resources, Starter(launch.owner, launch.site))
    return restored | Change({"_id": experiment.id, **asking_for(refused)})


def request_cancel() -> Change:
    """Marks an experiment as cancelled. It holds in any state, so that no race with another move can miss one."""
    return Change(
        {"status": Not(State.COMPLETED.value)}, {"cancel_requested": True}, ["deferred", "refusal", "refusals"]
    )


def lift_cancel() -> Change:
    """Removes that mark: a user wants it to run after all, or it could not be cancelled."""
    return Change({"cancel_requested": True}, unset=["cancel_requested"])


def begin_rerun(until: datetime) -> Change:
    """Tells `watch` that what follows is no ending. The date is for a `rerun` that is killed."""
    return Change({}, {"rerun_until": until})


def end_rerun(until: datetime) -> Change:
    """Removes that mark, unless it is another command's by now."""
    return Change({"rerun_until": until}, unset=["rerun_until"])


def note_dequeued() -> Change:
    """Notes that the scheduler has been told of a cancelled experiment."""
    return Change({"still_queued": True}, unset=["still_queued"])


def requeue(experiment: Experiment, outcome: Outcome, when: datetime) -> Change:
    """Closes the attempt. It keeps its token until the task runs again, so that a result that shows late counts."""
    change = move(experiment, Move.REQUEUE, State.PENDING)
    change.set |= _close_as_requeued(experiment.current_attempt(), outcome, when)
    return change


def _close_as_requeued(attempt: Attempt, outcome: Outcome, when: datetime) -> dict[str, object]:
    stored = replace(outcome, node=attempt.node).stored()
    return attempt.paths(state=REQUEUED, outcome=stored, stop_time=attempt.heartbeat or when)


def end(experiment: Experiment, outcome: Outcome, when: datetime, recheck_until: datetime | None = None) -> Change:
    """Records how it ended, or corrects an earlier verdict. With `recheck_until` the verdict is provisional."""
    change = move(experiment, _ENDING_MOVES.get(experiment.state, Move.END), outcome.state)
    attempt = experiment.attempt
    stored = replace(outcome, node=outcome.failed_node or (attempt and attempt.node) or outcome.node).stored()
    change.set |= {"outcome": stored, "stop_time": when}
    change.unset.append("recheck_until")
    if recheck_until:
        change.set["recheck_until"] = recheck_until
    if attempt:
        change.unset += attempt.paths(doubt_since=None)
        # A task that died while it waited to run again does not change how its last run ended.
        if not attempt.was_requeued or outcome.state is State.COMPLETED:
            change.set |= attempt.paths(state=outcome.state.value, outcome=stored, stop_time=when)
    return change


def interrupt(experiment: Experiment, outcome: Outcome, when: datetime) -> Change:
    """Ends a cancelled experiment, and notes that the scheduler has yet to be told."""
    change = end(experiment, outcome, when)
    change.set["still_queued"] = True
    return change


def revive(experiment: Experiment, target: State) -> Change:
    """Withdraws a verdict, as the attempt has shown that it is alive."""
    change = move(experiment, Move.CORRECT, target)
    change.unset += _ENDING_FIELDS
    attempt = experiment.current_attempt()
    if not attempt.was_requeued:
        change.set |= attempt.paths(state=target.value)
        change.unset += attempt.paths(outcome=None, stop_time=None)
    return change


def retry(experiment: Experiment, resources: Resources, starter: Starter | None) -> Change:
    """Stages it again, with its checkpoints and metrics.

    With a `starter` it is deferred, so that `watch` submits it even if the caller is killed.
    """
    change = move(experiment, Move.RETRY, Deferral.RETRY if starter else State.STAGED)
    change.expect |= NOT_CANCELLED
    change.set["slurm"] = stored_resources(resources)
    if starter:
        change.set["starter"] = starter.stored()
    change.unset += [*_RUN_FIELDS, *_LAUNCH_FIELDS]
    return change


def retry_afresh(experiment: Experiment, resources: Resources, starter: Starter | None, lineage: str) -> Change:
    """As `retry`, but in a new lineage, which has no checkpoints or metrics."""
    change = retry(experiment, resources, starter)
    _begin_lineage(change, lineage)
    return change


def _begin_lineage(change: Change, lineage: str) -> None:
    change.set |= {"lineage": lineage, "info": {}, "artifacts": []}
    change.unset += _LINEAGE_FIELDS


def reset(experiment: Experiment, resources: Resources, lineage: str) -> Change:
    """Stages it afresh: only the history of its attempts stays. `resources` are those that it has."""
    change = move(experiment, Move.RESET, State.STAGED)
    _begin_lineage(change, lineage)
    attempt = experiment.last_attempt
    if attempt and attempt.state in IN_FLIGHT:
        outcome = Outcome(State.INTERRUPTED, Cause.CANCELLED, "it was reset while in flight")
        change.set |= attempt.paths(state=outcome.state.value, outcome=outcome.stored())
    change.unset += [*_RUN_FIELDS, *_LAUNCH_FIELDS]
    change.unset += ["refusal", "refusals", "starter", "cancel_requested"]
    change.unset += [f"slurm.{index}.array_id" for index in range(len(resources))]
    return change
