"""Compares what the drill left in the database with an undisturbed run and with the scripts' own record."""

import json
import subprocess
import sys
from collections import Counter

from seml_like.store.collections import metrics_of

_UNDISTURBED = """
import json, sys
from experiment import ex
quiet = {"--loglevel": "ERROR", "--capture": "no"}
print(json.dumps([ex.run(config_updates=config, options=quiet).result for config in json.load(sys.stdin)]))
"""


def undisturbed_results(site, documents):
    """The same script and configs, by hand, in a folder that holds no plans."""
    folder = site.folder / "undisturbed"
    folder.mkdir()
    configs = [{name: document["config"][name] for name in ("n", "seed")} for document in documents]
    done = subprocess.run(
        [sys.executable, "-c", _UNDISTURBED],
        input=json.dumps(configs),
        cwd=folder,
        env=site.environment | {"PYTHONPATH": str(site.folder)},
        stdout=subprocess.PIPE,
        text=True,
        check=True,
        timeout=600,
    )
    return json.loads(done.stdout)


def audit(site):
    documents = list(site.collection.find(sort=[("_id", 1)]))
    pairs = list(zip(documents, undisturbed_results(site, documents), strict=True))
    attempts = [attempt for document in documents for attempt in document["attempts"]]
    endings = Counter(f"{one['state']} {one.get('outcome', {}).get('cause') or ''}".strip() for one in attempts)
    record = site.record()
    return {
        "experiments": len(documents),
        "completed": sum(document["status"] == "COMPLETED" for document in documents),
        "same_result": sum(document.get("result") == losses for document, losses in pairs),
        "same_metrics": sum(_points(site, document) == list(enumerate(losses)) for document, losses in pairs),
        "overlaps": record["overlap"],
        "watcher_exit_codes": [watcher.returncode for watcher in site.watchers.values()],
        "attempts": dict(endings.most_common()),
        "scripts_noted": dict(record.most_common()),
    }


def has_passed(figures):
    all_of_them = {figures[name] for name in ("experiments", "completed", "same_result", "same_metrics")}
    return len(all_of_them) == 1 and not figures["overlaps"] and figures["watcher_exit_codes"] == [0, 0]


def _points(site, document):
    parts = metrics_of(site.collection).find({"run_id": document["_id"], "name": "loss"}, sort=[("part", 1)])
    return [point for part in parts for point in zip(part["steps"], part["values"], strict=True)]
