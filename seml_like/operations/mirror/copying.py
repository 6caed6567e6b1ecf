"""One pass over a collection, which sends a mirror what it lacks. It can be killed at any point, and made again."""

import math
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from seml_like.model.errors import SemlLikeError
from seml_like.model.mirror import Sent
from seml_like.model.selection import EVERYTHING, Selection
from seml_like.operations.context import Context
from seml_like.operations.mirror.destination import Destination, Mirror, Update
from seml_like.operations.mirror.lease import Lease, leased
from seml_like.operations.mirror.runs import Curve, load_curves, load_run, without_logins
from seml_like.store.experiments import select_ids
from seml_like.store.mirrors import Ledger, digest_of, read_marks
from seml_like.util.chunks import chunks

_MOST_FAILURES_IN_A_ROW = 3
_LONGEST_PROBLEM = 300
_SECRET_VARIABLE = re.compile(r"(MLFLOW|WANDB|DATABRICKS)_.*(TOKEN|PASSWORD|KEY|SECRET)")


@dataclass(frozen=True)
class MirrorRequest:
    mirror: Mirror
    selection: Selection
    skips_imported: bool = False
    patience: float = math.inf  # seconds to wait for another process's pass
    # Where the last pass went. If nothing is new for that place, the tool is neither loaded nor called.
    last_place: str | None = None


@dataclass
class Copied:
    """How a pass went."""

    ids: list[int] = field(default_factory=list)  # of which something was sent
    left: list[int] = field(default_factory=list)  # of which something could not be
    problem: str | None = None
    place: str | None = None
    location: str = ""


def copy_news(context: Context, request: MirrorRequest, copied: Copied) -> None:
    """Keeps `copied` current, so that it also tells how far an interrupted pass came."""
    with leased(context, request.mirror.tool, request.patience) as lease:
        copier = _Copier(context, lease, request)
        if request.last_place and not copier.find_due(request.last_place):
            copied.place = request.last_place
            return
        destination = request.mirror.open(lease.record.name)
        copied.place, copied.location = destination.place, destination.location
        copier.send_all(destination, copied)


class _Copier:
    def __init__(self, context: Context, lease: Lease, request: MirrorRequest) -> None:
        self._context, self._collection, self._lease = context, context.collection, lease
        self._progress = (0, 0)
        self._marks = {
            marked.id: marked
            for marked in read_marks(context.collection, request.selection)
            if not (request.skips_imported and marked.ran_elsewhere)
        }

    def find_due(self, place: str) -> list[int]:
        """Those that have failed most often come last, so that a run that the tool refuses holds up no other."""
        tries = {number: 0 for number, marked in self._marks.items() if marked.has_begun}
        existing = set(select_ids(self._collection, EVERYTHING))
        for number, mark, failed in Ledger(self._collection, self._lease.record, place).marks():
            marked = self._marks.get(number)
            if number not in existing or (marked and (failed or marked.mark != mark)):
                tries[number] = failed
            else:
                tries.pop(number, None)
        return sorted(tries, key=lambda number: (tries[number], number))

    def send_all(self, destination: Destination, copied: Copied) -> None:
        ledger = Ledger(self._collection, self._lease.record, destination.place)
        due, failures = self.find_due(destination.place), 0
        left = set(due)
        try:
            for done, number in enumerate(due):
                self._progress = (done, len(due))
                self._note_progress()
                try:
                    if self._send(destination, ledger, number):
                        copied.ids.append(number)
                except Exception as error:  # each library has its own, and lets those of others through
                    copied.problem, failures = copied.problem or describe(error), failures + 1
                    if failures == _MOST_FAILURES_IN_A_ROW:
                        return
                else:
                    failures = 0
                    left.remove(number)
        finally:
            copied.left = sorted(left)

    def _send(self, destination: Destination, ledger: Ledger, number: int) -> bool:
        """Sends what is new of one experiment, and returns whether there was any."""
        run, sent, marked = load_run(self._collection, number), ledger.load(number), self._marks.get(number)
        is_retired = sent is not None and (run is None or run.uid != sent.uid)
        if sent and is_retired:
            self._lease.renew()  # fails if the whole collection has gone to another name
            ledger.save(number, replace(sent, tries=sent.tries + 1))
            destination.retire(sent, "REPLACED" if run else "DELETED")
            ledger.forget(number)
            sent = None
        if run is None or marked is None or not (sent or marked.has_begun):
            return is_retired

        sent = sent or Sent(run.uid, run.name)
        curves = list(map(self._noting_progress, load_curves(self._collection, run, sent.cursors)))
        digest = digest_of(run)
        update = Update(run, curves, sent, has_only_points=digest == sent.digest and not sent.tries)
        if update.has_only_points and all(curve.sent == curve.end for curve in curves):
            ledger.save(number, replace(sent, mark=marked.mark))
            return False
        ledger.save(number, replace(sent, tries=sent.tries + 1))
        handle = destination.send(update)
        cursors = {curve.name: curve.end for curve in curves}
        ledger.save(number, Sent(run.uid, run.name, marked.mark, digest, cursors, handle, run.has_ended))
        return True

    def _noting_progress(self, curve: Curve) -> Curve:
        def read(start: int) -> Iterator[tuple[Any, ...]]:
            for points in chunks(curve.read(start)):
                self._note_progress()
                yield from points

        return replace(curve, read=read)

    def _note_progress(self) -> None:
        self._context.progress("Mirroring", *self._progress)
        self._lease.keep()


def describe(error: BaseException) -> str:
    """One line with no secret in it. The first cause says most: what wraps it adds addresses and advice for coders."""
    while isinstance(error, Exception) and not isinstance(error, SemlLikeError) and (cause := _cause_of(error)):
        error = cause
    text = without_logins(str(error) or type(error).__name__)
    for name, value in os.environ.items():
        if value and _SECRET_VARIABLE.fullmatch(name):
            text = text.replace(value, f"${name}")
    return " ".join(text.split())[:_LONGEST_PROBLEM].rstrip(".")


def _cause_of(error: BaseException) -> BaseException | None:
    return error.__cause__ or (None if error.__suppress_context__ else error.__context__)
