"""Copy configs, metrics, results and states to TensorBoard, MLflow or W&B.

Usage:
  seml-like <collection> mirror tensorboard [options]
  seml-like <collection> mirror mlflow [options]
  seml-like <collection> mirror wandb [options]

It sends only what is new. The server and the project come from MIRRORS in the settings,
or from variables such as MLFLOW_TRACKING_URI. With MIRRORS, `watch` mirrors as it goes.

Options:
  -o, --output=<folder>         With tensorboard: where to write the event files.
  -s, --filter-states=<states>  Only these states.
  {filters}
  {json}

Example:
  seml-like mnist mirror tensorboard --output ~/tensorboard
"""

from seml_like.cli.parsing.arguments import Arguments
from seml_like.cli.session import Session
from seml_like.model.mirror import TOOLS


def run(args: Arguments, session: Session) -> int:
    tool = next(name for name in TOOLS if args[name])
    return session.call(args, lambda runs: runs.mirror(tool, **args.keywords_for(runs.mirror)))
