"""Text that spells a Python value, such as `1e-5`, `None` or `(1, 2)`, stands for that value."""

import ast
import json
import re
import warnings
from typing import Any

from seml_like.sweep.limits import MAX_LITERAL_CHARACTERS

# Spares most words and paths the cost of Python's parser.
_COULD_BE_LITERAL = re.compile(r"""\s*(?:[-+.\d(\[{'"#\\]|None|True|False|[rRuU]['"])""")


def as_literal(text: str) -> Any:
    """The value as JSON would hold it. Text that spells none, or one that JSON lacks, stays text."""
    if len(text) > MAX_LITERAL_CHARACTERS or not _COULD_BE_LITERAL.match(text):
        return text
    try:
        with warnings.catch_warnings():
            # The parser remarks on text such as `1st` or `'\d'`.
            warnings.simplefilter("ignore")
            value = ast.literal_eval(text)
        # Encoding turns away half a surrogate pair, which could not be stored.
        return json.loads(json.dumps(value, ensure_ascii=False).encode())
    except (SyntaxError, ValueError, TypeError, OverflowError, MemoryError, RecursionError):
        return text


def depth_of(value: Any) -> int:
    """Levels of nesting, counting each part of a dotted key."""
    if isinstance(value, dict):
        return max((str(key).count(".") + 1 + depth_of(item) for key, item in value.items()), default=0)
    return 1 + max(map(depth_of, value), default=0) if isinstance(value, list) else 0
