"""Rank experiments by a metric, showing only the parameters that vary.

Usage:
  seml-like <collection> results [options]

Options:
  -m, --metric=<names>          A number in the result, or a logged metric's last value. Default: a guess by name.
                                Several, as in accuracy,loss, rank by the first. loss:min is a curve's lowest value.
  --minimize                    Lower is better.
  -n, --top=<n>                 Only the best n.
  --over=<parameters>           Give the mean, standard deviation and count over these, such as seed or seed,fold.
  -s, --filter-states=<states>  Only these states. Default: COMPLETED.
  {filters}
  --format=<format>             latex or markdown for a paper, or config for the best config as YAML.
  --csv                         Print CSV, with every number in the result.
  {json}

Example:
  seml-like mnist results --metric accuracy --over seed --top 5
  seml-like mnist results --metric accuracy,loss:min --over seed,fold --format latex
"""

import sys

from seml_like.cli.parsing.arguments import Arguments
from seml_like.cli.session import Session
from seml_like.cli.terminal import Terminal
from seml_like.model.errors import UsageError
from seml_like.results.spreadsheet import write_csv


def run(args: Arguments, session: Session) -> int:
    if len(forms := [option for option in ("--csv", "--json", "--format") if args[option]]) > 1:
        raise UsageError(f"{' and '.join(forms)} cannot be combined; choose one.")
    rank = args.given_to(session.runs(args).rank)
    if not args["--csv"]:
        return Terminal.of(args).present(rank)
    ranked = rank()
    write_csv(sys.stdout, ranked.columns, ranked.rows)
    return 0
