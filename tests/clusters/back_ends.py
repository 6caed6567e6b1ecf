"""What a test does to a job from outside, in the words of each back end."""

import os
import signal
import subprocess
import sys
from contextlib import suppress

from tests.support import need
from tests.support.project import COLLECTION, is_alive, wait_until_drained
from tests.support.waiting import wait_for

# With no grace, a wrong verdict would come at the second look.
_IMPATIENT = {"HEARTBEAT_SECONDS": 1, "GRACE_SECONDS": 0}


class BackEnd:
    name = None

    def __init__(self, project):
        self.project = project
        project.configure(LIVENESS=_IMPATIENT, **({} if self.name == "local" else {"SCHEDULER": self.name}))

    def start(self, sweep):
        self.project.run("add", sweep, "start")

    def close(self):
        pass


class Slurm(BackEnd):
    name = "slurm"
    queue_command = "squeue"
    outage = "slurm_load_jobs error: Socket timed out on send/recv operation"

    def __init__(self, project, lab):
        super().__init__(project)
        self.lab = lab

    def suspend(self, n):
        self.lab.run("scontrol", "suspend", self.project.task(n))

    def resume(self, n):
        self.lab.run("scontrol", "resume", self.project.task(n))

    def cancel(self, n):
        self.lab.run("scancel", self.project.task(n))

    def requeue(self, n):
        self.lab.run("scontrol", "requeue", self.project.task(n))

    def hasten(self, n, seconds_left):
        """Saves the wait for a time limit, whose least is a minute."""
        self.lab.run("scontrol", "update", f"JobId={self.project.task(n)}", f"EndTime=now+{seconds_left}")

    def need_memory_limits(self):
        need(self.lab.limits_memory, "memory limits need the memory controller of cgroup v1")

    def is_held(self, n):
        return self.lab.run("squeue", "-h", "-j", self.project.task(n), "-o", "%r") == "JobHeldUser"

    def wait_until_drained(self):
        wait_until_drained(self.lab)


class Lsf(BackEnd):
    name = "lsf"
    queue_command = "bjobs"
    outage = "Failed in an LSF library call: Slave LIM configuration is not ready yet"

    def __init__(self, project, fake):
        super().__init__(project)
        self.fake = fake
        fake.configure(minute=3)

    def element(self, n):
        return self.project.task(n).split("_")

    def suspend(self, n):
        self._run("bstop", n)

    def resume(self, n):
        self._run("bresume", n)

    def cancel(self, n):
        self._run("bkill", n)

    def requeue(self, n):
        self._run("brequeue", n)

    def hasten(self, n, seconds_left):
        """Its minutes are short already."""

    def need_memory_limits(self):
        pass

    def is_held(self, n):
        return self.fake.stat(*self.element(n)) == "PSUSP"

    def wait_until_drained(self):
        def states():
            return {one["stat"] for job in self.fake.jobs().values() for one in job["elements"].values()}

        wait_for(lambda: states() <= {"DONE", "EXIT"}, timeout=120)

    def _run(self, command, n):
        self.fake.run(command, "{}[{}]".format(*self.element(n)))


class Local(BackEnd):
    name = "local"
    _worker = None

    def start(self, sweep):
        argv = [sys.executable, "-m", "seml_like", COLLECTION, "add", sweep, "start", "--local", "--workers=4"]
        self._worker = subprocess.Popen(argv, cwd=self.project.folder, stdin=subprocess.DEVNULL)

    def suspend(self, n):
        self._signal(n, signal.SIGSTOP)

    def resume(self, n):
        self._signal(n, signal.SIGCONT)

    def wait_until_drained(self):
        self._worker.wait(120)

    def close(self):
        if self._worker:
            self._worker.kill()
            self._worker.wait()

    def _signal(self, n, number):
        for pid in filter(is_alive, (self._worker.pid, self.project.runs(n)[-1])):
            with suppress(ProcessLookupError):
                os.kill(pid, number)
