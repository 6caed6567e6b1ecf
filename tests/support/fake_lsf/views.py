"""How bjobs and bhist print an element."""

import time

import state as cluster

_WIDTH, _INDENT = 79, 21


def label(job, element):
    return f"{job['id']}[{element['index']}]" if element["index"] else job["id"]


def _name(job, element):
    return f"{job['name']}[{element['index']}]" if element["index"] else job["name"]


def _clock(moment):
    return moment and time.ctime(moment)[4:16] + " L"


def _pending_reason(job, element, config):
    if element["stat"] == "PSUSP":
        return "Job was suspended by the user while pending;"
    if element["stat"] != "PEND":
        return None
    return "The queue is inactivated by the administrator;" if job["queue"] in config["closed_queues"] else "New job;"


FIELDS = {
    "jobid": lambda job, element, _: job["id"],
    "jobindex": lambda job, element, _: str(element["index"]),
    "stat": lambda job, element, _: element["stat"],
    "user": lambda job, element, _: job["user"],
    "queue": lambda job, element, _: job["queue"],
    "job_name": lambda job, element, _: _name(job, element),
    "command": lambda job, element, _: job["command"],
    "first_host": lambda job, element, _: element.get("host"),
    "exit_code": lambda job, element, _: element.get("status"),
    "exit_reason": lambda job, element, _: element.get("reason") and cluster.explain(element["reason"]),
    "finish_time": lambda job, element, _: _clock(element.get("finished")),
    "max_mem": lambda job, element, _: element.get("max_mem") and f"{element['max_mem']} Mbytes",
    "pend_reason": _pending_reason,
}


def cell(field, job, element, config):
    return str(FIELDS[field](job, element, config) or "-")


def story(job, element):
    header = f"Job <{label(job, element)}>, Job Name <{_name(job, element)}>, User <{job['user']}>"
    submitted = (job["submitted"], f"Submitted from host <login>, to Queue <{job['queue']}>, CWD <{job['cwd']}>;")
    lines = [f"{header}, Project <default>, Command <{job['command']}>"]
    lines += [f"{time.ctime(moment)[:19]}: {event}" for moment, event in (submitted, *element["events"])]
    memory = (
        f"\nMEMORY USAGE:\nMAX MEM: {element['max_mem']} Mbytes;  AVG MEM: 1 Mbytes\n" if "max_mem" in element else ""
    )
    return (
        "\n" + "".join(map(_wrapped, lines)) + memory + "\n"
        f"Summary of time in seconds spent in various states by  {time.ctime()[:19]}\n"
        "  PEND     PSUSP    RUN      USUSP    SSUSP    UNKWN    TOTAL\n"
        "  1        0        1        0        0        0        2\n"
    )


def _wrapped(line):
    """LSF breaks a line in the middle of a word."""
    step = _WIDTH - _INDENT
    rest = (" " * _INDENT + line[start : start + step] for start in range(_WIDTH, len(line), step))
    return "\n".join((line[:_WIDTH], *rest)) + "\n"
