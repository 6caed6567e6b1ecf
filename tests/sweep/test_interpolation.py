from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from omegaconf import OmegaConf

from seml_like.sweep.interpolation import BadReferenceError, interpolate, mentions_references


def record(**config):
    seml = {"executable": "train.py", "name": "${untouched}"}
    return {"config": config, "config_unresolved": config, "seml": seml, "batch_id": 4, "add_time": datetime.min}


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("${config.n}", 2),
        ("${config.m}", {"k": [2]}),
        ("${.n}", 2),
        ("${batch_id}/${seml.executable}-${config.n}", "4/train.py-2"),
        ("${oc.env:SWEEP_TEST_UNSET,fallback}", "fallback"),
        (r"\${config.n}", "${config.n}"),
    ],
)
def test_references(text, value):
    before = record(n=2, m={"k": ["${config.n}"]}, x=text)
    assert interpolate(before) == {**before, "config": {"n": 2, "m": {"k": [2]}, "x": value}}
    assert before == record(n=2, m={"k": ["${config.n}"]}, x=text)


def test_the_description_is_filled_in():
    before = {"config": {"lr": 0.1}, "seml": {"description": "lr ${config.lr}", "name": "n"}}
    assert interpolate(before)["seml"] == {"description": "lr 0.1", "name": "n"}


@pytest.mark.parametrize("value", [["${HOME}/data"], r"\${x}", "${unclosed", "plain"])
def test_text_that_seml_leaves_alone_stays(value):
    assert interpolate(record(x=value)) == record(x=value)


@pytest.mark.parametrize("value", ["${n}", "${config.gone}", "${config.m.x}", "${a b}", ["${config.gone}"]])
def test_a_bad_reference_names_its_parameter(value):
    with pytest.raises(BadReferenceError, match=r"config\.m\.x.*\$\{config\.NAME\}") as caught:
        interpolate({"config": {"n": 1, "m": {"x": value}}})
    assert caught.value.name == "m.x"


def test_mentions_references():
    assert mentions_references({"a": [1, ("x${b}",)]})
    assert not mentions_references({"${key}": ["$", "{}"]})


@given(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text("a \\$}'1", max_size=3),
    st.lists(st.sampled_from(["${config.v}", "${batch_id}", " ", "$", "}", "{ ", "'", "1"]), max_size=4),
)
def test_the_short_cut_agrees_with_omegaconf(value, pieces):
    before = {"batch_id": 4, "config": {"v": value, "x": "".join(pieces).replace("${ ", "")}}
    assert repr(interpolate(before)) == repr(OmegaConf.to_container(OmegaConf.create(before), resolve=True))
