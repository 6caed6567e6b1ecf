"""Where a scheduler's commands are, and the variables that lead them to their cluster.

What was found is remembered, so that the empty environment of cron finds the same cluster. Each host has its own
record, because hosts of different clusters share home folders.
"""

import json
import os
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import field, replace
from functools import cached_property
from pathlib import Path

from seml_like.model.errors import SchedulerError
from seml_like.model.settings import Settings
from seml_like.schedulers.commands import CommandFailure, Finished, Overtime, run_command
from seml_like.util.files import make_private_folder, write_atomically
from seml_like.util.identity import this_host
from seml_like.util.quick import dataclass
from seml_like.util.xdg import data_dir

_FORMAT = 1


@dataclass(frozen=True)
class CommandSet:
    """One scheduler's commands, and how they depend on their environment."""

    submit_command: str
    other_commands: tuple[str, ...]
    locators: tuple[str, ...]  # variables that say where the cluster is
    filters: tuple[str, ...]  # prefixes of variables that change what a command shows or does
    fixed: Mapping[str, str]  # variables that make replies readable
    job_variable: str  # set inside a job
    submit_host_variable: str  # in a job, the host that submitted it


@dataclass(frozen=True)
class _Record:
    folder: str = ""
    variables: Mapping[str, str] = field(default_factory=dict)
    cluster: str | None = None
    # The folder of each command that is not beside the submit command, as where a site wraps only some.
    elsewhere: Mapping[str, str] = field(default_factory=dict)


class Installation:
    def __init__(self, command_set: CommandSet, settings: Settings) -> None:
        self._command_set = command_set
        self._settings = settings

    def find(self, command: str) -> str | None:
        remembered = self._record.elsewhere.get(command, self._record.folder)
        return self._find_unaided(command) or shutil.which(command, path=remembered)

    def require(self, command: str) -> None:
        if not self.find(command):
            raise SchedulerError(self._missing(command))

    def folder(self) -> Path | None:
        path = self.find(self._command_set.submit_command)
        return Path(path).parent if path else None

    def locators(self) -> Mapping[str, str]:
        present = {name: os.environ[name] for name in self._command_set.locators if name in os.environ}
        # At a terminal, an unset variable is a choice: the user has gone back to the default cluster.
        chosen = os.environ.get("TERM", "dumb") != "dumb" and self._find_unaided(self._command_set.submit_command)
        return present if present or chosen else self._record.variables

    def run(
        self,
        command: str,
        arguments: Sequence[str],
        environment: Mapping[str, str] | None = None,
        overtime: Overtime | None = None,
    ) -> Finished:
        """Runs one of the commands. `environment` replaces this process's own, less its filters."""
        path = self.find(command)
        if not path:
            return Finished([command, *arguments], stderr=self._missing(command), failure=CommandFailure.NOT_STARTED)
        base = self._query_environment() if environment is None else environment
        kept = {name: value for name, value in base.items() if name not in self._command_set.locators}
        timeout = self._settings.scheduler_timeout
        finished = run_command([path, *arguments], {**kept, **self.locators()}, timeout, overtime)
        if finished.code == 0:
            self.remember()
        return replace(finished, notices=self._settings.scheduler_notices)

    def remember(self) -> None:
        """Notes where this process finds the commands. Runs none of them."""
        if self.folder():
            self._save(self._current())

    def known_cluster(self) -> str | None:
        """The name that these same commands and variables gave before."""
        return self._current().cluster

    def remember_cluster(self, name: str) -> None:
        self._save(replace(self._current(), cluster=name))

    def _find_unaided(self, command: str) -> str | None:
        preferred = os.path.expanduser(self._settings.scheduler_path or "")
        # With no PATH at all, `which` would guess the system's folders, and prefer them to the remembered one.
        path = shutil.which(command, path=preferred) or shutil.which(command, path=os.environ.get("PATH", ""))
        if not path and not self._record.folder:
            path = shutil.which(command, path=os.defpath) if "PATH" not in os.environ else None
        return os.path.abspath(path) if path else None

    def _missing(self, command: str) -> str:
        return (
            f"'{command}' was not found. Put its folder on PATH or in the setting SCHEDULER_PATH, "
            "or use `start --local` to run without a scheduler."
        )

    def _query_environment(self) -> dict[str, str]:
        kept = {name: value for name, value in os.environ.items() if not name.startswith(self._command_set.filters)}
        return {"PATH": os.defpath, **kept, **self._command_set.fixed}

    def _current(self) -> _Record:
        folder = str(self.folder() or "")
        folders = {
            name: os.path.dirname(path) for name in self._command_set.other_commands if (path := self.find(name))
        }
        elsewhere = {name: other for name, other in folders.items() if other != folder}
        current = _Record(folder, self.locators(), elsewhere=elsewhere)
        return self._record if replace(self._record, cluster=None) == current else current

    def _path(self) -> Path:
        return data_dir() / "schedulers" / f"{this_host()}.{self._command_set.submit_command}.json"

    @cached_property
    def _record(self) -> _Record:
        try:
            stored = json.loads(self._path().read_bytes())
            if stored["format"] == _FORMAT:
                variables = {name: str(value) for name, value in stored["variables"].items()}
                elsewhere = {name: str(folder) for name, folder in stored.get("elsewhere", {}).items()}
                cluster = stored["cluster"] and str(stored["cluster"])
                return _Record(str(stored["folder"]), variables, cluster, elsewhere)
        except (OSError, RuntimeError, ValueError, LookupError, TypeError, AttributeError):
            pass  # The next command that works writes it afresh.
        return _Record()

    def _save(self, record: _Record) -> None:
        # Jobs would leave a file for every compute node.
        if record == self._record or not record.folder or self._command_set.job_variable in os.environ:
            return
        self._record = record
        with suppress(OSError, RuntimeError):
            path = self._path()
            make_private_folder(path.parent)
            stored = {
                "format": _FORMAT,
                "folder": record.folder,
                "variables": dict(record.variables),
                "cluster": record.cluster,
                "elsewhere": dict(record.elsewhere),
            }
            write_atomically(path, json.dumps(stored).encode())
