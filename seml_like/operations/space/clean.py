"""`clean`: removes from disk what finished experiments have left, and nothing else needs. In any doubt it stays."""

import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from seml_like.journal.folder import RunFolder
from seml_like.journal.plan import read_plan
from seml_like.model.disk_space import SpaceKind, SpaceUsed
from seml_like.model.experiment import Experiment
from seml_like.model.retry.policy import may_be_retried
from seml_like.model.selection import Selection
from seml_like.model.states import ENDED, UNSUCCESSFUL, State
from seml_like.operations.context import Context
from seml_like.operations.space.places import DiskPath, code_version_in, find_places, measure, names_in
from seml_like.store.belongings import read_needs
from seml_like.store.experiments import load_experiments, select_ids
from seml_like.store.failures import load_failures
from seml_like.store.files import source_id
from seml_like.store.provenance import stored_by_content
from seml_like.util.chunks import chunks

_REMOVABLE = (SpaceKind.CHECKPOINTS, SpaceKind.LOGS, SpaceKind.CODE, SpaceKind.ENVIRONMENTS)
_REMOVED_AFTER_ONE_CHECK = 1000
_LARGEST_COMPARED_BYTES = 2**27


@dataclass(frozen=True, slots=True)
class Waste:
    place: DiskPath
    paths: list[Path]  # what goes of it
    usage: SpaceUsed


@dataclass(frozen=True)
class CleanPlan:
    waste: list[Waste]
    spared: list[int]  # chosen, but they may run again, or a follower needs them


@dataclass(frozen=True)
class Cleaned:
    removed: list[Waste] = field(default_factory=list)
    problems: list[OSError] = field(default_factory=list)


def plan_clean(context: Context, selection: Selection, log_days: float) -> CleanPlan:
    """Finds what can go, and changes nothing. A file that several experiments share goes only with all of them."""
    chosen = set(select_ids(context.collection, selection.with_default_states(State.COMPLETED)))
    guard, logs_before = _Guard(context, chosen), context.now() - log_days * 86400
    waste = []
    for place in find_places(context):
        may_go = place.kind in _REMOVABLE and guard.allows(place)
        if may_go and (paths := _removable_parts(context, place, logs_before)):
            waste.append(Waste(place, paths, sum(map(measure, paths), SpaceUsed())))
    return CleanPlan(waste, sorted(chosen - guard.done))


def clean(context: Context, plan: CleanPlan) -> Cleaned:
    """Removes what the plan lists, unless something has come to need it since."""
    cleaned = Cleaned()
    for part in chunks(plan.waste, _REMOVED_AFTER_ONE_CHECK):
        guard = _Guard(context, {number for waste in part for number in waste.place.ids})
        for waste in (waste for waste in part if guard.allows(waste.place)):
            try:
                _remove(waste.paths)
            except OSError as error:
                cleaned.problems.append(error)
            else:
                cleaned.removed.append(waste)
    return cleaned


class _Guard:
    """Knows, as of now, which of some experiments are done for good, and what the rest of the database needs."""

    def __init__(self, context: Context, ids: set[int]) -> None:
        self._needs = read_needs(context.collection)
        self._code_in_use = cache(_code_of_run_folders)
        due = set(_due_for_retry(context, ids))
        self.done = {
            experiment.id
            for experiment in load_experiments(context.collection, sorted(ids - due))
            if _has_ended_for_sure(experiment) and experiment.batch_id not in self._needs.batches
        }

    def allows(self, place: DiskPath) -> bool:
        if not place.ids <= self.done:
            return False
        if place.kind is SpaceKind.CODE:
            in_use = self._code_in_use(place.path.parent.parent)
            is_free = in_use is not None and place.path.name not in in_use
            return is_free and code_version_in(place.path.name) not in self._needs.code_versions
        return str(place.path) not in self._needs.logs and str(place.path) not in self._needs.environment_files


def _has_ended_for_sure(experiment: Experiment) -> bool:
    """Whether nothing of it can run. While it has a run folder, an attempt with no exit record may be alive."""
    if experiment.state not in ENDED or experiment.recheck_until or experiment.still_queued:
        return False
    attempt = experiment.attempt
    return not (experiment.folder and attempt and attempt.has_started and attempt.exit is None)


def _due_for_retry(context: Context, ids: Iterable[int]) -> Iterator[int]:
    for failure in load_failures(context.collection, Selection.of_ids(ids).within(*UNSUCCESSFUL)):
        if not failure.experiment.cancel_requested and may_be_retried(failure, context.settings.retry):
            yield failure.id


def _code_of_run_folders(area: Path) -> set[str] | None:
    """The names of the folders that launches of any user or database run from. None if one of them cannot be read."""
    names: set[str] = set()
    for launch in names_in(area / "runs"):
        try:
            names.update(Path(read_plan(RunFolder(area / "runs" / launch))[0].source_dir).parts)
        except FileNotFoundError:
            continue  # it waits for a local worker, which lays the code out again
        except (OSError, ValueError, KeyError):
            return None
    return names


def _removable_parts(context: Context, place: DiskPath, logs_before: float) -> list[Path]:
    try:
        status = place.path.lstat()
    except OSError:
        return []
    if place.kind is SpaceKind.CHECKPOINTS:
        return [place.path] if place.path.is_symlink() else _all_but_the_best(place.path)
    if place.kind is SpaceKind.LOGS:
        return [place.path] if status.st_mtime <= logs_before and not place.path.is_dir() else []
    if status.st_uid != os.getuid() or (place.kind is SpaceKind.CODE and not _holds_only_sources(context, place.path)):
        return []
    return [place.path]


def _holds_only_sources(context: Context, copy: Path) -> bool:
    """Commands and functions run in the frozen copy, so what they write to a relative path is in there."""
    ids = set()
    try:
        for path in copy.rglob("*"):
            if path.is_symlink() or path.is_dir() or path.parent.name == "__pycache__":
                continue
            if not path.is_file() or path.stat().st_size > _LARGEST_COMPARED_BYTES:
                return False
            ids.add(source_id(path.read_bytes()))
    except OSError:
        return False
    return ids <= stored_by_content(context.collection.database, list(ids))


def _all_but_the_best(checkpoints: Path) -> list[Path]:
    """The checkpoints to remove. The best is a result; with none, the whole folder goes."""
    names = names_in(checkpoints)
    if not any(name.endswith("-best") for name in names):
        return [checkpoints]
    return [checkpoints / name for name in sorted(names) if not name.endswith("-best")]


def _remove(paths: Sequence[Path]) -> None:
    for path in paths:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
