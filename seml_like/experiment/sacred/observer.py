"""Passes the events and the metrics of a Sacred run on to the recorder."""

from __future__ import annotations

import sys
from typing import Any

from sacred.observers import MongoObserver, RunObserver

from seml_like.experiment.attempt import Attempt
from seml_like.experiment.metrics import Metrics
from seml_like.experiment.sacred import internals
from seml_like.experiment.sacred.configs import tuples_as_lists


class InertObserver(RunObserver):  # type: ignore[misc]
    """What a script gets for seml's MongoDB observer, whose work the journal does."""


class JournalObserver(RunObserver):  # type: ignore[misc]
    priority = 1000  # first, so that no other observer's slow or failing ending can lose the result

    def __init__(self, attempt: Attempt, run: Any, takes_metrics: bool) -> None:
        self._attempt = attempt
        self._run = run
        self._takes_metrics = takes_metrics
        self._recorder = attempt.recorder

    def started_event(self, ex_info: Any, command: str, host_info: Any, meta_info: Any, **_: Any) -> None:
        fields = {"command": command, "experiment": ex_info, "host": host_info, "meta": meta_info}
        self._recorder.start(**tuples_as_lists(fields))

    def heartbeat_event(self, info: Any, **_: Any) -> None:
        self._recorder.flush_progress()
        self._recorder.info(info)

    def log_metrics(self, metrics_by_name: dict[str, Any], **_: Any) -> None:
        if self._takes_metrics:
            for name, points in metrics_by_name.items():
                for step, value in zip(points["steps"], points["values"]):
                    self._attempt.metrics.log(name, value, step)

    def artifact_event(self, name: Any, filename: str, metadata: Any = None, content_type: str | None = None) -> None:
        self._recorder.artifact(name, filename, metadata, content_type)

    def resource_event(self, filename: str) -> None:
        self._recorder.resource(filename)

    def completed_event(self, result: Any, **_: Any) -> None:
        self._recorder.info(self._run.info, last=True)
        self._recorder.complete(result)

    def interrupted_event(self, status: str, **_: Any) -> None:
        self._recorder.info(self._run.info, last=True)
        if status == "RESCHEDULED":
            self._end_with_current_exception()
        self._recorder.interrupt()

    def failed_event(self, **_: Any) -> None:
        self._recorder.info(self._run.info, last=True)
        self._end_with_current_exception()

    def _end_with_current_exception(self) -> None:
        error = sys.exc_info()[1]
        assert error is not None, "Sacred reports an ending from inside its except clause"
        self._attempt.end_with(error)


class _MetricsLogger:
    """Takes the place of a run's own logger, which keeps the values in memory until the next heartbeat."""

    def __init__(self, metrics: Metrics, for_observers: Any) -> None:
        """Logs to `metrics`, and also to `for_observers`, the run's own logger, if other observers want them."""
        self.log_scalar_metric = metrics.log
        self.get_last_metrics = list if for_observers is None else for_observers.get_last_metrics
        metrics.listener = None if for_observers is None else for_observers.log_scalar_metric


def observe(run: Any, attempt: Attempt, knows_id: bool) -> None:
    """Has the journal record the run, before the script's own observers. `knows_id`: these expect our id."""
    experiment_id = attempt.order.experiment_id
    others = [observer for observer in run.observers if not _duplicates_journal(observer, experiment_id)]
    active = others if attempt.reports and attempt.order.observed else []
    is_direct = internals.replace_metrics_logger(
        run, lambda own: _MetricsLogger(attempt.metrics, own if active else None)
    )
    run.observers = [JournalObserver(attempt, run, takes_metrics=not is_direct), *active]
    run.unobserved = False

    def give_id() -> None:
        run._id = experiment_id if run._id is None else run._id

    # The observers of a plain Sacred script number their runs themselves, and would refuse an id that they hold.
    if knows_id or not others:
        give_id()
    run.pre_run_hooks.insert(0, give_id)


def _duplicates_journal(observer: Any, experiment_id: int) -> bool:
    if isinstance(observer, MongoObserver) and isinstance(observer.overwrite, dict):
        return bool(observer.overwrite.get("_id") == experiment_id)
    return isinstance(observer, InertObserver)
