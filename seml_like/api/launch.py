"""Verbs that start experiments."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from typing_extensions import Unpack

from seml_like.api.answers import Answer, unless_incomplete
from seml_like.api.base import Audience, Verbs, nothing_in
from seml_like.api.filters import Filters, select
from seml_like.api.options import as_variables, check_place, whole_number
from seml_like.model.errors import UsageError
from seml_like.model.resources import read_changes
from seml_like.model.selection import Selection
from seml_like.operations.context import Context
from seml_like.views.blocks import Block, message

if TYPE_CHECKING:
    from seml_like.operations.launch.started import Started
    from seml_like.operations.launch.workers import WorkerOptions


@dataclass(frozen=True, kw_only=True, repr=False)
class StartResult(Answer):
    ids: list[int]  # submitted, or handed to local workers
    jobs: list[str]  # the id of each job array
    deferred: list[int]  # still STAGED; `wait` submits them when it can
    refused: list[int]  # still STAGED; the scheduler refused them
    unsure: list[int]  # PENDING; the scheduler gave no clear answer, and `status` or `wait` finds out
    damaged: list[int]  # their documents name no script, config or resources

    @property
    def _has_matched(self) -> bool:
        return any((self.ids, self.deferred, self.refused, self.unsure))


@dataclass(frozen=True, kw_only=True, repr=False)
class WorkerResult(Answer):
    ids: list[int]  # the experiments that it ran
    counts: dict[str, int]  # how many of them are in each state

    @property
    def _has_matched(self) -> bool:
        return bool(self.ids)


class WorkerKeywords(Filters, total=False):
    """The filters, and the options that `launch_worker` describes."""

    steal: bool
    environment: Mapping[str, Any] | None
    output_to_console: bool
    file_output: bool
    post_mortem: bool


_WORKER_DEFAULTS = {
    "steal": False,
    "environment": None,
    "output_to_console": False,
    "file_output": True,
    "post_mortem": False,
}


class LaunchVerbs(Verbs):
    def start(
        self,
        *,
        limit: int | None = None,
        set: Mapping[str, Any] | None = None,
        local: bool = False,
        workers: int = 1,
        progress: bool = False,
        **keywords: Unpack[WorkerKeywords],
    ) -> StartResult:
        """Submits the STAGED experiments, at most `limit` of them, and returns once the scheduler has them.

        `set` changes sbatch options, such as `{"mem": "32G"}`; None leaves one out.

        With `local=True` it runs them on this machine, `workers` at a time, and returns when they have ended. The
        other options are then those of `launch_worker`, and `workers=0` only makes them PENDING for that verb. An
        interrupt stops the running ones and stages the rest again.

        Raises IncompleteError if some were refused or are damaged, if the scheduler's answer was unclear, or if a
        quota let none in. In the last two cases, `wait` sees to them.
        """
        from seml_like.views.launch import start_blocks

        selection, changes = select(keywords, _WORKER_DEFAULTS), read_changes(set)
        most = whole_number("limit", limit or 0)
        check_place(local, workers, changes)
        if not local and any(
            bool(keywords.get(name, usual)) != bool(usual) for name, usual in _WORKER_DEFAULTS.items()
        ):
            raise UsageError("The options of a worker are for runs on this machine; add local=True.")
        with self._audience.progress_bar(progress) as report, self._open(progress=report) as context:
            if local:
                options = _worker_options(whole_number("workers", workers), most, keywords)
                started, blocks, interrupted = _start_locally(context, selection, options, self._audience)
            else:
                from seml_like.operations.launch.start import submit

                started, interrupted = submit(context, selection, limit=most, changes=changes), False
                blocks = start_blocks(started) or [nothing_in(context, "No STAGED experiments to start.", selection)]
        self._pass_on_interrupt(interrupted, blocks)
        return _start_result(started, blocks)

    def launch_worker(
        self,
        *,
        limit: int | None = None,
        workers: int = 1,
        progress: bool = False,
        **keywords: Unpack[WorkerKeywords],
    ) -> WorkerResult:
        """Runs on this machine the experiments that wait for a local worker, `workers` at a time, at most `limit`.

        `steal` also takes those that wait in the scheduler's queue. `environment` adds variables for the scripts.
        `output_to_console` copies their output to this process's, `file_output=False` writes no output files, and
        `post_mortem` opens pdb when a script fails. A script that fails raises nothing: `counts` tells of it.
        """
        from seml_like.operations.launch.workers import work
        from seml_like.views.launch import worked_blocks, worked_json

        selection, most = select(keywords, _WORKER_DEFAULTS), whole_number("limit", limit or 0)
        options = _worker_options(whole_number("workers", workers, least=1), most, keywords)
        with self._audience.progress_bar(progress) as report, self._open(progress=report) as context:
            worked = work(context, selection, options)
            blocks = worked_blocks(worked, self.name)
            if not worked.ids:
                blocks.append(nothing_in(context, "No experiments to run: none waits for a local worker.", selection))
        self._pass_on_interrupt(worked.interrupted, blocks)
        data = worked_json(worked)
        return WorkerResult(**data, _blocks=blocks, _json=data)

    def _pass_on_interrupt(self, interrupted: bool, blocks: list[Block]) -> None:
        """Raises the interrupt that the workers caught in order to stop their scripts first."""
        if interrupted:
            self._audience.tell(*blocks)
            raise KeyboardInterrupt


def _start_locally(
    context: Context, selection: Selection, options: "WorkerOptions", audience: Audience
) -> "tuple[Started, list[Block], bool]":
    """Returns what was started, what to say, and whether it was interrupted."""
    from seml_like.operations.launch.stages import run_stages
    from seml_like.operations.launch.workers import enqueue
    from seml_like.views.launch import enqueued_block, start_blocks, worked_blocks

    if options.workers == 0:
        started = enqueue(context, selection, options.limit)
        return started, [*start_blocks(started, local=True), enqueued_block(started.ids)], False

    def warn_at_once(started: "Started") -> None:
        """The whole warning comes with the answer, which may be hours from now."""
        if started.ids and (started.changed_code or started.inheriting):
            old = "frozen code that differs from the project's" if started.changed_code else "other code's checkpoints"
            audience.tell(message(f"Starting on {old}. For a fresh run of the present code, interrupt and `rerun`."))

    run = run_stages(context, selection, options, warn_at_once)
    blocks = start_blocks(run.started, local=True) + worked_blocks(run.worked, context.collection.name)
    if not run.worked.ids:
        blocks.append(nothing_in(context, "No experiments to run.", selection))
    return run.started, blocks, run.worked.interrupted


def _start_result(started: "Started", blocks: list[Block]) -> StartResult:
    from seml_like.views.launch import start_json

    data = start_json(started)
    result = StartResult(**data, _blocks=blocks, _json=data)
    return unless_incomplete(result, started.is_incomplete())


def _worker_options(workers: int, limit: int, keywords: WorkerKeywords) -> "WorkerOptions":
    from seml_like.operations.launch.workers import WorkerOptions

    given: dict[str, Any] = {**_WORKER_DEFAULTS, **keywords}
    return WorkerOptions(
        workers=min(workers, 1) if given["post_mortem"] else workers,  # there is one terminal
        limit=limit,
        steal=given["steal"],
        echo=given["output_to_console"],
        file_output=given["file_output"],
        debugger="post-mortem" if given["post_mortem"] else None,
        environment=as_variables("environment", given["environment"] or {}),
    )
