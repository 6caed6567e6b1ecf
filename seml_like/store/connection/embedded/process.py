"""The mongod process: its command line, its port and its log."""

import json
import os
import socket
import subprocess
import threading
from collections.abc import Callable
from contextlib import suppress

from seml_like.model.errors import DatabaseError
from seml_like.store.connection.embedded.folder import ServerFolder
from seml_like.util.backoff import polls

LOOPBACK = "127.0.0.1"
_LOG_TAIL_BYTES = 200_000
# Recovery after a crash, on a busy shared file system, is slow.
_WAIT_SECONDS = 300


def spawn(mongod: str, server: ServerFolder, port: int) -> int | None:
    """Starts mongod, to outlive this process and the terminal. Returns None once it listens, or its exit status."""
    with suppress(FileNotFoundError):
        server.log_file.replace(server.log_file.with_suffix(".old.log"))
    argv = [
        *(mongod, f"--dbpath={server.data}", f"--bind_ip={LOOPBACK}", f"--port={port}", "--nounixsocket"),
        *(f"--keyFile={server.key_file}", "--auth", "--setParameter=enableLocalhostAuthBypass=false"),
        *("--wiredTigerCacheSizeGB=0.25", "--setParameter=diagnosticDataCollectionEnabled=false"),
        # By default the journal takes 200 MB of the home folder's quota from the start.
        *("--wiredTigerEngineConfigString=log=(file_max=20MB,prealloc=false)", "--quiet", "--slowms=10000"),
    ]
    with open(os.open(server.log_file, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "ab") as log:
        process = subprocess.Popen(
            argv,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            cwd=server.folder,
            # The shell's variables hold secrets, and an unknown locale among them stops mongod.
            env={name: os.environ[name] for name in ("PATH", "LD_LIBRARY_PATH") if name in os.environ},
            umask=0o077,
            start_new_session=True,
        )
    # Spares a notebook a zombie when the server is stopped.
    threading.Thread(target=process.wait, name="mongod", daemon=True).start()
    wait_until(lambda: process.returncode is not None or is_listening(server, port), server, "started")
    return process.returncode


def is_listening(server: ServerFolder, port: int) -> bool:
    if not server.server_pid():
        return False
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


def wait_until(condition: Callable[[], bool], server: ServerFolder, what: str) -> None:
    if not any(condition() for _ in polls(_WAIT_SECONDS, first=0.02, longest=0.05)):
        raise DatabaseError(f"mongod has not {what} after {_WAIT_SECONDS} s. See {server.log_file}, and try again.")


def free_port(preferred: int) -> int:
    with socket.socket() as probe:
        # As mongod does, so that the last run's closing connections do not count.
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((LOOPBACK, preferred))
        except OSError:
            probe.bind((LOOPBACK, 0))
        return int(probe.getsockname()[1])


def first_complaint(server: ServerFolder) -> str:
    """The first error in the log, as later ones are its consequences. Failing that, the first line of plain text."""
    errors, plain = [], []
    for line in server.log_file.read_bytes()[-_LOG_TAIL_BYTES:].decode(errors="replace").splitlines():
        try:
            entry = json.loads(line)
            if entry["s"] in ("E", "F"):
                errors.append(f"{entry['msg']} {json.dumps(entry['attr']) if 'attr' in entry else ''}")
        except (ValueError, KeyError, TypeError):
            if line.strip():
                plain.append(line)
    return next(iter(errors + plain), "it gave no reason")[:600].strip() + "."
