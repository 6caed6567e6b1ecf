"""Where a database is and how to log in: as a URI, in seml's shape, and in our owner-only files."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote_plus, urlencode

from seml_like.model.errors import DatabaseError, UsageError
from seml_like.util.files import write_private
from seml_like.util.xdg import data_dir

URI_VARIABLE = "SEML_LIKE_MONGODB_URI"
FILE_VARIABLE = "SEML_LIKE_DATABASE_FILE"
DEFAULT_PORT = 27017
FORMAT = 1

_URI = re.compile(r"(mongodb(?:\+srv)?)://(?:([^:/?@]*)(?::([^/?@]*))?@)?([^/?@\s]+)(?:/([^?@]*))?(?:\?([^@]*))?")
_HOST = re.compile(r"(\[[0-9A-Fa-f:.]+\]|[^:,\[\]]+)(?::([0-9]{1,5}))?")
_TAG_SETS = "readPreferenceTags"
_SEML_FIELDS = ("host", "port", "db_name", "database", "username", "password", "ssh_config")


@dataclass(frozen=True)
class Address:
    hosts: str
    database: str
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    options: Mapping[str, str | tuple[str, ...]] = field(default_factory=dict, repr=False)
    scheme: str = "mongodb"
    ssh: Mapping[str, Any] | None = field(default=None, repr=False)  # seml's `ssh_config`
    source: str = field(default="", compare=False)  # for messages: the variable or file that named it

    @classmethod
    def from_uri(cls, uri: str, source: str, database: str | None = None) -> "Address":
        """Reads a URI. Errors never quote it: in a malformed one, any part may be the password."""
        match = _URI.fullmatch(uri.strip())
        if not match or not all(_is_host(host) for host in match[4].split(",")):
            raise UsageError(
                f"The MongoDB address in {source} is malformed. Write mongodb://USER:PASSWORD@HOST:PORT/DATABASE, "
                "with any @ : / ? % or + in the password percent-encoded (@ is %40)."
            )
        scheme, username, password, hosts, path, query = match.groups()
        database = database or unquote_plus(path or "")
        if not database:
            raise UsageError(f"The MongoDB address in {source} names no database. Add one: mongodb://HOST/DATABASE.")
        username, password = (unquote_plus(part) if part else None for part in (username, password))
        return cls(hosts, database, username, password, _read_options(query or ""), scheme, source=source)

    @classmethod
    def from_seml(cls, config: Mapping[str, Any], source: str) -> "Address":
        """Reads the entries of seml's mongodb.config, or a `mongodb_config` argument. Other keys are URI options."""
        host, database = str(config.get("host") or ""), config.get("db_name") or config.get("database")
        if not host or not database:
            raise UsageError(f"{source} names no {'database' if host else 'host'}. Run `seml-like configure`.")
        if "://" not in host:
            host = f"[{host}]" if host.count(":") > 1 and "[" not in host else host
            has_port = re.search(r":\d+$|\.sock$", host)
            host = f"mongodb://{host}" + ("" if has_port else f":{config.get('port') or DEFAULT_PORT}")
        address = cls.from_uri(host, source, str(database))
        extra = {name: _option_text(value) for name, value in config.items() if name not in _SEML_FIELDS}
        if extra.get("directConnection") == "false":
            # It is the default, and leaving it out lets both forms of an address share one connection.
            del extra["directConnection"]
        ssh = config.get("ssh_config")
        if ssh is not None and not isinstance(ssh, Mapping):
            raise UsageError(f"ssh_config in {source} must be a mapping. Run `seml-like configure --ssh-forward`.")
        return replace(
            address,
            username=_text(config.get("username")) or address.username,
            password=_text(config.get("password")) or address.password,
            options={**address.options, **extra},
            ssh=ssh,
        )

    def to_seml(self) -> dict[str, Any]:
        host, port = self.single_host or (f"{self.scheme}://{self.hosts}", DEFAULT_PORT)
        options = {name: _option_value(value) for name, value in self.options.items()}
        login = {"username": self.username, "password": self.password}
        config = {"host": host, "port": port, "db_name": self.database, **login, "directConnection": False, **options}
        return config | ({"ssh_config": dict(self.ssh)} if self.ssh else {})

    @property
    def single_host(self) -> tuple[str, int] | None:
        match = _HOST.fullmatch(self.hosts)
        return (match[1], int(match[2] or DEFAULT_PORT)) if match and self.scheme == "mongodb" else None

    @property
    def uri(self) -> str:
        """The address as a URI, with the password."""
        password = f":{quote(self.password, safe='')}" if self.password else ""
        login = f"{quote(self.username, safe='')}{password}@" if self.username else ""
        query = f"?{urlencode(self.options, doseq=True, safe=':,', quote_via=quote)}" if self.options else ""
        return f"{self.scheme}://{login}{self.hosts}/{quote(self.database, safe='')}{query}"

    def __str__(self) -> str:
        """The URI without the password, or the options, some of which are secret too."""
        return replace(self, password=None, options={}).uri


def read_address_file(path: Path) -> tuple[Address, dict[str, Any]]:
    """The address, and the file's other entries."""
    try:
        entries = json.loads(path.read_bytes())
        version, uri, ssh = entries.pop("format"), str(entries.pop("uri")), entries.pop("ssh", None)
    except OSError as error:
        raise DatabaseError(
            f"Cannot read {path}: {error.strerror}. Restore the file that names the database."
        ) from None
    except (ValueError, KeyError, TypeError, AttributeError):
        raise DatabaseError(f"{path} is damaged. Remove it, and run `seml-like configure`.") from None
    if version != FORMAT:
        raise DatabaseError(f"{path} was written by a newer seml-like. Upgrade this one.")
    return replace(Address.from_uri(uri, str(path)), ssh=ssh), entries


def write_address_file(path: Path, address: Address, **entries: Any) -> None:
    content = {"format": FORMAT, "uri": address.uri, **({"ssh": address.ssh} if address.ssh else {}), **entries}
    try:
        write_private(path, json.dumps(content, indent=2) + "\n")
    except OSError as error:
        raise DatabaseError(f"Cannot write {path}: {error.strerror}. Check the folder's space and owner.") from None


def save_credentials(address: Address) -> Path:
    """Writes the file for jobs. Its name is no secret and outlasts the password, so queued jobs get a new one."""
    path = data_dir() / "credentials" / f"{hashlib.sha256(str(address).encode()).hexdigest()[:16]}.json"
    write_address_file(path, address)
    return path


def _is_host(text: str) -> bool:
    match = _HOST.fullmatch(text)
    return match is not None and 0 < int(match[2] or DEFAULT_PORT) < 2**16


def _text(value: object) -> str | None:
    return None if value is None else str(value)


def _read_options(query: str) -> dict[str, str | tuple[str, ...]]:
    """The tag sets are a list, in order of preference. Of any other option that is repeated, the last counts."""
    pairs = [pair.partition("=") for pair in re.split("[&;]", query) if pair]
    tag_sets = tuple(unquote_plus(value) for name, _, value in pairs if name.lower() == _TAG_SETS.lower())
    others = {name: unquote_plus(value) for name, _, value in pairs if name.lower() != _TAG_SETS.lower()}
    return {**others, _TAG_SETS: tag_sets if len(tag_sets) > 1 else tag_sets[0]} if tag_sets else dict(others)


def _option_value(text: str | tuple[str, ...]) -> object:
    return list(text) if isinstance(text, tuple) else {"true": True, "false": False}.get(text, text)


def _option_text(value: object) -> str | tuple[str, ...]:
    if isinstance(value, list | tuple):
        return tuple(map(str, value))
    return str(value).lower() if str(value) in ("True", "False") else str(value)
