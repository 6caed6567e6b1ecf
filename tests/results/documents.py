"""Documents in the stored format, for states and sizes that real runs cannot reach in a test's time."""

import math
import random
from datetime import datetime, timedelta

from seml_like.model.documents import SCHEMA
from seml_like.store.collections import metrics_of, prepare_collection
from seml_like.values.encode import encode

START = datetime(2025, 3, 1, 12)
GIB = 2**30
FAILURES = {5: ("KILLED", "out_of_memory"), 6: ("KILLED", "time_limit"), 7: ("FAILED", "error")}


def attempt(number=1, state="COMPLETED", cause=None, memory=GIB, seconds=600, cpus=1, per_job=1, **more):
    options = {"mem": "8G", "time": "0-02:00", "cpus-per-task": 4, **more.pop("options", {})}
    start, detail, evidence = more.pop("start", START), more.pop("detail", None), more.pop("evidence", {})
    return {
        "number": number,
        "state": state,
        "scheduler": "slurm",
        "jobs": [{"id": "77", "per_job": per_job, "options": options}],
        "job": 0,
        "node": "node1",
        "start_time": start,
        "stop_time": start + timedelta(seconds=seconds),
        "exit": {"peak_memory_bytes": memory, "seconds": seconds, "cpu_seconds": cpus * seconds},
        "outcome": {"cause": cause, "detail": detail, "evidence": evidence},
        **more,
    }


def experiment(config, result=None, status="COMPLETED", code="a", **more):
    return {
        "schema": SCHEMA,
        "batch_id": 1,
        "status": status,
        "config": encode(config),
        "config_unresolved": encode(config),
        "result": encode(result),
        "seml": {"code": code},
        "lineage": "now",
        "attempts": [] if status == "STAGED" else [attempt(state=status)],
        **more,
    }


def part(run_id, name, values, first_step=0, number=0, lineage="now"):
    steps = list(range(first_step, first_step + len(values)))
    series = {"run_id": run_id, "name": name, "lineage": lineage, "part": number}
    return {**series, "steps": steps, "values": values, "timestamps": [START] * len(values)}


def store(collection, experiments, parts=()):
    prepare_collection(collection)
    collection.insert_many({"_id": number, **document} for number, document in enumerate(experiments, 1))
    if parts:
        metrics_of(collection).insert_many(parts)
    return collection


def large_sweep(collection, count, points):
    """A random search with four seeds, two logged metrics, and failures of three kinds."""
    draw = random.Random(0)
    experiments, parts = [], []
    for number in range(1, count + 1):
        if number % 4 == 1:
            rate, depth, name = 10 ** draw.uniform(-5, -1), draw.randrange(2, 8), draw.choice(["adam", "sgd", "lion"])
        score = 0.93 - 0.04 * (math.log10(rate) + 3) ** 2 + 0.004 * depth + draw.gauss(0, 0.01)
        config = {"optimizer": {"lr": rate, "name": name}, "depth": depth, "seed": number % 4, "epochs": points}
        state, cause = FAILURES.get(number % 97, ("COMPLETED", None))
        ran = attempt(
            state=state,
            cause=cause,
            detail=cause and f"Ended by {cause}.",
            evidence={"accounting": f"{state} on node{number % 5}"},
            node=f"node{number % 5}",
            memory=round(depth * draw.uniform(0.4, 0.6) * GIB),
            seconds=depth * draw.uniform(200, 400),
            start=START + timedelta(seconds=8 * number),
        )
        experiments.append(experiment(config, None if cause else {"accuracy": score}, state, attempts=[ran]))
        curve = [score * (1 - math.exp(-5 * step / points)) for step in range(1, points + 1)]
        parts += [part(number, "accuracy", curve), part(number, "loss", [1 - value for value in curve])]
    return store(collection, experiments, parts)
