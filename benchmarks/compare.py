"""The same work in seml and in seml-like, on one real MongoDB and Slurm.

Usage:
  compare [--repeats=<n>] [--seml=<folder>]

Options:
  --repeats=<n>    The median of this many runs is shown [default: 3].
  --seml=<folder>  seml's own environment. It is made if it is not there [default: build/seml].
"""

import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from docopt import docopt

from benchmarks.workload import complete_like, measure, user_environment, write_project, write_sweep
from tests.support.mongo_lab import MongoLab
from tests.support.slurm_lab import SlurmLab
from tests.support.waiting import wait_for

ADD, START = "`add` 10,000 configs", "`start` 1,000 of them"
SMALL_STATUS, LARGE_STATUS = "`status`, 32 completed", "`status`, 9,000 completed and 1,000 pending"
RESULTS, SWEEP = "`get_results` of 9,000 to a DataFrame", "32 no-op experiments, from `start` to an empty queue"
TARGETS = {ADD: 3, START: 2, SMALL_STATUS: 2.5, LARGE_STATUS: 2.5, RESULTS: 5, SWEEP: 3}

# A notebook has done its imports long before. Connecting is part of the work.
QUERY = """\
import time, pandas, pymongo
from {package} import get_results
began = time.perf_counter()
frame = get_results("{collection}", to_data_frame=True)
print(time.perf_counter() - began)
assert len(frame) == 9000 and len(frame["result.curve"][0]) == 50
"""


class Tool:
    def __init__(self, package, interpreter, folder, mongo, slurm):
        self.package, self.interpreter, self.slurm = package, interpreter, slurm
        self.project = write_project(folder / f"{package}-project")
        self.database = mongo.client[package]
        self.database.command("createUser", "bench", pwd="bench", roles=["dbOwner"])
        self.environment = user_environment(folder / package, interpreter, slurm.conf, mongo.port)
        self.seconds = defaultdict(list)

    def run(self, *words):
        command = self.interpreter.with_name(self.package.replace("_", "-"))
        return measure([command, *words], self.environment, self.project).seconds

    def count(self, collection, state):
        return self.database[collection].count_documents({"status": state})

    def small_sweep(self, name):
        self.run(name, "add", write_sweep(self.project, 32, "main"))
        began = time.perf_counter()
        self.run(name, "start")
        wait_for(lambda: not self.slurm.run("squeue", "-h"), timeout=1800)
        self.seconds[SWEEP].append(time.perf_counter() - began)
        assert self.count(name, "COMPLETED") == 32
        self.seconds[SMALL_STATUS] += [self.run(name, "status") for _ in range(3)]
        return self.database[name].find_one()

    def large_sweep(self, name, finished):
        self.seconds[ADD].append(self.run(name, "add", write_sweep(self.project, 10_000, "closed")))
        self.seconds[START].append(self.run(name, "start", "-n", "1000"))
        complete_like(self.database[name], finished, {"status": "STAGED"})
        self.seconds[LARGE_STATUS] += [self.run(name, "status") for _ in range(3)]
        assert (self.count(name, "PENDING"), self.count(name, "COMPLETED")) == (1000, 9000)
        query = [self.interpreter, "-c", QUERY.format(package=self.package, collection=name)]
        for _ in range(3):
            self.seconds[RESULTS].append(float(measure(query, self.environment, self.project).stdout.split()[-1]))
        self.slurm.reset()


def seml_interpreter(folder):
    python = folder.absolute() / "bin" / "python"
    if not python.with_name("seml").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True, timeout=600)
        packages = ["seml==0.5.7", "pandas", "setuptools<81"]
        subprocess.run([python, "-m", "pip", "install", "--quiet", *packages], check=True, timeout=1800)
    return python


def main(repeats, seml_folder):
    interpreters = {"seml": seml_interpreter(seml_folder), "seml_like": Path(sys.executable)}
    with tempfile.TemporaryDirectory() as folder, MongoLab() as mongo, SlurmLab() as slurm:
        tools = [Tool(package, python, Path(folder), mongo, slurm) for package, python in interpreters.items()]
        for repeat in range(repeats):
            for tool in tools:
                print(f"Run {repeat + 1} of {repeats}: {tool.package}", file=sys.stderr)
                tool.large_sweep(f"large{repeat}", tool.small_sweep(f"small{repeat}"))
    print("| Work | seml | seml-like | Ratio | Target |\n|---|---|---|---|---|")
    for work, target in TARGETS.items():
        theirs, ours = (statistics.median(tool.seconds[work]) for tool in tools)
        print(f"| {work} | {theirs:.2f} s | {ours:.2f} s | {theirs / ours:.1f}x | {target}x |")


if __name__ == "__main__":
    arguments = docopt(__doc__)
    main(int(arguments["--repeats"]), Path(arguments["--seml"]))
