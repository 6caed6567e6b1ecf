"""Where the dashboard listens, and how its owner gets there."""

import errno
import getpass
import os
import shlex
import socket
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import uvicorn
from starlette.types import ASGIApp

from seml_like.model.errors import UsageError

_LOOPBACK = "127.0.0.1"
_PORT_FOR_SOCKET = 8765  # on the user's own computer


@dataclass(frozen=True)
class Listener:
    socket: socket.socket
    port: int  # in the browser
    target: str  # as `ssh -L` names it

    def url(self, token: str, collection: str = "") -> str:
        # Not `localhost`: a browser may try ::1 first, where another user can listen on the same port.
        return f"http://{_LOOPBACK}:{self.port}/?token={token}" + (
            f"#collection={quote(collection)}" if collection else ""
        )

    def ssh_line(self) -> str:
        """The command for a tunnel to this very host: a cluster's address may lead to any of its login nodes."""
        host = socket.getfqdn()
        if host.startswith("localhost"):  # /etc/hosts lists its name for the loopback address
            host = socket.gethostname()
        return shlex.join(["ssh", "-N", "-L", f"{self.port}:{self.target}", f"{getpass.getuser()}@{host}"])


@contextmanager
def listen_on_port(port: int = 0) -> Iterator[Listener]:
    """Takes a free port if given 0."""
    if not 0 <= port < 2**16:
        raise UsageError(f"{port} is not a port. Choose one from 1024 to 65535, or leave out --port.")
    try:
        listening = socket.create_server((_LOOPBACK, port))
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise UsageError(f"Cannot listen on port {port}: {reason}. Choose another, or leave out --port.") from None
    with listening:
        port = listening.getsockname()[1]
        yield Listener(listening, port, f"{_LOOPBACK}:{port}")


@contextmanager
def listen_on_socket(path: Path) -> Iterator[Listener]:
    path = path.absolute()
    with socket.socket(socket.AF_UNIX) as listening:
        try:
            _make_private(path.parent)
            _remove_if_abandoned(path)
            listening.bind(str(path))
        except OSError as error:
            raise UsageError(f"Cannot listen on {path}: {error.strerror or error}. Choose another path.") from None
        try:
            path.chmod(0o600)
            listening.listen()
            yield Listener(listening, _PORT_FOR_SOCKET, str(path))
        finally:
            path.unlink(missing_ok=True)


def _make_private(folder: Path) -> None:
    """A folder that exists is never changed: it may be shared on purpose."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    status = folder.stat()
    if status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise UsageError(
            f"Other users can enter {folder}. Put the socket in a folder that is yours alone (chmod 700), "
            "or name a new folder."
        )


def _remove_if_abandoned(path: Path) -> None:
    """A dashboard that was killed leaves its socket behind."""
    if path.exists() and stat.S_ISSOCK(path.lstat().st_mode):
        with socket.socket(socket.AF_UNIX) as probe:
            probe.settimeout(2)
            if probe.connect_ex(str(path)) == errno.ECONNREFUSED:
                path.unlink()


def create_server(app: ASGIApp) -> uvicorn.Server:
    """A server to start with `run([listener.socket])`. It keeps no access log, which would hold the token."""
    config = uvicorn.Config(
        app,
        access_log=False,
        log_config=None,
        log_level="warning",
        lifespan="off",
        ws="none",
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=2,
    )
    return uvicorn.Server(config)
