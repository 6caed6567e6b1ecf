"""Verbs that move a collection, and that show and free its space."""

import os
from dataclasses import dataclass
from pathlib import Path

from typing_extensions import Unpack

from seml_like.api.answers import Answer, Changed, unless_incomplete
from seml_like.api.base import Verbs, look_warnings, require_match
from seml_like.api.filters import Filters, select
from seml_like.model.documents import Json
from seml_like.model.errors import UsageError
from seml_like.util.shapes import is_number
from seml_like.views.blocks import Block, message


@dataclass(frozen=True, kw_only=True, repr=False)
class Exported(Answer):
    path: Path
    ids: list[int]


@dataclass(frozen=True, kw_only=True, repr=False)
class Space(Answer):
    # By kind, such as "checkpoints".
    files: dict[str, int]
    bytes: dict[str, int]


class ArchiveVerbs(Verbs):
    def export(self, *, output: str | os.PathLike[str] | None = None, **filters: Unpack[Filters]) -> Exported:
        """Writes experiments with their metrics, artifacts and sources to one archive, by default `<name>.zip`.

        Those in flight are left out. The archive holds no saved environment (docs/archive.md).
        """
        from seml_like.journal.folder import as_file_name
        from seml_like.operations.archive.transfer import export
        from seml_like.views.archive import export_lines

        selection = select(filters)
        path = Path(f"{as_file_name(self.name)}.zip" if output is None else os.path.expanduser(output))
        with self._open() as context:
            lines = look_warnings(context)
            require_match(context, selection, f"Nothing to export, so {path} was not written.")
            if path.is_file():
                self._audience.confirm(f"Replace {path}?")
            exported = export(context, selection, path)
        if not exported.ids:
            why = " All that are selected are in flight." if exported.in_flight else ""
            raise UsageError(f"Nothing to export, so {path} was not written.{why}")
        lines += export_lines(exported, path)
        summary = {"path": str(path.absolute()), "ids": exported.ids, "in_flight": exported.in_flight}
        return Exported(path=path, ids=exported.ids, _blocks=lines, _json=summary)

    def import_archive(self, path: str | os.PathLike[str], /) -> Changed:
        """Adds the experiments of an archive that the collection lacks. `ids` of the answer has their ids here.

        It can be repeated. Nothing of the archive runs, and a damaged one is refused before anything is stored.
        """
        from seml_like.operations.archive.transfer import import_archive
        from seml_like.views.archive import import_lines

        with self._open(create=True) as context:
            imported = import_archive(context, Path(os.path.expanduser(path)))
        ids = list(imported.ids.values())
        summary = {"ids": ids, "present": sorted(imported.present), "duplicates": imported.duplicates}
        return Changed(ids=ids, _blocks=list(import_lines(imported, self.name)), _json=summary)

    def rename(self, name: str, /) -> Answer:
        """Renames the collection, and this object with it. Its metrics, artifacts and folders on disk follow.

        Nothing of it may be in flight or wait for `watch`.
        """
        from seml_like.operations.archive.rename import rename

        with self._open() as context:
            lines = look_warnings(context)
            rename(context, name)
        old, self.name = self.name, name
        return Answer(_blocks=[*lines, message(f"Renamed {old} to {name}.")], _json={"old": old, "new": name})

    def disk(self) -> Space:
        """The number of files and the space that the collection takes on disk and in the database, by kind."""
        from seml_like.operations.space.disk import disk_usage
        from seml_like.views.archive import usage_json, usage_table

        with self._open() as context:
            usage = disk_usage(context)
        return _space([usage_table(usage)], {"kinds": usage_json(usage)})

    def clean(self, *, dry_run: bool = False, log_days: float = 30, **filters: Unpack[Filters]) -> Space:
        """Removes the checkpoints but the best, logs older than `log_days`, and unneeded code and environments.

        Unless you give `ids` or `states`, it takes only COMPLETED experiments. Results stay, and so does all that a
        live run, a due retry or a follower needs. Raises `IncompleteError` if a file cannot be removed.
        """
        from seml_like.operations.space.clean import Cleaned, clean, plan_clean
        from seml_like.views import archive as view

        selection = select(filters)
        if not is_number(log_days) or log_days < 0:
            raise UsageError(f"log_days is {log_days!r}; give a number of days, 0 or more.")
        with self._open() as context:
            warnings = look_warnings(context)
            plan = plan_clean(context, selection, log_days)
            if plan.waste and not dry_run:
                self._audience.confirm(view.clean_question(view.by_kind(plan.waste)))
            cleaned = Cleaned(plan.waste) if dry_run else clean(context, plan)
        usage = view.by_kind(cleaned.removed)
        paths = [str(path) for waste in cleaned.removed for path in waste.paths]
        summary = {"kinds": view.usage_json(usage), "paths": paths, "spared": plan.spared, "dry_run": dry_run}
        answer = _space([*warnings, *view.clean_blocks(usage, plan.spared, cleaned.problems, dry_run)], summary)
        return unless_incomplete(answer, cleaned.problems)


def _space(blocks: list[Block], summary: Json) -> Space:
    files, sizes = ({kind: used[unit] for kind, used in summary["kinds"].items()} for unit in ("files", "bytes"))
    return Space(files=files, bytes=sizes, _blocks=blocks, _json=summary)
