"""Where each key of a sweep file stands, so that every refusal and notice can name its line."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from seml_like.model.errors import ConfigError, did_you_mean
from seml_like.util.nesting import prefixes

NO_LINE = 0  # where the sweep is a Python mapping


@dataclass
class Source:
    """A key is the dotted path from the top of the file, such as `small.grid.lr.min` or `slurm.0.sbatch_options`."""

    name: str
    lines: dict[str, int] = field(default_factory=dict)
    is_file: bool = True
    is_piped: bool = False  # it has lines, as a file does, but no folder
    _notices: dict[str, str] = field(default_factory=dict)

    def record(self, key: str, line: int) -> None:
        self.lines[key] = line
        for prefix in prefixes(key):
            if prefix in self.lines:
                break
            self.lines[prefix] = line

    def line(self, key: str) -> int | None:
        """The line of the key, else of the nearest key around it. None if the sweep came from no file."""
        return next((self.lines[known] for known in (key, *prefixes(key), "") if known in self.lines), None)

    def where(self, at: str | int) -> str:
        """`file:line`, for a key or a line number. A mapping has no lines, so there the key is named."""
        if not self.is_file:
            return f"{self.name}, at {at}" if at else self.name
        line = at if isinstance(at, int) else self.line(at)
        return self.name if line is None else f"{self.name}:{line}"

    @property
    def origin(self) -> str:
        """What its relative paths start from, in words."""
        return "this file" if self.is_file and not self.is_piped else "the working directory"

    def error(self, at: str | int, text: str) -> ConfigError:
        return ConfigError(f"{self.where(at)}: {text}")

    def notice(self, at: str | int, text: str) -> None:
        """The same words are said once, at the first place they apply to."""
        if text not in self._notices:
            self._notices[text] = f"{self.where(at)}: {text}"

    @property
    def notices(self) -> list[str]:
        return list(self._notices.values())

    def refuse_unknown(self, parent: str, keys: Iterable[object], known: Collection[str], owner: str) -> None:
        for key in keys:
            if key not in known:
                raise self.error(
                    f"{parent}.{key}",
                    f"{owner} has no key {key!r}.{did_you_mean(str(key), known)} Use {', '.join(known)}.",
                )


def join(key: str, name: str) -> str:
    return f"{key}.{name}" if key else name


def shown(value: object) -> str:
    """A value for a message: short, and on one line."""
    text = "empty" if value is None else repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."
