"""How `watch` tells of its rounds: as a log, as a live picture, in a chat, and at the end."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from seml_like.model.retry.decisions import Reason
from seml_like.model.states import Cause, State
from seml_like.operations.control.revoke import Revoked
from seml_like.operations.inspect.overview import Overview
from seml_like.operations.watch.forecast import Forecast
from seml_like.operations.watch.loop import GaveUp, Stop
from seml_like.operations.watch.round import Entered, Round, Waits
from seml_like.operations.watch.step import Event, ExperimentEvent
from seml_like.operations.watch.steps import on_end, rerun, retry, submit, webhook
from seml_like.util.text import counted, experiments, human_duration, id_ranges
from seml_like.views.blocks import Block, Line, Table
from seml_like.views.control import cancel_problems
from seml_like.views.launch import NOT_RUNNABLE, start_warnings
from seml_like.views.listings import experiment_table
from seml_like.views.problems import problem_text
from seml_like.views.retry import grouped, reason_text, retry_text
from seml_like.views.status import overview_json, plain_reason, search_lines, waiting_lines, why_hint

_MOST_LISTED = 100
_BAR_WIDTH = 30


def event_text(event: Event) -> str:
    """The words for each kind of event. Those of an experiment's event follow its id. Empty ones are not shown."""
    match event:
        case retry.Failed(status=status, cause=cause, node=node, detail=detail):
            return f"{status} ({cause or 'unknown'}){f' on {node}' if node else ''}: {detail or 'no detail'}"
        case retry.StagedAgain():
            return f"staged again: {retry_text(event.retry)}"
        case retry.RetryDelayed():
            return f"not retried yet: {reason_text(event.delay)}"
        case retry.NotRetried():
            return "" if event.reason is Reason.NO_RULE else f"not retried: {reason_text(event.reason)}"
        case submit.Submitted():
            return f"submitted as job {', '.join(event.job_ids)}"
        case submit.Refused():
            return f"refused: {event.message}"
        case submit.MaybeSubmitted():
            return f"may have been submitted: {event.message}"
        case submit.NodesAllowedAgain():
            return "refused with nodes excluded: every node may be used again"
        case submit.NotSubmitted():
            return f"not submitted: {_why_not_submitted(event)}"
        case submit.BatchTried():
            return ""
        case rerun.RerunUnderWay():
            return "A `rerun` is under way."
        case on_end.Delivered():
            return "delivered to ON_END"
        case Waits():
            return f"{event.waiting.state}: {plain_reason(event.waiting)}"
        case Entered(state=State.PENDING):
            return "PENDING again"
        case Entered():
            return f"{event.state} ({event.cause})" if event.cause else event.state
        case webhook.SweepEnded(overview):
            causes = ", ".join(f"{count} {cause}" for cause, count in overview.causes.items())
            return f"The sweep has ended. {_summary(overview)}" + (f" ({causes})" if causes else "")
        case GaveUp():
            return f"Gave up watching after {human_duration(event.seconds)} of trouble. {_fate_of_jobs(event)}"
    raise TypeError(f"There are no words for {event}")


def _why_not_submitted(event: submit.NotSubmitted) -> str:
    if event.reason is submit.Unfit.FOR_A_WORKER:
        return "it was started for a local worker; use `start --local`"
    return NOT_RUNNABLE if event.reason is submit.Unfit.NOT_RUNNABLE else reason_text(event.reason)


def _fate_of_jobs(gave_up: GaveUp) -> str:
    if gave_up.stopped is None:
        return "No job was cancelled."
    if isinstance(gave_up.stopped, Revoked):
        return f"Told {experiments(gave_up.stopped.ids)} to stop."
    return " ".join([f"Cancelled {experiments(gave_up.stopped.ids)}.", *cancel_problems(gave_up.stopped)])


def job_ending_text(stop: Stop | GaveUp | None) -> str:
    """The last line of a watch job's log."""
    if isinstance(stop, GaveUp):
        return event_text(stop)
    reasons = {
        Stop.DONE: "the sweep has ended",
        Stop.TIMED_OUT: "its time is up, and the next one takes over",
        Stop.TROUBLE: "there is no scheduler on its node",
        None: "it was cancelled or replaced, or it has never reached the database",
    }
    return f"The watch job stops: {reasons[stop]}."


def chat_line(collection: str, events: Sequence[Event]) -> str:
    """One line for events that are about one experiment, or about none."""
    subject = f"experiment {events[0].id} " if isinstance(events[0], ExperimentEvent) else ""
    return f"{collection}: {subject}" + "; ".join(filter(None, map(event_text, events)))


def warnings_of(latest: Round) -> list[str]:
    report = latest.report
    of_submissions = (text for tried in report.events_of(submit.BatchTried) for text in start_warnings(tried.started))
    return list(dict.fromkeys([*report.trouble, *map(problem_text, report.warnings), *of_submissions]))


def news_lines(latest: Round, last: Round | None) -> list[str]:
    """What a round adds to the log. A warning that the round before has given is not repeated."""
    told = warnings_of(last) if last else []
    lines = [f"Warning: {text}" for text in warnings_of(latest) if text not in told]
    if last and last.report.trouble and not latest.report.trouble:
        lines.append("The trouble is over.")
    worded = [(event, text) for event in latest.news if (text := event_text(event))]
    lines += grouped((event.id, text) for event, text in worded if isinstance(event, ExperimentEvent))
    lines += [text for event, text in worded if not isinstance(event, ExperimentEvent)]
    if latest.overview and not latest.ended:
        known = search_lines(last.overview) if last and last.overview else []
        lines += [line for line in search_lines(latest.overview) if line not in known]
    return [" ".join(line.split()) for line in lines]


def live_picture(known: Round, trouble: Sequence[str], recent: Iterable[str]) -> Iterator[Block]:
    """What a terminal shows between rounds. `known` is the last one that could read the database."""
    if known.overview and known.forecast:
        overview, bar = known.overview, "#" * int(known.forecast.progress * _BAR_WIDTH)
        yield Line(f"{overview.collection}  [{bar:<{_BAR_WIDTH}}]  {_outlook(known.forecast)}")
        rows = [[state, f"{len(group.ids):,}", id_ranges(group.ids)] for state, group in overview.states.items()]
        yield Table(["State", "Count", "Ids"], rows, right=["Count"])
        if known.running:
            yield from (Line(""), experiment_table(known.running))
        yield from map(Line, search_lines(overview) + waiting_lines(overview))
    yield from (Line(f"Trying again: {text}") for text in trouble)
    yield from map(Line, ["", *recent])


def ending_blocks(last: Round) -> Iterator[Block]:
    if last.overview is None or last.forecast is None:
        return
    name = last.overview.collection
    yield Line(f"{name}: {_summary(last.overview)}" + ("" if last.ended else f" ({_outlook(last.forecast)})"))
    if last.ended:
        yield from map(Line, search_lines(last.overview))
    if rows := _incomplete(last):
        yield Table(["Id", "State", "Cause", "Note"], [list(row.values()) for row in rows[:_MOST_LISTED]], right=["Id"])
        if len(rows) > _MOST_LISTED:
            yield Line(f"And {len(rows) - _MOST_LISTED:,} more: `seml-like {name} status --each` lists them all.")
        if rows[0]["cause"]:
            yield why_hint(name, rows[0]["id"])


def ending_json(collection: str, last: Round) -> dict[str, Any]:
    json = {"collection": collection, "ended": last.ended, "warnings": warnings_of(last)}
    if last.overview is None or last.forecast is None:
        return json
    outlook = {"progress": last.forecast.progress, "eta_seconds": last.forecast.eta_seconds}
    return json | overview_json(last.overview) | outlook | {"incomplete": _incomplete(last)}


def notes(last: Round) -> dict[int, str]:
    """Why `watch` does no more for an experiment, by id."""
    not_retried = {event.id: reason_text(event.reason) for event in last.report.events_of(retry.NotRetried)}
    return not_retried | {event.id: _why_not_submitted(event) for event in last.report.events_of(submit.NotSubmitted)}


def _incomplete(last: Round) -> list[dict[str, Any]]:
    """A row for each experiment that has not completed, once all have ended. Those with a cause come first.

    One that was stopped early is no failure, and nor is a bad trial of a search that has come to its end.
    """
    if last.overview is None or not last.ended:
        return []
    overview = last.overview
    causes = {number: group.cause for group in overview.failures for number in group.ids}
    reasons = dict.fromkeys(overview.ids_in(State.STAGED), "not submitted; use `start`")
    for waiting in overview.waiting:
        reasons |= dict.fromkeys(waiting.ids, plain_reason(waiting))
    reasons |= notes(last)
    excused = {number for number, cause in causes.items() if cause == Cause.STOPPED_EARLY}
    excused.update(*(status.ids for status in overview.searches if status.is_done))
    rows = [
        {"id": number, "state": state, "cause": causes.get(number), "note": reasons.get(number)}
        for state, group in overview.states.items()
        if state != State.COMPLETED
        for number in group.ids
        if number not in excused
    ]
    return sorted(rows, key=lambda row: (row["cause"] is None, row["id"]))


def _summary(overview: Overview) -> str:
    states = ", ".join(f"{count:,} {state}" for state, count in overview.counts.items())
    return counted(sum(overview.counts.values()), "experiment") + (f": {states}" if states else "")


def _outlook(forecast: Forecast) -> str:
    eta = "" if forecast.eta_seconds is None else f", ETA {human_duration(forecast.eta_seconds)}"
    return f"{int(forecast.progress * 100)}%{eta}"
