"""Remove the checkpoints, old logs, frozen code and saved environments that nothing needs.

Usage:
  seml-like <collection> clean [options]

Results, best checkpoints and the experiments' own folders stay, and so does all that a live run, a due retry or a
follower needs. It asks first.

Options:
  --dry-run                     Only show what would go.
  --log-days=<days>             Keep the logs that were written to within so many days [default: 30].
  -s, --filter-states=<states>  Those in these states. Default: COMPLETED.
  {filters}
  {json}
  {yes}

Example:
  seml-like mnist clean --dry-run
"""
