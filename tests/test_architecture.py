"""The rules of docs/architecture.md that import-linter cannot see."""

import ast
import re

from tests.support import REPOSITORY

PACKAGE = REPOSITORY / "seml_like"
DRIVER_CALLS = re.compile(
    r"find_(one\w*|raw_batches)|(insert|update|delete|replace)_(one|many)|bulk_write|count_documents"
)
OPERATORS = re.compile(r"\$(in|nin|and|or|nor|exists|set|unset|push|match|group|slice|gte?|lte?|ne)")


def nodes_in(is_wanted):
    for path in sorted(PACKAGE.rglob("*.py")):
        if is_wanted(path.relative_to(PACKAGE).as_posix()):
            for node in ast.walk(ast.parse(path.read_bytes())):
                yield f"{path.relative_to(PACKAGE)}:{getattr(node, 'lineno', 0)}", node


def test_only_the_store_speaks_to_mongodb():
    # `seml.database` hands its users the driver's own objects and filters.
    assert not [
        place
        for place, node in nodes_in(lambda path: not path.startswith(("store/", "compat/")))
        if (isinstance(node, ast.Attribute) and DRIVER_CALLS.fullmatch(node.attr))
        or (
            isinstance(node, ast.Dict) and any(OPERATORS.fullmatch(str(getattr(key, "value", ""))) for key in node.keys)
        )
    ]


def test_nothing_below_the_command_line_prints_for_it():
    assert not [
        place
        for place, node in nodes_in(lambda path: path.startswith(("api/", "model/", "store/queries", "results/")))
        if isinstance(node, ast.Name) and node.id in ("print", "input")
    ]


ABOVE_THE_EDGE = ("operations/", "views/", "api/", "cli/", "dashboard/", "remote/")


def test_stored_documents_go_no_further_than_the_code_that_reads_them():
    readers = {"Document", "load_well_shaped", "read_fields", "read_repaired", "find_by_ids"}
    assert not [
        place
        for place, node in nodes_in(lambda path: path.startswith(ABOVE_THE_EDGE))
        if isinstance(node, ast.Name) and node.id in readers
    ]


def test_operations_choose_writes_and_make_none_up():
    assert not [
        place
        for place, node in nodes_in(lambda path: path.startswith(ABOVE_THE_EDGE))
        if (isinstance(node, ast.Call) and ast.unparse(node.func) == "Change")
        or (isinstance(node, ast.Attribute) and node.attr in ("expect", "unset"))
    ]
