"""Stores the points that a program wrote for itself, and that its runner did not live to read.

There may be no retry to read them. If there is, or if the runner proves to be alive, it reads the same points: nothing
here moves the readers' positions, and what it stores gives way.
"""

import os
from collections.abc import Iterator
from contextlib import suppress

from seml_like.journal.folder import Journal, experiment_folder
from seml_like.model import transitions
from seml_like.model.events import Point
from seml_like.model.experiment import Experiment
from seml_like.model.states import DEAD, State
from seml_like.store.connection.connect import MongoCollection
from seml_like.store.experiments import load_definitions
from seml_like.store.ingest.metrics import delete_provisional, store_provisional
from seml_like.store.staged import ids_meeting


def store_unread_points(collection: MongoCollection, experiment: Experiment, journal: Journal) -> None:
    """Stores the points as provisional. Call it once all of the current attempt's journal is stored."""
    if not (_has_lost_its_runner(experiment) and _has_own_mark(journal)):
        return
    is_whole = all(store_provisional(collection, experiment, points) for points in _read(collection, experiment))
    as_read = transitions.unless_journal_advanced(experiment, transitions.amend(experiment))
    if not ids_meeting(collection, [experiment.id], as_read):
        delete_provisional(collection, experiment)  # a runner may have stored them before we did
    elif is_whole:
        with suppress(OSError):
            journal.unread_mark.unlink()


def _has_lost_its_runner(experiment: Experiment) -> bool:
    """Whether no runner reads for it any more. A cancelled attempt does not count, as it adds nothing more."""
    has_ended = experiment.state in (State.COMPLETED, *DEAD)
    return has_ended or (experiment.state is State.RUNNING and experiment.current_attempt().exit is not None)


def _has_own_mark(journal: Journal) -> bool:
    """Whether this user's runner has left points unread. A colleague's look leaves those to the owner."""
    try:
        return journal.unread_mark.stat().st_uid == os.getuid()
    except OSError:
        return False


def _read(collection: MongoCollection, experiment: Experiment) -> Iterator[dict[str, list[Point]]]:
    """The points by their metric, a portion at a time."""
    from seml_like.programs.readers import resume_readers  # seldom needed

    definition = next(load_definitions(collection, [experiment.id]), None)
    if definition is None or (program := definition.program) is None:
        return
    folder = experiment_folder(program.output_dir, collection.name, experiment.id, str(experiment.lineage))
    for reader in resume_readers(folder, program.metric_patterns).values():
        has_more = True
        while has_more:
            reading, points = reader.poll(final=True), dict[str, list[Point]]()
            for name, step, value, written_at in reading.points:
                points.setdefault(name, []).append(Point(1, written_at, step, value))  # before any line's end
            yield points
            has_more = reading.more
