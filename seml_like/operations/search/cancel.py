"""Ends searches, so that they hand out no more trials."""

from seml_like.model.selection import Selection
from seml_like.model.trials import SearchPhase, SearchStatus
from seml_like.operations.context import Context
from seml_like.operations.search.status import read_searches
from seml_like.store.searches import mark_cancelled


def cancel_searches(context: Context, selection: Selection) -> list[SearchStatus]:
    """Ends searches, and returns those that were going on. Only then cancel their trials, or more may come."""
    open_ones = [each for each in read_searches(context, selection) if not each.is_done]
    mark_cancelled(context.collection, [status.search for status in open_ones])
    return [status for status in open_ones if status.phase is SearchPhase.ACTIVE]
