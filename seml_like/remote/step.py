"""One command or verb as it travels, and all that we must know about particular ones. Any other just passes through."""

import os
from dataclasses import dataclass, field
from typing import Any

from seml_like.journal.folder import as_file_name

_READ_THE_PROJECT = ("add", "rerun", "reload-sources")
_NOT_REPEATABLE = ("rerun", "reset", "retry")
_DEFAULT_SUFFIXES = {"report": ".html", "export": ".zip"}


@dataclass(frozen=True)
class Step:
    name: str
    arguments: dict[str, Any]  # a command's as docopt gives them, or a verb's by the names of its parameters
    collection: str
    cluster: str | None
    is_verb: bool = False
    verbose: bool = False
    upcoming: list[str] = field(default_factory=list)  # the later commands of the chain

    @property
    def command(self) -> str:
        """The command that does what this step does."""
        return {"wait": "watch"}.get(self.name, self.name.strip("_").replace("_", "-"))

    def key(self, *names: str) -> str | None:
        """The first of these parameters that the step has, in its spelling as an option, an argument or in Python."""
        spellings = (spelling for name in names for spelling in (f"--{name}", f"<{name}>", name.replace("-", "_")))
        return next((spelling for spelling in spellings if spelling in self.arguments), None)

    def get(self, name: str) -> Any:
        return self.arguments.get(self.key(name) or "")

    @property
    def reads_the_project(self) -> bool:
        return self.command in _READ_THE_PROJECT

    @property
    def sweeps_key(self) -> str | None:
        return self.key("file", "sweeps") if self.command == "add" else None

    @property
    def reads_stdin(self) -> bool:
        return not self.is_verb and "-" in self.arguments.get(self.sweeps_key or "", ())

    @property
    def input_key(self) -> str | None:
        """The parameter that names a file on the laptop, which must go up."""
        return self.key("file", "path") if self.command.partition("-")[0] == "import" else None

    @property
    def output_key(self) -> str | None:
        """The parameter that names a file or folder to write, which must come back."""
        if self.command == "download-sources":
            return self.key("folder")
        # A mirror's folder is kept up to date over many calls, so it stays where it is.
        return None if self.command.startswith("mirror") else self.key("output")

    @property
    def output(self) -> str | None:
        """Where that goes. The laptop chooses even the default name, so that the cluster can replace no other file."""
        if given := self.arguments.get(self.output_key or ""):
            return os.fsdecode(given)
        suffix = _DEFAULT_SUFFIXES.get(self.command)
        return as_file_name(self.collection) + suffix if suffix else None

    @property
    def is_repeatable(self) -> bool:
        """Whether a second call, after one whose answer was lost, starts no experiment a second time."""
        adds_again = self.command == "add" and self.get("force") and not self.get("key")
        return self.command not in _NOT_REPEATABLE and not adds_again

    @property
    def is_watch(self) -> bool:
        return self.command == "watch" and not any(map(self.get, ("once", "print-cron", "as-job")))

    @property
    def needs_a_viewer(self) -> bool:
        """Whether it ends with its connection. Any other step runs to its end."""
        return self.is_watch or self.command == "dashboard" or bool(self.get("follow"))

    @property
    def needs_the_database_host(self) -> bool:
        """Whether it must run on the embedded server's host. `db stop --force` is for when that is gone."""
        return not (self.command == "db" and self.get("force"))


@dataclass(frozen=True)
class Request:
    """A step, and how to run it."""

    step: Step
    folder: str  # its working directory
    terminals: tuple[bool, bool, bool]  # whether stdin, stdout and stderr are terminals
    variables: dict[str, str]  # that describe the terminal
    receipt: str | None  # a request with the same one gets the first one's answer


@dataclass(frozen=True)
class Outcome:
    value: Any = None  # a command's exit code, or what a verb has returned
    error: BaseException | None = None
    warnings: list[str] = field(default_factory=list)
    collection: str | None = None  # its name afterwards, if the verb has changed that


@dataclass(frozen=True)
class Listing:
    """The files that the laptop is about to copy."""

    folder: str  # on the cluster
    origin: str  # the project's folder on the laptop
    names: list[str]
