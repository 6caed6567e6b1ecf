import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from seml_like.results.loading import table_columns, table_row

leaves = st.sampled_from([None, 1, 2.5, True, "text", [1, 2], (1,), 2**70])
shapes = st.recursive(st.none(), lambda inner: st.dictionaries(st.sampled_from(["a", "b", "a.b"]), inner), max_leaves=4)


def filled(shape):
    return leaves if shape is None else st.fixed_dictionaries({key: filled(inner) for key, inner in shape.items()})


@given(shapes.flatmap(lambda shape: st.lists(filled({"config": shape, "_id": None}), min_size=1, max_size=3)))
def test_columns_give_the_frame_that_rows_give(documents):
    columns = table_columns(documents)

    if columns is not None:
        pd.testing.assert_frame_equal(pd.DataFrame(columns), pd.DataFrame(list(map(table_row, documents))))


def test_only_rows_of_one_shape_take_the_quick_way():
    assert table_columns([{"a": {"b": 1}, "c": 2}] * 2) == {"c": [2, 2], "a.b": [1, 1]}
    assert table_columns([{"a": {"b": 1}}, {"a": 1}]) is None
    assert table_columns([{"a": {"b": 1}}, {"a": {"c": 1}}]) is None
