"""Stand-in LSF commands that really run the jobs, on the hosts h1 and h2. They follow IBM's documentation.

Queues: `normal` (the default), `gpu`, and `closed`, whose jobs stay pending.
A test module gets the fixture with `from tests.support.fake_lsf import lsf`.
"""

import json
import os
import shlex
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support import need
from tests.support.fake_lsf import state as cluster
from tests.support.waiting import wait_for

COMMANDS = ("bsub", "bjobs", "bhist", "bkill", "bstop", "bresume", "brequeue", "lsid", "bparams")
DEFAULTS = {
    "cluster": "pond",
    "master": "master1",
    "queues": ["normal", "gpu", "closed"],
    "closed_queues": ["closed"],
    "slots": 8,
    "minute": 60,  # seconds in a minute of -W and -wt
    "terminate_interval": 2,  # seconds between SIGINT, SIGTERM and SIGKILL
    "max_array_size": 1000,
    "max_pending": 2**31 - 1,
    "down": False,  # commands wait for ever
    "stdout_direct": False,  # otherwise the output file is written when the job ends
    "consistent_exit_code": False,  # "not found" exits with 255
    "reserve_per_task": False,
    "hides_jobs": False,  # of other users
    "missing_fields": [],  # of bjobs -o, as in early fix packs
}


class FakeLsf:
    """Use as `with FakeLsf(folder) as lsf`, with `lsf.bin` on PATH and LSF_ENVDIR set to the folder."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.bin = self.folder / "bin"

    def __enter__(self):
        self.bin.mkdir(parents=True)
        (self.folder / "lsf.conf").write_text('LSF_MASTER_LIST="master1 master2"\n')
        (self.folder / "state.json").write_text(json.dumps({"config": DEFAULTS, "next_id": 101, "jobs": {}}))
        program = shlex.join([sys.executable, "-SE", str(Path(__file__).with_name("commands.py"))])
        for name in COMMANDS:
            (self.bin / name).write_text(f'#!/bin/sh\nexec {program} {name} "$@"\n')
            (self.bin / name).chmod(0o755)
        return self

    def __exit__(self, *_):
        with cluster.changing(self.folder) as state:
            state["config"].update(slots=0, down=False)
            for _, element in cluster.elements(state):
                element.update(ending="TERM_ADMIN", abort=True)
        wait_for(lambda: not any(cluster.is_running(one) for _, one in cluster.elements(cluster.read(self.folder))))
        errors = self.folder / "hosts.log"
        assert not (errors.exists() and errors.read_text())

    def run(self, name, *words, check=True):
        """Runs an LSF command and returns its stripped stdout."""
        argv = [self.bin / name, *map(str, words)]
        environment = {"PATH": os.defpath, "LSF_ENVDIR": self.folder}
        return subprocess.run(argv, env=environment, capture_output=True, text=True, check=check).stdout.strip()

    def configure(self, **changes):
        """Takes the keys of DEFAULTS."""
        assert changes.keys() <= DEFAULTS.keys()
        with cluster.changing(self.folder) as state:
            state["config"].update(changes)

    def jobs(self):
        """By id: each job's `name`, `queue`, `command`, `environment`, `options` and `elements`."""
        return cluster.read(self.folder)["jobs"]

    def stat(self, job_id, index):
        return self.jobs()[job_id]["elements"][str(index)]["stat"]

    def set_stat(self, job_id, index, stat):
        """For a running element: SSUSP stops its processes, RUN continues them, and UNKWN only changes the word."""
        with self._element(job_id, index) as element:
            assert cluster.is_running(element)
            element["stat"] = stat

    def terminate(self, job_id, index, reason):
        """Ends an element as LSF itself would, such as with TERM_PREEMPT. TERM_ZOMBIE is a host that died."""
        with self._element(job_id, index) as element:
            cluster.terminate(element, reason)

    def change_job(self, job_id, **fields):
        """Gives a job another `name` or `user`."""
        with cluster.changing(self.folder) as state:
            state["jobs"][job_id].update(fields)

    def forget_finished(self, event_file=1):
        """CLEAN_PERIOD passes, and the finished elements' history moves to an older event file."""
        with cluster.changing(self.folder) as state:
            for _, element in cluster.elements(state):
                if element["stat"] in cluster.FINISHED:
                    element.update(forgotten=True, event_file=event_file)

    @contextmanager
    def _element(self, job_id, index):
        with cluster.changing(self.folder) as state:
            yield state["jobs"][job_id]["elements"][str(index)]


@pytest.fixture
def lsf(tmp_path_factory, monkeypatch):
    """An idle FakeLsf, and the cluster that LSF's commands use. The settings still need SCHEDULER: "lsf"."""
    need(sys.platform == "linux", "the stand-in for LSF finds a job's processes in /proc")
    with FakeLsf(tmp_path_factory.mktemp("lsf")) as fake:
        monkeypatch.setenv("PATH", str(fake.bin), prepend=os.pathsep)
        monkeypatch.setenv("LSF_ENVDIR", str(fake.folder))
        yield fake
