"""What Slurm and LSF do alike."""

from abc import abstractmethod
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import ClassVar, Literal

from seml_like.model.errors import SchedulerUnavailableError
from seml_like.model.evidence import Job, Phase, Sighting
from seml_like.model.settings import Options, Settings
from seml_like.schedulers.base import Scheduler, Targets
from seml_like.schedulers.installation import Habits, Installation

Action = Literal["cancel", "hold", "release"]

# Linux allows 128 KiB in one argument.
LONGEST_ARGUMENTS = 60_000


class BatchScheduler(Scheduler):
    """Looks before it acts, because an id alone may name another job: on another cluster, or after ids wrap."""

    habits: ClassVar[Habits]

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._commands = Installation(self.habits, settings)

    def cluster_name(self) -> str:
        """Asks the scheduler only if nothing on this host tells."""
        return self._commands.known_cluster() or self.site().partition("@")[0]

    def log_path(self, log_stem: Path, job_id: str, index: int) -> Path:
        return Path(f"{log_stem}_{job_id}_{index}.out")

    def cancel(self, targets: Targets, only_waiting: bool = False) -> None:
        if only_waiting:
            self._cancel_waiting(targets)
        else:
            self._act("cancel", targets, (Phase.WAITING, Phase.ACTIVE))

    def hold(self, targets: Targets) -> None:
        self._act("hold", targets, (Phase.WAITING,))

    def release(self, targets: Targets) -> None:
        self._act("release", targets, (Phase.WAITING,))

    @abstractmethod
    def _send(self, action: Action, targets: Targets) -> None:
        """Runs the commands, if there are targets. A task that has just ended is no error."""

    def _cancel_waiting(self, targets: Targets) -> None:
        # `scancel --state=PENDING 12_4` cancels every pending task of array 12, and bkill has no safe filter either.
        # A hold keeps a task from starting between the look and the cancel.
        held = self._act("hold", targets, (Phase.WAITING,))
        if not held:
            return
        cancelled = self._act("cancel", held, (Phase.WAITING,))
        started = {job: sorted({*tasks} - {*cancelled.get(job, ())}) for job, tasks in held.items()}
        self._send("release", {job: tasks for job, tasks in started.items() if tasks})

    def _act(self, action: Action, targets: Targets, phases: Collection[Phase]) -> Targets:
        """Returns the tasks that it acted on."""
        reply = self.queue([job for job, tasks in targets.items() if tasks])
        chosen: dict[Job, list[int]] = {}
        for job, tasks in targets.items():
            answers = ((task, reply.find(job, task)) for task in tasks)
            if found := [task for task, seen in answers if isinstance(seen, Sighting) and seen.phase in phases]:
                chosen[job] = found
        self._send(action, chosen)
        if reply.problems:
            raise SchedulerUnavailableError(f"Could not {action} every task. {' '.join(reply.problems)}")
        return chosen

    def _capped(self, limit: int) -> int:
        """The array limit, from the cluster's own and the user's setting."""
        return max(1, min(limit, self._settings.max_array_size or limit))


def option_words(options: Options) -> Iterator[tuple[str, str | None]]:
    """Each option's name and value as text. A flag has no value, and one that is switched off is left out."""
    for name, value in options.items():
        if value is not None and value is not False:
            text = ",".join(map(str, value)) if isinstance(value, list | tuple) else str(value)
            yield name.lstrip("-"), None if value is True else text
