"""`rerun`: stages experiments afresh with the present code. Everything is checked before anything is discarded."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from seml_like.model import transitions
from seml_like.model.documents import to_date
from seml_like.model.errors import SemlLikeError
from seml_like.model.selection import Selection
from seml_like.model.states import ENDED, IN_FLIGHT, State
from seml_like.operations.context import Context
from seml_like.operations.control.followers import refuse_if_needed
from seml_like.operations.control.reset_delete import Choice, Cleared, choose, reset
from seml_like.operations.retry.restage import ran_locally
from seml_like.operations.stage.reload_sources import Reload, apply_reload, plan_reload
from seml_like.store.experiments import apply_to_each, load_experiments
from seml_like.store.followers import Follower, followers_of, orphans_among
from seml_like.store.provenance import keep_results
from seml_like.util.text import experiments

# Several times what it takes to cancel, reset and submit one more experiment.
_SECONDS_FOR_EACH = 0.05


@dataclass(frozen=True)
class Rerun:
    choice: Choice
    reload: Reload
    followers: list[Follower]  # not chosen, and built on a run that is to be replaced

    @property
    def in_flight(self) -> list[int]:
        return [update.old.id for update in self.reload.updates if update.old.experiment.state in IN_FLIGHT]

    @property
    def completed(self) -> list[int]:
        return [number for number, chosen in self.choice.items() if chosen.has_result]


@dataclass(frozen=True)
class Restarted:
    ids: list[int]  # STAGED, with the present code
    local: list[int]  # among `ids`: a local worker ran them last
    cleared: Cleared


def plan_rerun(context: Context, selection: Selection, *, check: bool) -> Rerun:
    choice = choose(context, selection)
    refuse_if_needed(context, choice, choice, "rerun")
    if orphans := orphans_among(context.collection, choice):
        raise SemlLikeError(
            f"The parent of {experiments(orphans)} has been deleted or was not imported, and a follower cannot run "
            "without it. Nothing was changed. Choose only the others."
        )
    followers = [
        follower
        for follower in followers_of(context.collection, choice, ENDED)
        if follower.collection != context.collection.name or follower.id not in choice
    ]
    return Rerun(choice, plan_reload(context, Selection.of_ids(choice), check=check, any_state=True), followers)


@contextmanager
def marked_as_under_way(context: Context, rerun: Rerun) -> Iterator[None]:
    """Keeps `watch`, ON_END and searches from taking the cancel and the reset for the end of these experiments."""
    settings = context.settings
    seconds = settings.cancel_timeout + settings.liveness.grace_seconds + _SECONDS_FOR_EACH * len(rerun.choice)
    until = to_date(math.ceil(context.now() + seconds))
    apply_to_each(context.collection, rerun.choice, transitions.begin_rerun(until))
    try:
        yield
    finally:
        apply_to_each(context.collection, rerun.choice, transitions.end_rerun(until))


def stage_afresh(context: Context, rerun: Rerun) -> Restarted:
    """Resets and reloads. A kill in between leaves them STAGED on the old code, as `start` will tell."""
    cleared = reset(context, rerun.choice, before=partial(keep_results, context.collection))
    staged = [each for each in load_experiments(context.collection, cleared.ids) if each.state is State.STAGED]
    # The history refers to the old sources.
    ids = apply_reload(context, rerun.reload.narrowed_to(staged), keep_old=True) if staged else []
    return Restarted(ids, sorted({each.id for each in staged if ran_locally(each)}.intersection(ids)), cleared)
