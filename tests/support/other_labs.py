"""Second Slurm clusters, which borrow the munge of a running SlurmLab.

Their nodes do not see what is in `login_only`.
"""

import os
import socket
import subprocess
import sys
from contextlib import contextmanager
from ipaddress import IPv4Address

from tests.support import Unavailable, find_program
from tests.support.slurm_lab import NODES, SlurmLab

_HIDE_FOLDER = 'mount -t tmpfs none "$0" && exec "$@"'
# Set aside for tests by RFC 2544.
_LINKS = IPv4Address("198.18.0.0")
_SWALLOW = "import signal, socket, sys\nheld = socket.create_server(('127.0.0.1', int(sys.argv[1])))\nsignal.pause()"


class _SecondLab(SlurmLab):
    name = None
    address = "127.0.0.1"

    def __init__(self, first):
        super().__init__()
        self._first = first

    def start(self, name):
        if name == "slurmdbd":
            return
        argv = [self._programs[name], "-D"] if name not in NODES else self._node_command(name)
        self._daemons.start(name, [*self._entrance(), *argv], lambda: self._answers(name), self._environment)

    def _node_command(self, name):
        return ["unshare", "--mount", "sh", "-c", _HIDE_FOLDER, self.login_only, self._programs["slurmd"], "-DN", name]

    def _entrance(self):
        """The words before a daemon's command."""
        return []

    def _answers(self, name):
        with socket.socket() as probe:
            return probe.connect_ex((self.address, self._ports[name])) == 0

    def _write_configuration(self):
        if subprocess.run(["unshare", "--mount", "--net", "--uts", "true"], capture_output=True).returncode:
            raise Unavailable("this machine allows no new namespaces")
        self._ports["slurmdbd"] = self._first._ports["slurmdbd"]
        super()._write_configuration()
        self.login_only = self.folder / "login-only"
        self.login_only.mkdir()
        self._rewrite("ClusterName=lab", f"ClusterName={self.name}")
        self._rewrite(f"{self.folder}/munge.sock", f"{self._first.folder}/munge.sock")

    def _rewrite(self, old, new):
        text = self.conf.read_text()
        assert old in text
        self.conf.write_text(text.replace(old, new))

    def _start_munge(self):
        pass

    def _start_sql(self):
        pass


class NeighbourLab(_SecondLab):
    """It shares the first lab's slurmdbd, so `--clusters` works between the two."""

    name = "neighbour"


class ClosedLab(_SecondLab):
    """The host `island`, in a network namespace that a veth pair joins to ours. It keeps no accounting.

    Nothing that listens on our loopback, as every test's database does, can be reached from there.
    """

    name = "island"

    @contextmanager
    def swallowing(self, port):
        """Connections to this port of the island's loopback are never answered, as behind a firewall."""
        listening = ["ss", "--no-header", "--listening", "--tcp", "--numeric", f"sport = {port}"]
        argv = [*self._entrance(), sys.executable, "-SE", "-c", _SWALLOW, str(port)]
        self._daemons.start("firewall", argv, lambda: self.run(*self._entrance(), *listening))
        try:
            # The second column counts the connections that wait to be accepted.
            yield lambda: int(self.run(*self._entrance(), *listening).split()[1])
        finally:
            self._daemons.stop("firewall", kill=True)

    def _entrance(self):
        return ["nsenter", "--net", "--uts", f"--target={self._daemons.pid('namespace')}"]

    def _write_configuration(self):
        super()._write_configuration()
        self._make_network()
        host = socket.gethostname().partition(".")[0]
        self._rewrite(f"={host}(127.0.0.1)", f"={self.name}({self.address})")
        self._rewrite(f"={host} NodeAddr=127.0.0.1", f"={self.name} NodeAddr={self.address}")
        self._rewrite("CommunicationParameters=", "#")
        self._rewrite("accounting_storage/slurmdbd", "accounting_storage/none")

    def _make_network(self):
        """The pair goes with the namespace, and that with its last process."""
        ip, number = find_program("ip"), self._daemons.block.number
        if not ip:
            raise Unavailable("ip is not installed")
        ready = self.folder / "namespace.ready"
        hold = 'hostname "$0" && : >"$1" && exec sleep infinity'
        self._daemons.start(
            "namespace", ["unshare", "--net", "--uts", "sh", "-c", hold, self.name, ready], ready.exists
        )
        ours, self.address = (str(_LINKS + 4 * number + end) for end in (1, 2))
        link, pid = f"seml-like-{number}", self._daemons.pid("namespace")
        self.run(ip, "link", "add", link, "type", "veth", "peer", "name", "uplink", "netns", pid)
        for entrance, device, address in (([], link, ours), (self._entrance(), "uplink", self.address)):
            self.run(*entrance, ip, "address", "add", f"{address}/30", "dev", device)
            self.run(*entrance, ip, "link", "set", device, "up")
        self.run(*self._entrance(), ip, "link", "set", "lo", "up")
        assert os.readlink(f"/proc/{pid}/ns/net") != os.readlink("/proc/self/ns/net")
