"""Other tools write to collections too. One odd record gets a warning, and does not stop the analysis."""

import logging
from collections.abc import Iterable, Iterator
from typing import Any

from seml_like.legacy.documents import in_present_form
from seml_like.model.documents import Document
from seml_like.model.repairs import without_wrong_types
from seml_like.util.shapes import Fields, Records, conform, having, is_mapping, is_text, list_of, or_null

_FILES = or_null(list_of(lambda entry: isinstance(entry, list) and len(entry) == 2 and is_text(entry[0])))
_CONFIGS: Fields = dict.fromkeys(("config", "config_unresolved"), or_null(is_mapping))
# What only the analysis reads.
_FIELDS: Fields = {
    **_CONFIGS,
    "parent": _CONFIGS,
    "attempts": Records({"source_files": _FILES}),
    "seml": {"source_files": _FILES, "after": {"collection": or_null(is_text)}},
    "earlier_source_files": _FILES,
    "experiment": {"sources": _FILES},
    "artifacts": list_of(having({"name": is_text}, "name", "file_id")),
}
_MOST_NAMED = 10


class OddRecords:
    """Collects what is wrong with the documents of one query, for one warning."""

    def __init__(self) -> None:
        self._problems: dict[str, str] = {}

    def add(self, experiment_id: Any, problem: str) -> None:
        self._problems.setdefault(f"{experiment_id!r:.40}", f"{problem:.200}")

    def __enter__(self) -> "OddRecords":
        return self

    def __exit__(self, *_: object) -> None:
        named = [f"experiment {name}: {problem}" for name, problem in list(self._problems.items())[:_MOST_NAMED]]
        if more := len(self._problems) - len(named):
            named.append(f"and {more:,} more")
        if named:
            logging.getLogger(__name__).warning("Some records cannot be read whole (%s).", "; ".join(named))


def well_shaped(documents: Iterable[Document], odd_records: OddRecords) -> Iterator[Document]:
    """The documents without the fields that are of an unexpected kind."""
    for document in map(in_present_form, documents):
        if not isinstance(document["_id"], int):
            odd_records.add(document["_id"], "it is left out, as its id is no integer")
            continue
        kept = conform(without_wrong_types(document), _FIELDS, {})
        if odd := [name for name, value in document.items() if name not in kept or _differs(kept[name], value)]:
            odd_records.add(document["_id"], f"what is odd in {', '.join(odd)} is ignored")
        yield kept


def _differs(kept: Any, stored: Any) -> bool:
    """Whether a check changed it. Unchecked values are the same objects, as `!=` cannot judge arrays or NaN."""
    return kept is not stored and bool(kept != stored)
