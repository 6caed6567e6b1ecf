"""Whatever someone else has put in the database, reading it runs nothing."""

import json
import sys
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from seml_like.values.decode import decode
from seml_like.values.tags import base64_text, call

MODULE = "colleagues_module"
RUN = {"py/reduce": [{"py/function": f"{MODULE}.run"}, {"py/tuple": []}]}
POINTERS = base64_text(zlib.compress(b"\x01" * 160))


@pytest.fixture
def module(tmp_path, monkeypatch):
    (tmp_path / f"{MODULE}.py").write_text("def run():\n    return 'ran'\n")
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop(MODULE, None)


@pytest.mark.usefixtures("module")
@pytest.mark.parametrize(
    "value",
    [
        RUN,
        {"py/object": f"{MODULE}.Thing"},
        {"py/type": f"{MODULE}.run"},
        {"py/function": f"{MODULE}.run"},
        {"py/mod": f"{MODULE}/{MODULE}"},
        {"py/repr": f"{MODULE}/{MODULE}.run()"},
        {"json://" + json.dumps(RUN): 1},
        call("builtins.__import__", MODULE),
        call("pandas.eval", f"__import__('{MODULE}')"),
        call("builtins.frozenset", RUN),
        {"py/object": "numpy.ndarray", "dtype": "object", "values": [RUN]},
        {"py/object": "numpy.ndarray", "dtype": f"[__import__('{MODULE}')]", "values": []},
        {"py/object": "pandas.Index", "txt": True, "values": json.dumps([RUN]), "meta": {"dtype": "O", "name": None}},
        {"py/object": "datetime.date", "__reduce__": [{"py/type": f"{MODULE}.run"}, ["B+QBAg=="]]},
        {"py/object": "collections.defaultdict", "default_factory": {"py/function": f"{MODULE}.run"}},
    ],
)
def test_no_stored_name_is_imported(value):
    decode({"result": [value]})
    assert MODULE not in sys.modules


@pytest.mark.usefixtures("module")
def test_the_same_value_runs_once_trusted():
    assert decode([RUN]) == [RUN]
    assert decode([RUN], trusted=True) == ["ran"]


def test_a_trusted_object_whose_class_is_gone_stays_a_dict():
    value = {"py/object": "gone.Thing", "size": 1}
    with pytest.warns(UserWarning, match="gone.Thing"):
        assert decode(value, trusted=True) == value


@pytest.mark.parametrize(
    "array",
    [
        {"dtype": "object", "shape": [20], "values": POINTERS},
        {"dtype": "[('a', 'O')]", "shape": [20], "values": POINTERS},
        {
            "dtype": "object",
            "shape": [1],
            "base": {"py/object": "numpy.ndarray", "dtype": "int64", "values": [9]},
            "offset": 8,
        },
        {"dtype": "int8", "shape": [99], "base": {"py/object": "numpy.ndarray", "dtype": "int8", "values": []}},
    ],
)
def test_stored_bytes_are_never_read_as_pointers_or_past_their_end(array):
    value = {"py/object": "numpy.ndarray", **array}
    assert decode(value) == value


WORDS = st.sampled_from(
    [
        *("py/object", "py/reduce", "py/tuple", "py/set", "py/id", "py/type", "py/b64", "json://{", "json://[]"),
        *("numpy.ndarray", "pandas.DataFrame", "datetime.date", "builtins.int", "dtype", "values", "__reduce__"),
    ]
)


@given(st.recursive(WORDS | st.integers(-1, 3), lambda inner: st.lists(inner) | st.dictionaries(WORDS, inner)))
def test_damaged_tags_neither_raise_nor_harm_their_neighbours(value):
    assert decode({"damaged": value, "sound": {"py/tuple": [1]}})["sound"] == (1,)
