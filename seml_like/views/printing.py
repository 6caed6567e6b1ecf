"""How the `print-` commands show documents, traces and missing output."""

from textwrap import indent
from typing import TYPE_CHECKING

import yaml

from seml_like.model.documents import Json
from seml_like.store.inspection import FailTrace
from seml_like.views.blocks import Line, warning

if TYPE_CHECKING:
    from seml_like.operations.inspect.output import Unreadable


class _Dumper(yaml.SafeDumper):
    """Writes the database's own types, such as the id of a file, as plain values."""


_Dumper.add_multi_representer(int, lambda dumper, value: dumper.represent_int(int(value)))
_Dumper.add_multi_representer(object, lambda dumper, value: dumper.represent_str(str(value)))


def document_yaml(document: Json) -> Line:
    text = yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, explicit_start=True)
    return Line(text.removesuffix("\n"))


def trace_text(failure: FailTrace) -> str:
    state = f"{failure.state} ({failure.cause})" if failure.cause else failure.state
    places = {"batch": failure.batch_id, "job": failure.job, "node": failure.node}
    where = "".join(f", {name} {value}" for name, value in places.items() if value)
    notes = {"detail": failure.detail, "description": failure.description}
    facts = {name: text for name, text in notes.items() if text} | failure.values
    trace = failure.trace.rstrip().replace("\r", "\n") or "(no trace or output)"
    return "\n".join(
        [
            f"Experiment {failure.id}: {state}{where}",
            *(f"  {name}: {value}" for name, value in facts.items()),
            indent(trace, "  | ", lambda line: True),
        ]
    )


def unreadable_warning(output: "Unreadable") -> Line:
    if not output.path:
        problem = "has no output file"
    elif output.error:
        problem = f"has its output in {output.path}: {output.error}"
    else:
        problem = f"has its output in {output.path}, which is not here"
    instead = " This is the end that the database keeps." if output.has_stored_end else ""
    return warning(f"Experiment {output.experiment_id} {problem}.{instead}")


def output_heading(experiment_id: int) -> str:
    return f"==> Experiment {experiment_id} <=="
