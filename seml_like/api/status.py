"""The verb `status`, and the answer that it shares with `wait`."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from seml_like.api.answers import Answer
from seml_like.api.base import Verbs
from seml_like.api.filters import Filters, select
from seml_like.api.options import as_list
from seml_like.model.states import State
from seml_like.views.blocks import Block, Line, message, warning
from seml_like.views.problems import problem_text
from seml_like.views.selection import parameter_hint

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from seml_like.operations.inspect.overview import Overview


@dataclass(frozen=True, kw_only=True, repr=False)
class Status(Answer):
    """Where the selected experiments stand."""

    counts: dict[str, int]  # for every state
    ids: dict[str, list[int]]  # for every state
    causes: dict[str, int]  # how many have ended without success, for each cause that occurs
    experiments: list[dict[str, Any]] = field(default_factory=list)  # with `each=True`, a row for each
    values: dict[str, dict[str, list[Any]]] = field(default_factory=dict)  # of each of the `fields`, by state
    searches: list[dict[str, Any]] = field(default_factory=list)  # the budget and the best trial of each
    watch_jobs: list[dict[str, Any]] = field(default_factory=list)  # of `wait(as_job=True)`, one for each user


class StatusVerbs(Verbs):
    def status(
        self,
        *,
        each: bool = False,
        fields: str | Iterable[str] = (),
        ask_scheduler: bool = True,
        **filters: "Unpack[Filters]",
    ) -> Status:
        """Counts the experiments by state, and tells why any have failed or wait.

        `each` adds a row for each experiment, and `fields` the values of fields such as "config.model".
        With `ask_scheduler=False` it shows only what is stored.
        """
        from seml_like.operations.inspect.overview import read_overview, sample_descriptions
        from seml_like.operations.reconcile.look import Look, look
        from seml_like.operations.sources.changes import glance_at_code
        from seml_like.store.counts import values_by_state
        from seml_like.store.watch_jobs import load_watch_records
        from seml_like.views.changed_code import changed_code_text
        from seml_like.views.status import overview_blocks, overview_json

        selection = select(filters)
        with self._open() as context:
            seen = look(context) if ask_scheduler else Look()
            overview = read_overview(context, selection, seen)
            values = {name: values_by_state(context.collection, selection, name) for name in as_list(fields)}
            descriptions = sample_descriptions(context, overview)
            json = {
                "collection": self.name,
                **overview_json(overview),
                "warnings": list(map(problem_text, seen.warnings)),
            }
            changed = glance_at_code(context, (number for group in overview.states.values() for number in group.ids))
            json["changed_files"] = changed.files if changed else []
            json["watch_jobs"], watch_lines = [], list[Block]()
            for record in load_watch_records(context.collection):
                from seml_like.operations.watch.job.status import read_watch_job
                from seml_like.views.watch_job import watch_job_json, watch_job_lines

                watch_job = read_watch_job(context, record.chain, ask_scheduler)
                json["watch_jobs"].append(watch_job_json(watch_job))
                watch_lines += watch_job_lines(watch_job)
            blocks: list[Block] = []
            if each:
                from seml_like.operations.inspect.progress import read_rows
                from seml_like.views.listings import experiment_table

                rows = list(read_rows(context, selection))
                json["experiments"] = [row._asdict() for row in rows]
                blocks += [experiment_table(rows), Line("")]
        if values:
            json["values"] = values
        blocks += overview_blocks(overview, values | {"Description": descriptions} if descriptions else values)
        blocks += (
            message(f"No selected experiment has {name}.{parameter_hint(name)}") for name in values if not values[name]
        )
        blocks += watch_lines
        if changed:
            blocks.append(warning(changed_code_text(changed)))
        status = as_status(overview, [*blocks, *map(warning, seen.warnings)], json)
        return replace(status, experiments=json.get("experiments", []), values=values)


def as_status(overview: "Overview", blocks: Iterable[Block], json: dict[str, Any]) -> Status:
    ids = {state: sorted(overview.ids_in(state)) for state in (*State.__members__, *overview.states)}
    counts = {state: len(ids[state]) for state in ids}
    listed = {name: json.get(name, []) for name in ("searches", "watch_jobs")}
    return Status(counts=counts, ids=ids, causes=overview.causes, **listed, _blocks=list(blocks), _json=json)
