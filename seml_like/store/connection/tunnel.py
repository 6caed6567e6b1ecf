"""MongoDB behind a jump host: seml's `ssh_config`, carried out by the system's ssh."""

import atexit
import os
import shutil
import socket
import subprocess
import tempfile
import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from seml_like.model.errors import DatabaseError, UsageError
from seml_like.store.connection.address import Address
from seml_like.util.backoff import pauses, polls

_OPEN_SECONDS = 30
_LONGEST_PAUSE_SECONDS = 300
_LONGEST_FOLDER = 60  # the path of a unix socket is limited to about 100 bytes
_SSH_OPTIONS = (
    *("ExitOnForwardFailure=yes", "StreamLocalBindUnlink=yes", "ConnectTimeout=10", "NumberOfPasswordPrompts=1"),
    # A shared master connection would keep the forward after we have gone.
    *("ControlPath=none", "ServerAliveInterval=15", "ServerAliveCountMax=3"),
)
# `read` returns when this process ends, even by SIGKILL, and then ssh ends too.
_UNTIL_STDIN_CLOSES = 'exec 3<&0; (read _ <&3; kill 0) & exec "$@" </dev/null 3<&-'
_ASKPASS = '#!/bin/sh\ncase $1 in *yes/no*) exit 1 ;; esac\nprintf "%s\\n" "$SEML_LIKE_SSH_SECRET"\n'

_tunnels: dict[tuple[int, str, str], "_Tunnel"] = {}


def open_tunnel(address: Address) -> str:
    """The path of a unix socket that leads to the server while this process lives. Other users cannot reach it."""
    key = (os.getpid(), address.hosts, repr(address.ssh))
    if key not in _tunnels:
        _tunnels[key] = _Tunnel(address)
    return str(_tunnels[key].socket)


@atexit.register
def close_tunnels() -> None:
    for key in [key for key in _tunnels if key[0] == os.getpid()]:
        _tunnels.pop(key).close()


def jump_arguments(ssh: Mapping[str, Any], source: str) -> list[str]:
    """ssh's words for the keys of the sshtunnel library. The host comes last."""
    host = ssh.get("ssh_address_or_host") or ssh.get("ssh_host") or ssh.get("ssh_address")
    port = ssh.get("ssh_port")
    if isinstance(host, list | tuple) and len(host) == 2:
        host, port = host
    if not isinstance(host, str):
        raise UsageError(f"ssh_config in {source} names no jump host. Add `ssh_address_or_host: HOST` to it.")
    key, config_file = ssh.get("ssh_pkey") or ssh.get("ssh_private_key"), ssh.get("ssh_config_file")
    values = {
        "-p": port,
        "-l": ssh.get("ssh_username"),
        "-i": key and os.path.expanduser(str(key)),
        "-F": config_file and os.path.expanduser(str(config_file)),
    }
    words = [word for flag, value in values.items() if value for word in (flag, str(value))]
    return [*words, *(["-C"] if ssh.get("compression") else []), "--", host]


class _Tunnel:
    def __init__(self, address: Address) -> None:
        ssh, program = address.ssh or {}, shutil.which("ssh") or shutil.which("ssh", path=os.defpath)
        if not program:
            raise DatabaseError(f"{address.source} has an ssh_config, but there is no ssh on PATH. Install OpenSSH.")
        if not address.single_host:
            raise UsageError(f"A jump host leads to one server, but {address.source} names several. Keep one.")
        jump = jump_arguments(ssh, address.source)
        parent = tempfile.gettempdir()
        self._folder = Path(
            tempfile.mkdtemp(prefix="seml-like-", dir=parent if len(parent) < _LONGEST_FOLDER else "/tmp")
        )
        self.socket = self._folder / "mongodb.sock"
        self._closed = threading.Event()
        self._environment = self._password_environment(ssh.get("ssh_password") or ssh.get("ssh_private_key_password"))
        options = [
            *_SSH_OPTIONS,
            *_host_key_options(program, jump),
            f"BatchMode={'no' if self._environment else 'yes'}",
        ]
        forward = "{}:{}:{}".format(self.socket, *address.single_host)
        self._argv = [program, "-N", "-L", forward, *(f"-o{option}" for option in options), *jump]
        self._process = self._spawn()
        if problem := self._await_socket():
            self.close()
            raise DatabaseError(
                f"Cannot reach the jump host {jump[-1]}, named in {address.source}: {problem} "
                f"Check that `ssh {' '.join(jump)}` works without a prompt."
            )
        threading.Thread(target=self._keep_open, name="ssh tunnel", daemon=True).start()

    def close(self) -> None:
        self._closed.set()
        self._end_ssh()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _password_environment(self, secret: object) -> dict[str, str]:
        if not secret:
            return {}
        askpass = self._folder / "askpass"
        askpass.write_text(_ASKPASS)
        askpass.chmod(0o700)
        # Before OpenSSH 8.4, only a DISPLAY makes ssh use the program.
        wanted = {"SSH_ASKPASS": str(askpass), "SSH_ASKPASS_REQUIRE": "force", "DISPLAY": ":"}
        return {**wanted, "SEML_LIKE_SSH_SECRET": str(secret)}

    def _spawn(self) -> "subprocess.Popen[bytes]":
        with open(self._folder / "ssh.log", "wb") as log:
            # In a session of its own, ssh survives Ctrl-C, after which a command still has to record what it did.
            return subprocess.Popen(
                ["/bin/sh", "-c", _UNTIL_STDIN_CLOSES, "tunnel", *self._argv],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                env={**os.environ, **self._environment},
                start_new_session=True,
            )

    def _end_ssh(self) -> None:
        process = self._process
        process.terminate()
        if process.stdin:
            process.stdin.close()
        process.wait()

    def _await_socket(self) -> str | None:
        """What went wrong, if anything."""
        for _ in polls(_OPEN_SECONDS, first=0.01, longest=0.05):
            if self._process.poll() is not None:
                said = (self._folder / "ssh.log").read_text(errors="replace").strip().splitlines()
                return " ".join(said[-2:]) or f"ssh ended with status {self._process.returncode}."
            with socket.socket(socket.AF_UNIX) as probe:
                if probe.connect_ex(str(self.socket)) == 0:
                    return None
        return f"ssh had not logged in after {_OPEN_SECONDS} s."

    def _keep_open(self) -> None:
        """Restarts ssh whenever it ends. The pause grows, so that a refused login does not get the user banned."""
        waits = pauses(0.5, _LONGEST_PAUSE_SECONDS)
        while True:
            self._process.wait()
            self._end_ssh()
            if self._closed.wait(next(waits)):
                return
            with suppress(OSError):
                self._process = self._spawn()
                if self._await_socket() is None:
                    waits = pauses(0.5, _LONGEST_PAUSE_SECONDS)


def _host_key_options(program: str, jump: list[str]) -> list[str]:
    """The options that accept a new host's key, as nobody can answer ssh's question, unless the user has chosen.

    A changed key is still refused.
    """

    def configuration(*options: str) -> bytes:
        with suppress(subprocess.TimeoutExpired):
            argv = [program, "-G", *options, *jump]
            return subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=_OPEN_SECONDS).stdout
        return b""

    option = "StrictHostKeyChecking=accept-new"
    # OpenSSH before 7.6 does not know the value, and prints no configuration.
    return [option] if b"stricthostkeychecking ask" in configuration() and configuration(f"-o{option}") else []
