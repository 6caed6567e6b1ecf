"""Starts an attempt's program: as a new process, as a fork of the preloaded one, or as a step of several tasks."""

import time
from contextlib import suppress
from typing import TYPE_CHECKING

from seml_like.journal.folder import (
    checkpoint_dir,
    experiment_folder,
    size_of,
)
from seml_like.journal.order import ORDER_VARIABLE, RUN_MAIN_VARIABLE, ScriptOrder
from seml_like.journal.stream import StreamWriter
from seml_like.model.outcome import EndedBy
from seml_like.model.time_limit import requested_signal
from seml_like.runner.assignment import Assignment, Host
from seml_like.runner.child import Child
from seml_like.runner.claiming import carried_update
from seml_like.runner.interpreter import keeping_rank
from seml_like.runner.invocation import HYDRA_VARIABLE, described, prepare_invocation
from seml_like.runner.rank import RankCommand
from seml_like.runner.reporter import Reporter
from seml_like.runner.step import Step
from seml_like.util.nesting import merge_dicts

if TYPE_CHECKING:
    from seml_like.runner.fork_server import ForkServer

# After so long, or `stall_timeout`, an import is left to each experiment, which is watched as usual.
_PRELOAD_SECONDS = 600
_PRELOAD_TICK_SECONDS = 1


def script_order(work: Assignment, host: Host) -> ScriptOrder:
    plan, entry, settings = work.plan, work.entry, work.plan.settings
    own = (plan.program.output_dir, plan.collection, entry.experiment_id, entry.lineage)
    return ScriptOrder(
        collection=plan.collection,
        experiment_id=entry.experiment_id,
        attempt=entry.attempt + work.generation,
        run_folder=str(work.folder.path),
        generation=work.generation,
        source_dir=plan.source_dir,
        executable=plan.program.executable,
        working_dir=plan.program.working_dir,
        config=merge_dicts(entry.config, carried_update(work.folder, entry.experiment_id)),
        config_unresolved=entry.config_unresolved,
        checkpoint_dir=str(checkpoint_dir(*own)),
        checkpoints_kept=settings.checkpoints_kept,
        can_reschedule=host.scheduled and work.generation < settings.max_requeues,
        debugger=host.debugger,
        has_ranks=bool(host.launcher),
        output_file=str(work.output) if work.output else None,
        output_start=size_of(work.output) if work.output else 0,
        folder=str(experiment_folder(*own)),
        program=described(plan.program),
        parent=entry.parent,
    )


def start_script(
    work: Assignment, host: Host, stream: StreamWriter, order: ScriptOrder, reporter: Reporter
) -> Child | Step | EndedBy:
    """Starts the script. Returns the reason instead, if the attempt was ended while it waited for the preload."""
    program = work.plan.program
    # A worker that itself runs in a step of a job, or under a script, must not pass that on.
    foreign = (ORDER_VARIABLE, RUN_MAIN_VARIABLE, HYDRA_VARIABLE, *(() if host.scheduled else ("SLURM_PROCID",)))
    inherited = {name: value for name, value in work.environment.items() if name not in foreign}
    invocation = prepare_invocation(program, work.plan.settings, order, work.journal, inherited)
    command, cwd, is_command = invocation.command, invocation.working_dir, bool(program.command)
    requested = requested_signal(host.options)
    warning_signal = requested.number if requested else None
    reporter.begin()
    if host.launcher:
        if program.preload:
            reporter.note("The program was not preloaded, because the job has several tasks.")
        wrapped = program.container is not None
        command = keeping_rank(command) if wrapped else command
        RankCommand(command, cwd, wrapped, warning_signal, is_command, invocation.variables).write(work.journal)
        return Step(host.launcher, work.journal, inherited, work.output)
    environment = inherited | invocation.variables
    if program.preload and not (is_command or host.debugger):
        server = host.preloader.server_for(work.plan, invocation, environment)
        if reason := _await_preload(server, work, host, stream):
            return reason
        if fork := server.fork(work.journal.order, environment, work.output):
            return Child(fork, warning_signal)
        reporter.note(f"The program was not preloaded, because {server.refusal}.")
    interactive = host.debugger == "post-mortem"
    return Child.start(command, cwd, environment, work.output, interactive, warning_signal, is_command)


def _await_preload(server: "ForkServer", work: Assignment, host: Host, stream: StreamWriter) -> EndedBy | None:
    """Beats until the import is over. Returns why the attempt must end, if it must."""
    began = last_beat = time.monotonic()
    patience = work.plan.program.stall_timeout or _PRELOAD_SECONDS
    while not server.settled.wait(_PRELOAD_TICK_SECONDS) and host.alarms.ended_by is None:
        now = time.monotonic()
        if now - began > patience:
            server.dismiss(f"importing it took more than {patience:g} s")
        with suppress(OSError):
            if work.claims.is_superseded(work.generation):
                return EndedBy.SUPERSEDED
            if now - last_beat >= work.plan.settings.liveness.heartbeat_seconds:
                last_beat = now
                stream.write("beat")
                stream.sync()
    return host.alarms.ended_by
