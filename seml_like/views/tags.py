"""What `tag` says."""

from collections.abc import Iterator, Sequence

from seml_like.operations.edit.tags import Tagging
from seml_like.util.text import experiments
from seml_like.views.blocks import Block, message, warning


def tagging_blocks(tagging: Tagging, names: Sequence[str], remove: bool) -> Iterator[Block]:
    tags = ", ".join(f"'{name}'" for name in names)
    if tagging.changed:
        changed = experiments(tagging.changed)
        yield message(f"Removed {tags} from {changed}." if remove else f"Tagged {changed} with {tags}.")
    elif not tagging.matched_any:
        yield message("Nothing to change.")
    elif remove:
        yield message(f"No selected experiment has {tags}.")
    elif not tagging.refused:
        yield message(f"Every selected experiment already has {tags}.")
    if tagging.refused:
        yield warning(f"The field `tags` of {experiments(tagging.refused)} is not a list, and was left as it is.")
