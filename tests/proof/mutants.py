"""Breaks each rule of the guarantee in a copy of the package, and checks that the state machine notices.

Run it with `python -m tests.proof.mutants [NAME...]`. It takes several minutes, so it is not part of the test suite.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support import REPOSITORY

# For each: the file, the code that upholds the rule, and what replaces it.
MUTANTS = {
    "a failed reply is an empty queue": (
        "model/evidence.py",
        "Silence.ABSENT if job in self.covered else Silence.UNKNOWN",
        "Silence.ABSENT",
    ),
    "a waiting task is not alive": (
        "model/verdict.py",
        "(queue.phase is not Phase.ENDED or queue.requeued)",
        "queue.phase is Phase.ACTIVE",
    ),
    "a heartbeat is not life": ("model/verdict.py", "beating = _is_beating(evidence, liveness)", "beating = False"),
    "lost needs no grace period": (
        "model/verdict.py",
        "evidence.doubt_since < patience",
        "evidence.doubt_since < 0",
    ),
    "accounting that calls it live is ignored": ("model/verdict.py", "GRACES = 20", "GRACES = 1"),
    "doubt never ends": ("model/verdict.py", "evidence.doubt_since < patience", "evidence.doubt_since < 1e9"),
    "an earlier run's end is a witness": (
        "model/verdict.py",
        "answer is not task.queue and answer.cause in _OFTEN_REQUEUED",
        "False",
    ),
    "a result with no exit record is dropped": ("model/verdict.py", 'last_word == "completed"', 'last_word == "never"'),
    "later evidence corrects nothing": (
        "model/rulings.py",
        "return transitions.revive(document, State.RUNNING if evidence.started else State.PENDING)",
        "return None",
    ),
    "a withdrawn submission may still run": ("operations/rulings.py", ".take(0, REVOKED)", ".holder(0) is None"),
    "reset does not revoke": ("operations/clearing.py", "or revoke(document)", "or True"),
    "a requeue repeats a success": ("runner/claiming.py", ".has_result()", ".has_result() and False"),
    "a superseded attempt may write": ("store/ingest.py", 'attempt.get("launch") != folder.path.name', "not attempt"),
}


def is_caught(path, right, wrong):
    with tempfile.TemporaryDirectory() as folder:
        for name in ("seml_like", "tests"):
            shutil.copytree(REPOSITORY / name, Path(folder, name))
        source = Path(folder, "seml_like", path)
        assert right in source.read_text(), f"{path} no longer has: {right}"
        source.write_text(source.read_text().replace(right, wrong))
        argv = [sys.executable, "-m", "pytest", "-q", "--tb=line", "tests/proof/test_state_machine.py"]
        environment = os.environ | {"PROOF_EXAMPLES": "400"}
        done = subprocess.run(argv, cwd=folder, env=environment, capture_output=True, text=True, timeout=3600)
    if done.returncode and not re.search(r"^E +(AssertionError|assert )", done.stdout, re.MULTILINE):
        raise RuntimeError(f"The mutant broke something else:\n{done.stdout}")
    return done.returncode != 0


if __name__ == "__main__":
    survivors = 0
    for name in sys.argv[1:] or MUTANTS:
        caught = is_caught(*MUTANTS[name])
        survivors += not caught
        print(f"{'caught  ' if caught else 'SURVIVED'} {name}", flush=True)
    sys.exit(bool(survivors))
