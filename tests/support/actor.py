"""An experiment that ends in whichever way its config says, and leaves a line in runs/<n> each time it starts."""

import ctypes
import os
import signal
import sys
import time
from pathlib import Path

from seml_like import Experiment

ex = Experiment()


def wait_for_gate(n):
    while not (Path("gate").exists() or Path(f"gate-{n}").exists()):
        time.sleep(0.05)


def eat_memory():
    hoard = []
    for _ in range(200):
        hoard.append(bytearray(os.urandom(1024) * 10_240))


def run_out_of_gpu_memory():
    raise RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB (GPU 0; 10.76 GiB total capacity)")


ACTS = {
    "return": lambda: None,
    "raise": lambda: 1 / 0,
    "exit": lambda: os._exit(3),
    "sigkill": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "segfault": lambda: ctypes.string_at(0),
    "oom": eat_memory,
    "gpu": run_out_of_gpu_memory,
}


@ex.automain
def main(_run, n=0, act="return", wait=False, stubborn=False, payload=None):
    if stubborn:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    _run.log_scalar("loss", 0.5, 0)
    ex.progress(1, 10)
    print(f"experiment {n} is here", file=sys.stderr)
    Path("runs").mkdir(exist_ok=True)
    with Path("runs", str(n)).open("a") as runs:
        runs.write(f"{os.getpid()}\n")
    if wait:
        wait_for_gate(n)
    ACTS[act]()
    return {"n": n, "payload": payload}
