"""The readers of an experiment's folder and output, each at the place where the last runner left it."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from seml_like.programs.event_files import EventFilesReader
from seml_like.programs.metric_patterns import PatternReader
from seml_like.programs.metrics_file import MetricsFileReader
from seml_like.programs.points import Reader

# In the experiment's folder: how far each reader has come.
POSITIONS_FILE = ".seml-like-read.1.json"


def resume_readers(folder: Path, patterns: Mapping[str, str] | None) -> dict[str, Reader]:
    """The readers, by the names of their positions. The output has one only if an attempt began to read it."""
    saved: dict[str, Any] = {}
    with suppress(OSError, ValueError):
        saved = json.loads((folder / POSITIONS_FILE).read_bytes())
    readers: dict[str, Reader] = {
        "events": EventFilesReader(folder, saved.get("events")),
        "metrics": MetricsFileReader(folder, saved.get("metrics")),
    }
    if patterns and (output := saved.get("output")):
        readers["output"] = PatternReader(Path(output["file"]), patterns, output)
    return readers
