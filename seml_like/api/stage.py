"""Verbs that add experiments, and that change their code, resources or description."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from typing_extensions import Unpack

from seml_like.api.answers import Answer, Changed, unless_incomplete
from seml_like.api.base import Verbs, journal_warnings, look_warnings, no_match, nothing_in
from seml_like.api.filters import Filters, select
from seml_like.model.errors import SemlLikeError, UsageError
from seml_like.model.problems import Problem
from seml_like.model.resources import read_changes
from seml_like.model.selection import Selection
from seml_like.model.states import UNSUCCESSFUL, State
from seml_like.store.collections import check_name
from seml_like.util.text import counted, experiments
from seml_like.views import stage as view
from seml_like.views.blocks import warning

if TYPE_CHECKING:
    from seml_like.operations.stage.add import AddedSweep
    from seml_like.sweep.load import GivenSweep


@dataclass(frozen=True, kw_only=True, repr=False)
class Added(Changed):
    batch_id: int | None  # None if nothing was added; with several sweeps, the first new batch
    duplicates: int  # how many configs were skipped
    configs: list[dict[str, Any]]  # after a dry run, those that would be added; else empty
    filled: list[int]  # the stored experiments that were given new defaults
    repeated: bool = False  # the key had been used, so nothing was added, and the rest is the first answer again


@dataclass(frozen=True, kw_only=True, repr=False)
class Updated(Changed):
    resubmitted: list[int]  # among `ids`: their job could not be changed, so they got a new one
    left: list[int]  # chosen, and not changed


@dataclass(frozen=True, kw_only=True, repr=False)
class Downloaded(Answer):
    folders: dict[str, list[int]]  # each folder that was written, and the experiments that have that code


@dataclass(frozen=True, kw_only=True, repr=False)
class Descriptions(Answer):
    descriptions: dict[int, str]  # by id, for the experiments that have one


@dataclass(frozen=True, kw_only=True, repr=False)
class Duplicates(Answer):
    groups: list[list[int]]  # the ids that share a config


class StageVerbs(Verbs):
    def add(
        self,
        *sweeps: "GivenSweep",
        overrides: Mapping[str, Any] | None = None,
        description: str | None = None,
        resolve_description: bool = True,
        check: bool = True,
        freeze: bool = True,
        force: bool = False,
        fill_defaults: bool = False,
        key: str | None = None,
        dry_run: bool = False,
        progress: bool = False,
    ) -> Added:
        """Stages the experiments of each sweep as one batch, and makes the collection if it is new.

        A sweep is the path of a sweep file, or a dict of the same shape, whose relative paths start from the
        working directory. If one is faulty, `ConfigError` is raised and nothing is stored.

        `overrides` replaces parameters, by their dotted names. `description` may refer to `${config.name}`, unless
        `resolve_description` is false. `check=False` accepts parameters that the script does not know, and missing
        ones. `freeze=False` runs whatever code is there when a job starts. `force` adds duplicates too, and
        `dry_run` stores nothing. With `fill_defaults`, stored experiments that lack only a default that the script has
        gained since get that default, and are not added again.

        `key` names a request for one sweep. A repeat with that key adds nothing, even with `force`, and returns the
        same ids. If the first call was cut short, the repeat finishes it.
        """
        from seml_like.operations.stage.add import add, added_before
        from seml_like.operations.stage.draft import DraftOptions, make_draft
        from seml_like.operations.stage.keyed import check_key
        from seml_like.operations.stage.new_defaults import Gap

        check_name(self.name)
        if not sweeps:
            raise UsageError("There is no sweep to add. Give the path of a sweep file, or a dict of the same shape.")
        overrides = {} if overrides is None else overrides
        options = DraftOptions(overrides, description, resolve_description, check, freeze, key)
        if force and fill_defaults:
            raise UsageError("One cannot both add duplicates and fill in defaults to avoid them; drop one.")
        if key is not None:
            check_key(key, len(sweeps))
            # Before the sweep is read: a request that was granted must not fail later because the project has changed.
            file = os.path.expanduser(sweeps[0]) if isinstance(sweeps[0], str | os.PathLike) else None
            with self._open(create=True) as context:
                if before := added_before(context, key, file):
                    return _added(self.name, [before], (), dry_run)

        def should_fill(gaps: list[Gap]) -> bool:
            if fill_defaults or dry_run:
                return fill_defaults
            bar.close()  # it would draw over the question
            return self._audience.offer(view.fill_question(gaps))

        with ExitStack() as bar:
            report = bar.enter_context(self._audience.progress_bar(progress))
            # Before the database is opened, so that a faulty sweep starts no server.
            drafts = [make_draft(sweep, self._settings, options, report) for sweep in sweeps]
            with self._open(create=True, progress=report) as context:
                batches = add(context, drafts, force=force, dry_run=dry_run, should_fill=should_fill)
        return _added(self.name, batches, (problem for draft in drafts for problem in draft.problems()), dry_run)

    def update(self, *, set: Mapping[str, Any], **filters: Unpack[Filters]) -> Updated:
        """Changes sbatch options of STAGED and PENDING experiments, such as `{"mem": "32G"}`; None leaves one out.

        A waiting job is changed in place where the scheduler allows it. Otherwise it is replaced by a new one, which
        counts as no attempt. Raises IncompleteError if it has to leave any, or the scheduler refuses the options.
        """
        from seml_like.operations.edit.resources import update
        from seml_like.views.update import update_blocks, update_json

        selection, changes = select(filters), read_changes(set)
        if not changes:
            raise UsageError('There is nothing to change. Give --set mem=32G, or set={"mem": "32G"} in Python.')
        with self._open() as context:
            updated = update(context, selection, changes)
            blocks, data = list(update_blocks(updated)), update_json(updated)
            if not updated.ids and not data["left"]:
                blocks.append(nothing_in(context, "Nothing to update.", selection))
        answer = Updated(**data, _blocks=blocks, _json=data)
        return unless_incomplete(answer, answer.left or updated.started.is_incomplete())

    def reload_sources(self, *, check: bool = True, keep_old: bool = False, **filters: Unpack[Filters]) -> Changed:
        """Gives experiments the code that is in the project folder now, and resolves their configs against it.

        It also records the present environment, git commit and interpreter, unless the sweep chose that. COMPLETED,
        PENDING and RUNNING experiments are left alone. `check` is as in `add`, and `keep_old` keeps stored sources
        that nothing refers to any more.
        """
        from seml_like.operations.stage.reload_sources import apply_reload, plan_reload

        selection = select(filters)
        with self._open() as context:
            warnings = look_warnings(context)
            plan = plan_reload(context, selection, check=check)
            updates = plan.updates
            if changed := [update for update in updates if update.changes_config]:
                self._audience.confirm(view.reload_question(changed))
            ids = apply_reload(context, plan, keep_old=keep_old) if updates else []
        answer = Changed(
            ids=ids,
            _blocks=[*warnings, *view.reload_blocks(plan, ids)],
            _json={"collection": self.name, "ids": ids},
        )
        return unless_incomplete(answer, len(ids) < len(updates))

    def download_sources(self, folder: str | os.PathLike[str], **filters: Unpack[Filters]) -> Downloaded:
        """Copies the code that each experiment ran last, or will run if it is STAGED, into `folder`.

        With several versions, each gets a subfolder. Files of the same names are replaced.
        """
        from seml_like.operations.sources.download import plan_download, write_version

        selection, target = select(filters), Path(os.path.expanduser(folder))
        with self._open() as context:
            versions = plan_download(context, selection, target)
            if not versions:
                why = [line.text for line in no_match(context, selection)] or [
                    "`add --no-code-checkpoint` stores none."
                ]
                raise SemlLikeError(f"No matching experiment has stored code. {why[0]}")
            if replaced := [path for version in versions for path in version.overwritten]:
                self._audience.confirm(f"Replace {counted(len(replaced), 'file')} in {target}, such as {replaced[0]}?")
            for version in versions:
                write_version(version)
        folders = {str(version.folder): version.ids for version in versions}
        return Downloaded(
            folders=folders,
            _blocks=list(map(view.downloaded_line, versions)),
            _json={"collection": self.name, "folders": folders},
        )

    def update_working_dir(self, folder: str | os.PathLike[str], **filters: Unpack[Filters]) -> Changed:
        """Tells experiments that their project has moved to `folder`. PENDING and RUNNING ones are left alone.

        Paths inside the old folder, such as `output_dir`, move along, unless they exist only in the old place.
        """
        from seml_like.operations.edit.working_dir import move_project

        selection = select(filters)
        with self._open() as context:
            moved = move_project(context, selection, os.fspath(folder))
        return Changed(
            ids=moved.ids,
            _blocks=view.moved_blocks(moved),
            _json={"collection": self.name, "ids": moved.ids, "in_flight": moved.in_flight},
        )

    def description_set(self, text: str, *, resolve_description: bool = True, **filters: Unpack[Filters]) -> Changed:
        """Describes experiments. The text may refer to `${config.name}`, unless `resolve_description` is false."""
        return self._edit_descriptions(select(filters), text or None, resolve_description)

    def description_delete(self, **filters: Unpack[Filters]) -> Changed:
        """Deletes the descriptions of experiments."""
        return self._edit_descriptions(select(filters), None, resolve=False)

    def _edit_descriptions(self, selection: Selection, text: str | None, resolve: bool) -> Changed:
        from seml_like.operations.edit.description import plan_edits, write_edits

        limits = self._settings.confirm_threshold
        verb, threshold = ("Replace", limits.description_update) if text else ("Delete", limits.description_delete)
        with self._open() as context:
            warnings = journal_warnings(context)
            edits = plan_edits(context, selection, text, resolve=resolve)
            lost = [edit.id for edit in edits if edit.old]
            if lost and len(lost) >= threshold:
                self._audience.confirm(f"{verb} the description of {experiments(lost)}?")
            ids = write_edits(context, edits)
        return Changed(
            ids=ids,
            _blocks=[*warnings, view.edited_line(ids, text is None)],
            _json={"collection": self.name, "ids": ids},
        )

    def description_list(self, *, update_status: bool = False, **filters: Unpack[Filters]) -> Descriptions:
        """The descriptions of experiments. `update_status` asks the scheduler about their states first."""
        from seml_like.operations.edit.description import list_descriptions

        selection = select(filters)
        with self._open() as context:
            warnings = look_warnings(context) if update_status else journal_warnings(context)
            described = list_descriptions(context, selection)
        return Descriptions(
            descriptions={experiment_id: entry.text for entry in described for experiment_id in entry.ids},
            _blocks=[*warnings, view.descriptions_block(described)],
            _json=[{"description": entry.text, "ids": entry.ids, "states": entry.states} for entry in described],
        )

    def detect_duplicates(self, **filters: Unpack[Filters]) -> Duplicates:
        """Finds experiments with the same config. By default it compares STAGED, FAILED, KILLED and INTERRUPTED."""
        from seml_like.store.identities import find_duplicates
        from seml_like.store.ingest.journals import ingest_journals

        selection = select(filters)
        with self._open() as context:
            ingest_journals(context.collection)
            groups = find_duplicates(context.collection, selection.with_default_states(State.STAGED, *UNSUCCESSFUL))
        return Duplicates(
            groups=groups,
            _blocks=view.duplicates_blocks(groups, selection),
            _json={"collection": self.name, "duplicates": groups},
        )


def _added(collection: str, batches: "Sequence[AddedSweep]", problems: Iterable[Problem], dry_run: bool) -> Added:
    summary = [block for batch in batches for block in view.added_blocks(batch, collection, dry_run)]
    return Added(
        ids=[experiment_id for batch in batches for experiment_id in batch.ids],
        batch_id=next((batch.batch_id for batch in batches if batch.ids), None),
        duplicates=sum(batch.duplicates for batch in batches),
        configs=[config for batch in batches for config in batch.configs],
        filled=[experiment_id for batch in batches for experiment_id in view.filled_ids(batch)],
        repeated=any(batch.is_repeat for batch in batches),
        _blocks=[*map(warning, dict.fromkeys(problems)), *summary],
        _json=[view.added_json(batch, dry_run) for batch in batches],
    )
