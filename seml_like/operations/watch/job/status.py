"""A collection's watch jobs, as `status` shows them and `cancel` ends them."""

from dataclasses import dataclass

from seml_like.model.errors import SchedulerError
from seml_like.model.replies import Phase
from seml_like.operations.context import Context
from seml_like.operations.watch.job import chain as jobs
from seml_like.operations.watch.job.chain import LiveJob
from seml_like.store.watch_jobs import Chain, delete_chain, load_watch_records
from seml_like.util.backoff import polls


@dataclass(frozen=True)
class WatchJob:
    chain: Chain
    jobs: list[LiveJob] | None  # the one that runs first. None if the scheduler was not asked, or cannot tell.
    problem: str | None = None


def read_watch_job(context: Context, chain: Chain, ask_scheduler: bool = True) -> WatchJob:
    word = jobs.read_word(chain) or None
    if not ask_scheduler:
        return WatchJob(chain, None, word)
    try:
        live = jobs.live_jobs(chain, context.backends.scheduler(chain.scheduler))
    except SchedulerError as error:
        return WatchJob(chain, None, str(error))
    return WatchJob(chain, sorted(live, key=lambda each: (each.report.phase is Phase.WAITING, each.job.id)), word)


def end_own_chains(context: Context, wait: bool) -> list[WatchJob]:
    chains = [record.chain for record in load_watch_records(context.collection) if record.chain.owner == context.user]
    return [end_chain(context, chain, wait) for chain in chains]


def end_chain(context: Context, chain: Chain, wait: bool) -> WatchJob:
    """Returns the jobs that were cancelled. With the record gone, one that is missed stops at its next round."""
    delete_chain(context.collection, chain)
    scheduler, cancelled = context.backends.scheduler(chain.scheduler), list[LiveJob]()
    try:
        # Again and again, as a job may have submitted its successor at the last moment.
        for _ in polls(context.settings.cancel_timeout if wait else 0):
            if not (live := jobs.cancel_jobs(chain, scheduler)):
                break
            cancelled = cancelled or live
    except SchedulerError as error:
        return WatchJob(chain, None, str(error))
    jobs.remove_files(chain)
    return WatchJob(chain, cancelled)
