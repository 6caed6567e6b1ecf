"""The verb `mirror`."""

import math
import os
from dataclasses import dataclass

from typing_extensions import Unpack

from seml_like.api.answers import Answer, unless_incomplete
from seml_like.api.base import Verbs, look_warnings
from seml_like.api.filters import Filters, select
from seml_like.util.text import experiments
from seml_like.views.blocks import message, warning


@dataclass(frozen=True, kw_only=True, repr=False)
class Mirrored(Answer):
    ids: list[int]  # the experiments of which something was sent


class MirrorVerbs(Verbs):
    def mirror(
        self,
        tool: str,
        /,
        *,
        output: str | os.PathLike[str] | None = None,
        progress: bool = False,
        **filters: Unpack[Filters],
    ) -> Mirrored:
        """Sends what is new to "tensorboard" in the folder `output`, to "mlflow" or to "wandb" (docs/mirrors.md).

        Raises `IncompleteError` if something could not be sent. The next call catches up.
        """
        from seml_like.operations.mirror.copying import MirrorRequest
        from seml_like.operations.mirror.destination import choose_mirror
        from seml_like.operations.mirror.worker import MirrorProcess

        selection = select(filters)
        mirror = choose_mirror(self._settings, str(tool), None if output is None else os.fspath(output))
        with self._audience.progress_bar(progress) as move_bar, self._open() as context:
            lines = look_warnings(context)
            worker = MirrorProcess(self._settings, self.name, MirrorRequest(mirror, selection))
            try:
                copied = worker.wait(math.inf, move_bar)
            finally:
                worker.stop()
        assert copied is not None
        ids, where = sorted(copied.ids), f"{mirror.title} ({copied.location})"
        if ids or not copied.problem:
            lines.append(message(f"Mirrored {experiments(ids)} to {where}." if ids else f"Nothing is new for {where}."))
        if copied.problem:
            lacks = f"lacks news of {experiments(copied.left)}" if copied.left else "is behind"
            lines.append(warning(f"The mirror to {mirror.title} {lacks}: {copied.problem}. Mirror again to catch up."))
        summary = {"collection": self.name, "tool": tool, "ids": ids, "left": copied.left, "problem": copied.problem}
        answer = Mirrored(ids=ids, _blocks=lines, _json=summary)
        return unless_incomplete(answer, copied.problem)
