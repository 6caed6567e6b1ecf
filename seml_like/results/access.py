"""What every query starts with."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

from seml_like.model.errors import SemlLikeError
from seml_like.settings.load import load_settings
from seml_like.store.collections import open_collection
from seml_like.store.connection import Collection, connect, database_errors
from seml_like.store.ingest import catch_up


@contextmanager
def reading(name: str, mongodb_config: Mapping[str, Any] | None = None) -> Iterator[Collection]:
    with database_errors():
        yield up_to_date(open_collection(connect(load_settings(), mongodb_config), name))


def up_to_date(collection: Collection) -> Collection:
    """Stores what the collection's jobs have so far written only to their journals."""
    for problem in catch_up(collection).problems:
        logging.getLogger(__name__).warning("%s", problem)
    return collection


def require_pandas() -> None:
    if find_spec("pandas") is None:
        raise SemlLikeError(
            "A DataFrame needs pandas, which comes with seml-like's `notebook` extra. "
            'Run `pip install ".[notebook]"` in the seml-like folder, or `pip install pandas`.'
        )
