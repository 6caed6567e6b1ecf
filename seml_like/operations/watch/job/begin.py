"""Submits the first job of a chain, unless there is a chain already or its jobs could not do their work."""

import os
import re
import time
from dataclasses import dataclass

from seml_like.journal.folder import as_file_name
from seml_like.model.errors import SchedulerError, SchedulerUnavailableError, UsageError
from seml_like.model.replies import Phase
from seml_like.model.resources import alternative_from, with_options
from seml_like.model.settings import Options, Settings
from seml_like.operations.context import Context
from seml_like.operations.launch.recording import new_launch_name
from seml_like.operations.watch.cron import log_file
from seml_like.operations.watch.job import chain as jobs
from seml_like.operations.watch.job.chain import Order
from seml_like.operations.watch.job.status import WatchJob, end_chain, read_watch_job
from seml_like.schedulers.base import Refused, Unsure
from seml_like.settings.cron import cron_environment
from seml_like.store import watch_jobs as records
from seml_like.store.connection.address import FILE_VARIABLE, Address, save_credentials
from seml_like.store.connection.lookup import configured_address
from seml_like.store.watch_jobs import Chain, WatchRecord
from seml_like.util.backoff import pauses
from seml_like.util.xdg import data_dir

_INSTEAD = (
    "Use `watch --print-cron`, or `watch` in tmux, on this host; or name a server that the nodes reach, with "
    "`seml-like configure`."
)
_LOOPBACK = ("localhost", "127.0.0.1", "[::1]")
_SMALL = {"cpus-per-task": 1, "nodes": 1, "mem": "2G", "mem-per-cpu": "2G"}
_NOT_NEEDED = ("gres", "gpus", "gpus-per-node", "gpus-per-task", "cpus-per-gpu", "mem-per-gpu", "exclusive", "signal")
# How long the command waits for the first job to start, and for one that has started to report.
_START_SECONDS = 3
_REPORT_SECONDS = 30


@dataclass(frozen=True)
class JobRequest:
    changes: Options  # of the sbatch options
    interval: float
    give_up_after: float | None
    cancel_on_give_up: bool


def begin_watch_job(context: Context, request: JobRequest) -> tuple[WatchJob | None, bool]:
    """Returns the job, and whether it is new. None if it has already seen the sweep to its end."""
    settings, scheduler = context.settings, context.backends.scheduler()
    address = configured_address(settings)
    if (objection := out_of_reach(settings, address)) or address is None:
        raise _refusal(objection)
    options = small_job(settings, request.changes)
    scheduler.check(options)
    site = scheduler.site()
    if is_local_to_other_host(address, site, os.uname().nodename):
        raise _refusal(f"The database is at {address.hosts}, which on a node is the node itself.")
    chain = _new_chain(context, site, options)
    if watch_job := _take_turn(context, chain):
        return watch_job, False

    patience = (request.interval, request.give_up_after, request.cancel_on_give_up)
    # With the file named, a node that misses the settings cannot start an embedded server of its own.
    variables = cron_environment(settings.cluster) | {FILE_VARIABLE: str(save_credentials(address))}
    jobs.write_scripts(chain, variables, settings.setup_command)
    reply = jobs.submit(Order(chain, context.collection.name, options, *patience), scheduler, settings, after=None)
    if isinstance(reply, Refused):
        end_chain(context, chain, wait=False)
        raise SchedulerError(f"The watch job was refused: {reply.message}\nChange its options with --set KEY=VALUE.")
    if isinstance(reply, Unsure):
        raise SchedulerUnavailableError(f"{reply.message}\nRepeat the command: it finds the job if there is one.")
    records.note_submitted(context.collection, chain)
    return _await_first_word(context, chain), True


def out_of_reach(settings: Settings, address: Address | None) -> str | None:
    """Why the nodes cannot reach the database, as far as the settings tell."""
    if not settings.jobs_use_database:
        return "JOBS_USE_DATABASE is False."
    if address is None:
        return "The embedded server listens only on this host."
    return "The database is behind a jump host." if address.ssh else None


def is_local_to_other_host(address: Address, site: str, this_host: str) -> bool:
    """Whether it is a loopback address, on a cluster that is more than this one machine."""
    controller = re.split("[.:]", site.partition("@")[2])[0].lower()
    is_loopback = address.single_host is not None and address.single_host[0] in _LOOPBACK
    return is_loopback and controller not in ("", "localhost", this_host.partition(".")[0].lower())


def small_job(settings: Settings, changes: Options) -> Options:
    """The cluster's default options, less what a watch does not need. What a site leaves out, it may forbid."""
    usual = alternative_from({"experiments_per_job": 1}, settings)
    less = {name: value for name, value in _SMALL.items() if name in usual.options} | dict.fromkeys(_NOT_NEEDED)
    return with_options(with_options(usual, less), changes).options


def _refusal(reason: str | None) -> UsageError:
    return UsageError(f"`watch --as-job` needs nodes that reach the database and the scheduler. {reason} {_INSTEAD}")


def _new_chain(context: Context, site: str, options: Options) -> Chain:
    name = f"watch_{as_file_name(context.collection.name)}_{new_launch_name()}"
    return Chain(
        name=name,
        owner=context.user,
        site=site,
        scheduler=context.backends.scheduler().name,
        remote=options.get("clusters"),
        folder=str(data_dir() / "watch-jobs" / name),
        log=str(log_file(context.collection.name)),
        submitted_at=context.now(),
    )


def _take_turn(context: Context, ours: Chain) -> WatchJob | None:
    """Records our chain, in place of a dead one if need be. If another is alive, it returns that instead."""
    waits = pauses(0.1, 2, factor=1.5)
    while not records.begin_chain(context.collection, ours):
        for record in records.load_watch_records(context.collection):
            if (record.chain.owner, record.chain.site) != (ours.owner, ours.site):
                continue
            watch_job = read_watch_job(context, record.chain)
            if watch_job.jobs is None:
                raise SchedulerUnavailableError(f"It is not known whether a watch job is there: {watch_job.problem}")
            if watch_job.jobs:
                if records.rely_on(context.collection, record.chain):
                    return watch_job
            elif _may_yet_appear(context, record):
                time.sleep(next(waits))
            else:
                end_chain(context, record.chain, wait=False)
    return None


def _may_yet_appear(context: Context, record: WatchRecord) -> bool:
    """Whether another command may be about to submit it. If we are wrong, its job stops before it has done anything."""
    return not record.is_submitted and context.now() < record.chain.submitted_at + _REPORT_SECONDS


def _await_first_word(context: Context, chain: Chain) -> WatchJob | None:
    """Waits briefly for the job to report, since only a node can tell of a firewall."""
    began, waits = time.monotonic(), pauses(0.3, 2, factor=1.3)
    while True:
        watch_job, word = read_watch_job(context, chain), jobs.read_word(chain)
        if not records.is_recorded(context.collection, chain):
            end_chain(context, chain, wait=False)
            return None
        if word and not word.startswith(jobs.NO_SUCCESSOR_YET):
            end_chain(context, chain, wait=False)
            raise _refusal(word)
        has_started = any(each.report.phase is Phase.ACTIVE for each in watch_job.jobs or ())
        if word is not None or time.monotonic() - began > (_REPORT_SECONDS if has_started else _START_SECONDS):
            break
        time.sleep(next(waits))
    watch_job = read_watch_job(context, chain)
    if watch_job.jobs != []:
        return watch_job
    if not records.delete_chain(context.collection, chain):
        return None
    jobs.remove_files(chain)
    raise SchedulerError(f"The watch job ended as it began. See {chain.log}, and try `seml-like doctor --job`.")
