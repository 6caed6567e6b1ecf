"""The collections of the database, and a summary of each."""

from dataclasses import dataclass

from seml_like.model.problems import Problem
from seml_like.model.selection import EVERYTHING
from seml_like.model.settings import Settings
from seml_like.operations.context import Context
from seml_like.operations.reconcile.look import look
from seml_like.store.collections import collection_names
from seml_like.store.connection.connect import connect
from seml_like.store.counts import all_descriptions, count_by_state
from seml_like.store.ingest.journals import catch_up


@dataclass(frozen=True)
class Summary:
    collection: str
    counts: dict[str, int]
    descriptions: list[object]
    warnings: list[Problem]


def every_collection(settings: Settings) -> list[Context]:
    """A context for each collection, in the order of their names."""
    database = connect(settings)
    return [Context.of(database[name], settings) for name in collection_names(database)]


def summarize(context: Context, ask_scheduler: bool) -> Summary:
    collection = context.collection
    warnings = look(context).warnings if ask_scheduler else catch_up(collection)
    return Summary(collection.name, count_by_state(collection, EVERYTHING), all_descriptions(collection), warnings)
