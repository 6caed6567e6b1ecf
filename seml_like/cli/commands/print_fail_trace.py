"""Print the traceback of each failed experiment, or the end of its output if it left none.

Usage:
  seml-like <collection> print-fail-trace [options] [--filter-states=<state>]... [--projection=<field>]...

Options:
  -s, --filter-states=<state>   Only those in these states. Default: FAILED, KILLED and INTERRUPTED.
  {filters}
  -p, --projection=<field>      Also print these fields, such as config.model.
  {json}

Example:
  seml-like mnist print-fail-trace --projection config.lr
"""
