import pytest


def choice(options, extra=""):
    return f"{{type: choice, options: {options}{extra}}}"


def test_leaves_come_breadth_first_and_inherit(load):
    sweep = load("""
        fixed: {a: 0, b: 0}
        deep:
          fixed: {a: 1}
          leaf: {fixed: {b: 2}}
        shallow:
          fixed: {a: 3}
    """)
    assert sweep.configs == [{"a": 3, "b": 0}, {"a": 1, "b": 2}]
    assert sweep.notices == []


def test_a_redefined_parameter_changes_block_or_moves_to_the_end(load):
    sweep = load(f"""
        grid: {{a: {choice([1, 2])}, b: {choice([1, 2])}, c: {choice([1, 2])}}}
        child: {{grid: {{a: {choice([3, 4])}}}, fixed: {{c: 0}}}}
    """)
    assert [tuple(config.items()) for config in sweep.configs] == [
        (("b", b), ("a", a), ("c", 0)) for b in (1, 2) for a in (3, 4)
    ]


def test_keys_with_one_prefix_are_pulled_together(load):
    two = choice([0, 1])
    configs = load(f"grid: {{m.a: {two}, z: {two}, m.b: {two}}}").configs
    assert [(c["m"]["a"], c["m"]["b"], c["z"]) for c in configs[:3]] == [(0, 0, 0), (0, 0, 1), (0, 1, 0)]


def test_a_parameter_collection_varies_faster_than_its_siblings(load):
    sweep = load(f"""
        grid:
          m:
            type: parameter_collection
            params:
              n: {{type: parameter_collection, params: {{a: {choice([0, 1])}}}}}
          z: {choice([0, 1])}
    """)
    assert sweep.configs == [{"z": z, "m": {"n": {"a": a}}} for z in (0, 1) for a in (0, 1)]
    assert sweep.where("m.n.a").endswith(":5")


@pytest.mark.parametrize("block", ["fixed: {", "grid: {", "random: {samples: 1, "])
def test_remove_works_from_any_block(load, block):
    sweep = load(f"fixed: {{m.a: 1, m.b: 2}}\nchild:\n  {block}m.a: !remove }}")
    assert (sweep.configs, sweep.notices) == ([{"m": {"b": 2}}], [])


def test_a_mapping_option_is_copied_for_each_experiment(load):
    sweep = load(f"""
        grid: {{m: {choice("[{kind: x}]")}}}
        child: {{grid: {{m.size: {choice([1, 2])}}}}}
    """)
    assert sweep.configs == [{"m": {"kind": "x", "size": 1}}, {"m": {"kind": "x", "size": 2}}]
    assert sweep.notices == []


def test_configs_share_nothing(load):
    first, *others = load(
        f"""
        fixed: {{f: {{list: [[1]], empty: {{}}}}}}
        grid: {{g: {choice("[{list: [1]}]")}, n: {choice([1, 2])}}}
        random: {{samples: 2, r: {choice([[1]])}}}
    """,
        {"o": [1]},
    ).configs
    before = repr(others)
    for values in (first["f"]["list"][0], first["g"]["list"], first["r"], first["o"]):
        values.append(2)
    first["f"]["empty"]["key"] = 2
    assert others
    assert repr(others) == before


def test_parameters_named_seed_and_samples_leave_the_random_block_alone(load):
    draws = "random: {samples: 2, seed: 7, x: {type: randint, min: 1, max: 100}}"
    sweep = load(f"{draws}\nchild: {{fixed: {{seed: 1, samples: 9}}}}")
    assert sweep.configs == [{"seed": 1, "samples": 9, "x": x} for x in (48, 69)]
    assert ":2: The parameter `seed` and the `seed` of `random` both apply" in sweep.notices[0]

    sweep = load(f"grid: {{seed: {choice([1, 2])}}}\nchild: {{{draws}}}")
    assert sweep.configs == [{"seed": seed, "x": x} for seed in (1, 2) for x in (48, 69)]


@pytest.mark.parametrize(
    ("text", "configs", "notice"),
    [
        ("fixed: {a: 1}\nlr: 0.1", [{"a": 1}], ":2: 'lr' is in no block"),
        ("fixed: {a: 1}\ngrid:", [{"a": 1}], ":2: `grid` is empty"),
        ("fixed: {a: 1}\ngrid: [b]", [{"a": 1}], ":2: `grid` is not a mapping"),
        ("fixed:\n  a.b: 1\n  a: {b: 2}", [{"a": {"b": 2}}], ":3: Two keys overlap at fixed.a.b"),
        ("fixed:\n  a: 1\n  a.b: 2", [{"a": {"b": 2}}], ":2: Two keys overlap at fixed.a"),
        ("fixed: {a.b: 1}\nc: {fixed: {a: !remove }}", [{"a": {"b": 1}}], ":2: No parameter named exactly 'a'"),
        (f"grid:\n  a: {choice([])}", [], ":2: 'a' has no values"),
        ("random:\n  samples: 0", [], ":2: samples is 0"),
        (
            f"fixed: {{a.b: 1}}\nc: {{grid: {{a: {choice('[{b: 2, c: 3}]')}}}}}",
            [{"a": {"b": 1, "c": 3}}],
            ":2: The inherited fixed 'a.b' overwrites what 'a' sets",
        ),
        (
            f"fixed: {{a: null}}\nc: {{grid: {{a.b: {choice([2])}}}}}",
            [{"a": None}],
            ":2: The inherited fixed 'a' overwrites what 'a.b' sets",
        ),
    ],
)
def test_what_seml_passes_over_in_silence_gets_a_notice(load, text, configs, notice):
    sweep = load(text)
    assert sweep.configs == configs
    assert len(sweep.notices) == 1
    assert notice in sweep.notices[0]


def test_an_inherited_part_beside_a_mapping_option_needs_no_notice(load):
    sweep = load(f"fixed: {{a.b: 1}}\nc: {{grid: {{a: {choice('[{c: 3}]')}}}}}")
    assert (sweep.configs, sweep.notices) == ([{"a": {"c": 3, "b": 1}}], [])


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("fixed: {a: 1}\ngird: {b: {type: choice}}", 2, "Did you mean 'grid'?"),
        ("fixed: {a: 1}\nanchors: {b: &b 1}", 2, "read as a sub-config"),
        ("child: {fixed: {a: 1}}", 1, "top level has no parameters"),
        ("grid:\n  a: [1, 2]", 2, "a: {type: choice, options: [...]}"),
        (f"fixed: {{a: 1}}\ngrid: {{a: {choice([1])}}}", 2, "under both `fixed`"),
        (f"fixed: {{a: 1}}\ngrid: {{a.b: {choice([1])}}}", 2, "'a.b' lies inside 'a'"),
        ("fixed:\n  a: !remove", 2, "nothing to remove"),
        (f"grid:\n  a: {choice('[!remove ]')}", 2, "inside a list"),
        ("random: {samples: 1}\nchild:\n  random: {seed: 1}", 3, "Add `samples: N`"),
        ("fixed:\n  m.a: 1\n  m: {type: parameter_collection, params: {a: 2}}", 3, "inside and outside"),
        ("fixed:\n  a: 1\n  +model: {priority: 1}", 3, "chooses no named config"),
    ],
)
def test_faulty_levels(refused, text, line, words):
    refused(text, line, words)
