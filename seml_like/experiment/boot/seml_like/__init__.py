"""Replaces itself with the package it is part of, whose parent folder may hold packages for another Python.

It is a package itself, so that `python -m seml_like` goes on to the real `__main__`.
"""

import os
import sys
from importlib.util import module_from_spec, spec_from_file_location

_package = os.path.normpath(os.path.join(os.path.abspath(__file__), "..", "..", "..", ".."))
_spec = spec_from_file_location(__name__, os.path.join(_package, "__init__.py"))
assert _spec is not None
assert _spec.loader is not None
sys.modules[__name__] = module_from_spec(_spec)
_spec.loader.exec_module(sys.modules[__name__])
