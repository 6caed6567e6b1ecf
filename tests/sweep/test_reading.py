import codecs

import pytest

from seml_like import ConfigError, expand


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("yes", True),
        ("010", 8),
        ("1_000", 1000),
        ("1e-5", 1e-5),
        ("None", None),
        ('"True"', True),
        ('" 5"', 5),
        ('"5 # c"', 5),
        ("1,2", [1, 2]),
        ("(1, (2, '3'))", [1, [2, "3"]]),
        ("\"{'x': 1, 2: 3}\"", {"x": 1, "2": 3}),
        ("\"'5'\"", "5"),
        ("[1e3, {k: None}]", [1000.0, {"k": None}]),
        ("!!python/tuple [1, 1e3]", (1, "1e3")),
        ("{}", {}),
        ("none", "none"),
        ('"true"', "true"),
        ('"007"', "007"),
        ("inf", "inf"),
        ("1-2", "1-2"),
        ("1if", "1if"),
        ("=", "="),
        ("12:00:00", "12:00:00"),
        ("1:30.5", "1:30.5"),
        ("2020-01-02", "2020-01-02"),
        ("2020-11-12 10:00:00", "2020-11-12 10:00:00"),
        ("1j", "1j"),
        (r"""r"" "\ud800" """, r"""r"" "\ud800" """.strip()),
        ('"..."', "..."),
        ('"{1,2}"', "{1,2}"),
        ("parameter_collection", "parameter_collection"),
    ],
)
@pytest.mark.filterwarnings("error")
def test_values(write, written, value):
    assert repr(expand(write(f"fixed:\n  a: {written}"))) == repr([{"a": value}])


def test_keys_become_text_except_inside_lists(load):
    assert load("fixed: {1: a, null: b, c: [{1: d, e.f: g}]}").configs == [
        {"1": "a", "None": "b", "c": [{1: "d", "e.f": "g"}]}
    ]


def test_merge_keys_give_way_to_earlier_merges_and_to_own_keys(load):
    sweep = load("""
        fixed:
          a: &a {x: 1, y: 1, z: 1}
          b: &b {x: 2, w: 2}
          c: {<<: [*b, *a], y: 3}
    """)
    assert sweep.configs[0]["c"] == {"x": 2, "y": 3, "z": 1, "w": 2}


def test_an_alias_reads_like_its_anchor(load):
    assert load("""fixed: {a: &a ["'5'"], b: *a}""").configs == [{"a": ["5"], "b": ["5"]}]


_SAVED = "# résumé\nfixed:\n  name: Größe\n  text: |\n    a\n    b\n"


@pytest.mark.parametrize(
    "data",
    [
        *(_SAVED.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")),
        codecs.BOM_UTF16_BE + _SAVED.encode("utf-16-be"),
        _SAVED.replace("\n", "\r\n").encode(),
        _SAVED.replace("\n", "\r").encode(),
        _SAVED.replace("name: ", "name:\t").encode(),
        _SAVED.replace("fixed", "\ufefffixed").encode(),
        f"---\n{_SAVED}---\n".encode(),
    ],
    ids=range(11),
)
def test_files_read_the_same_however_they_were_saved(write, data):
    assert expand(write(data)) == [{"name": "Größe", "text": "a\nb\n"}]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("fixed:\n  a: é".encode("latin-1"), r":2: .*0xE9.*Save it as UTF-8"),
        (b"fixed:\n  a: 1\x1a", r":2: .*U\+001A"),
        (b"# nothing\n", ":1: This file is empty"),
        (b"\n- 1", ":2: This file is not a mapping"),
        (b"fixed:\n\ta: 1", ":2: .*indented with a tab"),
        ("fixed:\n\xa0\xa0a: 1".encode(), ":2: .*no-break"),
        ("fixed:\n  a:\xa01\n  b: 2".encode(), ":2: .*no-break"),
        (b"fixed:\n  a: [1,\n", ":2: This is not valid YAML"),
    ],
)
def test_a_badly_saved_file_gets_its_cause(write, data, message):
    with pytest.raises(ConfigError, match=message):
        expand(write(data))


@pytest.mark.parametrize("name", ["missing.yaml", "."])
def test_an_unreadable_file_is_named(tmp_path, name):
    with pytest.raises(ConfigError, match=f"{tmp_path / name}: .*Give the path"):
        expand(tmp_path / name)


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("fixed:\n  a: 1\n  a: 2", 3, "already set on line 2"),
        ("fixed: {a: 1}\n---\nfixed: {a: 2}", 2, "second YAML document"),
        ("fixed:\n  a: *.txt", 2, "not valid YAML"),
        ("fixed:\n  a: *b", 2, "Define &b above"),
        ("fixed:\n  a: &a [*a]", 2, "Define &a above"),
        ("fixed:\n  <<: 1", 2, "only merge mappings"),
        ("fixed:\n  a: {{name}}", 2, "not a name"),
        ("fixed:\n  a: !include b.yaml", 2, "'!include' is not supported"),
        ("fixed:\n  a: !!python/object/apply:len [[]]", 2, "is not supported"),
        ("fixed:\n  a: !!int x", 2, "cannot be read as int"),
        ("fixed:\n  a: [${config.b}]", 2, "Put quotes around"),
        ("fixed:\n<<<<<<< HEAD\n  a: 1", 2, "merge conflict"),
    ],
)
def test_faulty_yaml(refused, text, line, words):
    refused(text, line, words)
