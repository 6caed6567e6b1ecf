"""The verb that writes the dashboard's page as one file."""

import os
from dataclasses import dataclass
from pathlib import Path

from typing_extensions import Unpack

from seml_like.api.answers import Answer
from seml_like.api.base import Verbs, require_match
from seml_like.api.filters import Filters, select
from seml_like.model.errors import UsageError
from seml_like.model.selection import EVERYTHING
from seml_like.store.counts import count_by_state
from seml_like.util.text import counted, human_bytes
from seml_like.views.blocks import message, warning


@dataclass(frozen=True, kw_only=True, repr=False)
class Written(Answer):
    path: Path


class ReportVerbs(Verbs):
    def report(
        self,
        *,
        output: str | os.PathLike[str] | None = None,
        metric: str | None = None,
        minimize: bool = False,
        **filters: Unpack[Filters],
    ) -> Written:
        """Writes one HTML file with the results, curves, failures and resource use, by default to NAME.html.

        It asks the scheduler first, as `status` does. If that fails, the file and the answer's `warnings` say so.
        """
        from seml_like.dashboard.database import DatabaseSource
        from seml_like.dashboard.page import report_page
        from seml_like.dashboard.snapshot import caveats, take_snapshot
        from seml_like.results.ranking import Goal
        from seml_like.store.reading import lenient

        selection = select(filters)
        path = Path(output or f"{self.name.replace('/', '_')}.html").expanduser()
        if path.is_dir() or not path.parent.is_dir():
            raise UsageError(f"Cannot write the report to {path}; give --output a file name in a folder that exists.")
        with self._open() as context:
            source = DatabaseSource(context.settings, selection, Goal(metric, minimize))
            seen = source.look(self.name)
            require_match(context, selection, "There is nothing to report.")
            catalog = source.catalog(self.name)
            catalog.freeze()
            if not (count := len(catalog.listing().entries)):
                raise UsageError(f"'{self.name}' has no experiments, so there is nothing to report.")
            total = sum(count_by_state(lenient(context.collection), EVERYTHING).values())
            notes = caveats(selection, count, total, seen.scheduler_failed)
            size = path.write_bytes(report_page(take_snapshot(source, self.name, notes)).encode())
        contents = f"{counted(count, 'experiment')}, {human_bytes(size)}"
        return Written(
            path=path.resolve(),
            _blocks=[*map(warning, seen.warnings), message(f"Wrote {path} ({contents}). It opens with no network.")],
            _json={"collection": self.name, "output": str(path.resolve()), "experiments": count},
        )
