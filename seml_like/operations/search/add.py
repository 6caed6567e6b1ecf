"""`add` for a sweep with a search: begins or continues its searches, and stages their first trials."""

import secrets
from dataclasses import replace

from seml_like.model.documents import Config, to_date
from seml_like.model.errors import ConfigError
from seml_like.model.search import Search, SearchRequest
from seml_like.operations.context import Context
from seml_like.operations.search.advance import fill_slots, next_points
from seml_like.operations.search.status import with_status
from seml_like.operations.search.warm_start import warm_trials
from seml_like.operations.stage.add import AddedSweep
from seml_like.operations.stage.draft import Draft
from seml_like.operations.stage.environment import save_environment
from seml_like.operations.stage.resolve import resolve_configs
from seml_like.store.batches import save_batch
from seml_like.store.collections import prepare_collection, reserve_ids
from seml_like.store.searches import append_trials, load_searches, save_search
from seml_like.store.trials import started_configs
from seml_like.sweep.identity import experiment_hash


def add_search(context: Context, draft: Draft, *, dry_run: bool) -> AddedSweep:
    """A search that is continued stays in its batch, whose later trials get the code and resources of this draft."""
    if dry_run:
        return AddedSweep(draft.sweep.file, 0, configs=_first_configs(context, draft))
    collection = context.collection
    prepare_collection(collection)
    batch_id = max((search.batch_id for search in _stored_searches(context, draft)), default=None)
    batch_id = batch_id or reserve_ids(collection, "batch", 1)
    if draft.snapshot:
        draft.snapshot.store(collection.database)
    batch = draft.as_batch(batch_id)
    batch = replace(batch, program=replace(batch.program, environment_file=save_environment()))
    save_batch(collection, batch)
    now = to_date(context.now())
    for position, request in enumerate(_requests(draft)):
        save_search(collection, request, batch_id, position, secrets.token_hex(8), now)
    searches = _stored_searches(context, draft)
    for search, trials in zip(searches, warm_trials(searches, started_configs(collection, draft.program)), strict=True):
        if trials:
            append_trials(collection, search, trials)
    try:
        ids = fill_slots(context, batch, with_status(context, _stored_searches(context, draft)), starter=None)
    except ConfigError as error:
        raise ConfigError(f"{draft.sweep.where('seml.search')}: the frozen code does not load: {error}") from error
    return AddedSweep(
        draft.sweep.file, 0, batch_id, ids, searches=with_status(context, _stored_searches(context, draft))
    )


def _requests(draft: Draft) -> list[SearchRequest]:
    """The sweep's searches, keyed by the program too: two commands' experiments are no duplicates."""
    return [replace(each, key=experiment_hash({"search": each.key}, draft.program)) for each in draft.sweep.searches]


def _stored_searches(context: Context, draft: Draft) -> list[Search]:
    keys = {request.key for request in _requests(draft)}
    return [search for search in load_searches(context.collection) if search.request.key in keys]


def _first_configs(context: Context, draft: Draft) -> list[Config]:
    """What `add_search` would stage. Without a seed, it draws others."""
    stored = {search.request.key: search.trials for search in _stored_searches(context, draft)}
    now, searches = to_date(context.now()), []
    for request in _requests(draft):
        trials = stored.get(request.key, [])
        searches.append(Search(request, 0, "", now, len(trials), is_cancelled=False, trials=trials))
    warm = warm_trials(searches, started_configs(context.collection, draft.program))
    searches = [replace(search, trials=[*search.trials, *more]) for search, more in zip(searches, warm, strict=True)]
    configs = [
        config
        for status in with_status(context, searches)
        for point in next_points(status)
        for config in status.search.request.problem.configs(point)
    ]
    return resolve_configs(draft.program, context.settings, configs, check=draft.options.check).configs
