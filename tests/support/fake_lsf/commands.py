"""bsub, bjobs, bhist and the rest. The first argument is the command's name."""

import fnmatch
import os
import pwd
import re
import sys
import time

import state as cluster
import views

FOLDER = os.environ.get("LSF_ENVDIR", "/etc")
USER = pwd.getpwuid(os.getuid()).pw_name
BANNER = "IBM Spectrum LSF Standard 10.1.0.14, Jan 01 2024"
_BSUB_FLAGS = ("-x", "-H", "-r", "-rn", "-B")
_BSUB_VALUES = (
    "-J",
    "-o",
    "-q",
    "-P",
    "-W",
    "-M",
    "-n",
    "-R",
    "-gpu",
    "-wa",
    "-wt",
    "-U",
    "-Jd",
    "-u",
    "-G",
    "-app",
    "-w",
)


def fail(message, code=255):
    print(message, file=sys.stderr)
    sys.exit(code)


def read_options(words, flags, with_value):
    """The options, each with the list of its values, and the words after them."""
    options, words = {}, list(words)
    while words and words[0].startswith("-"):
        name = words.pop(0)
        if name not in (*flags, *with_value):
            fail(f"{sys.argv[1]}: illegal option -- {name[1:]}")
        options.setdefault(name, []).append(words.pop(0) if name in with_value else "")
    return options, words


def read_indices(text):
    for part in text.split(","):
        first, last, step = re.fullmatch(r"(\d+)(?:-(\d+))?(?::(\d+))?", part).groups()
        yield from range(int(first), int(last or first) + 1, int(step or 1))


def bsub(words):
    options, command = read_options(words, _BSUB_FLAGS, _BSUB_VALUES)
    array = re.fullmatch(r"([\w.-]+)(?:\[([\d,:-]+)\](?:%(\d+))?)?", options.get("-J", ["job"])[-1], re.ASCII)
    if not array or len(array[0]) > 255:
        fail("Bad job name. Job not submitted.")
    indices = list(read_indices(array[2])) if array[2] else [0]
    queue = options.get("-q", ["normal"])[-1].split()[0]
    with cluster.changing(FOLDER) as state:
        check_submission(state, options, indices if array[2] else [1], queue)
        job_id = str(state["next_id"])
        state["next_id"] += 1
        stat = "PSUSP" if "-H" in options else "PEND"
        state["jobs"][job_id] = {
            "id": job_id,
            "name": array[1],
            "user": USER,
            "queue": queue,
            "options": options,
            "command": " ".join(command),
            "cwd": os.getcwd(),
            "environment": dict(os.environ),
            "throttle": int(array[3] or len(indices)),
            "submitted": time.time(),
            "elements": {str(index): {"index": index, "stat": stat, "events": []} for index in indices},
        }
    if "BSUB_QUIET" not in os.environ:
        print(f"Job <{job_id}> is submitted to {'' if '-q' in options else 'default '}queue <{queue}>.")


def check_submission(state, options, indices, queue):
    config = state["config"]
    if queue not in config["queues"]:
        fail(f"{queue}: No such queue. Job not submitted.")
    if min(indices) < 1 or max(indices) > config["max_array_size"]:
        fail("Job array index error. Job not submitted.")
    if not all(re.fullmatch(r"(\d+:)?\d+", value) for value in options.get("-W", ())):
        fail("Bad RUNLIMIT specification. Job not submitted.")
    if any(" ".join(options.get("-R", ())).count(section) > 1 for section in ("span[", "rusage[")):
        fail("Error in resource requirement: duplicate section. Job not submitted.")
    if sum(one["stat"] in cluster.WAITING for _, one in cluster.elements(state)) + len(indices) > config["max_pending"]:
        if "LSB_NTRIES" not in os.environ:
            print(f"User <{USER}>: Pending job threshold reached. Retrying in 60 seconds...", file=sys.stderr)
            time.sleep(600)
        fail(f"User <{USER}>: Pending job threshold reached. Job not submitted.")


def named(state, word, forgotten_too=False):
    """The elements that `12` or `12[1-3]` names. `0` names every job."""
    job_id, _, indices = word.rstrip("]").partition("[")
    wanted = set(read_indices(indices)) if indices else None
    return [
        (job, element)
        for job, element in cluster.elements(state)
        if job_id in (job["id"], "0")
        and (wanted is None or element["index"] in wanted)
        and (forgotten_too or not element.get("forgotten"))
    ]


def listed(state, options, ids, history=False):
    """What bjobs or bhist shows, and the ids that it does not know."""
    found = {word: named(state, word, history) for word in ids or ["0"]}
    user, pattern = options.get("-u", ["all" if ids else USER])[-1], options.get("-J", ["*"])[-1]
    rows = [
        (job, element)
        for pairs in found.values()
        for job, element in pairs
        if user in ("all", job["user"])
        and (job["user"] == USER or not state["config"]["hides_jobs"])
        and fnmatch.fnmatchcase(job["name"], pattern)
        and (ids or "-a" in options or element["stat"] not in cluster.FINISHED)
    ]
    return rows, [word for word in ids if not found[word]]


def bjobs(words):
    options, ids = read_options(words, ("-a", "-noheader", "-w"), ("-u", "-o", "-J"))
    state = cluster.read(FOLDER)
    layout = options.get("-o", [os.environ.get("LSB_BJOBS_FORMAT", "jobid user stat queue job_name")])[-1]
    layout, _, delimiter = layout.partition("delimiter=")
    fields, delimiter = layout.split(), delimiter[1:2] or " "
    for field in fields:
        if field not in views.FIELDS or field in state["config"]["missing_fields"]:
            fail(f"<{field}> in the format string is not a valid field name.")
    rows, unknown = listed(state, options, ids)
    if rows and "-noheader" not in options:
        print(delimiter.join(fields).upper())
    for job, element in rows:
        print(delimiter.join(views.cell(field, job, element, state["config"]) for field in fields))
    complaints = [f"Job <{word}> is not found" for word in unknown]
    if not rows and not ids:
        complaints = ["No job found" if "-a" in options else "No unfinished job found"]
    if complaints:
        fail("\n".join(complaints), 255 if rows or state["config"]["consistent_exit_code"] else 0)


def bhist(words):
    options, ids = read_options(words, ("-a", "-l"), ("-u", "-n", "-J"))
    state = cluster.read(FOLDER)
    rows, _ = listed(state, options, ids, history=True)
    searched = int(options.get("-n", [1])[-1]) or sys.maxsize
    rows = [(job, element) for job, element in rows if element.get("event_file", 0) < searched]
    if not rows:
        fail("No matching job found")
    print(f"{'-' * 78}\n".join(views.story(job, element) for job, element in rows), end="")


def control(words, verb, act):
    """`act` changes one unfinished element, or returns why it cannot."""
    errors = []
    with cluster.changing(FOLDER) as state:
        for word in read_options(words, (), ())[1]:
            found = named(state, word)
            errors += [] if found else [f"Job <{word}>: No matching job found"]
            for job, element in found:
                label = f"Job <{views.label(job, element)}>"
                if job["user"] != USER:
                    errors.append(f"{label}: User permission denied")
                elif error := ("Job has already finished" if element["stat"] in cluster.FINISHED else act(element)):
                    errors.append(f"{label}: {error}")
                else:
                    print(f"{label} is being {verb}")
    if errors:
        fail("\n".join(errors))


def kill(element):
    cluster.log(element, f"Signal <KILL> requested by user or administrator <{USER}>;")
    if element["stat"] == "UNKWN":
        element["stat"] = "ZOMBI"
    else:
        cluster.terminate(element, "TERM_OWNER")


def stop(element):
    element["stat"] = "PSUSP" if element["stat"] in cluster.WAITING else "USUSP"
    cluster.log(element, "Suspended by the user or administrator;")


def resume(element):
    if element["stat"] not in ("PSUSP", "USUSP"):
        return "Job is not suspended"
    element["stat"] = "PEND" if element["stat"] == "PSUSP" else "RUN"
    cluster.log(element, "Pending: Waiting for scheduling after resumed;" if element["stat"] == "PEND" else "Running;")
    return None


def requeue(element):
    if not cluster.is_running(element):
        return "Job has not started yet"
    cluster.log(element, f"Signal <REQUEUE_PEND> requested by user or administrator <{USER}>;")
    return cluster.terminate(element, "TERM_REQUEUE_OWNER")


def lsid(_):
    config = cluster.read(FOLDER)["config"]
    print(f"{BANNER}\n\nMy cluster name is {config['cluster']}\nMy master name is {config['master']}")


def bparams(_):
    config = cluster.read(FOLDER)["config"]
    print(f"\tMAX_JOB_ARRAY_SIZE = {config['max_array_size']}\n\tMAX_PEND_JOBS = {config['max_pending']}")
    print(f"\tRESOURCE_RESERVE_PER_TASK = {'Y' if config['reserve_per_task'] else 'N'}")


COMMANDS = {
    **{command.__name__: command for command in (bsub, bjobs, bhist, lsid, bparams)},
    "bkill": lambda words: control(words, "terminated", kill),
    "bstop": lambda words: control(words, "stopped", stop),
    "bresume": lambda words: control(words, "resumed", resume),
    "brequeue": lambda words: control(words, "requeued", requeue),
}


def main(name, *words):
    if words == ("-V",):
        fail(BANNER, 0)
    if not os.path.exists(f"{FOLDER}/lsf.conf"):
        fail(f"ls_initdebug: Unable to open file {FOLDER}/lsf.conf")
    # bhist reads the event files, and needs no daemon.
    while cluster.read(FOLDER)["config"]["down"] and name != "bhist":
        print("LSF is down. Please wait ...", file=sys.stderr, flush=True)
        time.sleep(0.5)
    COMMANDS[name](words)


if __name__ == "__main__":
    main(*sys.argv[1:])
