"""The dashboard's first view and memory, with 100 and with 100,000 experiments: `python -m benchmarks.dashboard`."""

import argparse
import json
import math
import os
import random
import re
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pymongo
from playwright.sync_api import sync_playwright

from seml_like.store.collections import metrics_of, prepare_collection
from seml_like.util.chunks import chunks
from tests.dashboard.browsing import FLAGS, find_chromium
from tests.results.documents import experiment, part
from tests.support.mongo_lab import MongoLab

# Experiments, and the points in each curve of the first view: four configs of two seeds.
SMALL, LARGE = (100, 100), (100_000, 1_000_000)
DRAWN = 8
PART = 80_000
QUERIES = {
    "sort": {"sort": "result.loss"},
    "filter and sort": {"filter": "model.depth=4", "sort": "result.loss"},
    "filter on means, and sort": {"filter": "loss<0.5", "sort": "config.lr", "grouped": True},
    "a word in any column": {"filter": "sgd"},
}


def document(number, size):
    """The latest experiments are the best, so the first view draws their curves."""
    index = (number - 1) // 2
    model = {"depth": 2 + index % 6, "width": 2 ** (5 + index % 4), "dropout": 0.1, "activation": "gelu"}
    config = {"lr": 1e-5 * (index + 1), "model": model, "optimizer": "adam", "data": "cifar10", "seed": number % 2}
    return {"_id": number, **experiment(config, {"accuracy": number / size, "loss": number * 0.618034 % 1})}


def fill(collection, size, points):
    """Does nothing if an earlier run has filled it."""
    collection.delete_many({"_id": {"$gt": size}})
    if collection.estimated_document_count() == size:
        return
    collection.database.client.drop_database(collection.database)
    prepare_collection(collection)
    metrics, draw = metrics_of(collection), random.Random(0)
    for numbers in chunks(range(1, size - DRAWN + 1)):
        metrics.insert_many(part(number, "loss", [1.0, 0.5, 0.25]) | {"count": 3, "attempt": 1} for number in numbers)
    for place, first in enumerate(range(0, points, PART)):
        values = [math.exp(-3 * step / points) + draw.random() / 9 for step in range(first, min(first + PART, points))]
        stored = part(0, "loss", values, first, place) | {"count": len(values), "attempt": 1}
        metrics.insert_many(stored | {"run_id": size - back} for back in range(DRAWN))
    for numbers in chunks(range(1, size + 1)):
        collection.insert_many(document(number, size) for number in numbers)


@contextmanager
def visiting(browser, uri):
    """A new server, and a tab with an empty cache. Gives the tab, the address to open and the server's id."""
    argv = [sys.executable, "-m", "seml_like", "runs", "dashboard", "--json"]
    with tempfile.TemporaryDirectory() as home, browser.new_page() as tab:
        environment = {"PATH": os.defpath, "HOME": home, "SEML_LIKE_MONGODB_URI": uri}
        with subprocess.Popen(argv, env=environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
            try:
                tab.set_default_timeout(600_000)
                yield tab, json.loads(server.stdout.readline())["url"], server.pid
            finally:
                server.terminate()


def timed(work, *arguments, **options):
    began = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - began


def first_view(tab, url):
    """The seconds until the table shows, and until the curves do too."""
    table = timed(tab.goto, url) + timed(tab.wait_for_selector, ".rows")
    return table, table + timed(tab.wait_for_selector, ".canvas .js-line", state="attached")


def use(tab, collection, size):
    """What follows the first view, with the seconds that each step takes."""
    yield "all rows read", timed(tab.wait_for_selector, "#stale", state="hidden")
    for name, query in QUERIES.items():
        yield name, timed(tab.evaluate, "(query) => backEnd.ask('table', {offset: 0, limit: 15, ...query})", query)
    yield "failures and resources", timed(tab.evaluate, "backEnd.ask('history').then(() => null)")
    # The server then holds two tables for a moment.
    collection.insert_one(document(size + 1, size))
    yield "an added experiment shows", timed(tab.wait_for_selector, f"text={size + 1:,} experiments")


def peak_megabytes(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024 / 1e6


def name_of(size, points):
    return f"{size:,} experiments, curves of {points:,} points"


def compare_first_views(browser, uris, repeats):
    """In turns, so that a change in the machine's load hits both cases."""
    views = {case: [] for case in uris}
    for case in [*uris] * repeats:
        with visiting(browser, uris[case]) as (tab, url, _):
            views[case].append(first_view(tab, url))
    medians = {case: [*map(statistics.median, zip(*views[case], strict=True))] for case in uris}
    for case, (table, curves) in medians.items():
        print(f"First view of {name_of(*case)}: table {table:.2f} s, with curves {curves:.2f} s")
    table, curves = (large / small for small, large in zip(medians[SMALL], medians[LARGE], strict=True))
    print(f"Ratio: table {table:.2f}, with curves {curves:.2f}", flush=True)


def measure_use(browser, uri, collection, size):
    with visiting(browser, uri) as (tab, url, pid):
        first_view(tab, url)
        for name, seconds in use(tab, collection, size):
            print(f"  {name}: {seconds:.2f} s, peak memory so far {peak_megabytes(pid):.0f} MB", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", help="of a mongod on 127.0.0.1, which keeps the filled databases for the next run")
    parser.add_argument("--repeats", type=int, default=7, help="of the first view, whose median is taken")
    options = parser.parse_args()
    with ExitStack() as stack:
        port = options.port or stack.enter_context(MongoLab()).port
        client = stack.enter_context(pymongo.MongoClient(f"mongodb://127.0.0.1:{port}"))
        collections = {case: client[f"dashboard_benchmark_{case[0]}"]["runs"] for case in (SMALL, LARGE)}
        uris = {case: f"mongodb://127.0.0.1:{port}/{each.database.name}" for case, each in collections.items()}
        for case, collection in collections.items():
            fill(collection, *case)
        playwright = stack.enter_context(sync_playwright())
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=FLAGS)
        compare_first_views(browser, uris, options.repeats)
        for case in uris:
            print(name_of(*case))
            measure_use(browser, uris[case], collections[case], case[0])


if __name__ == "__main__":
    main()
