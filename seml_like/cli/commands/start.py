"""Submit STAGED experiments as job arrays, or run them on this machine.

Usage:
  seml-like <collection> start [options] [--set=<option>]...

Options:
  -n, --num-experiments=<n>     Start at most this many; 0 is all [default: 0].
  --set=<option>                Change an sbatch option: mem=32G. `mem=` leaves it out.
  {filters}
  -l, --local                   Run on this machine. The options below go with it.
  -nw, --no-worker              Only make them PENDING, for `launch-worker` to run.
  {worker}

Example:
  seml-like mnist start --batch-id 2 --set time=2:00:00
"""

from seml_like.cli.arguments import Arguments
from seml_like.cli.launch_view import report_start
from seml_like.cli.session import Session
from seml_like.model.errors import UsageError
from seml_like.operations.submit import submit

_LOCAL_ONLY = (
    *("--no-worker", "--steal-slurm", "--output-to-console", "--no-file-output", "--post-mortem"),
    *("--worker-gpus", "--worker-cpus", "--worker-env"),
)


def run(args: Arguments, session: Session) -> int:
    selection, limit = args.selection(), args.integer("--num-experiments") or 0
    if args["--local"]:
        from seml_like.cli.local_run import start_locally

        if args["--set"]:
            raise UsageError("--set changes sbatch options, which mean nothing with --local; drop one.")
        return start_locally(args, session, selection, limit)
    for option in [name for name in _LOCAL_ONLY if args[name]] + ["--workers"] * (args["--workers"] != "1"):
        raise UsageError(f"{option} is for runs on this machine; add --local.")
    started = submit(session.collection, session.settings, selection, limit, args.sbatch_options())
    return report_start(started, watched="watch" in session.upcoming)
