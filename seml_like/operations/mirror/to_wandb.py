"""A collection is a W&B project. Each update opens the run by its id, adds to it, and closes it again."""

import os
import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from heapq import merge
from itertools import repeat
from pathlib import Path
from typing import Any

import wandb

from seml_like.model.documents import Json
from seml_like.model.errors import SemlLikeError
from seml_like.model.mirror import Sent
from seml_like.model.states import State
from seml_like.operations.mirror.destination import Destination, Update
from seml_like.operations.mirror.runs import OURS, STATE, Curve, fitted
from seml_like.util.files import make_private_folder
from seml_like.util.nesting import unflatten
from seml_like.util.xdg import data_dir

# W&B's own step is one for all metrics and may never go back, so ours is a metric that the others are drawn against.
_STEP = "seml_like/step"
# W&B keeps the names that start with an underscore.
_FORBIDDEN = rf"^_|^{_STEP}$"
_LONGEST_NAME = 250
_LONGEST_TAG = 64
_LONGEST_PROJECT = 128
# The facts that a run can lose again.
_PASSING = (f"{OURS}cause", f"{OURS}detail")
_SETTINGS = {
    # The login node's hardware, code and output are not the experiment's.
    **dict.fromkeys(("x_disable_stats", "x_disable_meta", "x_disable_machine_info", "disable_git"), True),
    **dict.fromkeys(("disable_code", "label_disable", "sagemaker_disable", "silent"), True),
    "x_save_requirements": False,
    "console": "off",
    "init_timeout": 30,
    "finish_timeout": 120,
    "finish_timeout_raises": True,
}


def connect(options: Mapping[str, str], name: str) -> Destination:
    project = options.get("PROJECT") or re.sub(r"[/\\#?%:]", "_", name)[:_LONGEST_PROJECT]
    return _Project(options.get("ENTITY"), project, name)


class _Project:
    def __init__(self, entity: str | None, project: str, collection: str) -> None:
        settings = wandb.setup().settings
        if settings.mode == "disabled":
            raise SemlLikeError("W&B is disabled here. Run `wandb enabled`, or change WANDB_MODE")
        self._is_offline = settings.mode in ("offline", "dryrun")
        self._entity, self._project, self._collection = entity, project, collection
        self._folder = Path(os.environ.get("WANDB_DIR") or data_dir()).expanduser().absolute()
        make_private_folder(self._folder)
        self.place = f"{self._folder if self._is_offline else settings.base_url} {entity} {project}"
        offline = f", offline in {self._folder / 'wandb'}" if self._is_offline else ""
        self.location = f"the project '{project}'{offline}"

    def send(self, update: Update) -> Json:
        run = update.run
        exit_code = int(run.state is not State.COMPLETED) if run.has_ended else None
        details = {
            "name": f"{self._collection}-{run.name}",
            "notes": run.description or None,
            "tags": [tag[:_LONGEST_TAG] for tag in run.tags],
        }
        with self._opened(run.uid, exit_code, **details) as there:
            there.config.update(unflatten(run.config), allow_val_change=True)
            there.define_metric(_STEP, hidden=True)
            there.define_metric("*", step_metric=_STEP)
            for row in as_rows(update.curves):
                there.log(row)
            there.summary.update(dict.fromkeys(_PASSING) | {**run.facts, **run.result})
        return {"exit_code": exit_code}

    def retire(self, sent: Sent, state: str) -> None:
        if sent.handle:
            with self._opened(sent.uid, sent.handle["exit_code"] if sent.has_ended else 1) as there:
                there.summary[STATE] = state

    @contextmanager
    def _opened(self, uid: str, exit_code: int | None, **details: Any) -> Iterator[wandb.Run]:
        """Opens the run. With no exit code, closing it does not tell W&B that the run has ended."""
        there = wandb.init(
            entity=self._entity,
            project=self._project,
            id=uid,
            resume="allow",
            reinit="create_new",
            dir=self._folder,
            settings=wandb.Settings(**_SETTINGS, x_update_finish_state=exit_code is not None),
            **details,
        )
        yield there
        there.finish(exit_code)
        if not self._is_offline:
            shutil.rmtree(there.settings.sync_dir, ignore_errors=True)


def as_rows(curves: Sequence[Curve]) -> Iterator[dict[str, float]]:
    """The new points in the order of time. Those that follow each other at one step share a row."""
    row: dict[str, float] = {}
    named = (zip(curve.new_points(), repeat(fitted(curve.name, _FORBIDDEN, _LONGEST_NAME))) for curve in curves)
    for point, name in merge(*named):
        if row and (row[_STEP] != point.step or name in row):
            yield row
            row = {}
        row |= {_STEP: point.step, "_timestamp": point.time, name: point.value}
    if row:
        yield row
