"""Run failed experiments again. They keep their checkpoints, metrics and history.

Usage:
  seml-like <collection> retry [options] [--cause=<cause>]... [--set=<option>]... [--filter-states=<state>]...

Options:
  --cause=<cause>               Only those that ended for this cause, such as out_of_memory.
  --set=<option>                Change an sbatch option: mem=32G. `mem=` leaves it out.
  --fresh                       Start from nothing: the checkpoints, metrics and folder go.
  -s, --filter-states=<state>   Only those in these states. Default: FAILED and KILLED.
  {filters}
  -l, --local                   Run them on this machine.
  --workers=<n>                 With --local: run this many at a time [default: 1].
  {json}
  -y, --yes                     Has no effect: it never asks.

Example:
  seml-like mnist retry --cause out_of_memory --set mem=32G
"""

from seml_like.api.answers import Answer
from seml_like.api.retry import RetryResult
from seml_like.cli.parsing.arguments import Arguments
from seml_like.cli.session import Session


def run(args: Arguments, session: Session) -> int:
    return session.launch(args, args.given_to(session.runs(args).retry), _is_left_to_watch)


def _is_left_to_watch(result: Answer) -> bool:
    return isinstance(result, RetryResult) and not (result.refused or result.not_retried)
