"""Show how the experiments stand, and why any have failed or wait.

Usage:
  seml-like <collection> status [options] [--projection=<field>]...

Options:
  --each                        One row for each experiment: step, ETA, node, attempt and heartbeat.
  -p, --projection=<field>      Also show the values of this field, such as config.model.
  -u, --update-status           Ask the scheduler first. This is the default.
  --no-update-status            Show only what is stored.
  {filters}
  {json}

Example:
  seml-like mnist status --each
"""

from seml_like.api.status import StatusVerbs
from seml_like.cli.parsing.arguments import Arguments
from seml_like.cli.session import Session
from seml_like.cli.terminal import Terminal


def run(args: Arguments, session: Session) -> int:
    return Terminal.of(args).present(args.given_to(session.verbs(StatusVerbs, args).status))
