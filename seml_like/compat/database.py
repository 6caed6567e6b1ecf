"""`seml.database`, for a script that reads other experiments. It needs pymongo, and a route to the server."""

from collections.abc import Mapping
from typing import Any

from seml_like.settings.load import load_settings
from seml_like.store import connection


def get_mongodb_config() -> dict[str, Any]:
    return connection.mongodb_config(load_settings())


def get_database(**mongodb_config: Any) -> connection.Database:
    return connection.connect(load_settings(), mongodb_config)


def get_collection(collection_name: str, mongodb_config: Mapping[str, Any] | None = None) -> connection.Collection:
    return get_database(**(mongodb_config or {}))[collection_name]
