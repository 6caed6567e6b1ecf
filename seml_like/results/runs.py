"""Experiments as rows of parameters and numbers, and what can be said about the columns."""

import json
import math
import re
import shlex
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any

from seml_like.model.documents import Config, Document
from seml_like.model.errors import UsageError, did_you_mean
from seml_like.model.parent import Parent
from seml_like.model.provenance import ORIGIN_FIELDS, origin_of
from seml_like.model.selection import Selection
from seml_like.model.states import State, read_state
from seml_like.model.tags import read_tags
from seml_like.results.loading import dotted, load_well_shaped
from seml_like.results.metrics import read_series
from seml_like.store.connection.connect import MongoCollection
from seml_like.store.followers import lineages_of_parents, parent_name
from seml_like.store.reading import LAST_VALUE, UNTIMED
from seml_like.values.encode import encode, printable_repr

SEED = "config.seed"
PROGRAM = "program"  # counts as a parameter, so that the runs of two commands are never averaged
PARENT = "parent."  # before the names of the parameters of a follower's parent

_BARE_FIELDS = ("batch_id", "status", "seml.command", "seml.function", "seml.after.collection", *ORIGIN_FIELDS)
_FIELDS = (*_BARE_FIELDS, "tags", "config", "config_unresolved", "result", "parent.config", "parent.config_unresolved")
_CURVE_VALUE = re.compile(r"(?:metrics\.)?(.+):(min|max|last)", re.DOTALL)
_ABSENT = object()
_OTHER_SOURCES = ("info.", "stats.")
# Sacred and seml put these in a config; they are not parameters.
_BOOKKEEPING = ("config.__doc__", "config.db_collection", "config.overwrite")
_LOWER_IS_BETTER = re.compile(
    r"(?<![a-z])(loss(es)?|err(or)?s?|r?mse|mae|nll|perplexity|ppl|[wc]er|fid|regret|cost|time|seconds)(?![a-z])"
)
_HIGHER_IS_BETTER = re.compile(r"(?<![a-z])(acc(uracy)?|f1|au(ro)?c|score|reward|return|bleu|m?iou|map)(?![a-z])")
_HELD_OUT = re.compile(r"(?<![a-z])(val(id(ation)?)?|dev|eval)(?![a-z])")


@dataclass(slots=True)
class Run:
    id: int
    batch: int | None
    state: str
    code: str | None
    parameters: Config  # by names such as `config.optimizer.lr`
    written: Config  # the parameters as the sweep file gave them
    numbers: dict[str, float]  # by names such as `result.accuracy` and `metrics.loss`
    after_signal: bool = False  # it returned after the scheduler's signal, so it may have stopped early
    resumed_other_code: bool = False  # it went on from a checkpoint that other code wrote
    tags: list[str] = field(default_factory=list)
    outdated_parent: bool = False  # its parent has been reset or rerun since
    parent_batch: int | None = None


def load_runs(
    collection: MongoCollection, selection: Selection, metric: str | Sequence[str] | None = None, logged: bool = False
) -> list[Run]:
    """Reads the last values of logged metrics if `logged` is set, or if the results do not hold every metric."""
    metrics = as_names(metric or ())
    extra = [name for name in metrics if name.startswith(_OTHER_SOURCES)]
    runs = _read_runs(collection, selection, [*_FIELDS, *extra])
    by_id, returned = {run.id: run for run in runs}, number_names(runs)
    if logged or not returned or not all(_find(name, returned) for name in metrics):
        for series in read_series(collection, Selection.of_ids(by_id), arrays=LAST_VALUE):
            by_id[series.id].numbers.update(_numbers({f"metrics.{series.name}": series.values[-1]}))
    if wanted := {(match[1], match[2]) for name in metrics if (match := _CURVE_VALUE.fullmatch(name))}:
        for series in read_series(collection, Selection.of_ids(by_id), [name for name, _ in wanted], UNTIMED):
            for kind in (kind for name, kind in wanted if name == series.name):
                by_id[series.id].numbers.setdefault(f"metrics.{series.name}:{kind}", _curve_value(series.values, kind))
    return runs


def load_bare_runs(collection: MongoCollection, selection: Selection) -> list[Run]:
    """The runs with their program and their flags, but no config and no numbers."""
    return _read_runs(collection, selection, _BARE_FIELDS)


def _read_runs(collection: MongoCollection, selection: Selection, fields: Sequence[str]) -> list[Run]:
    documents = load_well_shaped(collection, selection, fields)
    parents = {each["_id"]: parent for each in documents if (parent := Parent.read(each.get("parent")))}
    names = {each["_id"]: parent_name(each) for each in documents if each["_id"] in parents}
    lineages = lineages_of_parents(collection, names.values())
    runs = list(map(_run, documents))
    for run in runs:
        if parent := parents.get(run.id):
            run.parent_batch = parent.batch_id
            # A parent that was deleted, or left out of an archive, has no newer result.
            is_replaced = lineages.get(names[run.id], parent.lineage) != parent.lineage
            run.outdated_parent = is_replaced and parent.lineage is not None and run.state != State.STAGED
    return runs


def as_names(given: str | Sequence[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


def _curve_value(values: Sequence[Any], kind: str) -> float:
    """The "min", "max" or "last" of a curve. A run that diverged keeps the best value that it had before."""
    numbers = map(as_number, values[-1:] if kind == "last" else values)
    real = (number for number in numbers if number is not None and not math.isnan(number))
    return min(real, default=math.nan) if kind == "min" else max(real, default=math.nan)


def parameters_of(config: Any) -> Config:
    parameters = dotted(config or {}, "config")
    for name in _BOOKKEEPING:
        parameters.pop(name, None)
    return parameters


def _run(document: Document) -> Run:
    numbers = {}
    for source in ("result", "info", "stats"):
        numbers.update(_numbers(dotted(document.get(source), source)))
    parent, program = document.get("parent") or {}, _program_of(document.get("seml") or {})
    origin = origin_of(document)
    return Run(
        id=document["_id"],
        batch=document.get("batch_id"),
        state=str(read_state(document.get("status")) or document.get("status")),
        code=origin.code,
        parameters=program | parameters_of(document.get("config")) | _of_parent(parent.get("config")),
        written=program
        | parameters_of(document.get("config_unresolved"))
        | _of_parent(parent.get("config_unresolved") or parent.get("config")),
        numbers=numbers,
        after_signal=origin.after_signal,
        resumed_other_code=origin.resumed_other_code,
        tags=read_tags(document),
    )


def _program_of(seml: Document) -> Config:
    command = seml.get("command")  # as text, it is seml's line for a Sacred script
    text = shlex.join(map(str, command)) if isinstance(command, list) else seml.get("function")
    return {PROGRAM: text} if text else {}


def _of_parent(config: Any) -> Config:
    return {PARENT + name: value for name, value in parameters_of(config).items()}


def _numbers(leaves: Config) -> dict[str, float]:
    return {name: number for name, value in leaves.items() if (number := as_number(value)) is not None}


def as_number(value: Any) -> float | None:
    if type(value) is float:
        return value
    if isinstance(value, Integral):
        return None if isinstance(value, bool) or int(value).bit_length() >= 1024 else int(value)
    return float(value) if isinstance(value, Real) else None


def comparable(value: Any) -> Hashable:
    """A key that is equal exactly when two parameter values mean the same: True is not 1, and NaN is NaN."""
    if isinstance(value, str | int | float) and not isinstance(value, bool) and value == value:
        return value
    return (json.dumps(encode(value), sort_keys=True),)


def key_of(parameters: Config, names: Iterable[str]) -> tuple[Hashable, ...]:
    return tuple(comparable(parameters[name]) if name in parameters else None for name in names)


def parameter_names(runs: Sequence[Run]) -> list[str]:
    return list({name: None for run in runs for name in run.parameters})


def varying_parameters(runs: Sequence[Run]) -> list[str]:
    def varies(name: str) -> bool:
        first = runs[0].parameters.get(name, _ABSENT)
        # One and the same object needs no closer look, and most values of a long table are.
        others = (value for run in runs if (value := run.parameters.get(name, _ABSENT)) is not first)
        return any(_ABSENT is first or _ABSENT is value or comparable(value) != comparable(first) for value in others)

    return sorted(filter(varies, parameter_names(runs)), key=lambda name: (name.endswith(SEED), name))


def find_parameter(name: str, runs: Sequence[Run]) -> str:
    names = parameter_names(runs)
    for candidate in _spellings(name):
        if candidate in names:
            return candidate
    raise _unknown("parameter", name.removeprefix("config."), list(short_names(names).values()))


def _spellings(name: str) -> list[str]:
    """The full names that a parameter's name can stand for: the run's own, and then its parent's."""
    return [name, f"config.{name}", f"{PARENT}config.{name.removeprefix(PARENT)}"]


def find_repetition(name: str, runs: Sequence[Run]) -> str:
    """The parameter to average over. Runs repeat over seeds even if their configs name none."""
    return SEED if name in ("seed", SEED) else find_parameter(name, runs)


def find_repetitions(texts: Sequence[str], runs: Sequence[Run]) -> list[str]:
    """The parameters to average over, from texts such as `seed,fold`. A short name means the parent's too."""
    known, found = parameter_names(runs), []
    for text in texts:
        is_one_name = any(spelling in known for spelling in _spellings(text))
        for name in [text] if is_one_name else map(str.strip, text.split(",")):
            found.append(find_repetition(name, runs))
            found += [spelling for spelling in _spellings(name)[2:] if spelling in known]
    return list(dict.fromkeys(found))


def number_names(runs: Sequence[Run]) -> list[str]:
    """The most widely reported first."""
    return [name for name, _ in Counter(name for run in runs for name in run.numbers).most_common()]


def find_metric(name: str, runs: Sequence[Run]) -> str:
    names = number_names(runs)
    if found := _find(name, names):
        return found
    curve, colon, _ = name.rpartition(":")
    if colon and _find(curve, names):
        raise UsageError(f"There is no '{name}'. Only a logged metric takes a suffix, which is :min, :max or :last.")
    raise _unknown("number", name, list(short_names(names).values()))


def has_metric(name: str, runs: Sequence[Run]) -> bool:
    return _find(name, number_names(runs)) is not None


def _find(name: str, names: Sequence[str]) -> str | None:
    return next((candidate for candidate in (f"result.{name}", name, f"metrics.{name}") if candidate in names), None)


def _unknown(kind: str, name: str, known: list[str]) -> UsageError:
    choices = f"Use one of {', '.join(known[:20])}{', ...' * (len(known) > 20)}." if known else "They have none."
    return UsageError(f"These experiments have no {kind} called '{name}'.{did_you_mean(name, known)} {choices}")


def default_metric(runs: Sequence[Run]) -> str | None:
    """Prefers a result to a logged value, then a name that sounds like a score, then validation to test data."""

    def merit(name: str) -> tuple[bool, ...]:
        patterns = (_HIGHER_IS_BETTER, _LOWER_IS_BETTER)
        is_higher, is_lower = (bool(pattern.search(name.lower())) for pattern in patterns)
        is_score = (is_higher or is_lower) and not name.endswith(("time", "seconds"))
        return name.startswith("result"), is_score, bool(_HELD_OUT.search(name)), "train" not in name, is_higher

    return max(number_names(runs), key=merit, default=None)


def lower_is_better(metric: str) -> bool:
    return bool(_LOWER_IS_BETTER.search(metric.lower())) and not _HIGHER_IS_BETTER.search(metric.lower())


def higher_is_better(metric: str) -> bool:
    return bool(_HIGHER_IS_BETTER.search(metric.lower())) and not _LOWER_IS_BETTER.search(metric.lower())


def is_parameter(column: str) -> bool:
    return column == PROGRAM or column.startswith(("config.", PARENT))


def short_names(names: Sequence[str]) -> dict[str, str]:
    """Names without their first part, wherever that leaves them distinct."""
    short = {name: re.sub(r"^(?:result\.|metrics\.|(parent\.)?config\.)", r"\1", name) for name in names}
    uses = Counter([*short.values(), "id", "mean", "std", "count"])
    return {name: name if uses[brief] > 1 else brief for name, brief in short.items()}


def rank_key(value: float | None, minimize: bool) -> tuple[bool, float]:
    """Sorts the best first, and missing values and NaN last."""
    return (True, 0) if value is None or math.isnan(value) else (False, value if minimize else -value)


def as_text(value: Any) -> str:
    try:
        return str(value)
    except ValueError:  # Python refuses to print an integer of thousands of digits
        return printable_repr(value)


def display(value: Any, width: int = 60) -> str:
    """One short line."""
    if isinstance(value, float):
        # Six digits, unless that would turn a parameter such as 0.9999999 into a round number.
        text = f"{value:.6g}" if value.is_integer() or not float(f"{value:.6g}").is_integer() else str(value)
    else:
        text = " ".join(as_text(value).split()) or repr(value)
    return text if len(text) <= width else text[: width - 3] + "..."


def read_metric(collection: MongoCollection, ids: set[int], metric: str) -> dict[int, float]:
    """The number of that name in each result, or else the last value that was logged."""
    values: dict[int, float] = {}
    is_plain_key = not ("." in metric or metric.startswith("$") or metric == "result")
    field = f"result.{metric}" if is_plain_key else "result"
    for document in load_well_shaped(collection, Selection.of_ids(ids), [field]):
        leaves = dotted(document.get("result"), "result")
        if (number := as_number(leaves.get(f"result.{metric}", leaves.get(metric)))) is not None:
            values[document["_id"]] = number
    if rest := ids - values.keys():
        names = [metric, metric.removeprefix("metrics.")]
        for series in read_series(collection, Selection.of_ids(rest), names, LAST_VALUE):
            if (number := as_number(series.values[-1])) is not None:
                values[series.id] = number
    return values
