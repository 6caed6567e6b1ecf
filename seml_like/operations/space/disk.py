"""`disk`: the space and the number of files that a collection uses."""

from seml_like.model.disk_space import SpaceKind, SpaceUsed
from seml_like.operations.context import Context
from seml_like.operations.space.places import find_places, measure
from seml_like.store.belongings import document_usage, file_usage, metrics_usage


def disk_usage(context: Context) -> dict[SpaceKind, SpaceUsed]:
    collection, usage = context.collection, dict.fromkeys(SpaceKind, SpaceUsed())
    for place in find_places(context):
        usage[place.kind] += measure(place.path)
    usage[SpaceKind.EXPERIMENTS], usage[SpaceKind.METRICS] = document_usage(collection), metrics_usage(collection)
    usage[SpaceKind.ARTIFACTS], usage[SpaceKind.SOURCES] = file_usage(collection)
    return usage
