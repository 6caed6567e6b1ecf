"""Says why a selection left a verb with nothing to do."""

import json
from collections.abc import Iterator, Mapping, Sequence
from textwrap import shorten
from typing import Any

from seml_like.model.selection import Selection
from seml_like.util.text import agreeing, counted, listed
from seml_like.views.blocks import Line, message

# The fields of a document that people filter by. Any other name is most likely meant as a parameter.
_FIELDS = frozenset(
    {
        *("_id", "batch_id", "status", "config", "config_unresolved", "config_hash", "result", "info", "outcome"),
        *("seml", "slurm", "git", "host", "experiment", "execution", "stats", "meta", "progress", "attempts"),
        *("add_time", "start_time", "stop_time", "heartbeat", "fail_trace", "captured_out", "artifacts", "resources"),
        *("deferred", "refusal", "identity", "lineage", "token", "schema", "repairs", "tags", "parent"),
    }
)


def nothing_matched(
    lead: str, selection: Selection, counts: Mapping[str, int], *, can_name_states: bool = True
) -> Line:
    """Says `lead`, such as "Nothing to reset.", and then in which states the selected experiments are.

    `selection` is the user's, before any default states, and `counts` is how many it holds in each state.
    `can_name_states` is false for a verb that no choice of states would make act on the others.
    """
    if not counts:
        return message(lead)
    total = sum(counts.values())
    held = " and ".join(counted(count, f"{state} experiment") for state, count in counts.items())
    if not (can_name_states and selection.takes_default_states):
        return message(f"{lead} The selection has only {held}.")
    return message(
        f"{lead} The default states leave out {held}; "
        f"add -s {','.join(counts)} (states= in Python) to include {agreeing(total, 'it', 'them')}."
    )


def no_match_text(collection: str, selection: Selection) -> str:
    """Names the filters that no experiment passes."""
    filters = {
        "id": None if selection.ids is None else _numbers(selection.ids),
        "batch": None if selection.batches is None else _numbers(selection.batches),
        "state": selection.states and " or ".join(sorted(selection.states)),
        "tag": selection.tags and " or ".join(sorted(selection.tags)),
        "the filter": selection.where and shorten(json.dumps(selection.where, default=str, skipkeys=True), 100),
    }
    named = " and ".join(f"{name} {given}" for name, given in filters.items() if given)
    return f"No experiment in '{collection}' matches {named or 'the filters'}.{_where_hint(selection)}"


def _numbers(ranges: Sequence[range]) -> str:
    stretches = [str(part[0]) if len(part) == 1 else f"{part[0]}-{part[-1]}" for part in ranges if part]
    return listed(stretches, 8) or "(none)"


def _where_hint(selection: Selection) -> str:
    return next(filter(None, map(parameter_hint, _field_names(selection.where))), "")


def parameter_hint(name: str) -> str:
    """A sentence, with a leading space, if the field seems to be a parameter without `config.`. Else empty."""
    return "" if name.partition(".")[0] in _FIELDS else f" If '{name}' is a parameter, write 'config.{name}'."


def _field_names(query: Mapping[str, Any]) -> Iterator[str]:
    for name, value in query.items():
        if not name.startswith("$"):
            yield name
        elif name in ("$and", "$or", "$nor") and isinstance(value, list):
            for part in value:
                yield from _field_names(part) if isinstance(part, Mapping) else ()
