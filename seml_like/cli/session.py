"""What the commands of one command line share. Each part is set up when first used."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

from seml_like.api.answers import Answer, IncompleteError
from seml_like.api.base import Verbs
from seml_like.cli.parsing.arguments import Arguments
from seml_like.cli.registry import load_command
from seml_like.cli.terminal import Terminal
from seml_like.model.settings import Settings
from seml_like.schedulers.registry import remember_commands
from seml_like.settings.load import load_settings

if TYPE_CHECKING:
    from seml_like.api.collection import Collection

V = TypeVar("V", bound=Verbs)


@dataclass
class Session:
    collection_name: str = ""  # empty for the commands that are about no one collection
    cluster: str | None = None
    verbose: bool = False
    upcoming: list[str] = field(default_factory=list)  # the commands after the current one
    is_remote: bool = False  # it runs for a laptop's `--remote`

    @cached_property
    def settings(self) -> Settings:
        settings = load_settings(self.cluster)
        remember_commands(settings)
        return settings

    def run(self, command: str, args: Arguments) -> int:
        """Runs a command, and returns its exit code. One whose module has no `run` is the verb of its name."""
        if run := getattr(load_command(command), "run", None):
            return run(args, self) or 0
        return self.call(args, lambda runs: args.given_to(getattr(runs, command.replace("-", "_")))())

    def runs(self, args: Arguments) -> "Collection":
        """The collection that the command line names, with the terminal as its audience."""
        from seml_like.api.collection import Collection

        return self.verbs(Collection, args)

    def verbs(self, group: type[V], args: Arguments) -> V:
        """One group of the collection's verbs, for a command that must start too fast to load them all."""
        runs = group(self.collection_name, cluster=self.cluster)
        runs._audience, runs._settings = Terminal.of(args), self.settings
        return runs

    def call(self, args: Arguments, verb: Callable[["Collection"], Answer]) -> int:
        """Calls a verb of the collection, prints its answer, and returns the exit code."""
        return Terminal.of(args).present(lambda: verb(self.runs(args)))

    def launch(self, args: Arguments, verb: Callable[[], Answer], is_left_to_watch: Callable[[Answer], bool]) -> int:
        """As `call`, for a verb that submits. What a `watch` later on the line will see to is no failure."""

        def submit() -> Answer:
            try:
                return verb()
            except IncompleteError as error:
                if "watch" in self.upcoming and is_left_to_watch(error.result):
                    return error.result
                raise

        return Terminal.of(args).present(submit)
