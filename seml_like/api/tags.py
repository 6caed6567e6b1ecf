"""The verb `tag`."""

from collections.abc import Iterable

from typing_extensions import Unpack

from seml_like.api.answers import Changed
from seml_like.api.base import Verbs
from seml_like.api.filters import Filters, select
from seml_like.model.errors import UsageError
from seml_like.model.tags import checked_tags


class TagVerbs(Verbs):
    def tag(self, name: str | Iterable[str], /, *, remove: bool = False, **filters: Unpack[Filters]) -> Changed:
        """Puts one tag or several on experiments in any state, or with `remove` takes them off."""
        from seml_like.operations.edit.tags import change_tags
        from seml_like.views.tags import tagging_blocks

        names, selection = checked_tags(name), select(filters)
        if not names:
            raise UsageError("No tag was given; name one, such as 'baseline'.")
        with self._open() as context:
            tagging = change_tags(context, selection, names, remove=remove)
        return Changed(
            ids=tagging.changed,
            _blocks=list(tagging_blocks(tagging, names, remove)),
            _json={"collection": self.name, "tags": names, "removed" if remove else "tagged": tagging.changed},
        )
