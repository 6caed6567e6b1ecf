"""`--debug`: runs one experiment on the terminal. It is no attempt: what it records and saves is thrown away."""

import os
import secrets
import shlex
import signal
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from seml_like.journal.folder import RunFolder, work_area
from seml_like.journal.order import ScriptOrder
from seml_like.journal.plan import Plan
from seml_like.model.errors import UsageError
from seml_like.model.experiment import Definition
from seml_like.model.problems import Problem
from seml_like.model.resources import on_this_cluster, with_options
from seml_like.model.selection import Selection
from seml_like.model.settings import Options, Settings
from seml_like.operations.context import Context
from seml_like.operations.launch.prepare import job_stem, prepare
from seml_like.operations.launch.workers import refuse_login_node
from seml_like.operations.stage.environment import for_a_node
from seml_like.runner.invocation import described, prepare_invocation
from seml_like.runner.shell import shell_setup
from seml_like.schedulers.registry import backend
from seml_like.store.staged import runnable_ids
from seml_like.store.upgrade import load_as_upgraded


@dataclass(frozen=True)
class DebugOptions:
    server: bool
    local: bool
    variables: Mapping[str, str] = field(default_factory=dict)
    changes: Options = field(default_factory=dict)  # to the sbatch options


@dataclass(frozen=True)
class DebugRun:
    """An experiment whose code is on disk, ready to be debugged."""

    definition: Definition
    plan: Plan
    environment: Mapping[str, str] = field(repr=False)
    warnings: Sequence[Problem]


def prepare_debug_run(context: Context, selection: Selection, options: DebugOptions) -> DebugRun | None:
    """Prepares the first selected experiment that can run. None if there is none."""
    if options.local:
        refuse_login_node(context.settings)
    elif advice := backend(context.settings.scheduler).no_terminal_advice:
        raise UsageError(f"--debug needs a scheduler that can run a job on your terminal. {advice}")
    ids = runnable_ids(context.collection, selection, limit=1)
    definition = next(load_as_upgraded(context.collection, ids), None)
    if definition is None or definition.program is None:
        return None
    warnings: list[Problem] = []
    plan, environment = prepare(context, definition.program, warnings)
    return DebugRun(definition, plan, environment, warnings)


def debug(context: Context, run: DebugRun, options: DebugOptions) -> int:
    """Runs the experiment on this terminal, and returns its exit status. Only the main thread can."""
    settings, program = context.settings, run.plan.program
    # Where the nodes can see it.
    with tempfile.TemporaryDirectory(prefix="debug-", dir=work_area(program.output_dir)) as scratch:
        folder = RunFolder(Path(scratch))
        folder.create()
        journal = folder.journal(run.definition.id, 0)
        journal.path.mkdir()
        order = _order(folder, run, "server" if options.server else "post-mortem")
        environment = {**run.environment, **options.variables}
        invocation = prepare_invocation(program, settings, order, journal, environment)
        command, environment = invocation.command, environment | invocation.variables
        if not options.local:
            alternative = with_options(on_this_cluster(run.definition.resources[0], settings), options.changes)
            launcher, environment = context.backends.scheduler().interactive_job(
                f"{job_stem(run.plan.collection, program)}_debug",
                alternative.options,
                {**for_a_node(environment, settings), **options.variables},
                sys.stdin.isatty(),
            )
            script = _write_job_script(Path(scratch), settings, command, str(invocation.working_dir))
            command = [*launcher, "/bin/bash", str(script)]
        return _run_attached(command, invocation.working_dir, environment)


def _order(folder: RunFolder, run: DebugRun, debugger: str) -> ScriptOrder:
    plan, definition = run.plan, run.definition
    seed = {"seed": secrets.randbelow(10**9) + 1} if plan.program.command and plan.program.takes_drawn_seed else {}
    return ScriptOrder(
        collection=plan.collection,
        experiment_id=definition.id,
        attempt=0,
        run_folder=str(folder.path),
        generation=0,
        source_dir=plan.source_dir,
        executable=plan.program.executable,
        working_dir=plan.program.working_dir,
        config=seed | definition.config,
        config_unresolved=definition.config_unresolved or {},
        checkpoint_dir=str(folder.path / "checkpoints"),
        checkpoints_kept=plan.settings.checkpoints_kept,
        can_reschedule=False,
        debugger=debugger,
        observed=False,
        folder=str(folder.path / "folder"),
        program=described(plan.program),
    )


def _write_job_script(folder: Path, settings: Settings, command: Sequence[str], working_dir: str) -> Path:
    """Puts the job's lines in a file, because SETUP_COMMAND may export a secret that process lists must not show."""
    set_up = [shell_setup(working_dir, settings.setup_command), f"cd {shlex.quote(working_dir)} || exit"]
    lines = [*set_up, shlex.join(command), "ending=$?", settings.end_command, "exit $ending", ""]
    script = folder / "job.sh"
    script.write_bytes(os.fsencode("\n".join(lines)))
    return script


def _run_attached(command: Sequence[str], working_dir: str, environment: Mapping[str, str]) -> int:
    """Runs it with no time-out, as a person is at the other end. Ctrl-C is for the debugger, so we sit it out."""
    previous = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        return subprocess.call(command, cwd=working_dir, env=environment)
    finally:
        signal.signal(signal.SIGINT, previous)
