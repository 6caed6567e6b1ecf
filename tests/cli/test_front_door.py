"""Whatever a command does, a program can do and read."""

import json
from inspect import signature

import pytest

from seml_like import Collection
from seml_like.cli.parsing.chain import parse_command_line
from seml_like.cli.parsing.grammar import grammar_of
from seml_like.cli.registry import ABOUT_A_COLLECTION, COMMANDS

OTHER_NAMES = {
    "watch": ["wait"],
    "results": ["rank"],
    "import": ["import_archive"],
    "description": ["description_set", "description_delete", "description_list"],
}


def test_every_command_on_a_collection_has_a_verb():
    verbs = [verb for name in ABOUT_A_COLLECTION for verb in OTHER_NAMES.get(name, [name.replace("-", "_")])]
    assert [verb for verb in verbs if not callable(getattr(Collection, verb, None))] == []


def test_only_the_output_of_scripts_has_no_json():
    assert [name for name in COMMANDS if "--json" not in grammar_of(name).long_names] == ["print-output"]


def test_a_new_project_lists_the_files_that_it_wrote(run, tmp_path):
    folder = tmp_path / "mnist"
    folder.mkdir()
    (folder / "train.py").write_text("mine")

    made = json.loads(run("project", "init", folder, "-y", "--json").out)

    files = {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}
    assert (made["folder"], made["collection"], {*made["files"]}) == (str(folder), "mnist", files - {"train.py"})
    assert "default" in [template["name"] for template in json.loads(run("project", "list-templates", "--json").out)]


def test_an_installed_completion_names_its_files(run, home):
    installed = json.loads(run("completion", "bash", "--install", "--json").out)
    assert installed["loaded_by"] == str(home / ".bashrc")
    assert installed["file"] in (home / ".bashrc").read_text()


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("cancel", {"wait": True}),
        ("cancel --no-wait -id 3", {"wait": False, "ids": [range(3, 4)]}),
        ("delete --no-cancel", {"cancel": False}),
        ("reset -s FAILED", {"cancel": True, "states": "FAILED"}),
        ("export -o a.zip", {"output": "a.zip"}),
        ("report -m loss --minimize", {"metric": "loss", "minimize": True}),
        ("tag paper --remove --tag old", {"name": "paper", "remove": True, "tag": "old"}),
        ("download-sources code", {"folder": "code"}),
        ("update-working-dir new -b 2", {"folder": "new", "batch": [range(2, 3)]}),
        ("clean --dry-run --log-days 0", {"dry_run": True, "log_days": 0}),
        ("diff 3 17", {"first": 3, "second": 17}),
        ("print-command -n 2 --unresolved", {"limit": 2, "resolved": False, "interpolated": True}),
        ("print-fail-trace -p config.a config.b", {"fields": ["config.a", "config.b"]}),
        ("reload-sources -k -ncs", {"keep_old": True, "check": False}),
        ("rerun -l --workers 2", {"local": True, "workers": 2, "check": True, "progress": True}),
        ("update --set mem=2G time=", {"set": {"mem": "2G", "time": None}}),
        ("why 7 -n 3", {"lines": 3, "ids": [range(7, 8)]}),
        *((name, {}) for name in ("hold", "release", "usage", "disk", "detect-killed", "detect-duplicates")),
    ],
)
def test_a_command_with_no_code_of_its_own_gives_its_verb_what_was_typed(line, expected):
    [(command, args)] = parse_command_line(["mnist", *line.split()]).chain

    call = args.given_to(getattr(Collection("mnist"), command.replace("-", "_")))

    given = signature(call.func).bind(*call.args, **call.keywords).arguments
    given |= given.pop("filters", {})
    assert {name: value for name, value in given.items() if value not in (None, {})} == expected
