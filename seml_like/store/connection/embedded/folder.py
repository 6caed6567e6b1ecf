"""The embedded server's folder, and what it says about the server. Every command reads this, so it stays light."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from seml_like.model.errors import DatabaseError
from seml_like.schedulers.registry import SCHEDULERS
from seml_like.store.connection.address import Address, read_address_file, write_address_file
from seml_like.util.identity import this_host
from seml_like.util.xdg import data_dir

SOURCE = "the embedded server's record"


@dataclass(frozen=True)
class Record:
    address: Address
    host: str
    series: str | None = None  # such as 8.0: the only releases of mongod that may open the data
    pid: int | None = None  # set once the server is ready for clients


class ServerFolder:
    def __init__(self) -> None:
        self.folder = (data_dir() / "mongodb").resolve()
        self.data = self.folder / "data"
        self.log_file = self.folder / "mongod.log"
        self.key_file = self.folder / "key"
        self.record_file = self.folder / "server.json"
        # A symbolic link, because making one is atomic on NFS even where locks do not reach other hosts.
        self._owner_link = self.folder / "owner"

    def running_address(self) -> Address | None:
        record = self.read_record()
        return record.address if record and self.owner() == this_host() and self.is_server(record.pid) else None

    def read_record(self) -> Record | None:
        if not os.path.exists(self.record_file):
            return None
        address, entries = read_address_file(self.record_file)
        return Record(replace(address, source=SOURCE), entries["host"], entries["series"], entries["pid"])

    def write_record(self, record: Record) -> None:
        write_address_file(self.record_file, record.address, host=record.host, series=record.series, pid=record.pid)

    def has_data(self) -> bool:
        return (self.data / "WiredTiger").exists()

    def owner(self) -> str | None:
        """The only host that may run the server."""
        try:
            return os.readlink(self._owner_link)
        except OSError:
            return None

    def claim(self) -> None:
        try:
            self._owner_link.symlink_to(this_host())
        except FileExistsError:
            self.require_owner()

    def require_owner(self) -> None:
        if (owner := self.owner()) != this_host():
            raise DatabaseError(self.held_elsewhere(owner))

    def objection_to_start(self) -> str | None:
        """Why no command should start the server here unasked."""
        if self.owner() or not in_job_from_elsewhere():
            return None
        return (
            "The embedded database is not running, and this is a job on a compute node. Started here, it would die "
            "with the job and stay locked to this node. Work on the login node, or name a server with `seml-like "
            "configure`. To use it here anyway, run `seml-like db start`, and `seml-like db stop` before the job ends."
        )

    def held_elsewhere(self, owner: str | None) -> str:
        return (
            f"The embedded database in {self.folder} is held by the host {owner}, and only listens there. "
            f"Work on {owner}, or run `seml-like db stop` there to move it. "
            "If that host is down or gone, run `seml-like db stop --force` here."
        )

    def release(self) -> None:
        self._owner_link.unlink(missing_ok=True)

    def server_pid(self) -> int | None:
        """The mongod of this host that has the data open, whether or not it is ready."""
        try:
            pid = int((self.data / "mongod.lock").read_text())
        except (OSError, ValueError):
            return None
        return pid if self.is_server(pid) else None

    def is_server(self, pid: int | None) -> bool:
        """Whether this process is our mongod. After a reboot, its id belongs to something else."""
        return pid is not None and os.fsencode(f"--dbpath={self.data}") in _command_line(pid)


def in_job_from_elsewhere() -> bool:
    """The shell of `salloc` is in a job too, but stays on the login node."""
    declared = filter(None, (scheduler.command_set for scheduler in SCHEDULERS.values()))
    origins = [os.environ.get(each.submit_host_variable, "") for each in declared if each.job_variable in os.environ]
    return any(origin.partition(".")[0] != this_host().partition(".")[0] for origin in origins)


def _command_line(pid: int) -> bytes:
    if not os.path.exists("/proc/self"):
        import subprocess

        return subprocess.run(["ps", "-ww", "-o", "args=", "-p", str(pid)], capture_output=True, timeout=30).stdout
    try:
        return Path(f"/proc/{pid}/cmdline").read_bytes()
    except OSError:
        return b""
