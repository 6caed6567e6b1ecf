"""What commands say about the job of `watch --as-job`."""

from collections.abc import Iterator
from typing import Any

from seml_like.model.replies import Phase
from seml_like.operations.watch.job.status import WatchJob
from seml_like.views.blocks import Line, message, warning
from seml_like.views.queue_reasons import in_plain_words


def watch_job_json(watch: WatchJob) -> dict[str, Any]:
    chain = watch.chain
    found = {"state": _state(watch), "jobs": _ids(watch), "problem": watch.problem}
    return found | {"owner": chain.owner, "site": chain.site, "log": chain.log}


def watch_job_lines(watch: WatchJob) -> Iterator[Line]:
    subject, log = f"The watch job of {watch.chain.owner}", f"Its log is {watch.chain.log}."
    if watch.jobs is None:
        yield Line(f"{subject} was submitted on {watch.chain.site}. {log}")
    elif not watch.jobs:
        yield warning(f"{subject} is gone, so nothing is retried. `watch --as-job` submits a new one. {log}")
    else:
        first, *later = watch.jobs
        reason = in_plain_words(first.report.reason) if first.report.phase is Phase.WAITING else ""
        successor = "".join(f", and job {each.job.id} comes after it" for each in later)
        yield Line(f"{subject}, {first.job.id}, is {_state(watch)}{f' ({reason})' if reason else ''}{successor}. {log}")
    if watch.problem:
        yield warning(f"{subject}: {watch.problem}")


def begun_lines(watch: WatchJob | None, is_new: bool) -> Iterator[Line]:
    if watch is None:
        yield message("The watch job has found nothing more to wait for, and has ended.")
        return
    yield message("Submitted a watch job." if is_new else "There is a watch job already, which keeps its options.")
    yield from watch_job_lines(watch)


def ended_line(watch: WatchJob) -> Line:
    if watch.jobs is None:
        return warning(f"The watch job stops at its next round. It could not be cancelled: {watch.problem}")
    return message(f"Ended the watch job ({', '.join(_ids(watch)) or 'it was gone'}).")


def _state(watch: WatchJob) -> str:
    if not watch.jobs:
        return "UNKNOWN" if watch.jobs is None else "GONE"
    return "PENDING" if watch.jobs[0].report.phase is Phase.WAITING else "RUNNING"


def _ids(watch: WatchJob) -> list[str]:
    return [str(each.job.id) for each in watch.jobs or ()]
