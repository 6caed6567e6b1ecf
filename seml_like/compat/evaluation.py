"""`seml.evaluation`. Notebooks rely on its spelling of a key that is not text: `json://1` for 1."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from seml_like.api import queries
from seml_like.model.documents import Document
from seml_like.results.frames import require_pandas, results_frame
from seml_like.values.decode import decode
from seml_like.values.encode import encode
from seml_like.values.tags import KEY_PREFIX


def get_results(
    db_collection_name: str,
    fields: Sequence[str] | Document | None = None,
    to_data_frame: bool = False,
    mongodb_config: Mapping[str, Any] | None = None,
    states: Sequence[str] | None = None,
    filter_dict: Document | None = None,
    parallel: bool = False,
    progress: bool = True,
    *,
    trusted: bool = False,
) -> Any:
    """As `seml_like.get_results`, with seml's spelling of keys."""
    if to_data_frame:
        require_pandas()
    found = queries.get_results(db_collection_name, fields, False, mongodb_config, states, filter_dict, trusted=trusted)
    documents = _with_text_keys(found)
    return results_frame(documents) if to_data_frame else documents


def parse_jsonpickle(db_entry: Document) -> Document:
    """Decodes a document that was read straight from a collection."""
    return {name: _with_text_keys(decode(value)) for name, value in db_entry.items()}


def _with_text_keys(value: Any) -> Any:
    if type(value) is dict:
        return {_as_text(key): _with_text_keys(item) for key, item in value.items()}
    return type(value)(map(_with_text_keys, value)) if type(value) in (list, tuple) else value


def _as_text(key: Any) -> str:
    return key if isinstance(key, str) else KEY_PREFIX + json.dumps(encode(key))
