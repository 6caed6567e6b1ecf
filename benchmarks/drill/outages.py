"""What fails around the sweep. Each is a context manager, and the outage lasts for its block."""

import os
import signal
from contextlib import contextmanager, suppress

from tests.support.waiting import wait_for


@contextmanager
def node_down(site, rng):
    node = rng.choice(sorted(set(wait_for(site.job_processes, timeout=300).values())))
    site.slurm.stop(node, kill=True)
    # Frozen first and killed last, so that they report nothing, as on a node that loses power.
    _signal_node(site, node, signal.SIGSTOP)
    site.slurm.run("scontrol", "update", f"NodeName={node}", "State=DOWN", "Reason=drill")
    _signal_node(site, node, signal.SIGKILL)
    yield
    site.slurm.start(node)
    site.slurm.run("scontrol", "update", f"NodeName={node}", "State=RESUME", check=False)


def _signal_node(site, node, number):
    for pid, its_node in site.job_processes().items():
        if its_node == node:
            with suppress(ProcessLookupError):
                os.kill(pid, number)


@contextmanager
def controller_down(site, rng):
    site.slurm.stop("slurmctld")
    yield
    site.slurm.start("slurmctld")


@contextmanager
def database_down(site, rng):
    site.mongo.stop(kill=True)
    yield
    site.mongo.start()


@contextmanager
def squeue_fails(site, rng):
    # With exit code 0, as Slurm 17.11 does.
    site.stand_ins.reply("squeue", stderr="slurm_load_jobs error: Socket timed out on send/recv operation\n")
    yield
    site.stand_ins.remove("squeue")


@contextmanager
def sacct_fails(site, rng):
    site.stand_ins.reply("sacct", stderr="sacct: error: Problem talking to the database: Connection refused\n", code=1)
    yield
    site.stand_ins.remove("sacct")


@contextmanager
def watcher_killed(site, rng):
    name = rng.choice(sorted(site.watchers))
    site.kill_watcher(name)
    yield
    site.start_watcher(name)


OUTAGES = (node_down, controller_down, database_down, squeue_fails, sacct_fails, watcher_killed)
