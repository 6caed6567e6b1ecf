"""The drill's script. It suffers what plans/<n>.json holds for it, and keeps its own record of its runs.

That record owes nothing to seml-like: each run holds a lock for as long as its process lives.
"""

import fcntl
import json
import os
import random
import signal
import time
from pathlib import Path

from seml_like import Experiment

ex = Experiment()
STEPS = 6
HUNGRY_BYTES = 300 * 2**20


def note(n, what):
    with open("record.txt", "a") as record:
        record.write(f"{n} {what}\n")


def lock(n):
    Path("locks").mkdir(exist_ok=True)
    try:
        # Never closed, so only the end of the process releases it.
        fcntl.flock(os.open(f"locks/{n}", os.O_CREAT | os.O_RDWR), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        note(n, "overlap")


def next_mishap(n, step):
    """Each happens once."""
    plan = Path(f"plans/{n}.json")
    mishaps = json.loads(plan.read_text()) if plan.exists() else {}
    mishap = mishaps.get(str(step))
    if mishap in (None, "hunger", "linger"):
        return mishap
    spent = plan.with_suffix(f".{step}")
    if spent.exists():
        return None
    spent.touch()
    note(n, mishap)
    return mishap


def save(step, losses, mishap):
    if mishap == "damage":
        ex.checkpoints.latest_path()[1].write_text("[0.")
    text = json.dumps(losses)
    with ex.checkpoints.writing(step) as path, path.open("w") as file:
        file.write(text[: len(text) // 2])
        file.flush()
        if mishap == "kill_job":
            os.kill(os.getppid(), signal.SIGKILL)
        if mishap in ("kill_job", "kill_script", "damage"):
            os.kill(os.getpid(), signal.SIGKILL)
        file.write(text[len(text) // 2 :])


@ex.automain
def main(n, _seed):
    lock(n)
    note(n, "run")
    done, path = ex.checkpoints.latest_path() or (0, None)
    losses = json.loads(path.read_text()) if path else []
    for step in range(done, STEPS):
        # Each value depends on the seed and on all the earlier ones.
        losses.append(random.Random(f"{_seed} {n} {losses}").random())
        ex.log_scalar("loss", losses[-1], step)
        ex.progress(step + 1, STEPS)
        mishap = next_mishap(n, step)
        if mishap == "hunger":
            bytearray(b"x") * HUNGRY_BYTES
        if mishap == "gpu":
            raise RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB")
        while mishap == "linger" and not Path("calm").exists():
            time.sleep(0.2)
        save(step + 1, losses, mishap)
    note(n, "end")
    return losses
