"""Servers that run as children of the test process and do not outlive it."""

import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.support import Unavailable
from tests.support.ports import PortBlock
from tests.support.waiting import wait_for

# `read` returns when the test process dies, even by SIGKILL, because that closes the pipe.
_GUARD = 'read _; eval "$1"; kill $(cat "$2"/*.child); sleep 20; rm -rf "$2"'


class Daemons:
    """A group of named servers with a scratch folder and ports of their own."""

    def __init__(self, label, last_rites=":"):
        """`last_rites` is shell code that runs in the folder if the test process dies without calling `close`."""
        # Not under pytest's tmp_path: the path of a unix socket must be short.
        self.folder = Path(tempfile.mkdtemp(prefix=f"seml-like-{label}-"))
        self.block = PortBlock()
        self._processes = {}
        self._guard = self._spawn(["sh", "-c", _GUARD, "guard", last_rites, self.folder], "guard", subprocess.PIPE)

    def start(self, name, argv, is_ready, env=None):
        if self.is_running(name):
            return
        process = self._processes[name] = self._spawn(argv, name, subprocess.DEVNULL, env)
        (self.folder / f"{name}.child").write_text(f"{process.pid}\n")
        wait_for(lambda: process.poll() is not None or is_ready(), timeout=120, what=f"{name} to start")
        if process.poll() is not None:
            raise Unavailable(f"{name} ended with status {process.returncode}:\n{self.log(name)[-2000:]}")

    def stop(self, name, kill=False):
        process = self._processes.pop(name, None)
        if process is None:
            return
        if not kill:
            process.terminate()
        try:
            process.wait(0 if kill else 30)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
        (self.folder / f"{name}.child").unlink()

    def is_running(self, name):
        return name in self._processes and self._processes[name].poll() is None

    def pid(self, name):
        return self._processes[name].pid

    def log(self, name):
        return (self.folder / f"{name}.log").read_text(errors="replace")

    def close(self):
        # Their data is about to be deleted, so an orderly shutdown would only cost time.
        for name in reversed(list(self._processes)):
            self.stop(name, kill=True)
        self._guard.kill()
        self._guard.communicate()
        self.block.release()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _spawn(self, argv, name, stdin, env=None):
        with open(self.folder / f"{name}.log", "ab") as log:
            # A session of its own keeps Ctrl-C from ending a server before it has been cleaned up.
            return subprocess.Popen(
                argv, stdin=stdin, stdout=log, stderr=log, env=env, cwd=self.folder, start_new_session=True
            )
