"""The notice that posts failures and the end to a Slack or Mattermost webhook. Its address is a secret."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape

from seml_like.model.problems import WebhookFailed
from seml_like.operations.inspect.overview import Overview
from seml_like.operations.watch.step import Event, Report, Snapshot
from seml_like.operations.watch.steps.retry import Failed, NotRetried, StagedAgain
from seml_like.store.notifications import Topic, claim, end_topic, release

_TIMEOUT_SECONDS = 10
_MOST_LINES = 15
_LONGEST_LINE = 240


@dataclass(frozen=True)
class SweepEnded(Event):
    overview: Overview


def announce(snapshot: Snapshot, report: Report, overview: Overview) -> Report:
    """Posts each failure together with what was decided about it, and then the end of the sweep."""
    url = snapshot.context.settings.webhook_url
    if not url:
        return Report()
    problems = [_post_once(snapshot, url, _decided_failures(snapshot, report))]
    if not report.work_is_due and (end := end_topic(snapshot.context.collection, snapshot.selection)):
        problems.append(_post_once(snapshot, url, {end: [SweepEnded(overview)]}))
    return Report(warnings=[problem for problem in problems if problem])


def _decided_failures(snapshot: Snapshot, report: Report) -> dict[Topic, list[Event]]:
    last_announced = {failure.id: failure.last_announced for failure in snapshot.failures}
    decisions = {event.id: event for event in report.events if isinstance(event, StagedAgain | NotRetried)}
    return {
        Topic("failure", failed.id, failed.attempt): [failed, decisions[failed.id]]
        for failed in report.events_of(Failed)
        if failed.id in decisions and failed.attempt > last_announced[failed.id]
    }


def _post_once(snapshot: Snapshot, url: str, news: Mapping[Topic, Sequence[Event]]) -> WebhookFailed | None:
    """Sends, as one message, the news that no other watcher has sent. Returns what went wrong, if anything."""
    collection = snapshot.context.collection
    ours = [topic for topic in news if claim(collection, topic)]
    problem = post(url, [snapshot.describe(news[topic]) for topic in ours]) if ours else None
    if problem:
        for topic in ours:
            release(collection, topic)
    return problem


def post(url: str, lines: Sequence[str]) -> WebhookFailed | None:
    """Sends one message. Returns what went wrong, if anything."""
    from seml_like.util.post import post_json

    reason = post_json(url, json.dumps({"text": as_message(lines)}).encode(), _TIMEOUT_SECONDS)
    return WebhookFailed(reason) if reason else None


def as_message(lines: Sequence[str]) -> str:
    """The lines as one code block, in which nothing is markup and nothing mentions anyone."""
    shown = [" ".join(line.split())[:_LONGEST_LINE] for line in lines[:_MOST_LINES]]
    if len(lines) > _MOST_LINES:
        shown.append(f"and {len(lines) - _MOST_LINES:,} more")
    text = escape("\n".join(shown), quote=False).replace("`", "'")
    return f"```\n{text}\n```"
