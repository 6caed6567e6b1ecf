"""Run by path in the sweep's interpreter: `run ORDER`, or `resolve WORKING_DIR EXECUTABLE`.

Any Python can parse this file, so that an old one is told what is wrong.
"""

import os
import sys
from importlib import import_module

OLDEST_PYTHON = (3, 10)
CANNOT_LAUNCH = 127

if __name__ == "__main__":
    if sys.version_info[:2] < OLDEST_PYTHON:
        sys.stderr.write(
            "seml-like needs Python 3.10 or newer, but " + sys.executable + " is " + sys.version.split()[0] + ". "
            "Name a newer one in seml.python, seml.conda_environment or seml.container.\n"
        )
        sys.exit(CANNOT_LAUNCH)

    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [here] + [entry for entry in sys.path if os.path.realpath(entry) != os.path.realpath(here)]
    if import_module("importlib.util").find_spec("sacred") is None:
        sys.stderr.write(
            "Sacred is not installed for " + sys.executable + ". "
            "Install it there: " + sys.executable + " -m pip install sacred 'setuptools<82'\n"
        )
        sys.exit(CANNOT_LAUNCH)

    # Now, so that neither an installed seml nor a copy in the project can take the name.
    import_module("seml")
    command = {"run": "seml_like.experiment.launch", "resolve": "seml_like.experiment.resolver"}[sys.argv[1]]
    sys.exit(import_module(command).main(*sys.argv[2:]))
