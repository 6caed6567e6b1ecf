"""What `export`, `import`, `disk` and `clean` say."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from seml_like.model.disk_space import IN_DATABASE, SpaceKind, SpaceUsed
from seml_like.util.text import counted, experiments, human_bytes, id_ranges
from seml_like.views.blocks import Block, Line, Table, error, message, warning

if TYPE_CHECKING:
    from seml_like.operations.space.clean import Waste
    from seml_like.store.archive.exporting import Exported
    from seml_like.store.archive.importing import Imported

_MOST_PROBLEMS_SHOWN = 5


def export_lines(exported: "Exported", path: Path) -> Iterator[Line]:
    if exported.ids:
        yield message(
            f"Wrote {counted(len(exported.ids), 'experiment')} to {path} ({human_bytes(path.stat().st_size)})."
        )
    if exported.in_flight:
        yield warning(f"Left out {experiments(exported.in_flight)}, still in flight. A later export can add them.")
    if exported.missing_files:
        yield warning(f"The database has lost {counted(exported.missing_files, 'file')} of these experiments.")


def import_lines(imported: "Imported", name: str) -> Iterator[Line]:
    text = f"Imported {counted(len(imported.ids), 'experiment')} into {name}"
    if any(old != new for old, new in imported.ids.items()):
        text += f", as {id_ranges(imported.ids.values())} (in the archive: {id_ranges(imported.ids)})"
    yield message(f"{text}.")
    if imported.present:
        yield message(f"{name} already had {counted(len(imported.present), 'experiment')} of the archive.")
    remedy = "`delete` those here and import again, or import into another collection."
    if imported.outdated:
        yield warning(
            f"Kept what {name} has of the archive's {experiments(imported.outdated)}, though the state differs. "
            f"For the archive's, {remedy}"
        )
    if imported.duplicates:
        yield warning(
            f"Left out the archive's {experiments(imported.duplicates)}: {name} has other experiments with the same "
            f"config. For the archive's, {remedy}"
        )


def usage_table(usage: Mapping[SpaceKind, SpaceUsed]) -> Table:
    rows: list[list[object]] = [
        [kind.value, "database" if kind in IN_DATABASE else "disk", f"{used.files:,}", human_bytes(used.bytes)]
        for kind, used in usage.items()
    ]
    total = sum(usage.values(), SpaceUsed())
    rows.append(["total", None, f"{total.files:,}", human_bytes(total.bytes)])
    return Table(["Kind", "Where", "Files", "Size"], rows, right=["Files", "Size"])


def usage_json(usage: Mapping[SpaceKind, SpaceUsed]) -> dict[str, dict[str, int]]:
    return {kind.value: {"files": used.files, "bytes": used.bytes} for kind, used in usage.items()}


def by_kind(waste: Iterable["Waste"]) -> dict[SpaceKind, SpaceUsed]:
    usage: dict[SpaceKind, SpaceUsed] = {}
    for each in waste:
        usage[each.place.kind] = usage.get(each.place.kind, SpaceUsed()) + each.usage
    return {kind: usage[kind] for kind in SpaceKind if kind in usage}


def clean_question(usage: Mapping[SpaceKind, SpaceUsed]) -> str:
    return f"Remove {_amount(usage)}?"


def clean_blocks(
    usage: Mapping[SpaceKind, SpaceUsed], spared: list[int], problems: list[OSError], dry_run: bool
) -> Iterator[Block]:
    if usage and dry_run:
        yield usage_table(usage)
    if usage:
        yield message(f"{'Would remove' if dry_run else 'Removed'} {_amount(usage)}.")
    elif not problems:
        yield message(
            "Nothing to clean. Logs stay for --log-days (log_days= in Python), and best checkpoints for good."
        )
    if spared:
        yield message(f"Spared {experiments(spared)}: not finished for sure, due for a retry, or needed by a follower.")
    for problem in problems[:_MOST_PROBLEMS_SHOWN]:
        yield error(f"Cannot remove {problem.filename}: {problem.strerror}.")
    if len(problems) > _MOST_PROBLEMS_SHOWN:
        yield error(f"Nor could {len(problems) - _MOST_PROBLEMS_SHOWN:,} more be removed.")


def _amount(usage: Mapping[SpaceKind, SpaceUsed]) -> str:
    total = sum(usage.values(), SpaceUsed())
    return f"{counted(total.files, 'file')} ({human_bytes(total.bytes)}) of {', '.join(usage)}"
