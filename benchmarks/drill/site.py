"""The cluster, the database, the project and the two watchers of one drill."""

import os
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

from tests.support.stand_ins import StandIns

COLLECTION = "drill"
_SETTINGS = {"LIVENESS": {"HEARTBEAT_SECONDS": 2, "GRACE_SECONDS": 15}, "SCHEDULER_TIMEOUT": 15}
_WATCH = ("watch", "--interval=2")


class Site:
    def __init__(self, folder, slurm, mongo):
        self.folder, self.slurm, self.mongo = folder, slurm, mongo
        self.collection = mongo.database[COLLECTION]
        self.watchers = {}
        for name in ("bin", "plans", "home"):
            (folder / name).mkdir()
        self.stand_ins = StandIns(folder / "bin")
        shutil.copy(Path(__file__).with_name("experiment.py"), folder)
        (folder / "home/settings.py").write_text(f"SETTINGS = {_SETTINGS!r}\n")
        # Nothing of the user's own settings, database or cluster gets in.
        self.environment = {
            "PATH": f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(folder / "home"),
            "SLURM_CONF": str(slurm.conf),
            "SEML_LIKE_MONGODB_URI": mongo.uri,
            "SEML_LIKE_SETTINGS": str(folder / "home/settings.py"),
        }

    def run(self, *words):
        subprocess.run(_argv(words), env=self.environment, cwd=self.folder, check=True, timeout=300)

    def start_watcher(self, name):
        with (self.folder / f"watcher-{name}.log").open("a") as log:
            self.watchers[name] = subprocess.Popen(_argv(_WATCH), env=self.environment, stdout=log, stderr=log)

    def kill_watcher(self, name):
        self.watchers[name].kill()
        self.watchers[name].wait()

    def watchers_have_left(self):
        return all(watcher.poll() is not None for watcher in self.watchers.values())

    def record(self):
        """How often the scripts have noted each thing."""
        path = self.folder / "record.txt"
        return Counter(line.partition(" ")[2] for line in (path.read_text().splitlines() if path.exists() else ()))

    def job_processes(self):
        """The node of each process, by id, that this cluster has started for a job."""
        found = {}
        for path in Path("/proc").glob("[0-9]*/environ"):
            try:
                variables = dict(entry.partition("=")[::2] for entry in os.fsdecode(path.read_bytes()).split("\0"))
            except OSError:
                continue
            if variables.get("SLURM_CONF") == str(self.slurm.conf) and "SLURM_ARRAY_TASK_ID" in variables:
                found[int(path.parent.name)] = variables["SLURMD_NODENAME"]
        return found


def _argv(words):
    return [sys.executable, "-m", "seml_like", COLLECTION, *words]
