"""Small helpers that seml offers to scripts."""

from __future__ import annotations

import json
import os
import socket
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime, timezone
from functools import reduce, wraps
from operator import getitem
from typing import Any, NoReturn

from seml_like.experiment.attempt import is_first_task
from seml_like.experiment.recorder import new_md5
from seml_like.util.nesting import flatten, unflatten


def collect_exp_stats(run: Any) -> None:
    """Does nothing: the statistics of every run are recorded with its ending."""


def get_from_nested(d: Mapping[str, Any], key: str, sep: str = ".") -> Any:
    return reduce(getitem, key.split(sep), d)


def remove_keys_from_nested(d: Mapping[str, Any], keys: Iterable[str] = ()) -> dict[str, Any]:
    """A copy without these dotted names. As in seml, those that merely start with one go too."""
    starts = tuple(keys)
    return unflatten({name: value for name, value in flatten(d).items() if not name.startswith(starts)})


def make_hash(d: Mapping[str, Any], exclude_keys: Sequence[str] = ()) -> str:
    """seml's hash of a config, exactly, since scripts name files after it."""
    text = json.dumps(remove_keys_from_nested(d, exclude_keys), sort_keys=True)
    digest = new_md5()
    digest.update(text.encode())
    return str(digest.hexdigest())


def chunker(seq: Sequence[Any], size: int) -> Iterator[Sequence[Any]]:
    for start in range(0, len(seq), size):
        yield seq[start : start + size]


def s_if(n: int) -> str:
    """The ending of a plural."""
    return "s" * (n != 1)


def utcnow() -> datetime:
    return datetime.now(timezone.utc)


@contextmanager
def working_directory(path: str | os.PathLike[str]) -> Iterator[None]:
    before = os.getcwd()
    os.chdir(path)
    try:
        yield
    finally:
        os.chdir(before)


def find_free_port() -> tuple[str, int]:
    """This host's address, and a port that is free on it now."""
    with socket.create_server((socket.gethostbyname(socket.gethostname()), 0)) as probe:
        address: tuple[str, int] = probe.getsockname()
        return address


class NumpyEncoder(json.JSONEncoder):
    def default(self, o: Any) -> Any:
        return o.tolist() if type(o).__module__ == "numpy" else super().default(o)


def process_id() -> int:
    return int(os.environ.get("SLURM_PROCID", 0))


def local_id() -> int:
    return int(os.environ.get("SLURM_LOCALID", 0))


def process_count() -> int:
    return int(os.environ.get("SLURM_NTASKS", 1))


def is_local_main_process() -> bool:
    return local_id() == 0


def is_running_in_multi_process() -> bool:
    return process_count() > 1


def only_on_main_process(func: Callable[..., Any] | None = None) -> Any:
    """Makes a function, or with no argument a `with` block, do nothing in any task but the first."""
    if func is None:
        return _FirstTaskBlock()

    @wraps(func)
    def in_first_task(*args: Any, **kwargs: Any) -> Any:
        return func(*args, **kwargs) if is_first_task() else None

    return in_first_task


class _SkipBlock(BaseException):
    pass


class _FirstTaskBlock:
    """A context manager cannot skip its block, but a trace function can raise at the block's first line."""

    def __enter__(self) -> None:
        self._tracer = sys.gettrace()
        if not is_first_task():
            sys._getframe(1).f_trace = self._skip
            sys.settrace(lambda *_: None)

    def _skip(self, *_: object) -> NoReturn:
        raise _SkipBlock

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> bool:
        sys.settrace(self._tracer)
        return kind is _SkipBlock
