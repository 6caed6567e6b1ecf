"""A `dataclass` that is quick to define, for the modules that every command or every job imports.

The standard one compiles up to six methods for each class, which made a quarter of the time of `status`. Here the
classes share their methods, and `__init__` is compiled when it is first used. They are real dataclasses to `fields`,
`replace` and mypy, but only mypy enforces `frozen`. So the public types keep the standard one.
"""

import dataclasses
from operator import attrgetter
from typing import TYPE_CHECKING, Any


class _InitOnFirstUse:
    def __init__(self, kind: type) -> None:
        self._kind = kind

    def __get__(self, instance: object, owner: type) -> Any:
        heir = type(self._kind.__name__, (self._kind,), {"__doc__": self._kind.__doc__})
        init = vars(dataclasses.dataclass(repr=False, eq=False)(heir))["__init__"]
        setattr(self._kind, "__init__", init)  # noqa: B010
        return init.__get__(instance, owner)


def _add_shared_methods(kind: type, frozen: bool) -> None:
    fields = dataclasses.fields(kind)
    # `status` hashes a job for each task that it looks up, so this must not be a loop in Python.
    values = attrgetter("__class__", *(field.name for field in fields if field.compare))
    shown = [field.name for field in fields if field.repr]

    def equals(self: object, other: object) -> Any:
        return values(self) == values(other) if type(self) is type(other) else NotImplemented

    def as_text(self: object) -> str:
        return f"{type(self).__qualname__}({', '.join(f'{name}={getattr(self, name)!r}' for name in shown)})"

    hashed = (lambda self: hash(values(self))) if frozen else None
    methods = {"__init__": _InitOnFirstUse(kind), "__eq__": equals, "__hash__": hashed, "__repr__": as_text}
    for name in methods.keys() - vars(kind).keys():
        setattr(kind, name, methods[name])


if TYPE_CHECKING:
    from dataclasses import dataclass as dataclass
else:

    def dataclass(kind=None, /, *, frozen=False, slots=False):
        def define(kind):
            kind.__doc__ = kind.__doc__ or kind.__name__  # or one is made from the signature
            kind = dataclasses.dataclass(kind, init=False, repr=False, eq=False, slots=slots)
            _add_shared_methods(kind, frozen)
            return kind

        return define if kind is None else define(kind)
