"""Verbs that read results, metrics and attempts."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from typing import TYPE_CHECKING, Any

from typing_extensions import Unpack

from seml_like.api.answers import Answer
from seml_like.api.base import Verbs, require_match
from seml_like.api.filters import Filters, select
from seml_like.api.options import as_list, whole_number
from seml_like.model.errors import UsageError, did_you_mean
from seml_like.model.states import State
from seml_like.operations.context import Context
from seml_like.store.connection.connect import MongoCollection

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclass(frozen=True, kw_only=True, repr=False)
class Ranked(Answer):
    metric: str | None  # None if the experiments report no number
    minimize: bool
    columns: list[str]
    rows: list[dict[str, Any]]  # the best first
    best_config: dict[str, Any] | None  # whole and nested, less what was averaged over
    text: str | None  # in the format that was asked for


@dataclass(frozen=True, kw_only=True, repr=False)
class Differences(Answer):
    # For each name that differs, the value by experiment id.
    config: dict[str, dict[int, Any]]
    result: dict[str, dict[int, Any]]
    code: dict[str, str] | None  # a unified diff for each file; None if either stored no sources


@dataclass(frozen=True, kw_only=True, repr=False)
class Usage(Answer):
    suggested: dict[int | None, dict[str, str | int]]  # sbatch options that would fit, by batch


class ResultsVerbs(Verbs):
    def results(
        self,
        *,
        fields: str | Sequence[str] | Mapping[str, Any] | None = None,
        trusted: bool = False,
        **filters: Unpack[Filters],
    ) -> "DataFrame":
        """A row for each COMPLETED experiment, with columns such as `config.optimizer.lr` and `result.loss`.

        `fields` names the dotted paths to read: everything if empty. By default they are `config`, `result`, `tags`
        and `parent.config`, and there are columns for the `program` and the flags where they tell rows apart.
        `trusted` also rebuilds objects of your own classes, which lets whoever wrote to the database run code here.
        """
        from seml_like.results.frames import results_frame, with_origins
        from seml_like.results.loading import fields_to_read, load_documents, no_garbage_collection
        from seml_like.results.runs import load_bare_runs

        selection = select(filters).with_default_states(State.COMPLETED)
        named = ("config", "result", "tags", "parent.config") if fields is None else fields
        wanted = fields_to_read(dict(named) if isinstance(named, Mapping) else named)
        with self._reading(needs_pandas=True) as collection, no_garbage_collection():
            frame = results_frame(load_documents(collection, selection, wanted, trusted))
            return with_origins(frame, load_bare_runs(collection, selection)) if fields is None else frame

    def metrics(
        self,
        names: str | Sequence[str] | None = None,
        *,
        config: bool | str | Sequence[str] = False,
        **filters: Unpack[Filters],
    ) -> "DataFrame":
        """Every logged point of experiments in any state, with the columns id, name, step, value and time.

        `config=True` adds a column such as `config.lr` for every parameter, and a list of names for those.
        """
        from seml_like.results.frames import metrics_frame

        with self._reading(needs_pandas=True) as collection:
            return metrics_frame(collection, select(filters), names, config)

    def attempts(self, **filters: Unpack[Filters]) -> "DataFrame":
        """A row for each attempt: where and when it ran, how it ended, and what it asked for and used."""
        from seml_like.results.frames import attempts_frame

        with self._reading(needs_pandas=True) as collection:
            return attempts_frame(collection, select(filters))

    def artifact(self, experiment_id: int, name: str) -> bytes:
        """The content of a file that an experiment stored; the newest, if it used the name twice."""
        from seml_like.results.record import read_artifact

        with self._reading() as collection:
            return read_artifact(collection, experiment_id, name)

    def summarize(
        self,
        metric: str | Sequence[str],
        *,
        by: str | Sequence[str] | None = None,
        over: str | Sequence[str] = "seed",
        minimize: bool = False,
        **filters: Unpack[Filters],
    ) -> "DataFrame":
        """The metric's mean, std and count over `over` for each config, as `seml_like.summarize` gives them."""
        from seml_like.results.summary import summary_frame

        with self._reading(needs_pandas=True) as collection:
            require_match(Context.of(collection, self._settings), select(filters), "There is nothing to summarize.")
            return summary_frame(collection, select(filters), metric, by, over, minimize)

    def rank(
        self,
        metric: str | Sequence[str] | None = None,
        *,
        minimize: bool = False,
        over: str | Sequence[str] | None = None,
        top: int | None = None,
        format: str | None = None,
        **filters: Unpack[Filters],
    ) -> Ranked:
        """The table of the `results` command: the best by the first metric first, with the parameters that vary.

        `format` is "latex" or "markdown" for a paper, or "config" for the best config as a sweep file's `fixed`.
        """
        from seml_like.results.ranking import rank, repetitions_of_searches
        from seml_like.views import results as view

        if top is not None:
            top = whole_number("top", top, least=1)
        if format is not None and format not in view.FORMATS:
            hint = did_you_mean(str(format), view.FORMATS)
            raise UsageError(f"There is no format '{format}'.{hint} Use {', '.join(view.FORMATS)}.")
        metrics, repeats = [] if metric is None else as_list(metric), as_list(over or ())
        with self._reading() as collection:
            if not metrics and not repeats:
                repeats = repetitions_of_searches(collection, select(filters))
            ranking = rank(
                collection, select(filters), metrics, repeats, minimize=minimize, guess_direction=bool(format)
            )
        shown = replace(ranking, rows=ranking.rows[:top], groups=ranking.groups[:top])
        over = ",".join(repeats) or None
        text = view.formatted(shown, format) if format else None
        return Ranked(
            metric=shown.goal.metric,
            minimize=shown.goal.minimize,
            columns=view.useful_columns(shown),
            rows=shown.rows,
            best_config=shown.best_config,
            text=text,
            _blocks=view.as_blocks(self.name, over, shown, len(ranking.rows), text),
            _json=view.as_json(self.name, over, shown),
        )

    def diff(self, first: int, second: int) -> Differences:
        """How two experiments differ in config, result and code."""
        from seml_like.results.compare import compare
        from seml_like.views import diff as view

        with self._reading() as collection:
            comparison = compare(collection, int(first), int(second))
        return Differences(
            config=comparison.config,
            result=comparison.result,
            code=comparison.code,
            _blocks=view.as_blocks(comparison),
            _json=view.as_json(comparison),
        )

    def usage(self, **filters: Unpack[Filters]) -> Usage:
        """Requested against used memory, time and CPUs for each batch, and a request that would fit."""
        from seml_like.results.attempts import load_attempts
        from seml_like.results.usage import usage_by_batch
        from seml_like.views import usage as view

        with self._reading() as collection:
            batches = usage_by_batch(load_attempts(collection, select(filters)))
        return Usage(
            suggested={batch.batch_id: batch.suggested for batch in batches},
            _blocks=view.as_blocks(batches),
            _json={"collection": self.name, "batches": list(map(asdict, batches))},
        )

    @contextmanager
    def _reading(self, needs_pandas: bool = False) -> Iterator[MongoCollection]:
        from seml_like.api.queries import up_to_date
        from seml_like.results.frames import require_pandas

        if needs_pandas:
            require_pandas()
        with self._open() as context:
            yield up_to_date(context.collection)
