"""The first half of `add`: checks a sweep, resolves its configs and freezes its code. No database is needed."""

import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from seml_like.model.batch import Batch, GitState
from seml_like.model.documents import Config
from seml_like.model.errors import ConfigError
from seml_like.model.problems import Problem, SecretInConfig, SecretInFile
from seml_like.model.request import Program, Resources
from seml_like.model.resources import alternative_from
from seml_like.model.settings import Settings
from seml_like.model.time_limit import lead_problem
from seml_like.operations.context import ReportProgress
from seml_like.operations.sources.snapshot import SourceSnapshot, freeze, git_state
from seml_like.operations.stage.resolve import RefusedConfigError, resolve_configs
from seml_like.programs.secrets import secrets_in
from seml_like.sweep.load import GivenSweep, Sweep, load_sweep


@dataclass(frozen=True)
class DraftOptions:
    overrides: Mapping[str, Any] = field(default_factory=dict)
    description: str | None = None
    resolve_description: bool = True
    check: bool = True
    freeze: bool = True
    key: str | None = None


@dataclass(frozen=True)
class Draft:
    """A sweep that has passed every check, and has yet to be stored."""

    sweep: Sweep
    program: Program
    resources: Resources
    git: GitState | None
    configs: list[Config]  # resolved, in the order of the sweep's own
    snapshot: SourceSnapshot | None
    options: DraftOptions

    def as_batch(self, batch_id: int) -> Batch:
        checks, fills, key = self.options.check, self.options.resolve_description, self.options.key
        return Batch(batch_id, self.program, self.resources, self.git, checks, fills, key)

    def problems(self) -> Iterator[Problem]:
        """What is doubtful in the sweep."""
        sweep, timeout = self.sweep, self.program.reschedule_timeout
        yield from sweep.notices
        yield from filter(None, (lead_problem(timeout, each.options, sweep.where("slurm")) for each in self.resources))
        for config in sweep.configs[:1]:
            yield from (SecretInConfig(sweep.where(name), name) for name, _ in secrets_in(config))
        yield from map(SecretInFile, self.snapshot.withheld if self.snapshot else ())


def make_draft(given: GivenSweep, settings: Settings, options: DraftOptions, progress: ReportProgress) -> Draft:
    sweep = load_sweep(given, options.overrides)
    program = _program(sweep, settings, options)
    try:
        resources = tuple(alternative_from(requested, settings) for requested in sweep.slurm)
    except ConfigError as error:
        raise ConfigError(f"{sweep.where('slurm')}: {error}") from error
    try:
        resolution = resolve_configs(
            program,
            settings,
            sweep.configs,
            check=options.check,
            progress=lambda count: progress("Resolving configs", count, len(sweep.configs)),
        )
    except ConfigError as error:
        parameter = error.parameter if isinstance(error, RefusedConfigError) else None
        raise ConfigError(f"{sweep.where(parameter or _naming_key(program))}: {error}") from error
    try:
        snapshot = freeze(program, settings, resolution) if options.freeze else None
    except ConfigError as error:
        raise ConfigError(f"{sweep.where('seml.freeze')}: {error}") from error
    program = snapshot.given_to(program) if snapshot else replace(program, is_frozen=False)
    return Draft(sweep, program, resources, git_state(program.working_dir), resolution.configs, snapshot, options)


def _naming_key(program: Program) -> str:
    return "seml.executable" if program.is_sacred else "seml.command" if program.command else "seml.function"


def _program(sweep: Sweep, settings: Settings, options: DraftOptions) -> Program:
    program = replace(Program.read(sweep.seml), cluster=settings.cluster)
    if not (program.python or program.container or program.conda_environment):
        program = replace(program, python=sys.executable, python_from_shell=True)
    if options.description is not None:
        program = replace(program, description=options.description)
    return program
