"""`--debug` and `--debug-server` on the command line."""

from seml_like.api.base import Verbs, no_match
from seml_like.api.filters import select
from seml_like.cli.output import say, warn
from seml_like.cli.parsing.arguments import Arguments
from seml_like.cli.session import Session
from seml_like.model.errors import SemlLikeError, UsageError
from seml_like.model.states import State
from seml_like.operations.tools.debug import DebugOptions, debug, prepare_debug_run


def debug_one(args: Arguments, session: Session, state: State, local: bool) -> int:
    """Debugs the first experiment in `state`. One that is named by its id may be in any, such as FAILED."""
    if args["--json"]:
        raise UsageError("--json keeps stdout for itself, and a debug run needs the terminal; drop one.")
    selection = select(args.filters())
    options = DebugOptions(args["--debug-server"], local, args.variables(), args.sbatch_options())
    with session.verbs(Verbs, args)._open() as context:
        run = prepare_debug_run(context, selection.with_default_states(state), options)
        if run is None:
            why = [line.text for line in no_match(context, selection)]
            default = f"With no --sacred-id, it takes the first that is {state}."
            raise SemlLikeError(f"No experiment to debug. {why[0] if why else default}")
        warn(*run.warnings)
        say(f"Debugging experiment {run.definition.id} with the code in {run.plan.source_dir}. Nothing is recorded.")
        return 0 if debug(context, run, options) == 0 else 1
