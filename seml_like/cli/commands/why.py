"""Tell the story of each attempt of an experiment, and what to try next.

Usage:
  seml-like <collection> why [<id>] [options]

With no id it tells of one experiment for each way in which they have failed, or are stuck.

Options:
  -n, --lines=<n>               How many lines of output to show [default: 12].
  {filters}
  {json}

Example:
  seml-like mnist why 7
"""
