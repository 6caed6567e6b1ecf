"""A resumable experiment. `plan` says what each run does halfway; the last entry holds for all later runs."""

import os
import signal
import sys
import threading
import time
from pathlib import Path

from seml_like import Experiment

ex = Experiment()
STEPS = 4


@ex.reschedule_hook
def stop_at(step):
    return {"handed_over": step}


def wait_until(condition):
    while not condition():
        time.sleep(0.05)


def hang_for_ever():
    wait_until(lambda: False)


def run_out_of_gpu_memory():
    raise RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB")


def raise_with_markup():
    raise ValueError("<!channel> ``` & so on")


def damage_checkpoint_and_die():
    ex.checkpoints.latest_path()[1].write_bytes(b"torn")
    os.kill(os.getpid(), signal.SIGKILL)


def die_in_mid_save():
    with ex.checkpoints.writing(99) as path:
        path.write_bytes(b"half")
        os.kill(os.getpid(), signal.SIGKILL)


def continue_after_warning():
    wait_until(ex.warned)
    ex.reschedule()


def raise_and_linger():
    threading.Thread(target=hang_for_ever).start()
    raise ValueError("and a thread goes on")


def lose_a_worker_and_go_on():
    if (worker := os.fork()) == 0:
        bytearray(b"x") * 2**30
        os._exit(0)
    os.waitpid(worker, 0)
    Path("gate").touch()


ACTS = {
    "linger": raise_and_linger,
    "hungry-worker": lose_a_worker_and_go_on,
    "gate-raise": lambda: wait_until(Path("gate").exists) or int("no room at 1e-9"),
    "exit-75": lambda: sys.exit(75),
    "reschedule": ex.reschedule,
    "go": lambda: None,
    "gate": lambda: wait_until(Path("gate").exists),
    "hang": hang_for_ever,
    "raise": raise_with_markup,
    "gpu": run_out_of_gpu_memory,
    "300M": lambda: bytearray(b"x") * (300 * 2**20),
    "damage": damage_checkpoint_and_die,
    "mid-save": die_in_mid_save,
    "warned": continue_after_warning,
    "hook": lambda: wait_until(lambda: stop_at(2)),
}


@ex.automain
def main(seed, n=0, plan=("go",), handed_over=None):
    runs = Path("runs", str(n))
    runs.parent.mkdir(exist_ok=True)
    earlier_runs = len(runs.read_text().split()) if runs.exists() else 0
    act = plan[min(earlier_runs, len(plan) - 1)]
    done, seeds = ex.checkpoints.latest() or (0, [])
    for step in range(done, STEPS):
        ex.log_scalar("loss", 1 / (step + 1), step)
        ex.progress(step + 1, STEPS)
        if step == 2:
            if act in ("warned", "hook"):
                ex.warned()  # from here on, SIGTERM is a warning
            with runs.open("a") as file:
                file.write(f"{os.getpid()}\n")
            ACTS[act]()
        seeds.append(seed)
        ex.checkpoints.save(step + 1, seeds)
    return {"resumed_at": done, "seeds": seeds, "handed_over": handed_over}
