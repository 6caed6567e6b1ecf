"""Submit STAGED experiments as job arrays, or run them on this machine.

Usage:
  seml-like <collection> start [options] [--set=<option>]...

With --debug it takes the first STAGED experiment, or the one that --sacred-id names whatever its state, and runs it
through srun with the sweep's options, or here with --local. The document stays as it is.

Options:
  -n, --num-experiments=<n>     Start at most this many; 0 is all [default: 0].
  --set=<option>                Change an sbatch option: mem=32G. `mem=` leaves it out.
  --json                        Print the result as JSON.
  {filters}
  {debug}
  -l, --local                   Run on this machine. The options below go with it.
  -nw, --no-worker              Only make them PENDING, for `launch-worker` to run.
  {worker}

Example:
  seml-like mnist start --batch-id 2 --set time=2:00:00
"""

from seml_like.api.answers import Answer
from seml_like.api.launch import LaunchVerbs, StartResult
from seml_like.api.options import check_place
from seml_like.cli.commands.launch_worker import worker_options
from seml_like.cli.parsing.arguments import Arguments
from seml_like.cli.session import Session
from seml_like.model.errors import UsageError
from seml_like.model.states import State

_LOCAL_ONLY = ("--no-worker", "--steal-slurm", "--worker-gpus", "--worker-cpus", "--worker-env")
# These need the terminal, which a debug run has too.
_ATTACHED_ONLY = ("--output-to-console", "--no-file-output", "--post-mortem")


def run(args: Arguments, session: Session) -> int:
    filters, limit = args.filters(), args.integer("--num-experiments")
    is_debugging = args["--debug"] or args["--debug-server"]
    _check_combination(args, is_debugging)
    if is_debugging:
        from seml_like.cli.debug_run import debug_one  # it loads the runner, which a submission does not need

        return debug_one(args, session, State.STAGED, local=args["--local"])
    if args["--local"]:
        options = worker_options(args)
        if args["--no-worker"]:
            options["workers"] = 0
        return session.call(args, lambda runs: runs.start(local=True, limit=limit, **options, **filters))
    changes, runs = args.sbatch_options(), session.verbs(LaunchVerbs, args)
    return session.launch(args, lambda: runs.start(limit=limit, set=changes, **filters), _is_left_to_watch)


def _is_left_to_watch(result: Answer) -> bool:
    return isinstance(result, StartResult) and not (result.refused or result.damaged)


def _check_combination(args: Arguments, is_debugging: bool) -> None:
    if is_debugging and args["--no-worker"]:
        raise UsageError("--debug runs an experiment, and --no-worker runs none; drop one.")
    check_place(args["--local"], args.integer("--workers", least=1), args.sbatch_options())
    if args["--local"]:
        return
    if misplaced := [name for name in (_LOCAL_ONLY if is_debugging else _LOCAL_ONLY + _ATTACHED_ONLY) if args[name]]:
        raise UsageError(f"{misplaced[0]} is for runs on this machine; add --local.")
