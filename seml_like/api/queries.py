"""The notebook queries (docs/results.md)."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from seml_like.model.errors import UsageError, did_you_mean
from seml_like.model.filters import checked_filter
from seml_like.model.selection import Selection
from seml_like.model.states import State, read_state, stored_names
from seml_like.model.tags import checked_tags
from seml_like.results.frames import attempts_frame, metrics_frame, require_pandas, results_frame
from seml_like.results.loading import fields_to_read, load_documents, no_garbage_collection
from seml_like.results.record import read_artifact
from seml_like.results.runs import SEED
from seml_like.results.summary import summary_frame
from seml_like.settings.load import load_settings
from seml_like.store.collections import open_collection
from seml_like.store.connection.connect import MongoCollection, connect, database_errors
from seml_like.store.ingest.journals import catch_up
from seml_like.store.reading import lenient, with_status
from seml_like.views.problems import problem_text

if TYPE_CHECKING:
    from pandas import DataFrame


def get_results(
    db_collection_name: str,
    fields: Sequence[str] | dict[str, Any] | None = None,
    to_data_frame: bool = False,
    mongodb_config: Mapping[str, Any] | None = None,
    states: Sequence[str] | None = None,
    filter_dict: dict[str, Any] | None = None,
    parallel: bool = False,
    progress: bool = True,
    *,
    trusted: bool = False,
    tag: str | Sequence[str] | None = None,
) -> Any:
    """Experiments by id: a list of dicts, or a DataFrame with columns such as `config.optimizer.lr`.

    `fields` is a list of dotted paths or a MongoDB projection: `config` and `result` by default, everything if empty.
    `states` defaults to COMPLETED unless `filter_dict` names a status; an empty list means all.
    `trusted` also rebuilds objects of your own classes, which lets whoever wrote to the database run code here.
    `parallel` and `progress` are seml's, and have no effect.
    """
    if to_data_frame:
        require_pandas()
    selection = selection_of(filter_dict, tag)
    if states or (states is None and "status" not in selection.where):
        status = with_status(_stored_states(states or [State.COMPLETED]))
        selection = replace(selection, where={**selection.where, **status})
    with reading(db_collection_name, mongodb_config) as collection, no_garbage_collection():
        documents = load_documents(collection, selection, fields_to_read(fields), trusted)
        return results_frame(documents) if to_data_frame else documents


def _stored_states(words: Sequence[str]) -> list[str]:
    names = []
    for word in [words] if isinstance(words, str) else words:
        state = read_state(str(word).upper())
        if state is None:
            known = list(State.__members__)
            raise UsageError(f"'{word}' is not a state.{did_you_mean(str(word), known)} Use {', '.join(known)}.")
        names += stored_names(state) if state == str(word).upper() else [word.upper()]
    return names


def get_metrics(
    collection: str,
    names: str | Sequence[str] | None = None,
    filter_dict: dict[str, Any] | None = None,
    *,
    config: bool | str | Sequence[str] = False,
    tag: str | Sequence[str] | None = None,
) -> "DataFrame":
    """Every logged point of the experiments that match, in any state: columns id, name, step, value and time.

    `config=True` adds a column such as `config.lr` for every parameter, and a list of names for those.
    """
    require_pandas()
    with reading(collection) as experiments:
        return metrics_frame(experiments, selection_of(filter_dict, tag), names, config)


def get_attempts(
    collection: str, filter_dict: dict[str, Any] | None = None, *, tag: str | Sequence[str] | None = None
) -> "DataFrame":
    """A row for each launch: where and when it ran, how it ended, and what it asked for and used."""
    require_pandas()
    with reading(collection) as experiments:
        return attempts_frame(experiments, selection_of(filter_dict, tag))


def get_artifact(collection: str, experiment_id: int, name: str) -> bytes:
    """The content of a file that the script stored with `add_artifact`; the newest, if it used the name twice."""
    with reading(collection) as experiments:
        return read_artifact(experiments, experiment_id, name)


def summarize(
    collection: str,
    metric: str | Sequence[str],
    by: str | Sequence[str] | None = None,
    over: str | Sequence[str] = "config.seed",
    *,
    filter_dict: dict[str, Any] | None = None,
    minimize: bool = False,
    tag: str | Sequence[str] | None = None,
) -> "DataFrame":
    """The metric's mean, std and count over `over`, for each combination of `by`, with the best mean first.

    `by` defaults to the parameters that vary. `missing_seeds` lists the values of `over` that a group should have
    and has no value for, and `mixed_code` says whether its runs used different versions of the code. `after_signal`
    lists the runs that returned after the scheduler's signal, and so may have stopped early. `resumed_other_code`,
    `outdated_parent` and `tags` are there if a row has any.
    A list of metrics gives columns such as `result.loss.mean` for each.
    """
    require_pandas()
    over = "seed" if over == SEED else over  # which covers the seed of a follower's parent too
    with reading(collection) as experiments:
        return summary_frame(experiments, selection_of(filter_dict, tag), metric, by, over, minimize)


@contextmanager
def reading(name: str, mongodb_config: Mapping[str, Any] | None = None) -> Iterator[MongoCollection]:
    with database_errors():
        yield up_to_date(open_collection(connect(load_settings(), mongodb_config), name))


def up_to_date(collection: MongoCollection) -> MongoCollection:
    """Stores what the collection's jobs have so far written only to their journals."""
    for problem in catch_up(collection):
        logging.getLogger(__name__).warning("%s", problem_text(problem))
    return lenient(collection)


def selection_of(filter_dict: Mapping[str, Any] | None, tag: str | Sequence[str] | None = None) -> Selection:
    tags = None if tag is None else frozenset(checked_tags(tag))
    return Selection(tags=tags, where=checked_filter(filter_dict or {}, "filter_dict"))
