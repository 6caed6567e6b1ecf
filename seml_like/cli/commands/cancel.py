"""Stop PENDING and RUNNING experiments, and wait until their jobs have gone.

Usage:
  seml-like <collection> cancel [options] [--filter-states=<state>]...

Options:
  -s, --filter-states=<state>   Only those in these states. Default: PENDING and RUNNING.
  {filters}
  -w, --wait                    Wait until the jobs have gone. This is the default.
  --no-wait                     Return once the scheduler has been told.
  {yes}

Example:
  seml-like mnist cancel --batch-id 2 -y
"""

from seml_like.cli.arguments import Arguments
from seml_like.cli.output import confirm, say, warn
from seml_like.cli.session import Session
from seml_like.model.errors import SemlLikeError
from seml_like.model.states import IN_FLIGHT
from seml_like.model.units import counted, id_ranges
from seml_like.operations.cancel import call_off, cancel
from seml_like.operations.look import look
from seml_like.store.experiments import both, find_ids
from seml_like.store.flights import DEFERRED, IN_FLIGHT_QUERY, STILL_QUEUED


def run(args: Arguments, session: Session) -> None:
    collection, selection = session.collection, args.selection()
    look(collection, session.settings)
    ids = find_ids(collection, both(args.selection(IN_FLIGHT), IN_FLIGHT_QUERY))
    # `watch` would otherwise submit these a moment later.
    deferred = find_ids(collection, both(selection, DEFERRED))
    still_queued = find_ids(collection, both(selection, STILL_QUEUED))
    if not (chosen := ids + deferred + still_queued):
        say("Nothing to cancel.")
        return
    agreed = args["--yes"] or len(chosen) < session.settings.confirm_threshold.cancel
    confirm(f"Cancel {counted(len(chosen), 'experiment')} ({id_ranges(chosen)})?", agreed)
    if deferred:
        call_off(collection, deferred)
        say(f"Experiments {id_ranges(deferred)} stay STAGED, and `watch` will not submit them.")
    result = cancel(collection, session.settings, chosen, confirm=not args["--no-wait"])
    if result.ids or ids:
        say(f"Cancelled {counted(len(result.ids), 'experiment')}.")
    if ended := set(ids) - set(result.ids) - set(result.untouched):
        warn(f"Experiments {id_ranges(ended)} ended by themselves first.")
    if result.problems:
        raise SemlLikeError(" ".join(result.problems))
    if still_queued:
        say(f"The jobs of experiments {id_ranges(still_queued)}, which were cancelled earlier, are out of the queue.")
