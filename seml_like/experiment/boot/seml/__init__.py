"""Replaces itself with our stand-in for seml."""

from importlib import import_module

import_module("seml_like.compat.package").install()
