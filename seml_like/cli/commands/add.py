"""Stage the experiments of sweep files, each file as one batch.

The file `-` is stdin. Its relative paths start from the working directory.

Usage:
  seml-like <collection> add <file>... [options] [--overwrite-params=<dict>]...

Options:
  --dry-run                     Show what would be added, and store nothing.
  -o, --overwrite-params=<dict>  Replace parameters: '{"epochs": 100}', or epochs=100.
  -d, --description=<text>      Describe the experiments. It may refer to ${config.name}.
  --no-resolve-descriptions     Keep ${...} in the description as text.
  -f, --force                   Add duplicates too.
  --key=<text>                  Name the request: a repeat with this key adds nothing, even with --force.
  --fill-defaults               Give stored experiments the script's new defaults, and do not add them again.
  -ncs, --no-sanity-check       Accept parameters that the script does not know, and missing ones.
  -ncc, --no-code-checkpoint    Do not freeze the sources: run whatever is there when a job starts.
  -nh, --no-hash                Accepted for seml's sake. Duplicates are always found by their hash.
  {json}

Example:
  seml-like mnist add sweep.yaml
"""

import sys

from seml_like.cli.parsing.arguments import Arguments
from seml_like.cli.session import Session
from seml_like.model.documents import Config
from seml_like.model.errors import UsageError
from seml_like.sweep.overrides import parse_overrides
from seml_like.sweep.text import PipedSweep


def run(args: Arguments, session: Session) -> int:
    overrides: Config = {}
    for word in args["--overwrite-params"]:
        is_mapping = word.lstrip().startswith("{")
        overrides |= Arguments({"-o": word}).mapping("-o") if is_mapping else parse_overrides([word])
    if args["<file>"].count("-") > 1:
        raise UsageError("stdin holds one sweep; give `-` once.")
    sweeps = [PipedSweep.read(sys.stdin.buffer) if name == "-" else name for name in args["<file>"]]
    return session.call(args, lambda runs: runs.add(*sweeps, overrides=overrides, **args.keywords_for(runs.add)))
