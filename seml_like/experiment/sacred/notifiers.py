"""Observers that post to a Slack or Mattermost webhook."""

from __future__ import annotations

import json
import logging
from datetime import datetime, timedelta, timezone
from typing import Any

from sacred.observers import RunObserver

from seml_like.model.errors import UsageError
from seml_like.model.units import parse_time
from seml_like.util.post import post_json
from seml_like.util.text import human_duration
from seml_like.values.encode import encode

_TIMEOUT_SECONDS = 10
_TEXTS = {
    "started": "*{experiment[name]}* has started on {host_info[hostname]} ({start_time}).",
    "completed": "*{experiment[name]}* completed in {elapsed_time}. Result:\n```\n{result}\n```",
    "failed": "*{experiment[name]}* failed, {elapsed_time} in: `{error}`",
    "interrupted": "*{experiment[name]}* was interrupted, {elapsed_time} in.",
    "heartbeat": "*{experiment[name]}* is still running, {elapsed_time} in. Info:\n```\n{info}\n```",
}


class WebhookObserver(RunObserver):  # type: ignore[misc]
    """Takes the arguments of seml's Mattermost observer. A message that cannot be sent never ends the run."""

    def __init__(
        self,
        webhook_url: str,
        channel: str | None = None,
        bot_name: str = "sacredbot",
        icon: str = ":angel:",
        notify_on_started: bool = False,
        notify_on_completed: bool = True,
        notify_on_failed: bool = True,
        notify_on_interrupted: bool = False,
        heartbeat_interval: str | None = None,
        started_text: str | None = None,
        completed_text: str | None = None,
        failed_text: str | None = None,
        interrupted_text: str | None = None,
        heartbeat_text: str | None = None,
        convert_utc_to_local_timezone: bool = True,
    ) -> None:
        seconds = 0 if heartbeat_interval is None else parse_time(heartbeat_interval)
        if seconds is None:
            raise UsageError(f"heartbeat_interval is {heartbeat_interval!r}; write it as D-hh:mm, such as 0-06:00.")
        chosen = {
            "started": (notify_on_started, started_text),
            "completed": (notify_on_completed, completed_text),
            "failed": (notify_on_failed, failed_text),
            "interrupted": (notify_on_interrupted, interrupted_text),
            "heartbeat": (heartbeat_interval is not None, heartbeat_text),
        }
        self._texts = {event: text or _TEXTS[event] for event, (is_wanted, text) in chosen.items() if is_wanted}
        self._url = webhook_url
        self._sender = {"username": bot_name, "icon_emoji": icon, **({"channel": channel} if channel else {})}
        self._interval = timedelta(seconds=seconds)
        self._zone = None if convert_utc_to_local_timezone else timezone.utc
        self._run: dict[str, Any] = {}
        self._started = self._next_beat = datetime.min

    def started_event(self, ex_info: Any, start_time: datetime, **run: Any) -> None:
        self._started, self._next_beat = start_time, start_time + self._interval
        interval = human_duration(self._interval.total_seconds())
        self._run = {
            **run,
            "experiment": ex_info,
            "start_time": self._shown(start_time),
            "heartbeat_interval": interval,
        }
        self._post("started", start_time)

    def heartbeat_event(self, info: Any, beat_time: datetime, **_: Any) -> None:
        if "heartbeat" in self._texts and beat_time >= self._next_beat:
            self._next_beat = beat_time + self._interval
            self._post("heartbeat", beat_time, info=_as_json(info), next_heartbeat_date=self._shown(self._next_beat))

    def completed_event(self, stop_time: datetime, result: Any) -> None:
        self._post("completed", stop_time, result=_as_json(result), stop_time=self._shown(stop_time))

    def interrupted_event(self, interrupt_time: datetime, status: str) -> None:
        self._post("interrupted", interrupt_time, status=status, interrupt_time=self._shown(interrupt_time))

    def failed_event(self, fail_time: datetime, fail_trace: list[str]) -> None:
        details = {"fail_trace": "".join(fail_trace), "error": fail_trace[-1].strip()}
        self._post("failed", fail_time, fail_time=self._shown(fail_time), **details)

    def _shown(self, moment: datetime) -> datetime:
        return moment.replace(tzinfo=timezone.utc, microsecond=0).astimezone(self._zone)

    def _post(self, event: str, moment: datetime, **details: Any) -> None:
        if event not in self._texts:
            return
        elapsed = human_duration((moment - self._started).total_seconds())
        try:
            text = self._texts[event].format(**self._run, elapsed_time=elapsed, **details)
        except Exception as error:  # the text is the user's
            reason: str | None = f"{type(error).__name__}: {error}"
        else:
            reason = post_json(self._url, json.dumps({**self._sender, "text": text}).encode(), _TIMEOUT_SECONDS)
        if reason:
            logging.getLogger(__name__).warning("The '%s' message was not sent to the webhook: %s", event, reason)


def _as_json(value: Any) -> str:
    return json.dumps(encode(value), indent=2, ensure_ascii=False)
