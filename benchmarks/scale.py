"""The cost of 10,000 and of 100,000 experiments, and of one running job: `python -m benchmarks.scale`."""

import os
import re
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.workload import complete_like, measure, user_environment, write_project, write_sweep
from tests.support.mongo_lab import MongoLab
from tests.support.project import parent_of
from tests.support.slurm_lab import SlurmLab
from tests.support.waiting import wait_for

WATCHED_SECONDS = 60
LOGGER = """\
import os, pathlib, time
from seml_like import Experiment
ex = Experiment()

@ex.automain
def main(_run, index, model, optimizer):
    began = time.perf_counter()
    for step in range(100_000):
        _run.log_scalar("fast", 0.5, step)
    pathlib.Path("report.partial").write_text(f"{os.getpid()} {(time.perf_counter() - began) * 10}")
    os.rename("report.partial", "report")
    while True:
        _run.log_scalar("slow", 0.5)
        time.sleep(1)
"""


class Site:
    def __init__(self, folder, mongo, slurm):
        self.slurm, self.database = slurm, mongo.client["home"]
        self.database.command("createUser", "bench", pwd="bench", roles=["dbOwner"])
        self.project = write_project(folder / "project")
        self.environment = user_environment(folder / "home", Path(sys.executable), slurm.conf, mongo.port)

    def run(self, *words):
        cost = measure([sys.executable, "-m", "seml_like", *words], self.environment, self.project)
        return f"{cost.seconds:.2f} s, {cost.megabytes:.0f} MB"

    def finished_experiment(self):
        self.run("sample", "add", write_sweep(self.project, 4, "main"), "start", "--local", "-n", "1")
        return self.database["sample"].find_one({"status": "COMPLETED"})

    def sweep(self, size, finished):
        name = f"size{size}"
        yield "`add`", self.run(name, "add", write_sweep(self.project, size, "closed"))
        started = self.run(name, "start")
        arrays = len(set(self.slurm.run("squeue", "-h", "-o", "%F").split()))
        yield "`start`", f"{started}, {arrays} arrays"
        yield "`status`, all pending", self.run(name, "status")
        assert self.database[name].count_documents({"status": "PENDING"}) == size
        self.database[name].update_many({}, {"$unset": {"folder": ""}})
        complete_like(self.database[name], finished, {})
        self.slurm.reset()
        yield "`status`, all completed", self.run(name, "status")

    def running_job(self):
        (self.project / "train.py").write_text(LOGGER)
        self.run("job", "add", write_sweep(self.project, 4, "main"), "start", "-n", "1")
        wait_for((self.project / "report").exists, timeout=300)
        script, microseconds = (self.project / "report").read_text().split()
        runner = Path(f"/proc/{parent_of(int(script))}")
        wait_for(lambda: self.database["job.metrics"].find_one({"name": "slow"}, {"_id": 1}), timeout=300)
        self.database.command("profile", 2)
        before = cpu_seconds(runner)
        time.sleep(WATCHED_SECONDS)
        self.database.command("profile", 0)
        peak = int(re.search(r"VmHWM:\s*(\d+)", (runner / "status").read_text())[1]) / 1024
        operations = self.database["system.profile"].count_documents({"command.profile": {"$exists": False}})
        yield "`log_scalar`", f"{float(microseconds):.0f} µs a call"
        yield "Runner's peak memory, storing 100,000 points", f"{peak:.0f} MB"
        yield "Runner's CPU while it waits", f"{(cpu_seconds(runner) - before) / WATCHED_SECONDS:.2%} of a core"
        yield "MongoDB operations", f"{operations * 60 / WATCHED_SECONDS:.0f} a minute"


def cpu_seconds(process):
    fields = (process / "stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def main():
    with tempfile.TemporaryDirectory() as folder, MongoLab() as mongo, SlurmLab() as slurm:
        site = Site(Path(folder), mongo, slurm)
        finished = site.finished_experiment()
        small, large = (dict(site.sweep(size, finished)) for size in (10_000, 100_000))
        print("| Work | 10,000 experiments | 100,000 experiments |\n|---|---|---|")
        for work in small:
            print(f"| {work} | {small[work]} | {large[work]} |", flush=True)
        print("\n| One running job | Cost |\n|---|---|")
        for what, cost in site.running_job():
            print(f"| {what} | {cost} |")


if __name__ == "__main__":
    main()
