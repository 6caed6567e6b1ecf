"""Check the settings, the database, the scheduler and cron. Exits with 1 if something is broken.

Usage:
  seml-like doctor [--defaults] [--json]
  seml-like doctor --job [--folder=<path>] [--wait=<seconds>] [--set=<option>]... [--defaults] [--json]

With --remote NAME it first checks the login, both versions and the folder, and then goes on there.

Options:
  --job                         Also submit one tiny job, and report what its node sees.
  --folder=<path>               The folder that the node must see, such as a sweep's output_dir [default: .].
  --wait=<seconds>              Cancel the job if it has not answered by then [default: 300].
  --set=<option>                Change one of its sbatch options: partition=gpu. `mem=` leaves it out.
  --defaults                    Also list the settings that you have not changed.
  {json}

Example:
  seml-like doctor --job --folder /scratch/ana --set partition=gpu
"""

import os
import signal
from pathlib import Path

from seml_like.cli.output import print_blocks, print_json
from seml_like.cli.parsing.arguments import Arguments
from seml_like.cli.session import Session
from seml_like.model.errors import UsageError
from seml_like.operations.tools.doctor.cron import survey_from_cron
from seml_like.operations.tools.doctor.probe_job import JobEvent, try_a_node
from seml_like.operations.tools.doctor.survey import survey
from seml_like.views.doctor.checks import is_well
from seml_like.views.doctor.node import node_checks
from seml_like.views.doctor.report import check_lines, doctor_json, job_event_line, setting_lines
from seml_like.views.doctor.setup import cron_check, survey_checks


def run(args: Arguments, session: Session) -> int:
    folder, changes, wait = Path(os.path.abspath(args["--folder"])), args.sbatch_options(), args.seconds("--wait") or 0
    if args["--job"] and not folder.is_dir():
        raise UsageError(f"--folder is '{folder}', which is not a folder. Make it, or name another.")
    here = survey(session.cluster)
    checks = [*survey_checks(here), cron_check(here, survey_from_cron(here.settings, session.cluster))]
    if not args["--json"]:
        print_blocks(check_lines(checks))  # now, as the job can take minutes
    on_node = []
    if args["--job"]:
        _end_as_by_ctrl_c(signal.SIGTERM, signal.SIGHUP)
        on_node = node_checks(here, folder, wait, try_a_node(here, folder, changes, wait, _tell))
    checks += on_node
    if args["--json"]:
        print_json(doctor_json(checks, here.origins))
    else:
        print_blocks([*check_lines(on_node), *setting_lines(here.origins, with_defaults=args["--defaults"])])
    return 0 if is_well(checks) else 1


def _end_as_by_ctrl_c(*signals: signal.Signals) -> None:
    """Treats these signals as Ctrl-C, so that the job is also cancelled when the terminal closes."""
    for number in signals:
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)


def _tell(event: JobEvent) -> None:
    print_blocks([job_event_line(event)])
