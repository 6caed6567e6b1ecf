"""Every verb answers a slip in its arguments, or filters that match nothing, with words that name the cause."""

import inspect
from pathlib import Path

import numpy as np
import pytest

from seml_like import Collection, SemlLikeError
from seml_like.cli.main import main

VERBS = {name: verb for name, verb in inspect.getmembers(Collection, inspect.isfunction) if not name.startswith("_")}
REQUIRED = {
    "artifact": {"experiment_id": 1, "name": "model"},
    "description_set": {"text": "baseline"},
    "diff": {"first": 1, "second": 2},
    "download_sources": {"folder": "code"},
    "import_archive": {"path": "runs.zip"},
    "mirror": {"tool": "tensorboard", "output": "board"},
    "rename": {"name": "other"},
    "summarize": {"metric": "loss"},
    "tag": {"name": "paper"},
    "update": {"set": {"mem": "1G"}},
    "update_working_dir": {"folder": "."},
}
DATA_FRAMES = {"results", "metrics", "attempts"}


def call(collection, name, /, **options):
    given = REQUIRED.get(name, {}) | options
    parameters = inspect.signature(VERBS[name]).parameters.values()
    first = [given.pop(each.name) for each in parameters if each.kind is each.POSITIONAL_ONLY and each.name in given]
    return getattr(collection, name)(*first, **given)


@pytest.mark.parametrize("name", VERBS)
def test_a_value_of_no_use_is_refused_by_its_name(runs, name):
    for parameter in list(inspect.signature(VERBS[name]).parameters.values())[1:]:
        if parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL):
            with pytest.raises(SemlLikeError, match=f"^{parameter.name} is <object"):
                call(runs, name, **{parameter.name: object()})
    with pytest.raises(SemlLikeError, match="no_such_option"):
        call(runs, name, no_such_option=1)


@pytest.mark.parametrize(
    ("slip", "complaint"),
    [
        (lambda runs: runs.add({}, dryrun=True), "Did you mean 'dry_run'"),
        (lambda runs: runs.update(), "missing a required .*'set'"),
        (lambda runs: runs.status(1), "too many positional"),
        (lambda runs: runs.diff(1.9, 2), "first is 1.9; give a whole number"),
        (lambda runs: runs.diff(1, 2**70), "second is"),
        (lambda runs: runs.status(states=3), "'3' is not a state"),
        (lambda runs: runs.status(where={"config.data": Path("a")}), "MongoDB cannot take a value"),
        (lambda runs: runs.rank(top=0), "top is 0"),
        (lambda runs: Collection(None), "name is None; give text"),
    ],
)
def test_slips_get_a_message(runs, slip, complaint):
    with pytest.raises(SemlLikeError, match=complaint):
        slip(runs)


def test_none_stands_for_the_default_and_numpy_for_python(runs):
    assert runs.status(fields=None, each=np.True_).values == {}
    assert runs.diff(np.int64(1), np.float64(2)).config == {"config.lr": {1: 1, 2: 2}}


@pytest.mark.parametrize(
    "name",
    [name for name, verb in VERBS.items() if {"filters", "keywords"} & {*inspect.signature(verb).parameters}],
)
def test_filters_that_match_nothing_are_named_once(runs, name, tmp_path, monkeypatch):
    if name == "mirror":
        pytest.importorskip("tensorboard")
    monkeypatch.chdir(tmp_path)
    options = {"local": True} if name == "start" else {}
    try:
        answer = call(runs, name, batch=9, where={"lr": 1}, **options)
    except SemlLikeError as error:
        answer = error
    if name in DATA_FRAMES:
        assert answer.empty
    else:
        said = """No experiment in 'sweep' matches batch 9 and the filter {"lr": 1}. If 'lr' is a parameter, write"""
        assert str(answer).count(said) == 1


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("retry --cause out_of_memory", "no selected experiment has ended with out_of_memory"),
        ("print-output -id 99", "matches id 99."),
        ("print-experiment --tag x", "matches tag x."),
        ("status -p lr", "write 'config.lr'"),
        ("start --debug --local -id 99", "matches id 99."),
        ("start --debug --local --json", "--json keeps stdout for itself"),
        ("delete -id 2", "Delete 1 experiment (id 2)?"),
    ],
)
def test_commands_say_why_they_do_nothing(runs, capsys, line, said):
    main(["sweep", *line.split()])
    assert said in capsys.readouterr().err


def test_what_a_verb_has_just_removed_is_not_called_a_wrong_filter(runs):
    assert repr(runs.delete(ids=2)) == "Deleted 1 experiment."
    assert "matches" not in repr(runs.status(ids=iter([1])))
