"""None of the refused sweeps could be built in a test's time or memory, so passing shows that they are counted."""

import pytest

from seml_like import ConfigError, expand
from seml_like.sweep.limits import MAX_FILE_BYTES


def axes(count):
    return "grid:\n" + "".join(f"  x{n}: {{type: range, min: 0, max: 10, step: 1}}\n" for n in range(count))


def anchors(count, value):
    return "fixed:\n  a0: &a0 {k: 1}\n" + "".join(
        f"  a{n + 1}: &a{n + 1} {value.replace('*', f'*a{n}')}\n" for n in range(count)
    )


def test_a_hundred_thousand_experiments_are_supported(write):
    configs = expand(write(axes(5)))
    assert len(configs) == 100_000
    assert list(configs[12_345].values()) == [1, 2, 3, 4, 5]


_REFUSED = {
    "product": (axes(30), 2, "the limit is 1,000,000"),
    "sum of leaves": (axes(6) + "a: {fixed: {k: 1}}\nb: {fixed: {k: 2}}", 2, "2,000,000 experiments"),
    "range": ("grid:\n  x: {type: range, min: 0, max: 1e200, step: 1e-200}", 2, "the limit is 1,000,000"),
    "num": ("grid:\n  x: {type: uniform, min: 0, max: 1, num: 1e12}", 2, "the limit is 1,000,000"),
    "samples": ("random:\n  samples: 1000000000000", 2, "the limit is 1,000,000"),
    "unique span": ("random:\n  samples: 1\n  x: {type: randint_unique, min: 0, max: 1e12}", 3, "use `randint`"),
    "values": (axes(6) + f"fixed: {{list: {[0] * 5000}}}", 2, "50,000,000 values"),
    "aliases": (anchors(12, "[*, *, *, *, *, *, *, *, *, *]"), 9, "aliases written out"),
    "merges": (anchors(12, "{<<: [*, *, *, *, *, *, *, *, *, *]}"), 9, "aliases written out"),
    "aliased text": (f"fixed:\n  a: &a {'x' * 10**6}\n  b: [{'*a, ' * 200}]", 3, "aliases written out"),
    "brackets": ("fixed:\n  a: " + "[" * 100_000, 2, "50 levels"),
    "indentation": ("fixed:\n" + "".join(f"{' ' * n}a:\n" for n in range(1, 200)), 51, "50 levels"),
    "dots": (f"fixed:\n  {'a.' * 60}b: 1", 2, "50 levels"),
    "nested aliases": (anchors(60, "[*]"), 2, "50 levels"),
    "nested literal": (f"fixed:\n  a: '{'[' * 60}{']' * 60}'", 2, "50 levels"),
}


@pytest.mark.parametrize("case", _REFUSED)
def test_limits(refused, case):
    refused(*_REFUSED[case])


def test_an_oversized_file_is_refused(write):
    path = write("fixed: {a: 1}")
    with path.open("r+b") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(ConfigError, match="limit of 32 MiB"):
        expand(path)
