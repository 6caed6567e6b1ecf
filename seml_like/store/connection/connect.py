"""Connections to the database, for commands and for jobs."""

import atexit
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeAlias

import pymongo.collection
import pymongo.database
from bson.errors import InvalidDocument
from pymongo.errors import ConnectionFailure, OperationFailure, PyMongoError

from seml_like.model.errors import DatabaseError, SemlLikeError, UsageError
from seml_like.model.settings import Settings
from seml_like.store.connection.address import Address, read_address_file, save_credentials
from seml_like.store.connection.client import close_client, describe_error, open_client
from seml_like.store.connection.embedded.folder import ServerFolder
from seml_like.store.connection.lookup import configured_address
from seml_like.util.identity import this_host

Database: TypeAlias = pymongo.database.Database[dict[str, Any]]
MongoCollection: TypeAlias = pymongo.collection.Collection[dict[str, Any]]

_COMMAND_OPTIONS = {"serverSelectionTimeoutMS": 4000, "connectTimeoutMS": 4000}
# A job must never wait for the database, and a thousand of them must not weigh on it.
_JOB_OPTIONS = {
    "serverSelectionTimeoutMS": 1500,
    "connectTimeoutMS": 1500,
    "socketTimeoutMS": 15_000,
    "heartbeatFrequencyMS": 120_000,
    "maxPoolSize": 2,
    "retryReads": False,
    "retryWrites": False,
}
_LOGIN_REFUSED = (13, 18)  # Unauthorized, AuthenticationFailed

# By process too, because a client does not survive a fork.
_open: dict[tuple[int, str, str], Database] = {}


def connect(settings: Settings, mongodb_config: Mapping[str, Any] | None = None) -> Database:
    """The user's database. Starts the embedded server if, and only if, nothing names another."""
    address = Address.from_seml(mongodb_config, "mongodb_config") if mongodb_config else find_address(settings)
    key = (os.getpid(), address.uri, repr(address.ssh))
    if key not in _open:
        with _first_contact(address) as database:
            database.command("ping")
        _open[key] = database
    return _open[key]


def find_address(settings: Settings) -> Address:
    if address := configured_address(settings) or ServerFolder().running_address():
        return address
    if objection := ServerFolder().objection_to_start():
        raise DatabaseError(objection)
    from seml_like.store.connection.embedded.server import start_server

    return start_server()


def check_access(address: Address) -> str:
    """The server's version, once a connection of its own has shown that the user may read the database."""
    with _first_contact(address) as database:
        database.list_collection_names()
        version = str(database.client.server_info()["version"])
    close_client(database.client)
    return version


@contextmanager
def _first_contact(address: Address) -> Iterator[Database]:
    """Opens the database, and makes errors name the address and where it came from."""
    client = open_client(address, defaults=_COMMAND_OPTIONS)
    try:
        yield client[address.database]
    except PyMongoError as error:
        close_client(client)
        raise DatabaseError(
            f"Cannot use the database {address}, named in {address.source}: {describe_error(error)}. {_remedy(error)}"
        ) from None


@atexit.register
def disconnect() -> None:
    for key in [key for key in _open if key[0] == os.getpid()]:
        close_client(_open.pop(key).client)


@contextmanager
def database_errors() -> Iterator[None]:
    """Turns the driver's errors into ours."""
    try:
        yield
    except PyMongoError as error:
        raise DatabaseError(f"A request to MongoDB failed: {describe_error(error)}. {_remedy(error)}") from error
    except InvalidDocument as error:
        raise UsageError(f"MongoDB cannot take a value: {error}. Give text, a number or a list.") from error


def mongodb_config(settings: Settings) -> dict[str, Any]:
    """What seml's `get_mongodb_config` returns."""
    return find_address(settings).to_seml()


def job_credentials(settings: Settings) -> str | None:
    """The path of an owner-only file for `connect_from_job`, or None if jobs are not to use the database."""
    if not settings.jobs_use_database:
        return None
    address = configured_address(settings)
    if address is None:
        # The server's own record, so that jobs follow it to a new port.
        return str(ServerFolder().record_file)
    return None if address.ssh else str(save_credentials(address))


def connect_from_job(path: str | Path) -> Database | None:
    """Starts nothing and sends nothing, so the first request is the one that finds an outage."""
    try:
        address, entries = read_address_file(Path(path))
        if address.ssh or entries.get("host", this_host()) != this_host():
            return None
        with database_errors():
            return open_client(address, overrides=_JOB_OPTIONS)[address.database]
    except SemlLikeError:
        return None


def _full_disk_of_embedded(error: PyMongoError) -> str | None:
    """All that a client sees of it is a closed connection."""
    from seml_like.store.connection.embedded.room import BYTES_TO_START, lack_of_room

    server = ServerFolder()
    with suppress(DatabaseError):
        record = server.read_record()
        if record and isinstance(error, ConnectionFailure) and record.address.hosts in str(error):
            return lack_of_room(server.folder, BYTES_TO_START)
    return None


def _remedy(error: PyMongoError) -> str:
    if full := _full_disk_of_embedded(error):
        return full
    if isinstance(error, ConnectionFailure):
        return "Check that the server is running and that this host can reach it."
    if isinstance(error, OperationFailure) and error.code in _LOGIN_REFUSED:
        return "Check the user name, the password and the user's rights; `seml-like configure` stores new ones."
    return "`seml-like db status` shows which database is in use."
