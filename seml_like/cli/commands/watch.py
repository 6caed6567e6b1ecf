"""See a sweep through: find deaths, retry by the rules, and submit what was held back.

Exits with 0 once all are COMPLETED, with 1 if all have ended and some did not complete, and with 3 on giving up.
Runs that were stopped early do not count against it, nor do the trials of a search that has spent its budget.

Usage:
  seml-like <collection> watch [options] [--set=<option>]...

Options:
  --interval=<seconds>          Pause between two rounds [default: 30].
  --once                        One round. Exits with 0 while work is in flight, and with 3 if it is kept from looking.
  --give-up-after=<seconds>     Stop once the scheduler or the database has failed for this long. Default: never.
  --cancel-on-give-up           Then also cancel the experiments.
  --as-job                      Leave the watch of the whole collection to a small job, and return.
  --set=<option>                Change one of that job's sbatch options: partition=cpu. `mem=` leaves it out.
  --print-cron                  Print a crontab line that runs `watch --once` every five minutes.
  {filters}
  {json}

Example:
  seml-like mnist add sweep.yaml start watch
"""

from seml_like.api.watch import WatchAbandonedError
from seml_like.cli.output import print_json
from seml_like.cli.parsing.arguments import Arguments
from seml_like.cli.session import Session
from seml_like.cli.terminal import Terminal
from seml_like.model.errors import UsageError

_FILTERS = ("--sacred-id", "--batch-id", "--tag", "--filter-dict")
_NOT_FOR_CRON = ("--give-up-after", "--cancel-on-give-up", "--as-job", "--set")


def run(args: Arguments, session: Session) -> int:
    wait = args.given_to(session.runs(args).wait)
    if args["--print-cron"]:
        if clash := [option for option in _NOT_FOR_CRON if args[option]]:
            raise UsageError(f"The cron line makes single rounds, which know no {clash[0]}; drop one.")
        given = [f"{option}={args[option]}" for option in _FILTERS if args[option] is not None]
        return session.call(args, lambda runs: runs._cron_line([runs.name, "watch", "--once", *given]))
    try:
        status = wait(progress=False)
    except WatchAbandonedError as error:
        if args["--json"]:
            print_json(error._json)
        raise
    Terminal.of(args).present(lambda: status)
    has_search_fallen_short = status.ended and not all(search["done"] for search in status.searches)
    return 1 if status.incomplete or has_search_fallen_short else 0
