"""Give experiments the code that is in the project folder now, and resolve their configs against it.

Usage:
  seml-like <collection> reload-sources [options] [--batch-id=<id>]... [--filter-states=<state>]...

It also records the present environment, git commit and interpreter, unless the sweep file chose that. It leaves
COMPLETED, PENDING and RUNNING experiments alone, and earlier attempts keep their code. It asks if a config changes.
Descriptions stay as they are.

Options:
  -s, --filter-states=<state>   Only those in these states.
  {filters}
  -k, --keep-old                Keep stored sources that nothing refers to any more.
  -ncs, --no-sanity-check       Accept parameters that the script does not know, and missing ones.
  {json}
  {yes}

Example:
  seml-like mnist reload-sources --sacred-id 7 retry --sacred-id 7
"""
