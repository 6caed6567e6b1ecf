import json
import shutil
import subprocess
import sys

from tests.support import REPOSITORY, need
from tests.support.waiting import wait_for


def test_a_small_drill_passes(slurm_lab, mongo_lab):
    """The labs are only asked for so that it skips where they cannot run: the drill breaks labs of its own."""
    need(slurm_lab.limits_memory, "this machine cannot limit a job's memory")
    argv = [sys.executable, "-m", "benchmarks.drill", "--experiments=10", "--outage-seconds=4", "--rounds=1"]

    done = subprocess.run(argv, cwd=REPOSITORY, capture_output=True, text=True)

    assert done.returncode == 0, done.stdout + done.stderr
    figures = json.loads(done.stdout)
    assert figures["same_result"] == 10
    assert {"KILLED out_of_memory", "KILLED signal", "FAILED gpu_out_of_memory"} <= set(figures["attempts"])


def test_its_script_notices_a_second_live_run(tmp_path):
    shutil.copy(REPOSITORY / "benchmarks/drill/experiment.py", tmp_path)
    (tmp_path / "plans").mkdir()
    (tmp_path / "plans/1.json").write_text('{"0": "linger"}')
    (record := tmp_path / "record.txt").touch()

    runs = [subprocess.Popen([sys.executable, "experiment.py", "with", "n=1"], cwd=tmp_path) for _ in range(2)]
    try:
        wait_for(lambda: record.read_text().count("run") == 2)
    finally:
        for run in runs:
            run.kill()
            run.wait()

    assert record.read_text().count("overlap") == 1
