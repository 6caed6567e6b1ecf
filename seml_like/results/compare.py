"""How two experiments differ in config, code and result."""

import difflib
import json
import logging
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from seml_like.model.documents import Config
from seml_like.model.errors import DatabaseError
from seml_like.model.states import State
from seml_like.results.record import ExperimentRecord, load_record
from seml_like.results.runs import parameters_of
from seml_like.store.connection.connect import Database, MongoCollection
from seml_like.store.files import FileId, read_file
from seml_like.values.encode import encode


@dataclass(frozen=True)
class Comparison:
    ids: tuple[int, int]
    states: tuple[str, str]
    commits: tuple[str | None, str | None]
    # For each name that differs, the value by id. An experiment that lacks the name is left out.
    config: dict[str, dict[int, Any]]
    result: dict[str, dict[int, Any]]
    code: dict[str, str] | None  # a unified diff for each file that differs; None without the sources of both
    packages: dict[str, dict[int, Any]] | None  # versions, as `config` has values; None unless both have a list
    resumed_other_code: list[int]  # those that went on from a checkpoint that other code wrote


def compare(collection: MongoCollection, first_id: int, second_id: int) -> Comparison:
    ids = first_id, second_id
    first, second = (load_record(collection, number, with_result=True, with_sources=True) for number in ids)
    packages = [_packages(collection.database, record.packages) for record in (first, second)]
    return Comparison(
        ids=ids,
        states=(first.status or "in no state", second.status or "in no state"),
        commits=(_commit(first), _commit(second)),
        config=_differences(ids, _parameters(first), _parameters(second)),
        result=_differences(ids, first.result, second.result),
        code=_code_differences(collection.database, ids, first.sources, second.sources),
        packages=None if packages[0] is None or packages[1] is None else _differences(ids, packages[0], packages[1]),
        resumed_other_code=[record.id for record in (first, second) if record.resumed_other_code],
    )


def _parameters(record: ExperimentRecord) -> Config:
    """Its own, and those of the experiment that it follows."""
    inherited = parameters_of(record.parent_config)
    return parameters_of(record.config) | {f"config.parent.{name}": value for name, value in inherited.items()}


def _packages(database: Database, stored: Any) -> dict[str, str] | None:
    if not FileId.is_valid(stored):
        return None
    try:
        lines = read_file(database, FileId(stored), "the list of packages").decode(errors="replace").splitlines()
    except DatabaseError:
        return None
    return {name: version for name, _, version in (line.partition(" ") for line in lines)}


def _differences(ids: tuple[int, int], *sides: Mapping[str, Any]) -> dict[str, dict[int, Any]]:
    differences = {}
    for name in {**sides[0], **sides[1]}:
        values = {number: side[name] for number, side in zip(ids, sides, strict=True) if name in side}
        # Compared as stored, since `==` fails for arrays and NaN.
        if len({json.dumps(encode(side[name]), sort_keys=True) if name in side else None for side in sides}) > 1:
            differences[name] = values
    return differences


def _commit(record: ExperimentRecord) -> str | None:
    """The commit that it ran last, or will run if it is STAGED."""
    return record.attempts[-1].commit if record.attempts and record.state is not State.STAGED else record.commit


def _code_differences(database: Database, ids: tuple[int, int], *sides: Mapping[str, FileId]) -> dict[str, str] | None:
    if not all(sides):
        return None
    differences = {}
    for path in sorted({**sides[0], **sides[1]}):
        if sides[0].get(path) == sides[1].get(path):
            continue
        try:
            old, new = (read_file(database, side[path], path) if path in side else None for side in sides)
        except DatabaseError as error:
            logging.getLogger(__name__).warning("The code of experiments %s and %s is not compared. %s", *ids, error)
            return None
        if old != new:
            differences[path] = _unified(old, new, f"{ids[0]}/{path}", f"{ids[1]}/{path}")
    return differences


def _unified(old: bytes | None, new: bytes | None, old_name: str, new_name: str) -> str:
    if b"\0" in (old or b"") + (new or b""):
        return f"Binary files {old_name} and {new_name} differ\n"
    names = ("/dev/null" if old is None else old_name), ("/dev/null" if new is None else new_name)
    before, after = ([line.decode(errors="replace") for line in (data or b"").splitlines(True)] for data in (old, new))
    lines = list(difflib.unified_diff(before, after, *names)) or [f"--- {names[0]}\n", f"+++ {names[1]}\n"]
    return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)
