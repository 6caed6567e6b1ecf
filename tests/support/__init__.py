"""Real servers and small tools for the tests and the benchmarks."""

import os
import shutil
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).resolve().parents[2]
# Read at import, because each test's environment is cleared of SEML_LIKE_ variables.
STRICT = os.environ.get("SEML_LIKE_TESTS_STRICT") == "1"


class Unavailable(Exception):
    """This machine cannot run a server that a test needs."""


def need(condition, reason):
    """Skips the test unless `condition` is true, or fails it if SEML_LIKE_TESTS_STRICT=1."""
    if not condition:
        if STRICT:
            pytest.fail(f"SEML_LIKE_TESTS_STRICT=1 allows no skip: {reason}", pytrace=False)
        pytest.skip(reason)
    return condition


@contextmanager
def running(lab):
    """Enters a lab, or skips the test with the reason why this machine cannot run it."""
    with ExitStack() as stack:
        try:
            stack.enter_context(lab)
        except Unavailable as reason:
            need(False, str(reason))
        yield lab


def need_program(name):
    """The path of a program that the test cannot do without."""
    return need(find_program(name), f"{name} is not installed")


def find_program(name):
    # Daemons are in sbin, which is often not on PATH.
    return shutil.which(name) or shutil.which(name, path="/usr/sbin:/sbin")
