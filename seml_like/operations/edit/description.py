"""Sets, deletes and lists the descriptions of experiments."""

from dataclasses import dataclass

from seml_like.model.documents import Json
from seml_like.model.edits import describe
from seml_like.model.errors import ConfigError
from seml_like.model.selection import Selection
from seml_like.operations.context import Context
from seml_like.store.counts import ids_by_state
from seml_like.store.edits import apply_edits, read_descriptions, read_referable
from seml_like.sweep.interpolation import interpolate, mentions_references
from seml_like.util.nesting import map_scalars


@dataclass(frozen=True, slots=True)
class Edit:
    """A change of one experiment's description. None stands for having none."""

    id: int
    old: str | None
    new: str | None


@dataclass(frozen=True)
class Described:
    """The experiments that share a description."""

    text: str
    ids: list[int]
    states: list[str]


def plan_edits(context: Context, selection: Selection, text: str | None, *, resolve: bool) -> list[Edit]:
    """The edits that give the selected experiments this description. `resolve` fills in its `${...}` for each."""
    filled = {}
    if text and resolve and mentions_references(text):
        for experiment_id, record in read_referable(context.collection, selection):
            try:
                filled[experiment_id] = _filled_in(text, record)
            except ConfigError as error:
                raise ConfigError(f"Experiment {experiment_id}: {error}") from error
    present = read_descriptions(context.collection, selection)
    edits = (Edit(experiment_id, old, filled.get(experiment_id, text)) for experiment_id, old in present.items())
    return [edit for edit in edits if edit.new != edit.old]


def _filled_in(text: str, record: Json) -> str:
    # The config was filled in by `add`; a `${` that is still in it is the user's text.
    config, seml = map_scalars(_escaped, record["config"]), record["seml"] | {"description": text}
    return str(interpolate(record | {"config": config, "seml": seml})["seml"]["description"])


def _escaped(value: object) -> object:
    return value.replace("${", "\\${") if isinstance(value, str) else value


def write_edits(context: Context, edits: list[Edit]) -> list[int]:
    """Returns the experiments that were changed. A description that someone else has changed meanwhile stays."""
    return apply_edits(context.collection, (describe(edit.id, edit.old, edit.new) for edit in edits))


def list_descriptions(context: Context, selection: Selection) -> list[Described]:
    by_state = ids_by_state(context.collection, selection)
    state_of = {experiment_id: state for state, count in by_state.items() for experiment_id in count.ids}
    ids_by_text: dict[str, list[int]] = {}
    for experiment_id, text in read_descriptions(context.collection, selection).items():
        if text and experiment_id in state_of:
            ids_by_text.setdefault(str(text), []).append(experiment_id)
    described = []
    for text, ids in ids_by_text.items():
        states = {state_of[experiment_id] for experiment_id in ids}
        described.append(Described(text, ids, [state for state in by_state if state in states]))
    return described
