"""All that a script's interpreter imports runs on Python 3.8."""

import ast
import json
import os
import shutil
import subprocess
import sys

import pytest

from seml_like.compat.package import MODULES, NEED_PYTHON_310
from seml_like.experiment.search_path import BOOT_FOLDER
from seml_like.journal.order import PYTHON_VARIABLE
from seml_like.model import documents
from seml_like.values import tags
from seml_like.values.decode import decode
from tests.support import REPOSITORY, need

PACKAGE = REPOSITORY / "seml_like"
# Only the runner calls the function that imports it.
NOT_FOLLOWED = {"seml_like.model.ranks"}
SHARED = {
    "journal": {"checkpoints", "claims", "folder", "order", "ranks", "stream", "tracked"},
    "model": {"errors", "exit_codes", "states", "units", "word"},
    "sweep": {"named"},
    "util": {"files", "nesting", "post", "text", "xdg"},
}
LATER_NAMES = {
    *("removeprefix", "removesuffix", "is_relative_to", "with_stem", "pairwise", "bit_count", "unparse"),
    *("ParamSpec", "TypeAlias", "TypeGuard", "Annotated", "zoneinfo", "tomllib", "graphlib"),
}
GENERIC_LATER = {"dict", "list", "set", "frozenset", "tuple", "type", "deque"}


def running_nodes(node):
    """The nodes that Python evaluates: no annotations, and nothing that is there for type checkers."""
    if isinstance(node, ast.If) and getattr(node.test, "id", "") == "TYPE_CHECKING":
        return
    yield node
    for field, value in ast.iter_fields(node):
        for child in value if isinstance(value, list) else [value]:
            if isinstance(child, ast.AST) and field not in ("annotation", "returns"):
                yield from running_nodes(child)


def file_of(module):
    base = REPOSITORY.joinpath(*module.split("."))
    return next((path for path in (base.with_suffix(".py"), base / "__init__.py") if path.is_file()), None)


def script_side():
    """The syntax tree of each file that a script's interpreter can come to import."""
    homes = {home for names in MODULES.values() for home, _ in names.values()} - set(NEED_PYTHON_310)
    named = [f"seml_like.{name}" for name in (*homes, "track", "lightning", "transformers", "seml")]
    pending = [*map(file_of, named), *(PACKAGE / "experiment").rglob("*.py"), *(PACKAGE / "values").glob("*.py")]
    trees = {}
    while pending:
        if (path := pending.pop()) and path not in trees:
            trees[path] = ast.parse(path.read_text(), str(path), feature_version=(3, 8))
            for node in running_nodes(trees[path]):
                if isinstance(node, ast.ImportFrom) and node.module.startswith("seml_like"):
                    names = {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
                    pending += map(file_of, names - NOT_FOLLOWED)
    return trees


def too_new(tree):
    """The lines that Python 3.8 can parse, but not run."""
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
    abstract = {alias.name for node in imports if node.module == "collections.abc" for alias in node.names}
    is_lazy = any(node.module == "__future__" for node in imports)
    for node in running_nodes(tree) if is_lazy else ast.walk(tree):
        match node:
            case ast.Subscript(value=ast.Name(name)) if name in GENERIC_LATER | abstract:
                yield node.lineno
            case ast.Attribute(attr=name) | ast.alias(name=name) | ast.ImportFrom(module=name) if name in LATER_NAMES:
                yield node.lineno
            case ast.Call(func=ast.Name("isinstance"), args=[_, ast.BinOp(op=ast.BitOr())]):
                yield node.lineno
            case ast.Call(func=ast.Name("zip"), keywords=[_]) | ast.keyword(arg="slots" | "kw_only"):
                yield node.lineno
            case ast.BinOp(op=ast.BitOr()) | ast.AugAssign(op=ast.BitOr()):
                if any(isinstance(side, ast.Dict | ast.DictComp | ast.Constant) for side in ast.iter_child_nodes(node)):
                    yield node.lineno


def test_the_script_side_imports_few_other_modules():
    found = {}
    for path in script_side():
        if path.parent != PACKAGE and path.stem != "__init__":
            found.setdefault(path.relative_to(PACKAGE).parts[0], set()).add(path.stem)
    assert {part: names for part, names in found.items() if part not in ("compat", "experiment", "values")} == SHARED
    assert tags.BLOB_KEY == documents.BLOB_KEY


def test_the_script_side_uses_nothing_that_came_after_python_38():
    assert [f"{path}:{line}" for path, tree in script_side().items() for line in too_new(tree)] == []


@pytest.mark.parametrize(
    "line", ["X = dict[str, int]", "a.removeprefix('b')", "zip(a, strict=True)", "a | {}", "def f(a: int | None): 0"]
)
def test_the_check_sees_what_is_too_new(line):
    assert list(too_new(ast.parse(line))) == [1]


@pytest.fixture
def old_python():
    """An interpreter with Sacred."""
    python = need(shutil.which("python3.8"), "python3.8 is not on PATH")
    need(subprocess.run([python, "-c", "import sacred"], timeout=120).returncode == 0, f"{python} has no Sacred")
    return python


def test_a_seml_script_is_added_and_runs_on_python_38(project, old_python, write_settings):
    write_settings({"OBSERVERS": {"FILE": {"DEFAULT_BASE_DIR": "from the settings"}}})
    project.seml["python"] = old_python
    project.write(
        """
        import datetime, sys
        import seml
        from seml.utils import make_hash, unflatten
        from seml_like import track
        ex = seml.Experiment()

        @ex.config
        def config():
            sizes = {1: 2.5}

        @ex.automain
        def main(sizes, fail=False):
            assert not fail, "as asked"
            from seml.settings import SETTINGS
            ex.log_scalar("loss", 0.5)
            ex.add_resource(__file__)
            track.artifact(".")
            track.checkpoints.save(1, make_hash(unflatten({"a.b.c": 1}, levels=0)), best=True)
            return [sys.version_info[:2], sizes, datetime.date(2020, 1, 2), SETTINGS.OBSERVERS.FILE.DEFAULT_BASE_DIR]
        """
    )
    project.resolve({"fail": False})
    launch = project.start(env={PYTHON_VARIABLE: sys.executable})
    version, sizes, date, setting = decode(launch.result)
    assert (version, sizes, str(date), setting) == ((3, 8), {1: 2.5}, "2020-01-02", "from the settings")
    assert (launch.metric("loss"), launch.notes) == ([(0, 0.5)], [])
    assert project.start({"fail": True}).ending["error"] == "AssertionError: as asked"


def test_python_38_imports_the_whole_script_side(old_python):
    paths = (path.relative_to(REPOSITORY).with_suffix("") for path in script_side() if "boot" not in path.parts)
    code = """if True:
        import importlib, json, sys
        for name in json.loads(sys.argv[1]):
            try:
                importlib.import_module(name)
            except ModuleNotFoundError as error:
                assert error.name in ("numpy", "pandas", "yaml", "torch", "pytorch_lightning", "hydra"), error
    """
    names = json.dumps([".".join(path.parts).removesuffix(".__init__") for path in paths])
    environment = os.environ | {"PYTHONPATH": BOOT_FOLDER, PYTHON_VARIABLE: sys.executable}
    done = subprocess.run([old_python, "-c", code, names], env=environment, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
