"""What every operation works with. Tests put their own scheduler, clock and user in here."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from seml_like.model.settings import Settings
from seml_like.schedulers.registry import Backends
from seml_like.store.connection.connect import MongoCollection
from seml_like.store.experiments import server_time
from seml_like.util.identity import user_name

# Gets what is being done, how much of it is done, and how much there is.
ReportProgress = Callable[[str, int, int], None]


def no_progress(what: str, done: int, total: int) -> None:
    pass


@dataclass(frozen=True)
class Context:
    collection: MongoCollection  # only `store` calls its methods
    settings: Settings
    backends: Backends
    now: Callable[[], float]  # seconds since the epoch
    user: str
    progress: ReportProgress = no_progress

    @classmethod
    def of(cls, collection: MongoCollection, settings: Settings, progress: ReportProgress = no_progress) -> "Context":
        """The real schedulers, the database's clock and the user of this process."""
        return cls(collection, settings, Backends(settings), partial(server_time, collection), user_name(), progress)

    def on(self, name: str) -> "Context":
        """The same, for another collection of the database."""
        return replace(self, collection=self.collection.database[name])
