"""Give the collection another name. Its metrics, artifacts and folders follow.

Usage:
  seml-like <collection> rename <name> [options]

Nothing of it may be in flight or wait for `watch`.

Options:
  {json}

Example:
  seml-like test rename mnist
"""

from seml_like.cli.parsing.arguments import Arguments
from seml_like.cli.session import Session


def run(args: Arguments, session: Session) -> int:
    exit_code = session.call(args, lambda runs: runs.rename(args["<name>"]))
    # The rest of the command line is about the same experiments.
    session.collection_name = args["<name>"]
    return exit_code
