"""Small helpers that seml offers to scripts."""

import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from functools import reduce
from operator import getitem
from typing import Any

from seml_like.model.nesting import flatten, unflatten


def collect_exp_stats(run: Any) -> None:
    """Does nothing: the statistics of every run are recorded with its ending."""


def get_from_nested(d: Mapping[str, Any], key: str, sep: str = ".") -> Any:
    return reduce(getitem, key.split(sep), d)


def make_hash(d: Mapping[str, Any], exclude_keys: Sequence[str] = ()) -> str:
    """Scripts name files after it, so it is seml's hash exactly, which leaves keys out by prefix."""
    kept = unflatten({key: value for key, value in flatten(d).items() if not key.startswith(tuple(exclude_keys))})
    return hashlib.md5(json.dumps(kept, sort_keys=True).encode(), usedforsecurity=False).hexdigest()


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
