"""Fills the free slots of searches.

A trial is first written into its search, with ids reserved for its experiments, and only then staged. That one
conditional write is what keeps two watchers within the budget. Whoever finds a trial unstaged finishes it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from itertools import count, islice

from seml_like.model import transitions
from seml_like.model.batch import Batch, NewExperiment
from seml_like.model.documents import Config, to_date
from seml_like.model.errors import ConfigError, SemlLikeError
from seml_like.model.experiment import Starter
from seml_like.model.problems import Problem, SearchFilteredOut, SearchStuck
from seml_like.model.search import Search, Trial
from seml_like.model.search_space import Point
from seml_like.model.selection import Selection, as_ranges
from seml_like.model.states import Deferral
from seml_like.model.trials import SearchPhase, SearchStatus
from seml_like.operations.context import Context
from seml_like.operations.ownership import Ownership
from seml_like.operations.search.status import read_searches, with_status
from seml_like.operations.sources.checkout import check_out
from seml_like.operations.stage.environment import replay_environment
from seml_like.operations.stage.references import new_experiments
from seml_like.operations.stage.resolve import resolve_configs
from seml_like.store.adding import insert_experiments
from seml_like.store.batches import load_batch
from seml_like.store.collections import reserve_ids
from seml_like.store.experiments import apply_to_each, select_ids
from seml_like.store.identities import holders_of
from seml_like.store.searches import append_trials, load_searches, settle_trials, takes_whole_batches
from seml_like.store.trials import latest_starter, resources_at_start
from seml_like.sweep.identity import config_hash

_LONGEST_REFUSAL = 200


@dataclass
class Advanced:
    ids: list[int] = field(default_factory=list)  # the experiments that are ready to start
    has_run: bool = False  # some search had a free slot, whoever filled it
    problems: list[Problem] = field(default_factory=list)


def advance_searches(context: Context, selection: Selection, ownership: Ownership | None) -> Advanced:
    """Carries on the selected searches that were started for this `watch`, or with no `ownership` for local workers.

    The new experiments are deferred, so they are not forgotten if the caller is killed before it starts them.
    """
    advanced = Advanced()
    if not takes_whole_batches(selection):
        return Advanced(problems=_left_out(context, selection))
    open_ones = list(filter(_may_go_on, load_searches(context.collection, selection)))
    for batch_id in sorted({search.batch_id for search in open_ones}):
        starter = latest_starter(context.collection, batch_id, locally=ownership is None)
        if starter is None or starter.owner != context.user or (ownership and ownership.other_owner(starter)):
            continue
        statuses = with_status(context, [search for search in open_ones if search.batch_id == batch_id])
        if not any(map(_has_work, statuses)):
            continue
        try:
            batch = _as_started(context, batch_id, statuses[0].search)
            advanced.ids += fill_slots(context, batch, statuses, starter)
            advanced.has_run = True
        except ConfigError as error:
            advanced.problems.append(SearchStuck(batch_id, str(error)))
    return advanced


def _may_go_on(search: Search) -> bool:
    return not search.is_cancelled and (search.handed_out < search.request.budget or bool(_unstaged(search)))


def _left_out(context: Context, selection: Selection) -> list[Problem]:
    """A warning for each batch of which the selection has trials, but not the search."""
    chosen = set(select_ids(context.collection, selection))
    searches = filter(_may_go_on, load_searches(context.collection))
    batches = {each.batch_id for each in searches if any(chosen.intersection(trial.ids) for trial in each.trials)}
    return list(map(SearchFilteredOut, sorted(batches)))


def _as_started(context: Context, batch_id: int, search: Search) -> Batch:
    if find_spec("optuna") is None:
        raise ConfigError("it needs Optuna. Install it: pip install 'seml-like[search]'")
    batch = load_batch(context.collection, batch_id)
    if batch is None:
        raise ConfigError("its `add` was cut short. Add the file again.")
    return replace(batch, resources=resources_at_start(context.collection, batch_id, search.added) or batch.resources)


def fill_slots(context: Context, batch: Batch, statuses: Sequence[SearchStatus], starter: Starter | None) -> list[int]:
    """Returns the new experiments. Raises ConfigError, and loses nothing, if the program cannot be loaded."""
    staged: list[int] = []
    while due := list(filter(_has_work, statuses)):
        searches = list(filter(None, (_hand_out(context, status) for status in due)))
        ids, has_all_run = _stage(context, batch, searches, starter)
        staged += ids
        if has_all_run:
            break
        # A config that is refused, or that an experiment already has, leaves its slot free.
        statuses = read_searches(context, Selection(batches=as_ranges([batch.id])))
    return staged


def _has_work(status: SearchStatus) -> bool:
    return status.free_slots > 0 or (status.phase is SearchPhase.ACTIVE and bool(_unstaged(status.search)))


def _unstaged(search: Search) -> dict[int, Trial]:
    return {position: trial for position, trial in enumerate(search.trials) if not trial.is_staged}


def next_points(status: SearchStatus) -> list[Point]:
    if not status.free_slots:
        return []
    from seml_like.operations.search.sampling import suggest  # most rounds have no free slot, and need no Optuna

    return suggest(status, status.free_slots)


def _hand_out(context: Context, status: SearchStatus) -> Search | None:
    """The search with its new trials. None if another command has just changed it."""
    search, points = status.search, next_points(status)
    if not points:
        return search
    size = len(search.request.problem.variants)
    ids = count(reserve_ids(context.collection, "experiment", size * len(points)))
    trials = [Trial(point, list(islice(ids, size)), is_staged=False) for point in points]
    return append_trials(context.collection, search, trials)


def _stage(
    context: Context, batch: Batch, searches: Sequence[Search], starter: Starter | None
) -> tuple[list[int], bool]:
    """Stages the unstaged trials. Returns the new ids, and whether each trial got experiments of its own."""
    collection = context.collection
    given = [each.request.problem.configs(trial.point) for each in searches for trial in _unstaged(each).values()]
    resolved = iter(_resolve_trials(context, batch, given) if given else ())
    staged: list[int] = []
    has_all_run = True
    for search in searches:
        unstaged = _unstaged(search)
        settled = {at: _insert(context, batch, search, trial, next(resolved)) for at, trial in unstaged.items()}
        has_all_run &= all(settled[position].ids == trial.ids for position, trial in unstaged.items())
        ids = [number for trial in settled.values() for number in trial.ids]
        own = sorted(set(ids).intersection(number for trial in unstaged.values() for number in trial.ids))
        if starter:
            apply_to_each(collection, own, transitions.defer(Deferral.DEPENDENCY, batch.resources, starter))
        if settled and not settle_trials(collection, search, settled):
            apply_to_each(collection, own, transitions.request_cancel())  # `cancel` came before they were there
        else:
            staged += own
    return staged, has_all_run


def _insert(context: Context, batch: Batch, search: Search, trial: Trial, new: list[NewExperiment] | str) -> Trial:
    """The trial once it is staged. Where an experiment already has one of its configs, it takes that one."""
    if isinstance(new, str):
        return Trial(trial.point, [], refusal=new[:_LONGEST_REFUSAL])
    collection, now, inserted = context.collection, to_date(context.now()), 0
    for number, experiment, variant in zip(trial.ids, new, search.request.problem.variants, strict=True):
        own_batch = _with_own_rungs(batch, search, variant)
        inserts = insert_experiments(collection, own_batch, [experiment], now, force=False, reserved_ids=[number])
        inserted += sum(map(len, inserts))
    if inserted == len(new):
        return Trial(trial.point, trial.ids)
    present = set(select_ids(collection, Selection.of_ids(trial.ids)))
    holders = holders_of(collection, [experiment.identity for experiment in new])
    pairs = zip(trial.ids, new, strict=True)
    return Trial(trial.point, [own if own in present else holders.get(each.identity, own) for own, each in pairs])


def _with_own_rungs(batch: Batch, search: Search, variant: Config) -> Batch:
    """The batch with a rung group for this search, for as long as its metric and its rungs stay the same.

    Each seed or fold is compared with its like. Else a trial would be stopped for trailing itself on an easier one.
    """
    if (rule := batch.program.early_stopping) is None:
        return batch
    group = config_hash({"rule": rule._replace(group=search.group).stored(), "variant": variant})[:16]
    return replace(batch, program=replace(batch.program, early_stopping=rule._replace(group=group)))


def _resolve_trials(context: Context, batch: Batch, trials: list[list[Config]]) -> list[list[NewExperiment] | str]:
    """The experiments of each trial, or why the program refuses it."""
    try:
        experiments = iter(_resolve(context, batch, [config for configs in trials for config in configs]))
        return [list(islice(experiments, len(configs))) for configs in trials]
    except ConfigError:
        _resolve(context, batch, [])  # if that fails too, no config is to blame
    outcomes: list[list[NewExperiment] | str] = []
    for configs in trials:
        try:
            outcomes.append(_resolve(context, batch, configs))
        except ConfigError as error:
            outcomes.append(str(error))
    return outcomes


def _resolve(context: Context, batch: Batch, configs: list[Config]) -> list[NewExperiment]:
    """Completes configs with the batch's frozen code, in the environment of `add`: cron has next to none."""
    program, settings = batch.program, context.settings
    try:
        source_dir = check_out(context.collection.database, program)
    except (OSError, SemlLikeError) as error:
        raise ConfigError(f"its code cannot be laid out: {error}") from error
    environment = replay_environment(program, settings.cluster, [])
    resolution = resolve_configs(
        program, settings, configs, check=batch.checks_configs, source_dir=source_dir, environment=environment
    )
    return new_experiments(batch, resolution.configs, configs)
