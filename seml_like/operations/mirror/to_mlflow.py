"""A collection is an MLflow experiment. The server keeps a point that it is sent twice only once."""

from collections.abc import Iterator, Mapping

import mlflow.entities
from mlflow import MlflowClient
from mlflow.entities import Metric, Param, RunTag, ViewType
from mlflow.exceptions import MlflowException

from seml_like.model.documents import Json
from seml_like.model.errors import SemlLikeError
from seml_like.model.mirror import Sent
from seml_like.model.states import State
from seml_like.operations.mirror.destination import Destination, Update
from seml_like.operations.mirror.runs import OURS, STATE, Curve, Point, Run, fitted
from seml_like.util.chunks import chunks

_UID = f"{OURS}uid"
_DESCRIPTION = "mlflow.note.content"
_STATUS = {
    State.STAGED: "SCHEDULED",
    State.PENDING: "SCHEDULED",
    State.RUNNING: "RUNNING",
    State.COMPLETED: "FINISHED",
    State.FAILED: "FAILED",
}
# A name must also be a path in normal form.
_FORBIDDEN = r"[^\w.\- /]|^[/.]|/$|(?<=/)[/.]"
_LONGEST_NAME = 250
# A request may have 1,000 points or 100 texts, and 1 MB.
_POINTS_AT_ONCE = 1000
_TEXTS_AT_ONCE = 15


def connect(options: Mapping[str, str], name: str) -> Destination:
    return _Experiment(MlflowClient(options["URI"]), options.get("EXPERIMENT", name), name)


class _Experiment:
    def __init__(self, client: MlflowClient, name: str, collection: str) -> None:
        experiment = client.get_experiment_by_name(name) or client.get_experiment(client.create_experiment(name))
        if experiment.lifecycle_stage != "active":
            raise SemlLikeError(
                f"its experiment '{name}' is deleted. Restore it, or name another EXPERIMENT in MIRRORS"
            )
        self._client, self._id, self._collection = client, experiment.experiment_id, collection
        # Unlike its URI, which has many spellings, this tells one server from another.
        self.place = f"{self._id} {experiment.creation_time}"
        self.location = f"the experiment '{name}'"

    def send(self, update: Update) -> Json:
        run = update.run
        there = self._find(update.sent)
        if there is None and not update.sent.handle:
            name = f"{self._collection}-{run.name}"
            there = self._client.create_run(self._id, _milliseconds(run.start_time), {_UID: run.uid}, name)
        if there is None:
            return update.sent.handle
        run_id = there.info.run_id
        if there.info.lifecycle_stage == "active":
            if not update.has_only_points:
                self._describe(there, run)
            for metrics in chunks(self._new_metrics(run_id, update), _POINTS_AT_ONCE):
                self._client.log_batch(run_id, metrics=metrics, synchronous=True)
            # Last, so that a run that shows as finished is whole.
            if not update.has_only_points:
                self._set_status(there, run)
        return {"run_id": run_id}

    def retire(self, sent: Sent, state: str) -> None:
        there = self._find(sent)
        if there and there.info.lifecycle_stage == "active":
            self._client.set_tag(there.info.run_id, STATE, state, synchronous=True)
            if not sent.has_ended:
                self._client.set_terminated(there.info.run_id, "KILLED")

    def _find(self, sent: Sent) -> mlflow.entities.Run | None:
        """The run in MLflow. None if it has yet to be made, or if someone has removed it for good."""
        if not sent.handle:
            # The server chooses a run's id, and its answer may have been lost.
            query = f"tags.`{_UID}` = '{sent.uid}'"
            return (
                next(iter(self._client.search_runs([self._id], query, ViewType.ALL, 1)), None) if sent.tries else None
            )
        try:
            return self._client.get_run(sent.handle["run_id"])
        except MlflowException as error:
            if error.error_code == "RESOURCE_DOES_NOT_EXIST":
                return None
            raise

    def _describe(self, there: mlflow.entities.Run, run: Run) -> None:
        run_id, known, numbers = there.info.run_id, there.data.params, run.result_numbers()
        config = {_name(name): str(value) for name, value in run.config.items()}
        tags = {
            _UID: run.uid,
            f"{OURS}collection": self._collection,
            f"{OURS}tags": ", ".join(run.tags),
            _DESCRIPTION: run.description,
            **run.facts,
            **{name: value for name, value in run.result.items() if name not in numbers},
            # A parameter cannot be changed.
            **{f"{OURS}config.{name}": value for name, value in config.items() if known.get(name, value) != value},
        }
        texts = {_name(name): str(value) for name, value in tags.items() if value != ""}
        for part in chunks((Param(*item) for item in config.items() if item[0] not in known), _TEXTS_AT_ONCE):
            self._client.log_batch(run_id, params=part, synchronous=True)
        for changed in chunks((RunTag(*item) for item in texts.items() - there.data.tags.items()), _TEXTS_AT_ONCE):
            self._client.log_batch(run_id, tags=changed, synchronous=True)
        for name in there.data.tags.keys() - texts.keys():
            if name.startswith(OURS):
                self._client.delete_tag(run_id, name)

    def _new_metrics(self, run_id: str, update: Update) -> Iterator[Metric]:
        for curve in update.curves:
            name, held = _name(curve.name), self._recomputed_points(run_id, curve)
            metrics = (_metric(name, point) for point in curve.new_points())
            yield from (metric for metric in metrics if not held or _step_and_value(metric) not in held)
        if not update.has_only_points:
            for name, value in update.run.result_numbers().items():
                yield _metric(_name(name), Point(update.run.stop_time, 0, value))

    def _recomputed_points(self, run_id: str, curve: Curve) -> set[tuple[int, str]]:
        """What MLflow has of a curve that a retry computes again. It can drop no point, so only new values go."""
        history = self._client.get_metric_history(run_id, _name(curve.name)) if curve.is_recomputed else []
        latest = {metric.step: metric for metric in sorted(history, key=lambda metric: metric.timestamp)}
        return set(map(_step_and_value, latest.values()))

    def _set_status(self, there: mlflow.entities.Run, run: Run) -> None:
        status = _STATUS.get(run.state, "KILLED") if run.state else "KILLED"
        if run.has_ended:
            self._client.set_terminated(there.info.run_id, status, _milliseconds(run.stop_time))
        elif status != there.info.status:
            self._client.update_run(there.info.run_id, status)


def _name(name: str) -> str:
    return fitted(name, _FORBIDDEN, _LONGEST_NAME)


def _metric(name: str, point: Point) -> Metric:
    return Metric(name, point.value, _milliseconds(point.time), int(point.step))


def _step_and_value(metric: Metric) -> tuple[int, str]:
    return metric.step, repr(metric.value)  # as text, NaN equals NaN


def _milliseconds(seconds: float) -> int:
    return round(seconds * 1000)
