"""`seml.database`, for notebooks and for scripts that read other experiments. It needs a route to the server."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from seml_like.api.queries import up_to_date
from seml_like.experiment.attempt import Attempt
from seml_like.model.documents import Document
from seml_like.settings.load import load_settings
from seml_like.store.connection import connect as connection
from seml_like.store.connection.lookup import read_seml_config


def get_mongodb_config(path: str | Path | None = None) -> dict[str, Any]:
    return read_seml_config(Path(path)).to_seml() if path else connection.mongodb_config(load_settings())


def get_database(*in_order: Any, **mongodb_config: Any) -> connection.Database:
    named = zip(("db_name", "host", "port", "username", "password"), in_order, strict=False)
    return connection.connect(load_settings(), dict(named) | mongodb_config)


def get_mongo_client(*in_order: Any, **mongodb_config: Any) -> Any:
    return get_database(*in_order, **mongodb_config).client


def get_collection(
    collection_name: str, mongodb_config: Mapping[str, Any] | None = None, suffix: str | None = None
) -> connection.MongoCollection:
    """The driver's collection. Outside a job, it first stores what is so far only in the journals."""
    name = collection_name.removesuffix(suffix) + suffix if suffix else collection_name
    collection = get_database(**(mongodb_config or {}))[name]
    if Attempt.current is None:
        with connection.database_errors():
            up_to_date(collection)
    return collection


def build_filter_dict(
    filter_states: Iterable[str] | None = None,
    batch_id: int | None = None,
    filter_dict: Document | None = None,
    sacred_id: int | None = None,
) -> Document:
    """A MongoDB filter. An id overrides the rest, and `filter_dict` overrides the states and the batch."""
    if sacred_id is not None:
        return {"_id": sacred_id}
    query: Document = {} if batch_id is None else {"batch_id": batch_id}
    if states := list(filter_states or ()):
        query["status"] = {"$in": states}
    return query | (filter_dict or {})


def get_max_in_collection(collection: connection.MongoCollection, field: str, cls: type | None = None) -> Any:
    """The field's largest value. None for an empty collection. `cls` is seml's hint for type checkers."""
    return (collection.find_one({}, [field], sort=[(field, -1)]) or {}).get(field)
