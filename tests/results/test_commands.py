"""The commands run in this process, which spares each the start-up of an interpreter."""

import csv
import io
import json
import logging
import sys

import pytest

from seml_like.cli.main import main
from tests.results.documents import GIB, experiment, store


@pytest.fixture
def run(capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    # `main` takes over the logger.
    for name in ("handlers", "propagate", "level"):
        monkeypatch.setattr(logging.getLogger("seml_like"), name, getattr(logging.getLogger("seml_like"), name))

    def run(line, exit_code=0):
        assert main(line.split()) == exit_code, capsys.readouterr()
        return capsys.readouterr()

    return run


def cells(text):
    return [line.split() for line in text.splitlines()]


@pytest.mark.parametrize("metric", ["--metric accuracy", "--metric result.accuracy", ""])
def test_results_ranks_by_the_parameters_that_vary(trial, run, metric):
    shown = run(f"trial results {metric} --top 3")
    assert cells(shown.out) == [
        ["id", "model.width", "seed", "accuracy"],
        ["5", "4", "3", "1.5000"],
        ["3", "4", "1", "0.50000"],
        ["2", "1", "2", "0.25000"],
    ]
    assert "Best 3 of 4 experiments" in shown.err


def test_results_by_a_logged_metric_with_filters(trial, run):
    answer = json.loads(run("trial results -m loss --minimize -b 1 -s completed,failed --json").out)
    assert (answer["metric"], answer["minimize"]) == ("metrics.loss", True)
    assert [(row["id"], row["metrics.loss"]) for row in answer["rows"]] == [(1, 3), (2, 5), (3, 6), (4, 8)]
    assert "Add --minimize" in run("trial results -m loss").err


def test_results_over_seeds(trial, run):
    assert [" ".join(row) for row in cells(run("trial results --over seed").out)] == [
        "model.width mean std count ids note",
        "4 1.0000 0.71 2 3, 5 mixed code; no seed 2",
        "1 0.18750 0.088 2 1-2 no seed 3",
    ]


def test_nan_and_missing_values_rank_last_in_either_direction(database, run):
    scores = [float("nan"), None, 1, float("inf"), -2]
    store(database.runs, [experiment({"n": n}, {"score": score}) for n, score in enumerate(scores)])
    for flag, expected in (("", [4, 3, 5, 1, 2]), ("--minimize", [5, 3, 4, 1, 2])):
        assert [row["id"] for row in json.loads(run(f"runs results --json {flag}").out)["rows"]] == expected


def test_text_stays_text_in_a_spreadsheet_and_a_terminal(database, run):
    texts = ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "\t1", 'a;=1,"b"\nc', "[red]\x1b[2J", -1.5]
    store(database.runs, [experiment({"text": text}, {"=score": -n}) for n, text in enumerate(texts)])
    header, *rows = csv.reader(io.StringIO(run("runs results --csv").out), quoting=csv.QUOTE_NONNUMERIC)
    assert header == ["id", "status", "config.text", "result.=score"]
    assert [row[2] for row in rows] == [f"'{text}" for text in texts[:6]] + texts[6:]
    assert [row[3] for row in rows] == [-n for n in range(len(texts))]
    table = run("runs results").out
    assert "[red]" in table
    assert "\x1b" not in table


def test_nothing_to_show_is_not_an_error(database, run):
    store(database.runs, [experiment({"seed": 1}, status="STAGED")])
    for line in ("results", "results --over seed -m accuracy", "usage"):
        shown = run(f"runs {line}")
        assert (shown.out, shown.err[:13]) == ("", "No experiment")
    assert json.loads(run("runs results --json").out)["rows"] == []


def test_diff_shows_config_result_and_code(trial, run):
    shown = run("trial diff 3 5").out
    assert ["seed", "1", "3"] in cells(shown)
    assert ["accuracy", "0.5", "1.5"] in cells(shown)
    assert "model.width" not in shown
    assert "--- 3/script.py\n+++ 5/script.py\n" in shown
    assert "\n-BONUS = 0\n+BONUS = 0.0\n" in shown
    assert len(shown) < 2000


def test_diff_as_json(trial, run):
    answer = json.loads(run("trial diff 2 4 --json").out)
    assert answer["config"] == {"config.model.width": {"2": 1, "4": 4}}
    assert answer["result"]["result.accuracy"] == {"2": 0.25}
    assert (answer["states"], answer["code"]) == (["COMPLETED", "FAILED"], {})


def test_diff_shows_a_difference_that_rounding_would_hide(database, run):
    store(database.runs, [experiment({"a": float("nan"), "b": 0.3}), experiment({"a": float("nan"), "b": 0.1 + 0.2})])
    shown = run("runs diff 1 2").out
    assert cells(shown)[:3] == [["Config", "1", "2"], ["b", "0.3", "0.30000000000000004"], []]
    assert "Code: unknown" in shown


def test_usage_of_real_runs(trial, run):
    first, second = json.loads(run("trial usage --json").out)["batches"]
    assert (first["measured"], second["measured"], first["seconds"]["requested"]) == (3, 1, 7200)
    assert 10**7 < first["memory_bytes"]["largest"] < GIB < first["memory_bytes"]["requested"]
    shown = run("trial usage -b 1").out
    assert cells(shown)[2][:3] == ["memory", "16", "GiB"]
    assert f"mem: {first['suggested']['mem']}," in shown


def test_report_writes_a_file_named_after_the_collection(trial, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    answer = json.loads(run("trial report --batch-id 1 --json").out)
    assert answer == {"collection": "trial", "output": str(tmp_path / "trial.html"), "experiments": 4}
    assert (tmp_path / "trial.html").read_bytes().startswith(b"<!doctype html>")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("results --metric acuracy", "Did you mean 'accuracy'"),
        ("results --over sead", "Did you mean 'seed'"),
        ("results --top 0", "1 or more"),
        ("results --csv --json", "choose one"),
        ("diff 1 99", "no experiment 99"),
        ("diff 1 two", "whole number"),
        ("report --output /no/such/folder/report.html", "folder that exists"),
        ("report --batch-id 9", "nothing to report"),
    ],
)
def test_mistakes_are_named(trial, run, line, message):
    assert message in run(f"trial {line}", exit_code=2).err
