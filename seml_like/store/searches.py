"""The records of searches. Each is one document, so that handing out trials is a single conditional write."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from pymongo import ReturnDocument
from pymongo.errors import DuplicateKeyError

from seml_like.model.documents import Document
from seml_like.model.search import Goal, Search, SearchProblem, SearchRequest, Trial
from seml_like.model.search_space import Dimension
from seml_like.model.selection import EVERYTHING, Selection
from seml_like.store.connection.connect import MongoCollection
from seml_like.store.records import SEARCHES, refuse_newer
from seml_like.values.decode import decode
from seml_like.values.encode import encode

FORMAT = 1


def takes_whole_batches(selection: Selection) -> bool:
    """Whether it filters only by batch. Any other selection might not match a search's next trials."""
    return replace(selection, batches=None, any_state=False, also_ids=()) == EVERYTHING


def load_searches(collection: MongoCollection, selection: Selection = EVERYTHING) -> list[Search]:
    """Those of the selected batches."""
    if not takes_whole_batches(selection):
        return []
    searches = map(
        _read, SEARCHES.beside(collection).find({"collection": collection.name}, sort=["batch_id", "position"])
    )
    batches = selection.batches
    return [search for search in searches if batches is None or any(search.batch_id in some for some in batches)]


def save_search(
    collection: MongoCollection, request: SearchRequest, batch_id: int, position: int, group: str, now: datetime
) -> None:
    """Begins the search, or continues it as the request says. A continued one keeps its trials and its `group`."""
    key = SEARCHES.key(collection, request.key)
    first = {"format": FORMAT, "collection": collection.name, "key": request.key, "group": group, "trials": []}
    renewed = _stored_request(request) | {"batch_id": batch_id, "position": position, "added": now, "cancelled": False}
    with suppress(DuplicateKeyError):
        SEARCHES.beside(collection).insert_one(key | first | renewed | {"trials_when_added": 0})
    literal = {name: {"$literal": value} for name, value in renewed.items()}
    SEARCHES.beside(collection).update_one(key, [{"$set": literal | {"trials_when_added": {"$size": "$trials"}}}])


def append_trials(collection: MongoCollection, search: Search, trials: Sequence[Trial]) -> Search | None:
    """The search with these trials added. None if it has got others, or was cancelled, since it was read."""
    unchanged = SEARCHES.key(collection, search.request.key) | {"trials": {"$size": len(search.trials)}}
    push = {"$push": {"trials": {"$each": list(map(_stored_trial, trials))}}}
    if SEARCHES.beside(collection).update_one(unchanged | {"cancelled": False}, push).matched_count:
        return replace(search, trials=[*search.trials, *trials])
    return None


def settle_trials(collection: MongoCollection, search: Search, trials: Mapping[int, Trial]) -> bool:
    """Replaces trials, by their positions, once they are staged. Returns whether the search is still wanted."""
    settled = {f"trials.{position}": _stored_trial(trial) for position, trial in trials.items()}
    same = SEARCHES.key(collection, search.request.key) | {"group": search.group}
    after = SEARCHES.beside(collection).find_one_and_update(
        same, {"$set": settled}, {"cancelled": 1}, return_document=ReturnDocument.AFTER
    )
    return after is not None and not after["cancelled"]


def mark_cancelled(collection: MongoCollection, searches: Iterable[Search]) -> None:
    chosen = SEARCHES.of(collection) | {"key": {"$in": [search.request.key for search in searches]}}
    SEARCHES.beside(collection).update_many(chosen, {"$set": {"cancelled": True}})


def _stored_request(request: SearchRequest) -> Document:
    """The request's fields. Values go in as JSON text, as they may have keys and types that a document cannot."""
    problem = request.problem
    space = [
        {"name": each.name, "type": each.type, "low": each.low, "high": each.high, "options": _as_text(each.options)}
        for each in problem.space
    ]
    return {
        "metric": problem.goal.metric,
        "minimize": problem.goal.minimize,
        "over": list(problem.goal.over),
        "space": space,
        "variants": _as_text(problem.variants),
        "label": request.label,
        "budget": request.budget,
        "parallel": request.parallel,
        "sampler": request.sampler,
        "seed": request.seed,
    }


def _as_text(values: Sequence[object]) -> list[str]:
    return [json.dumps(encode(value)) for value in values]


def _from_text(texts: Iterable[str]) -> Iterator[Document]:
    return (decode(json.loads(text)) for text in texts)


def _stored_trial(trial: Trial) -> Document:
    flags = {"unstaged": not trial.is_staged, "warm": trial.is_warm, "refusal": trial.refusal}
    return {"point": list(trial.point), "ids": list(trial.ids)} | {name: flag for name, flag in flags.items() if flag}


def _read_trial(stored: Document) -> Trial:
    return Trial(
        tuple(stored["point"]), stored["ids"], "unstaged" not in stored, "warm" in stored, stored.get("refusal")
    )


def _read(stored: Document) -> Search:
    refuse_newer(stored, FORMAT, "a search")
    space = [
        Dimension(each["name"], each["type"], each["low"], each["high"], list(_from_text(each["options"])))
        for each in stored["space"]
    ]
    goal = Goal(stored["metric"], stored["minimize"], tuple(stored["over"]))
    request = SearchRequest(
        key=stored["key"],
        problem=SearchProblem(goal, space, list(_from_text(stored["variants"]))),
        label=stored["label"],
        budget=stored["budget"],
        parallel=stored["parallel"],
        sampler=stored["sampler"],
        seed=stored["seed"],
    )
    return Search(
        request=request,
        batch_id=stored["batch_id"],
        group=stored["group"],
        added=stored["added"],
        trials_when_added=stored["trials_when_added"],
        is_cancelled=stored["cancelled"],
        trials=list(map(_read_trial, stored["trials"])),
    )
