"""Start a Jupyter server as a job, in this folder, and print its address.

Usage:
  seml-like start-jupyter [options] [--set=<option>]...

The job asks for the template JUPYTER of SBATCH_OPTIONS_TEMPLATES. Ctrl-C stops the waiting, not the job.

Options:
  -l, --lab                     Start JupyterLab instead of the notebook.
  -c, --conda-env=<name>        Start it in this conda environment.
  -sb, --sbatch-options=<dict>  Change sbatch options: '{"gres": "gpu:2"}'.
  --set=<option>                Change one: mem=32G. `gres=` leaves it out.
  {json}

Example:
  seml-like start-jupyter --lab --set gres= time=4:00:00
"""

from urllib.parse import urlsplit

from seml_like.cli.output import print_json, say, show
from seml_like.cli.parsing.arguments import Arguments
from seml_like.cli.session import Session
from seml_like.operations.tools.jupyter import JobState, submit_server, wait_for_address
from seml_like.schedulers.registry import backend


def run(args: Arguments, session: Session) -> None:
    changes = args.mapping("--sbatch-options") | args.sbatch_options()
    server = submit_server(session.settings, args["--lab"], args["--conda-env"], changes)
    job_id, stop = server.single.job.id, backend(session.settings.scheduler).cancel_command
    say(f"Submitted job {job_id}; `{stop} {job_id}` ends it. Its log is {server.log}.")
    address = wait_for_address(server, _tell)
    if args["--json"]:
        print_json({"job": job_id, "url": address, "log": str(server.log)})
    else:
        show(address)
    place = urlsplit(address)
    if place.port:
        say(f"From outside the cluster, first run: ssh -N -L {place.port}:{place.hostname}:{place.port} <login node>")


def _tell(waiting: JobState) -> None:
    if words := " ".join(filter(None, (waiting.state, waiting.reason, *waiting.problems))):
        say(f"Waiting: {words}")
