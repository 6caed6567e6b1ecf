"""Which database the user has chosen."""

import os
from pathlib import Path
from urllib.parse import quote

from seml_like.model.errors import UsageError
from seml_like.model.settings import Settings
from seml_like.store.connection.address import FILE_VARIABLE, URI_VARIABLE, Address, read_address_file
from seml_like.util.xdg import config_dir

_SEML_FILE_KEYS = ("host", "port", "database", "username", "password", "directConnection", "ssh_config")


def configured_address(settings: Settings) -> Address | None:
    """The address that the user has named, or None for the embedded server. A source that is broken is an error."""
    if uri := os.environ.get(URI_VARIABLE):
        return Address.from_uri(uri, URI_VARIABLE)
    if named := os.environ.get(FILE_VARIABLE):
        return read_address_file(Path(named))[0]
    if settings.mongodb_uri:
        return Address.from_uri(settings.mongodb_uri, f"MONGODB_URI of {settings.path or 'the settings'}")
    if settings.mongodb_config_path:
        return read_seml_config(Path(settings.mongodb_config_path))
    for path in (configured_file(settings.cluster), configured_file(None)):
        if _is_there(path):
            return read_address_file(path)[0]
    seml_file = config_dir("seml") / "mongodb.config"
    return read_seml_config(seml_file) if _is_there(seml_file) else None


def configured_file(cluster: str | None) -> Path:
    """What `configure` writes."""
    return config_dir() / (f"database.{quote(cluster, safe='')}.json" if cluster else "database.json")


def read_seml_config(path: Path) -> Address:
    import yaml

    try:
        entries = yaml.safe_load(path.read_bytes())
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Restore it, or run `seml-like configure`.") from None
    except (yaml.YAMLError, ValueError):
        # The parser's own message quotes the text, which holds the password.
        entries = None
    if not isinstance(entries, dict):
        raise UsageError(f"{path} must hold `key: value` lines of YAML. Correct it, or run `seml-like configure`.")
    return Address.from_seml({key: entries[key] for key in _SEML_FILE_KEYS if key in entries}, str(path))


def _is_there(path: Path) -> bool:
    """Whether the file exists. A dangling link or a closed folder counts, to give an error and no other database."""
    try:
        path.lstat()
    except OSError as error:
        return not isinstance(error, FileNotFoundError | NotADirectoryError)
    return True
