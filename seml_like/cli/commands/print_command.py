"""Print, for each experiment, a shell command that runs its config by hand.

Usage:
  seml-like <collection> print-command [options] [--filter-states=<state>]...

The command runs the code that is in the project folder now, in your shell's environment, and records nothing.

Options:
  -s, --filter-states=<state>   Only those in these states; "" is all. Default: STAGED.
  {filters}
  -n, --num-experiments=<n>     At most this many; 0 is all [default: 0].
  --unresolved                  Pass only what the sweep file gave, and let the script add its defaults.
  --no-interpolation            With --unresolved: keep ${...} as written.
  {variables}
  {json}

Example:
  seml-like mnist print-command --sacred-id 7
"""
