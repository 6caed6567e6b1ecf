"""Change the resources of STAGED and PENDING experiments.

Usage:
  seml-like <collection> update [options] [--set=<option>]... [--filter-states=<state>]...

A waiting job is changed in place where the scheduler allows it, and is submitted again otherwise.

Options:
  --set=<option>                Change an sbatch option: mem=32G. `mem=` leaves it out.
  -s, --filter-states=<state>   Only those in these states. Default: STAGED and PENDING.
  {filters}
  {json}

Example:
  seml-like mnist update --set mem=32G time=4:00:00
"""
