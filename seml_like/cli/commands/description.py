"""Set, delete or list the descriptions of experiments.

Usage:
  seml-like <collection> description set <text> [options] [--filter-states=<state>]...
  seml-like <collection> description delete [options] [--filter-states=<state>]...
  seml-like <collection> description list [options] [--filter-states=<state>]...

The text may refer to ${config.name}. It asks before it replaces or deletes a description.

Options:
  -s, --filter-states=<state>   Only those in these states.
  {filters}
  --no-resolve-descriptions     With set: keep ${...} as text.
  -u, --update-status           With list: ask the scheduler first.
  {json}
  {yes}

Example:
  seml-like mnist description set 'baseline with lr ${config.lr}' --batch-id 2
"""

from seml_like.cli.parsing.arguments import Arguments
from seml_like.cli.session import Session
from seml_like.cli.terminal import Terminal


def run(args: Arguments, session: Session) -> int:
    action = next(name for name in ("set", "delete", "list") if args[name])
    verb, text = getattr(session.runs(args), f"description_{action}"), [args["<text>"]] if args["set"] else []
    return Terminal.of(args).present(lambda: verb(*text, **args.keywords_for(verb)))
