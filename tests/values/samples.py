"""Values that researchers return, and a strict comparison for them."""

import datetime as dt
from collections import Counter, OrderedDict, deque
from decimal import Decimal
from fractions import Fraction
from pathlib import Path, PureWindowsPath
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from bson import Int64

GRID = np.arange(60.0).reshape(6, 10)
FRAME = pd.DataFrame({"n": [1, 2], "text": ["a", None], "x": [0.1, np.nan], "flag": [True, False]})

# Sacred's own encoding keeps these.
COMMON = {
    "tuple": (1, (2.5, "a"), []),
    "sets": [{1, "a"}, frozenset({2})],
    "bytes": b"\x00\xff",
    "complex": 1 - 2j,
    "paths": [Path("/data/a b"), PureWindowsPath("C:/x")],
    "dates": [dt.date(2020, 1, 2), dt.datetime(2020, 1, 2, 3, 4, 5, 6), dt.time(1, 2), dt.timedelta(-1, 2, 3)],
    "zones": [dt.datetime(2020, 1, 2, tzinfo=zone) for zone in (dt.timezone.utc, ZoneInfo("Europe/Berlin"))],
    "not finite": [float("nan"), float("-inf")],
    "keys": {"a.b": 0, 1: "a", None: "b", (1, 2): "c", 0.5: "d"},
    "standard": [Decimal("1.10"), Fraction(1, 3), UUID(int=7), range(1, 9, 2), deque([1], 3)],
    "small array": np.array([[1, 2]], np.int16),
    "large array": GRID.astype(np.float32),
    "Fortran array": np.asfortranarray(GRID),
    "views": [GRID.T, GRID[1:, ::2], GRID[::-1], GRID[0, 2:5]],
    "empty array": np.zeros((0, 3)),
    "text array": np.array(["a", "bcd"]),
    "date array": np.array(["2020-01-01"], "M8[D]"),
    "record array": np.ones(20, [("a", "i4"), ("b", "f4")]),
    "object array": np.array([1, (2,), None], object),
    "object view": np.array([*"abcdefghij" * 4, None], object)[::2],
    "frame": FRAME,
    "long frame": pd.DataFrame(GRID.repeat(9, axis=0)),
    "frame of lists": pd.DataFrame({"a": [[1], (2, 3)]}, index=pd.Index(["x", "y"], name="row")),
    "levels": FRAME.set_index(["n", "flag"]),
    "series": pd.Series([1.5, 2], name="loss"),
    "pandas scalars": [pd.Timestamp("2020-01-01 00:00:00.000000001"), pd.Period("2020-01", "M"), pd.Interval(1, 2)],
}

# Sacred loses these, or writes what MongoDB refuses.
ONLY_OURS = {
    "large integers": [2**63, -(2**63) - 1, {2**70: 1}],
    "surrogates": {"\udc80": "\ud83d\ude00"},
    "reserved keys": {"py/tuple": [1], "py/object": "os.system", "json://1": 1, "a\0": 2, "seml_like/blob": 3},
    "database reference": {"$ref": "a", "$id": 1},
    "bytearray": bytearray(b"a"),
    "second hour": dt.datetime(2020, 10, 25, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Berlin")),
    "numpy times": [np.datetime64("2020-01-01T01", "h"), np.timedelta64(5, "ns")],
    "big-endian array": GRID.astype(">f8"),
    "masked array": np.ma.MaskedArray([1, 2], [True, False]),
    "pandas constants": [pd.NA, pd.NaT, pd.Timedelta(1)],
    "typed frame": pd.DataFrame(
        {
            "category": pd.Categorical(["b", "a"], ["b", "a", "c"], ordered=True),
            "nullable": pd.array([1, None], "Int8"),
            "zoned": pd.to_datetime(["2020-01-01", None]).tz_localize("Europe/Berlin"),
            "objects": np.array(["a", "b"], object),
            "half": np.ones(2, np.float32),
        }
    ).set_axis(pd.date_range("2020", periods=2, name="day")),
    "repeated labels": pd.DataFrame([[1, "a"], [2, "b"]], index=[0, 0], columns=["x", "x"]),
    "grouped frame": FRAME.groupby("flag")[["n", "x"]].agg(["mean", "count"]),
    "binned series": pd.cut(pd.Series([1, 5]), [0, 2, 9]).value_counts(),
    "empty frame": pd.DataFrame(),
}

MAPPINGS = [OrderedDict(b=1, a=(2,)), Counter("aab")]


def assert_same(actual, expected):
    # The driver reads a long integer as its own subclass of int.
    actual = int(actual) if isinstance(actual, Int64) else actual
    assert type(actual) is type(expected)
    if isinstance(expected, pd.DataFrame):
        pd.testing.assert_frame_equal(actual, expected, check_exact=True)
    elif isinstance(expected, pd.Series):
        pd.testing.assert_series_equal(actual, expected, check_exact=True)
    elif isinstance(expected, np.ndarray):
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
        assert repr(actual.tolist()) == repr(expected.tolist())
        assert actual.flags.writeable
    elif isinstance(expected, dict):
        assert actual.keys() == expected.keys()
        for key, item in expected.items():
            assert_same(actual[key], item)
    elif isinstance(expected, list | tuple):
        for found, item in zip(actual, expected, strict=True):
            assert_same(found, item)
    elif isinstance(expected, set | frozenset):
        assert actual == expected
    else:
        assert repr(actual) == repr(expected)
