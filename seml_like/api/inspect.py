"""Verbs that tell why experiments have failed or wait, and which jobs hold them."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from seml_like.api.answers import Answer, unless_incomplete
from seml_like.api.filters import Filters, Numbers, select
from seml_like.api.options import as_list, check_counts
from seml_like.api.printing import PrintingVerbs
from seml_like.api.status import StatusVerbs
from seml_like.model.errors import SchedulerUnavailableError, UsageError
from seml_like.model.states import IN_FLIGHT
from seml_like.operations.context import Context
from seml_like.views.blocks import Line, message, warning
from seml_like.views.problems import problem_text
from seml_like.views.selection import no_match_text

if TYPE_CHECKING:
    from typing_extensions import Unpack


@dataclass(frozen=True, kw_only=True)
class Explanation:
    id: int
    state: str
    cause: str | None
    detail: str | None  # how it ended, or why it waits
    trace: str
    advice: str | None
    alike: list[int]  # the other experiments of which the same can be said


@dataclass(frozen=True, kw_only=True, repr=False)
class Explained(Answer):
    experiments: list[Explanation]


@dataclass(frozen=True, kw_only=True, repr=False)
class Queue(Answer):
    jobs: list[dict[str, Any]]  # each with collection, job, tasks, ids, owner, state and reason


class InspectVerbs(StatusVerbs, PrintingVerbs):
    def why(self, experiment: Numbers | None = None, /, *, lines: int = 12, **filters: "Unpack[Filters]") -> Explained:
        """Tells what happened in each attempt of an experiment, and what to try next.

        With no id it tells of one experiment for each way in which they have failed, or are stuck.
        `lines` is how many lines of output it displays.
        """
        from seml_like.operations.inspect.granted import as_granted
        from seml_like.operations.inspect.overview import read_overview
        from seml_like.operations.inspect.why import tell_of_each, tell_of_troubles
        from seml_like.operations.reconcile.look import look
        from seml_like.views.why import advice_for, detail_of, story_json, story_text

        if experiment is not None:
            if filters.get("ids") is not None:
                raise UsageError("why got the ids twice; give them either first or as ids=.")
            filters["ids"] = experiment
        check_counts(lines=lines)
        selection = select(filters)
        with self._open() as context:
            seen = look(context)
            overview = read_overview(context, selection, seen)
            stories = (tell_of_troubles if selection.ids is None else tell_of_each)(context, overview)
            stories = stories if seen.scheduler_failed else as_granted(context, stories)
        if selection.ids is not None and not stories:
            raise UsageError(f"{no_match_text(self.name, selection)} `status` shows the ids.")
        if stories:
            report = Line("\n\n".join(story_text(self.name, story, lines) for story in stories))
        elif overview.states:
            report = message("Nothing has failed, and nothing is stuck.")
        else:
            report = message("Nothing to explain.")
        explanations = [
            Explanation(
                id=story.history.id,
                state=story.history.state,
                cause=story.cause,
                detail=detail_of(story),
                trace=story.history.trace,
                advice=advice_for(self.name, story),
                alike=story.alike,
            )
            for story in stories
        ]
        stories_json = [story_json(self.name, story) for story in stories]
        return Explained(
            experiments=explanations,
            _blocks=[report, *map(warning, seen.warnings)],
            _json={
                "collection": self.name,
                "experiments": stories_json,
                "warnings": list(map(problem_text, seen.warnings)),
            },
        )

    def queue(
        self, *, jobs: str | int | Iterable[str | int] = (), all_users: bool = False, **filters: "Unpack[Filters]"
    ) -> Queue:
        """Lists the jobs that hold the experiments, by default the PENDING and RUNNING ones.

        `jobs` are ids, or tasks such as "1234_5". `all_users` includes the jobs that others have started.
        Raises IncompleteError if the scheduler cannot be asked.
        """
        with self._open() as context:
            return queue_of([context], as_list(jobs), all_users, filters)


def queue_of(contexts: Sequence[Context], jobs: Sequence[str], all_users: bool, filters: Filters) -> Queue:
    """The answer of `queue` for several collections at once."""
    from seml_like.operations.inspect.queue import WantedJob, read_queue
    from seml_like.views.listings import job_json, job_table

    wanted = []
    for job in jobs:
        if not (match := re.fullmatch(r"([0-9]+)(?:[_\[]([0-9]{1,9})\]?)?", job)):
            raise UsageError(f"'{job}' is not a job; give an id such as 1234, or a task such as 1234_5.")
        wanted.append(WantedJob(match[1], int(match[2]) if match[2] else None))
    listing = read_queue(contexts, select(filters).with_default_states(*IN_FLIGHT), wanted, all_users)
    rows = list(map(job_json, listing.rows))
    answer = Queue(
        jobs=rows,
        _blocks=[job_table(listing.rows, by_id=bool(wanted)), *map(warning, listing.warnings)],
        _json={"jobs": rows, "warnings": list(map(problem_text, listing.warnings))},
    )
    return unless_incomplete(answer, listing.scheduler_failed, SchedulerUnavailableError.exit_code)
