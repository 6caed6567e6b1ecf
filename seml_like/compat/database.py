"""`seml.database`, for a script that reads other experiments. It needs pymongo, and a route to the server."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from seml_like.settings.load import load_settings
from seml_like.store import connection
from seml_like.store.sources import read_seml_config


def get_mongodb_config(path: str | Path | None = None) -> dict[str, Any]:
    return read_seml_config(Path(path)).to_seml() if path else connection.mongodb_config(load_settings())


def get_database(*in_order: Any, **mongodb_config: Any) -> connection.Database:
    named = zip(("db_name", "host", "port", "username", "password"), in_order, strict=False)
    return connection.connect(load_settings(), dict(named) | mongodb_config)


def get_collection(collection_name: str, mongodb_config: Mapping[str, Any] | None = None) -> connection.Collection:
    return get_database(**(mongodb_config or {}))[collection_name]
