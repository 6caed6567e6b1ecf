"""`seml_like.Experiment`."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import sacred  # before `internals`, which this import loads if a runner has started the script

from seml_like.experiment.attempt import Attempt, Reschedule
from seml_like.experiment.checkpoints import CheckpointFolder, Checkpoints, name_by_hand
from seml_like.experiment.sacred import internals
from seml_like.experiment.sacred.configs import BOOKKEEPING, storable
from seml_like.experiment.sacred.logs import LoggerOptions, setup_logger
from seml_like.experiment.sacred.scopes import defines
from seml_like.experiment.tracker import TRACKER, folder_by_hand, stop_by_hand
from seml_like.journal.checkpoints import CheckpointError

if TYPE_CHECKING:
    from typing import ParamSpec

    P = ParamSpec("P")


class Experiment(internals.ExperimentBase):
    """A Sacred experiment with progress, checkpoints and rescheduling. It takes seml's arguments.

    Under seml-like every run is recorded with its statistics, whatever `add_mongodb_observer` and `collect_stats`
    say. By hand it needs no database, and only the observers that the script adds record it.
    """

    def __init__(
        self,
        name: str | None = None,
        ingredients: Sequence[Any] = (),
        interactive: bool = False,
        base_dir: str | Path | None = None,
        additional_host_info: list[Any] | None = None,
        additional_cli_options: Sequence[Any] | None = None,
        save_git_info: bool = True,
        add_mongodb_observer: bool = True,
        logger: LoggerOptions | str | None = LoggerOptions.RICH,
        capture_output: bool | None = None,
        collect_stats: bool = True,
    ) -> None:
        self._script_globals = sys._getframe(1).f_globals
        name = name or Path(self._script_globals.get("__file__", "experiment")).stem
        sacred.Experiment.__init__(
            self, name, ingredients, interactive, base_dir, additional_host_info, additional_cli_options, save_git_info
        )
        self.add_config(dict.fromkeys(BOOKKEEPING))
        setup_logger(self, LoggerOptions(logger or None))
        self.capture_output = capture_output
        self._checkpoint_folders: dict[Any, CheckpointFolder] = {}  # of the current run, if it is not recorded
        self.checkpoints = Checkpoints(self._checkpoint_folder)

    @property
    def folder(self) -> Path:
        """The experiment's own folder, which is the same in every attempt."""
        if TRACKER.order or self.current_run is None:
            return TRACKER.folder
        return folder_by_hand(self._name_by_hand(self.current_run))

    def progress(self, step: float, total: float | None = None) -> None:
        """Says how far the run is, for `status` and for stall detection. Cheap enough to call at every step."""
        if self._attempt():
            TRACKER.progress(step, total)

    def warned(self) -> bool:
        """Whether the job is about to end. Once this was called, SIGTERM is such a warning and does not kill."""
        return TRACKER.warned()

    def reschedule(self, config_update: Mapping[str, Any] | None = None) -> NoReturn:
        """Ends this attempt. The next one starts with `config_update` merged into the config."""
        raise Reschedule.checked(config_update)

    def reschedule_hook(self, function: Callable[P, Mapping[str, Any] | None]) -> Callable[P, None]:
        """Marks a function that does nothing until the job is warned. Its result is then the config update."""
        Attempt.require_settled("`reschedule_hook`")
        attempt = Attempt.current
        can_reschedule = attempt is not None and attempt.order.can_reschedule
        if attempt and can_reschedule:
            attempt.warning.listen_for_sigterm()

        @wraps(function)
        def hook(*args: P.args, **kwargs: P.kwargs) -> None:
            if attempt is None or not can_reschedule or attempt.worker:
                return
            if attempt.reports:
                if attempt.warning.ask():
                    self.reschedule(function(*args, **kwargs))
            # As under seml only the first rank saves, and it may need the others until it has.
            elif attempt.warning.ask() and attempt.files.word(0):
                self.reschedule()

        return hook

    def run_commandline(self, argv: str | Sequence[str] | None = None) -> Any:
        try:
            return super().run_commandline(argv)
        except Reschedule as request:
            if Attempt.current:
                raise
            stop_by_hand(request)

    def _adjust_run(self, run: Any) -> None:
        if not self.capture_output and run.capture_mode is None:
            run.capture_mode = "no"
        run.warn_if_unobserved = lambda: None
        internals.report_as_interrupt(run, Reschedule, "RESCHEDULED")

    def _attempt(self) -> Attempt | None:
        """The attempt that the current run belongs to. None by hand, and in a further run that the script starts."""
        attempt = Attempt.current
        return attempt if attempt and attempt.work in (None, self.current_run) else None

    def _checkpoint_folder(self) -> CheckpointFolder:
        if self._attempt():
            return TRACKER.checkpoint_folder
        run = self.current_run
        if run is None:
            raise CheckpointError(
                "ex.checkpoints works only in the process that runs the main function. Call it from there."
            )
        if run not in self._checkpoint_folders:
            folder = CheckpointFolder.by_hand(self._name_by_hand(run), internals.metric_steps(run))
            self._checkpoint_folders = {run: folder}
        return self._checkpoint_folders[run]

    def _name_by_hand(self, run: Any) -> str:
        """The name for the run's config. A seed that Sacred drew is no part of that, or no run would ever resume."""
        is_seed_given = "seed" in run.config_modifications.modified or defines(self, "seed")
        left_out = ("__doc__",) if is_seed_given else ("__doc__", "seed")
        config = {key: value for key, value in run.config.items() if key not in left_out}
        return name_by_hand(self.path, storable(config))
