"""How `doctor` shows its checks and the settings."""

import json
from collections.abc import Iterator
from typing import Any

from seml_like.operations.tools.doctor.probe_job import Happened, JobEvent
from seml_like.settings.origins import DEFAULT, Origin
from seml_like.views.blocks import Line, message, warning
from seml_like.views.doctor.checks import Check, is_well


def check_lines(checks: list[Check]) -> Iterator[Line]:
    for check in checks:
        yield Line(f"{check.state:<9}{check.name:<18}{check.detail}")
        if check.remedy:
            yield Line(f"{'':<27}-> {check.remedy}")


def setting_lines(origins: list[Origin], with_defaults: bool) -> Iterator[Line]:
    """The settings by where they come from, with the defaults last."""
    sources = [source for source in dict.fromkeys(origin.source for origin in origins) if source != DEFAULT]
    for source in [*sources, DEFAULT] if with_defaults else sources:
        yield Line("")
        yield Line("Default settings" if source == DEFAULT else f"From {source}")
        for origin in origins:
            if origin.source == source:
                yield Line(f"  {origin.key:<40}{json.dumps(origin.value, ensure_ascii=False, default=str)}")
    if origins and not with_defaults:
        yield Line("")
        yield Line("`seml-like doctor --defaults` also lists the settings that you have not changed.")


def job_event_line(event: JobEvent) -> Line:
    if event.what is Happened.SUBMITTED:
        return message(f"Submitted job {event.job}. Waiting for its answer; Ctrl-C cancels it.")
    if event.what is Happened.CANCELLED:
        return message(f"Cancelled job {event.job}.")
    return warning(f"The job {event.job} was not cancelled. {event.error} Cancel it yourself.")


def doctor_json(checks: list[Check], origins: list[Origin]) -> dict[str, Any]:
    return {"ok": is_well(checks), "checks": list(map(vars, checks)), "settings": list(map(vars, origins))}
