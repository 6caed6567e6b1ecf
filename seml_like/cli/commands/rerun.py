"""Run experiments afresh, on the code that is in the project folder now.

Usage:
  seml-like <collection> rerun [options] [--filter-states=<state>]...

It cancels those in flight. Checkpoints, metrics and artifacts go, and `why` still shows the earlier result.

Options:
  -s, --filter-states=<state>   Only those in these states. Default: all.
  {filters}
  -l, --local                   Run them on this machine.
  --workers=<n>                 With --local: run this many at a time [default: 1].
  -ncs, --no-sanity-check       Accept parameters that the script does not know, and missing ones.
  {yes}
  {json}

Example:
  seml-like mnist rerun --batch-id 2
"""
