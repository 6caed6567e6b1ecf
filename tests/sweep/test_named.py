import pytest

from seml_like import ConfigError
from seml_like.sweep.named import split_named_configs


def test_named_configs_apply_by_priority_and_then_by_name():
    config = {
        "+a": "zebra",
        "+b": {"name": "ant"},
        "+c": {"name": "second", "priority": 2},
        "+d": {"name": "the-first", "priority": -1},
        "+e": {},
        "m": {"+x": 1},
    }
    assert split_named_configs(config) == ({"m": {"+x": 1}}, ["the-first", "second", "ant", "zebra"])


@pytest.mark.parametrize("value", [None, 5, {"priority": 1}, {"name": "a", "rank": 1}, {"name": "a", "priority": "x"}])
def test_a_faulty_entry_is_refused(value):
    with pytest.raises(ConfigError, match=r"\+a: NAME"):
        split_named_configs({"+a": value})
