"""One file that holds the page, its scripts, the plotting library and the data."""

import html
import json
import math
from importlib.resources import files
from string import Template
from typing import Any

from plotly.offline import get_plotlyjs  # type: ignore[import-untyped]

from seml_like.model.documents import Document

_SCRIPTS = ("common.js", "table.js", "curves.js", "parameters.js", "operations.js", "main.js")


def render(data: Document) -> str:
    return Template(_asset("page.html")).substitute(
        title=html.escape(data["collection"]),
        style=_asset("page.css"),
        plotly=get_plotlyjs(),
        # With no "<" in it, stored text cannot end the element that holds it.
        data=json.dumps(_finite(data), separators=(",", ":"), default=str).replace("<", "\\u003c"),
        scripts="\n".join(map(_asset, _SCRIPTS)),
    )


def _asset(name: str) -> str:
    return files("seml_like.results.report").joinpath(name).read_text(encoding="utf-8")


def _finite(value: Any) -> Any:
    """JSON has no NaN or infinity, so they become text, which the plots leave out and the table shows."""
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    return list(map(_finite, value)) if isinstance(value, list | tuple) else value
