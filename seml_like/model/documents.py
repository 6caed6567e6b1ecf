"""Names shared by everything that reads or writes an experiment's document (docs/stored-format.md)."""

from typing import Any

Document = dict[str, Any]

SCHEMA = 1

# `{BLOB_KEY: GridFS id}` stands in for a value whose JSON is too large, or too deep, for a document.
BLOB_KEY = "seml_like/blob"
