import sys

import pytest

from seml_like.sweep.load import load_sweep


def seml(*lines):
    return "seml:\n  executable: train.py\n" + "".join(f"  {line}\n" for line in lines)


def test_defaults(load, tmp_path):
    assert load(seml("name: ~", "conda_environment: None")).seml == {
        "executable": "train.py",
        "working_dir": str(tmp_path),
        "output_dir": str(tmp_path),
        "has_project_root": False,
    }


def test_every_key(load, tmp_path, home):
    (tmp_path / "env.sif").touch()
    sweep = load(
        seml(
            "project_root_dir: ..",
            "output_dir: ~/logs",
            "name: 1e5",
            "description: 1, 2",
            "conda_environment: torch",
            "stash_all_py_files: yes",
            "reschedule_timeout: 1_800",
            "stall_timeout: 0.5",
            "retry: {node_failure: 3, time_limit: {times: 2, time_factor: 1.50, time_max: 48:00:00}}",
            f"container: {{image: {tmp_path.name}/env.sif, options: --nv --bind '/a b'}}",
            "python: /only/inside/python",
            "after: {batch: 2, collection: other}",
        )
    )
    assert sweep.seml == {
        "executable": f"{tmp_path.name}/train.py",
        "working_dir": str(tmp_path.parent),
        "output_dir": str(home / "logs"),
        "has_project_root": True,
        "name": "1e5",
        "description": "1, 2",
        "conda_environment": "torch",
        "stash_all_py_files": True,
        "reschedule_timeout": 1800,
        "stall_timeout": 0.5,
        "retry": {"node_failure": 3, "time_limit": {"times": 2, "time_factor": 1.5, "time_max": "48:00:00"}},
        "container": {"image": str(tmp_path / "env.sif"), "options": ["--nv", "--bind", "/a b"]},
        "python": "/only/inside/python",
        "after": {"batches": [2], "collection": "other"},
    }


@pytest.mark.parametrize(
    ("line", "stored"),
    [
        ("container: docker://python:3", {"image": "docker://python:3", "options": []}),
        ("python: python3", "python3"),
        ("after: {batch: [1, 2]}", {"batches": [1, 2]}),
    ],
)
def test_short_forms(load, line, stored):
    assert load(seml(line)).seml[line.partition(":")[0]] == stored


def test_the_interpreter_keeps_its_link(load, tmp_path):
    (tmp_path / "python").symlink_to(sys.executable)
    assert load(seml("python: ./python")).seml["python"] == str(tmp_path / "python")


def test_the_root_is_searched_first_and_paths_ignore_the_current_folder(write, tmp_path, monkeypatch):
    (tmp_path / "src").mkdir()
    (tmp_path / "src" / "train.py").touch()
    write(seml("project_root_dir: src", "output_dir: logs") + "fixed: {a: 1}")
    monkeypatch.chdir(tmp_path.parent)
    stored = load_sweep(f"{tmp_path.name}/sweep.yaml").seml
    assert (stored["executable"], stored["output_dir"]) == ("train.py", str(tmp_path / "src" / "logs"))


def test_a_script_outside_the_root_is_refused(refused, tmp_path):
    (tmp_path / "src").mkdir()
    refused(seml("project_root_dir: src"), 2, "outside the project's root")


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("seml: {name: x}", 1, "Add `executable"),
        ("seml: train.py", 1, "a mapping"),
        ("seml:\n  executable: missing.py", 2, "There is no script"),
        (seml("ouput_dir: logs"), 3, "Did you mean 'output_dir'?"),
        (seml("project_root_dir: missing"), 3, "There is no folder"),
        (seml("output_dir: train.py"), 3, "is a file"),
        (seml('output_dir: "a\\nb"'), 3, "control character"),
        (seml('name: "a\\0"'), 3, "control character"),
        (seml("name: [a]"), 3, "Make it text"),
        (seml("stash_all_py_files: 2"), 3, "true or false"),
        (seml("reschedule_timeout: 5min"), 3, "whole number"),
        (seml("stall_timeout: 0"), 3, "above 0"),
        (seml("retry:", "  out_of_memroy: 1"), 4, "Did you mean 'out_of_memory'?"),
        (seml("retry:", "  time_limit:", "    times: 1", "    time_factor: 0.5"), 6, "from 1 to 100"),
        (seml("container: {options: [--nv]}"), 3, "no image"),
        (seml("container: missing.sif"), 3, "There is no image"),
        (seml("container: {image: 'docker://a', python: p}", "python: q"), 4, "Keep one"),
        (seml("python: missing/python"), 3, "There is no file"),
        (seml("after: 1"), 3, "{batch: 1}"),
        (seml("after: {batch: []}"), 3, "names no batch"),
    ],
)
def test_faulty_blocks(refused, text, line, words):
    refused(text, line, words)
