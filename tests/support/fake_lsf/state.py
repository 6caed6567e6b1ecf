"""The stand-in cluster's state: one JSON file in LSF_ENVDIR, under a lock. There is no daemon."""

import fcntl
import json
import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

HOSTS = ("h1", "h2")
FINISHED = ("DONE", "EXIT")
WAITING = ("PEND", "PSUSP")
REASONS = {
    "TERM_OWNER": "job killed by owner",
    "TERM_ADMIN": "job killed by root or an LSF administrator",
    "TERM_RUNLIMIT": "job killed after reaching LSF run time limit",
    "TERM_MEMLIMIT": "job killed after reaching LSF memory usage limit",
    "TERM_PREEMPT": "job killed after preemption",
    "TERM_REQUEUE_OWNER": "job killed and requeued by owner",
    "TERM_ZOMBIE": "job exited while LSF is not available",
}


def read(folder):
    return json.loads(Path(folder, "state.json").read_text())


@contextmanager
def changing(folder):
    """Yields the state. Afterwards starts whatever may now run, and saves."""
    with open(Path(folder, "lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        state = read(folder)
        yield state
        _dispatch(folder, state)
        Path(folder, "state.new").write_text(json.dumps(state))
        os.replace(Path(folder, "state.new"), Path(folder, "state.json"))


def elements(state):
    for job in state["jobs"].values():
        for element in job["elements"].values():
            yield job, element


def is_running(element):
    return element["stat"] not in FINISHED + WAITING


def log(element, event):
    element["events"].append((time.time(), event))


def terminate(element, reason):
    """A running element's host process sees the request, and sends the signals."""
    if is_running(element):
        element["ending"] = element.get("ending") or reason
    elif element["stat"] in WAITING:
        finish(element, None, reason)


def finish(element, status, reason):
    done = status == 0 and not reason
    element.update(stat="DONE" if done else "EXIT", status=status, reason=reason, finished=time.time(), ending=None)
    if done:
        log(element, "Done successfully. The CPU time used is 0.1 seconds;")
        return
    log(element, f"Exited with exit code {status}. The CPU time used is 0.1 seconds;" if status else "Exited;")
    log(element, f"Completed <exit>; {explain(reason)};" if reason else "Completed <exit>;")
    if reason == "TERM_REQUEUE_OWNER":
        back_to_queue(element)


def back_to_queue(element):
    element.update(stat="PEND", status=None, reason=None, host=None, finished=None)
    log(element, "Pending: Job has been requeued;")


def explain(reason):
    return f"{reason}: {REASONS.get(reason, 'job killed')}"


def _dispatch(folder, state):
    config = state["config"]
    free = config["slots"] - sum(is_running(element) for _, element in elements(state))
    for job in state["jobs"].values():
        avoided = re.findall(r"hname!='(.*?)'", " ".join(job["options"].get("-R", ())))
        hosts = [host for host in HOSTS if host not in avoided]
        if job["queue"] in config["closed_queues"] or not hosts:
            continue
        awaited = re.findall(r"ended\((\d+)\)", " ".join(job["options"].get("-w", ())))
        earlier = [one for job_id in awaited for one in state["jobs"].get(job_id, {}).get("elements", {}).values()]
        if any(one["stat"] not in ("DONE", "EXIT") for one in earlier):
            continue
        room = min(free, job["throttle"] - sum(map(is_running, job["elements"].values())))
        for element in [one for one in job["elements"].values() if one["stat"] == "PEND"][: max(room, 0)]:
            free -= 1
            _start(folder, job, element, hosts[0])


def _start(folder, job, element, host):
    element.update(stat="RUN", host=host, started=time.time())
    log(element, f"Dispatched 1 Task(s) on Host(s) <{host}>, Allocated 1 Slot(s) on Host(s) <{host}>;")
    program = [sys.executable, "-SE", Path(__file__).with_name("host.py"), folder, job["id"], str(element["index"])]
    with open(Path(folder, "hosts.log"), "a") as errors:
        process = subprocess.Popen(
            program, stdin=subprocess.DEVNULL, stdout=errors, stderr=errors, cwd="/", env={}, start_new_session=True
        )
    process.returncode = 0  # nobody waits for it, and Python need not warn about that
