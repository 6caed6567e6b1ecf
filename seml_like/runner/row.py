"""Which experiment of a packed job begins next, and in which place. Each is claimed only when it begins."""

from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from seml_like.journal.claims import REVOKED
from seml_like.journal.folder import RunFolder
from seml_like.journal.plan import Entry
from seml_like.model.outcome import EndedBy, ExitRecord
from seml_like.model.packing import Turn
from seml_like.runner.claiming import claim, is_of_slot


class TaskName(NamedTuple):
    slot: str  # as its claims name it
    job_index: int
    number: int  # its index in the array


class Seat(NamedTuple):
    """An experiment that has been claimed, and the place in which it runs."""

    entry: Entry
    generation: int
    place: int
    turn: Turn


class Row:
    """One run of a packed task. It starts no process and reads no clock."""

    def __init__(self, folder: RunFolder, task: TaskName, entries: Iterable[Entry], places: int) -> None:
        self._folder, self._task, self._places = folder, task, places
        self._waiting = deque(entries)
        self._alone = {entry.experiment_id for entry in self._waiting if entry.alone} | folder.to_run_alone()
        self._seats: dict[int, Seat] = {}
        self._has_begun = False
        self.is_past_first_round = False

    def begin_next(self) -> Seat | None:
        """Claims the next experiment that is still ours. None if there is none, or it has to wait for a place."""
        while self._waiting and self._has_room_for(self._waiting[0]):
            entry = self._waiting[0]
            generation = claim(self._folder, entry.experiment_id, self._task.slot)
            self._waiting.popleft()
            if generation is not None:
                return self._seat(entry, generation)
        return None

    def _has_room_for(self, entry: Entry) -> bool:
        if entry.experiment_id in self._alone:
            return not self._seats
        return len(self._seats) < self._places and not any(seat.turn.alone for seat in self._seats.values())

    def _seat(self, entry: Entry, generation: int) -> Seat:
        if not self._has_begun:
            self._has_begun = True
            with suppress(OSError):  # without it, those that never begin share the job's fate
                self._folder.note_run(self._task.job_index, self._task.number)
        alone = entry.experiment_id in self._alone
        crowded = self._places > 1 and not alone and bool(self._seats or self._waiting)
        place = next(place for place in range(self._places) if place not in self._seats)
        seat = self._seats[place] = Seat(entry, generation, place, Turn(self.is_past_first_round, crowded, alone))
        return seat

    def vacate(self, seat: Seat) -> None:
        del self._seats[seat.place]
        self.is_past_first_round = True

    def is_suspect(self, seat: Seat, record: ExitRecord) -> bool:
        """Whether it was killed for memory that a neighbour may have used, and has neither a result nor a `cancel`."""
        if not (record.oom_killed and record.ended_by is None and seat.turn.crowded):
            return False
        with suppress(OSError):
            return self._folder.claims(seat.entry.experiment_id).holder(seat.generation + 1) is None
        return False

    def settle(self, seat: Seat, record: ExitRecord) -> None:
        """Acts on a recorded exit. A failure is barred at once, so that its retry need not wait."""
        experiment_id = seat.entry.experiment_id
        with suppress(OSError):
            if record.runs_again:
                self._waiting.appendleft(seat.entry)
                self._alone.add(experiment_id)
                self._folder.note_to_run_alone(experiment_id)
            elif not record.rescheduled and record.ended_by != EndedBy.SCHEDULER:
                self._folder.claims(experiment_id).take(seat.generation + 1, REVOKED)  # a success holds this link

    def has_more(self) -> bool:
        """Whether another run of the task would find an experiment that this one has had no time for."""
        chains = (self._folder.claims(entry.experiment_id).holders() for entry in self._waiting)
        return any(not chain or is_of_slot(chain[-1], self._task.slot) for chain in chains)
