"""The numbers here are those that seml 0.5.7 gives."""

import random

import numpy
import pytest
from hypothesis import given
from hypothesis import strategies as st

from seml_like.sweep.distributions import grid_length, grid_values


def column(sweep, name="x"):
    return [config[name] for config in sweep.configs]


@pytest.mark.parametrize(
    ("definition", "values"),
    [
        ("choice, options: [1, 1, a]", [1, 1, "a"]),
        ("range, min: 5, max: 0, step: -2", [5, 3, 1]),
        ("range, min: 1, max: 2.5, step: 1", [1.0, 2.0]),
        ("range, min: 0.1, max: 0.4, step: 0.1", [0.1, 0.2, 0.30000000000000004, 0.4]),
        ("uniform, min: 0, max: 1, num: 3.9", [0.0, 0.5, 1.0]),
        ("uniform, min: 2, max: 3, num: 1", [2.0]),
    ],
)
def test_grid_values(load, definition, values):
    assert repr(column(load(f"grid: {{x: {{type: {definition}}}}}"))) == repr(values)


@pytest.mark.parametrize(
    ("block", "definition", "values"),
    [
        ("grid: {", "loguniform, min: 0.3, max: 30, num: 3", [0.3, 3.0, 30.0]),
        (None, "uniform, min: 0, max: 2", [0.15261657874791434, 1.5598375844802292, 0.876818462881787]),
        (None, "loguniform, min: 1e-3, max: 1", [0.001694044709524274, 0.21865347140571711, 0.020664632886986636]),
        (None, "randint, min: 1, max: 1e2", [48, 69, 26]),
        (None, "randint_unique, min: 10, max: 20", [18, 15, 10]),
    ],
)
def test_computed_values(load, block, definition, values):
    found = column(load(f"{block or 'random: {samples: 3, seed: 7, '}x: {{type: {definition}}}}}"))
    # The last digit of a power depends on the processor.
    assert found == pytest.approx(values, rel=1e-14)
    assert list(map(type, found)) == list(map(type, values))


_numbers = st.integers(-50, 50) | st.integers(-500, 500).map(lambda number: number / 10)


@given(_numbers, _numbers, _numbers.filter(bool))
def test_a_range_is_counted_and_filled_as_numpy_does(low, high, step):
    definition = {"type": "range", "min": low, "max": high, "step": step}
    expected = numpy.arange(low, high, step).tolist()
    assert (grid_length(definition), repr(grid_values(definition))) == (len(expected), repr(expected))


def test_zipped_parameters_advance_together_across_levels(load):
    sweep = load("""
        grid:
          a: {type: choice, options: [1, 2], zip_id: null}
          b: {type: choice, options: [x, y]}
        child:
          grid: {c: {type: range, min: 3, max: 5, step: 1, zip_id: null}}
    """)
    assert [(c["a"], c["b"], c["c"]) for c in sweep.configs] == [(1, "x", 3), (1, "y", 3), (2, "x", 4), (2, "y", 4)]


def test_an_unseeded_parameter_carries_on_the_stream_across_leaves(load):
    sweep = load("""
        random:
          samples: 2
          x: {type: randint, min: 0, max: 1000, seed: 1}
          y: {type: randint, min: 0, max: 1000}
        a: {fixed: {k: 1}}
        b: {fixed: {x: 0}}
    """)
    assert (column(sweep), column(sweep, "y")) == ([37, 235, 0, 0], [908, 72, 767, 905])


def test_the_seed_of_a_choice_restarts_the_stream(load):
    sweep = load("""
        random: {samples: 2, c: {type: choice, options: [1], seed: 1}, x: {type: randint, min: 0, max: 1000}}
    """)
    assert column(sweep) == [37, 235]


def test_a_block_seed_correlates_draws_and_says_so_once(load):
    text = """
        random:
          samples: 3
          seed: 0
          x: {type: uniform, min: 0, max: 1}
          y: {type: uniform, min: 0, max: 1%s}
        a: {fixed: {k: 1}}
        b: {fixed: {k: 2}}
    """
    sweep = load(text % "")
    assert column(sweep) == column(sweep, "y")
    (notice,) = sweep.notices
    assert ":3: " in notice
    assert "correlated" in notice

    mended = load(text % ", seed: 1")
    assert column(mended) == column(sweep) != column(mended, "y")
    assert mended.notices == []


def test_choices_obey_their_seed_and_stay_independent(load):
    text = """
        random:
          samples: 60
          seed: %s
          x: {type: choice, options: [a, b, c]}
          y: {type: choice, options: [a, b, c]}
    """
    sweep = load(text % 5)
    assert sweep.configs == load(text % 5).configs != load(text % 6).configs
    assert len({(config["x"], config["y"]) for config in sweep.configs}) == 9
    assert load(text % "null").configs != load(text % "null").configs
    # Published sweeps must keep their draws from one release to the next.
    assert "".join(column(sweep)[:12]) == "abababccccab"


def test_a_null_seed_escapes_the_block_seed(load):
    text = "random: {samples: 2, seed: 1, x: {type: uniform, min: 0, max: 1, seed: null}}"
    assert load(text).configs != load(text).configs


def test_a_random_parameter_may_be_called_seed(load):
    assert column(load("random: {samples: 2, seed: {type: randint, min: 1, max: 100, seed: 7}}"), "seed") == [48, 69]


def test_global_generators_are_left_alone(load):
    before = repr((random.getstate(), numpy.random.get_state()))
    load("random: {samples: 2, seed: 1, x: {type: uniform, min: 0, max: 1}, y: {type: choice, options: [1, 2]}}")
    assert repr((random.getstate(), numpy.random.get_state())) == before


@pytest.mark.parametrize(
    ("block", "definition", "words"),
    [
        ("grid", "options: [1]", "has no type"),
        ("grid", "type: choise, options: [1]", "Did you mean 'choice'?"),
        ("grid", "type: choice, option: [1]", "Did you mean 'options'?"),
        ("grid", "type: choice, options: adam", "Make it a list"),
        ("grid", "type: choice, options: [1], zip_id: [a]", "a name or a number"),
        ("grid", "type: uniform, min: 0", "Add max and num"),
        ("grid", "type: uniform, min: 0, max: .inf, num: 2", "Make it a number"),
        ("grid", "type: uniform, min: 0, max: 1, num: -1", "whole number"),
        ("grid", "type: range, min: 0, max: 1, step: 0", "other than 0"),
        ("grid", "type: loguniform, min: 0, max: 1, num: 2", "above 0"),
        ("random", "type: range, min: 0, max: 1, step: 1", "not a type of `random`"),
        ("random", "type: choice, options: [1], zip_id: a", "no key 'zip_id'"),
        ("random", "type: choice, options: []", "at least one"),
        ("random", "type: loguniform, min: -5, max: 1", "not its exponent"),
        ("random", "type: randint, min: 3, max: 3", "larger than min"),
        ("random", "type: randint, min: 0, max: 1e30", "64 bits"),
        ("random", "type: randint_unique, min: 0, max: 2", "only 2 integers for 3"),
        ("random", "type: uniform, min: 0, max: 1, seed: -1", "from 0 to 4294967295"),
    ],
)
def test_faulty_definitions(refused, block, definition, words):
    refused(f"{block}:\n  x: {{{definition}}}" + "\n  samples: 3" * (block == "random"), 2, words)


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("random:\n  samples: 2.5", 2, "whole number"),
        ("random:\n  samples: 2\n  seed: abc", 3, "whole number"),
        ("grid:\n  x:\n    type: uniform\n    min: low\n    max: 1\n    num: 2", 4, "'low'"),
        (
            "grid:\n  a: {type: choice, options: [1], zip_id: z}\n  b: {type: choice, options: [1, 2], zip_id: z}",
            3,
            "equally many",
        ),
    ],
)
def test_the_faulty_line_is_named(refused, text, line, words):
    refused(text, line, words)
