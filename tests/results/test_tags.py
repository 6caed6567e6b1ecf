import json

import pytest

from seml_like import Collection, get_attempts, get_metrics, get_results, summarize
from seml_like.cli.main import main
from seml_like.model.errors import UsageError
from tests.results.documents import experiment, part, store


@pytest.fixture
def runs(database):
    made = [experiment({"seed": seed}, seed, attempts=[], lineage="now") for seed in (1, 2, 3)]
    store(database.runs, made, [part(number, "loss", [1]) for number in (1, 2, 3)])
    return Collection("runs")


def test_tags_are_put_on_and_taken_off_once(runs, database):
    assert runs.tag("a", ids=1).ids == [1]
    assert runs.tag("a,b", ids=[1, 2]).ids == [1, 2]
    assert runs.tag(["b", "a"], ids=[1, 2]).ids == []
    assert runs.tag("a", remove=True, tag="b", where={"config.seed": 2}).ids == [2]
    assert [stored.get("tags") for stored in database.runs.find()] == [["a", "b"], ["b"], None]
    assert "matches id 9" in repr(runs.tag("a", ids=9))


def test_every_filter_takes_a_tag(runs):
    runs.tag("$a.b", ids=1)
    runs.tag("c", ids=3)
    assert runs.status(tag=["$a.b", "c"], ask_scheduler=False).ids["COMPLETED"] == [1, 3]
    assert runs.results(tag="c")["tags"].tolist() == [["c"]]
    assert runs.results(tag=[]).empty
    assert [found["_id"] for found in get_results("runs", tag="c")] == [3]
    assert get_metrics("runs", tag="c")["id"].tolist() == get_attempts("runs", tag="c")["id"].tolist() == [3]
    assert summarize("runs", "result", tag="c")[["mean", "tags"]].to_numpy().tolist() == [[3, ["c"]]]


def test_tables_show_tags_and_reset_keeps_them(runs, capsys):
    assert main(["runs", "tag", "results", "-id", "2", "results", "--tag", "results"]) == 0
    assert capsys.readouterr().out.split() == ["id", "result", "tags", "2", "2", "results"]
    assert runs.reset(tag="results", states="COMPLETED").ids == [2]
    assert [row["tags"] for row in runs.status(each=True).experiments] == [[], ["results"], []]
    assert "Tags" in repr(runs.status(each=True))


def test_a_cron_line_keeps_the_tag_and_watch_refuses_an_unknown_one(runs, capsys):
    assert main(["runs", "watch", "--tag", "paper", "--print-cron", "--json"]) == 0
    assert " --tag=paper " in json.loads(capsys.readouterr().out)["line"]
    with pytest.raises(UsageError, match="nothing to watch"):
        runs.wait(tag="paper", once=True)


@pytest.mark.parametrize("name", ["", "a,", "a b", "a\0", "\ud800", "x" * 101, 5])
def test_what_is_no_tag_is_refused_also_as_a_filter(runs, name):
    with pytest.raises(UsageError, match=r"is not a tag|name is 5; give text"):
        runs.tag(name)
    with pytest.raises(UsageError, match="is not a tag"):
        runs.delete(tag=name)


def test_another_tools_field_is_left_alone(runs, database):
    database.runs.update_one({"_id": 1}, {"$set": {"tags": {"mine": 1}}})
    tagged = runs.tag("a")
    assert tagged.ids == [2, 3]
    assert "experiment 1 is not a list" in tagged.warnings[0]
    assert [row["tags"] for row in runs.rank().rows] == [["a"], ["a"], []]
