"""Runs one element of an array as an execution host would: limits, signals, and the job report."""

import ctypes
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import state as cluster

_SET_CHILD_SUBREAPER = 36
_POLL_SECONDS = 0.1


class Run:
    def __init__(self, folder, job_id, index):
        self.folder, self.job_id, self.index = folder, job_id, index
        with cluster.changing(folder) as state:  # waits for the dispatch to be saved
            self.config, self.job = state["config"], state["jobs"][job_id]
            self.host = self.element(state)["host"]
        self.options = {name: values[-1] for name, values in self.job["options"].items()}
        self.peak = 0
        self.seconds = 0
        self.stopped = self.warned = False
        self.reason = None
        self.signals = []  # (when, signal)

    def element(self, state):
        return state["jobs"][self.job_id]["elements"][self.index]

    def run(self):
        path = self.options.get("-o", os.devnull).replace("%J", self.job_id).replace("%I", self.index)
        direct = self.config["stdout_direct"]
        with tempfile.TemporaryFile(dir=self.folder) as spool, _open_output(path) as output:
            status = self.supervise(self.launch(output if direct else spool))
            if self.reason != "TERM_ZOMBIE":  # a host that has gone writes nothing
                output.write(os.fsencode(self.report(status, direct)))
                spool.seek(0)
                shutil.copyfileobj(spool, output)
        with cluster.changing(self.folder) as state:
            self.element(state)["max_mem"] = self.peak >> 20
            cluster.finish(self.element(state), None if self.reason == "TERM_ZOMBIE" else status, self.reason)

    def launch(self, output):
        own = {"LSB_JOBID": self.job_id, "LSB_JOBINDEX": self.index, "LSB_QUEUE": self.job["queue"]}
        own |= {"LSB_HOSTS": self.host, "LSB_MCPU_HOSTS": f"{self.host} {self.options.get('-n', 1)} "}
        # Like LSF's own job file, the shell survives the signals and passes on the command's status.
        job_file = f"trap : HUP INT TERM USR1 USR2\n{self.job['command']}\nexit $?"
        return subprocess.Popen(
            ["/bin/sh", "-c", job_file],
            env={**self.job["environment"], **own},
            cwd=self.job["cwd"] if os.path.isdir(self.job["cwd"]) else "/tmp",
            stdout=output,
            stderr=output,
        )

    def supervise(self, process):
        while True:
            before = time.monotonic()
            with suppress(subprocess.TimeoutExpired):
                status = process.wait(_POLL_SECONDS)
                self.reason = self.reason or self.element(cluster.read(self.folder)).get("ending")
                _signal_all(signal.SIGKILL)
                return status if status >= 0 else 128 - status
            self.seconds += 0 if self.stopped else time.monotonic() - before
            self.obey(self.element(cluster.read(self.folder)))
            self.enforce_limits()
            while self.signals and self.signals[0][0] <= time.monotonic():
                _signal_all(self.signals.pop(0)[1])

    def obey(self, element):
        stopped = element["stat"] in ("USUSP", "SSUSP") and not element.get("ending")
        if stopped != self.stopped:
            self.stopped = stopped
            _signal_all(signal.SIGSTOP if stopped else signal.SIGCONT)
        if element.get("ending") == "TERM_ZOMBIE" or element.get("abort"):
            self.reason = None
            self.end(element.get("ending"), signal.SIGKILL)
        elif element.get("ending"):
            self.end(element["ending"], signal.SIGINT, signal.SIGTERM, signal.SIGKILL)

    def enforce_limits(self):
        self.peak = max(self.peak, sum(size for _, size in _descendants()))
        if "-M" in self.options and self.peak > _bytes(self.options["-M"]):
            self.end("TERM_MEMLIMIT", signal.SIGINT, signal.SIGTERM, signal.SIGKILL)
        if "-W" not in self.options:
            return
        left = _minutes(self.options["-W"]) - self.seconds / self.config["minute"]
        if "-wa" in self.options and not self.warned and left <= _minutes(self.options.get("-wt", "0")):
            self.warned = True
            _signal_all(signal.Signals["SIG" + self.options["-wa"]])
        if left <= 0:
            self.end("TERM_RUNLIMIT", signal.SIGUSR2, signal.SIGINT, signal.SIGTERM, signal.SIGKILL)

    def end(self, reason, *signals):
        if not self.reason:
            self.reason = reason
            pause = self.config["terminate_interval"]
            self.signals = [(time.monotonic() + step * pause, number) for step, number in enumerate(signals)]

    def report(self, status, direct):
        done = status == 0 and not self.reason
        name, where = f"{self.job['name']}[{self.index}]", f"in cluster <{self.config['cluster']}>"
        rule = "-" * 60
        outcome = "Successfully completed." if done else f"Exited with exit code {status}." if status else "Exited"
        lines = [
            f"\n{rule}\nSender: LSF System <lsfadmin@{self.host}>",
            f"Subject: Job {self.job_id}[{self.index}]: <{name}> {where} {'Done' if done else 'Exited'}\n",
            f"Job <{name}> was submitted from host <login> by user <{self.job['user']}> {where}",
            f"Job was executed on host(s) <{self.host}>, in queue <{self.job['queue']}>, as user <{self.job['user']}>",
            f"Terminated at {time.ctime()}\nResults reported at {time.ctime()}\n",
            f"Your job looked like:\n\n{rule}\n# LSBATCH: User input\n{self.job['command']}\n{rule}\n",
            *([f"{cluster.explain(self.reason)}."] if self.reason else []),
            f"{outcome}\n\nResource usage summary:\n",
            f"    Max Memory :                                 {self.peak >> 20} MB\n",
            "The output (if any) is above this job summary.\n\n" if direct else "The output (if any) follows:\n\n",
        ]
        return "\n".join(lines)


def _open_output(path):
    try:
        return open(path, "ab", buffering=0)
    except OSError:
        return open(os.devnull, "ab")  # LSF runs the job all the same, and its output is lost


def _minutes(text):
    hours, _, minutes = text.rpartition(":")
    return 60 * int(hours or 0) + int(minutes)


def _bytes(text):
    """A bare number is kilobytes."""
    number = text.rstrip("KMGTB")
    return int(number) << {"": 10, "K": 10, "M": 20, "G": 30, "T": 40}[text[len(number) :][:1]]


def _descendants():
    """The pid and the resident bytes of each process of the job."""
    children = {}
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError, IndexError):
            # A command that the job ran may have started another element's host, which is no part of this job.
            if os.fsencode(__file__) in Path("/proc", name, "cmdline").read_bytes():
                continue
            fields = Path("/proc", name, "stat").read_bytes().rpartition(b")")[2].split()
            children.setdefault(int(fields[1]), []).append((int(name), int(fields[21]) * os.sysconf("SC_PAGESIZE")))
    found = list(children.get(os.getpid(), ()))
    for pid, _ in found:
        found += children.get(pid, ())
    return found


def _signal_all(number):
    for pid, _ in _descendants():
        with suppress(ProcessLookupError):
            os.kill(pid, number)


if __name__ == "__main__":
    # Orphans become our children, so that none of the job's processes escapes a signal.
    ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    for inherited in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP, signal.SIGUSR1):
        signal.signal(inherited, signal.SIG_DFL)
    Run(*sys.argv[1:]).run()
