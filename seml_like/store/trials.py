"""What a search reads from the documents of experiments."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from seml_like.model.documents import LOCAL, Document
from seml_like.model.early_stopping import EarlyStop
from seml_like.model.experiment import Starter
from seml_like.model.outcome import Outcome
from seml_like.model.repairs import EXIT_FIELDS
from seml_like.model.request import Program, Resources, read_resources
from seml_like.model.states import State, read_state, stored_names
from seml_like.model.trials import TrialRun
from seml_like.store.connection.connect import MongoCollection
from seml_like.util.chunks import chunks
from seml_like.util.shapes import conform, is_date

_RUN_PROJECTION: Document = {
    **dict.fromkeys(("status", "outcome.cause", "outcome.detail", "stop_time", "rerun_until"), 1),
    "minimize": "$seml.early_stopping.minimize",
    "early_stops": "$attempts.exit.early_stop",
}
_NEWEST_FIRST = [("_id", -1)]


def load_trial_runs(collection: MongoCollection, ids: Iterable[int], now: datetime) -> dict[int, TrialRun]:
    """Those of the experiments that exist, as yet without their values."""
    return {
        stored["_id"]: _read_run(stored, now)
        for chunk in chunks(ids, 20_000)
        for stored in collection.find({"_id": {"$in": chunk}}, _RUN_PROJECTION)
    }


def _read_run(stored: Document, now: datetime) -> TrialRun:
    if is_date(stored.get("rerun_until")) and stored["rerun_until"] > now:
        return TrialRun(State.STAGED)
    state = read_state(stored.get("status"))
    stop_time = stored.get("stop_time") if is_date(stored.get("stop_time")) else None
    if state in (None, State.COMPLETED) or not isinstance(stored.get("outcome"), dict):
        return TrialRun(state, stop_time=stop_time)
    assert state is not None
    outcome = Outcome.read(stored["outcome"], state)
    stops = stored.get("early_stops")
    last = conform({"early_stop": stops[-1]}, EXIT_FIELDS, {}) if isinstance(stops, list) and stops else {}
    early_stop = EarlyStop.read(last["early_stop"]) if last else None
    return TrialRun(
        state, outcome.cause, str(outcome.detail), stop_time, early_stop, stored.get("minimize") is not False
    )


def started_configs(collection: MongoCollection, program: Program) -> Iterator[tuple[int, Document]]:
    """The id and the unresolved config of each experiment that someone has started, with this command or function."""
    started = {"$or": [{"status": {"$nin": stored_names(State.STAGED)}}, {"deferred": {"$exists": True}}]}
    query: Document = {"_id": {"$type": "number"}, "config_unresolved": {"$type": "object"}, **started}
    query["seml.function"] = program.function
    query["seml.command"] = list(program.command) if program.command else {"$not": {"$type": "array"}}
    return ((each["_id"], each["config_unresolved"]) for each in collection.find(query, {"config_unresolved": 1}))


def latest_starter(collection: MongoCollection, batch_id: int, *, locally: bool) -> Starter | None:
    """Who has last started some of the batch, for local workers or else for a scheduler."""
    stored = collection.find_one(_started(batch_id, locally), {"starter": 1}, sort=_NEWEST_FIRST)
    return Starter(stored["starter"]["owner"], stored["starter"].get("site")) if stored else None


def resources_at_start(collection: MongoCollection, batch_id: int, since: datetime) -> Resources | None:
    """What the batch was last submitted with, which includes `start --set` and leaves out what a retry has raised."""
    never_retried = [{"attempts": {"$size": 0}}, {"attempts": {"$size": 1}, "token": {"$exists": True}}]
    query = _started(batch_id, locally=False) | {"add_time": {"$gte": since}, "$or": never_retried}
    stored = collection.find_one(query, {"slurm": 1}, sort=_NEWEST_FIRST)
    return read_resources(stored.get("slurm")) if stored else None


def _started(batch_id: int, locally: bool) -> Document:
    site = LOCAL if locally else {"$ne": LOCAL}
    return {"batch_id": batch_id, "starter.owner": {"$type": "string"}, "starter.site": site}
