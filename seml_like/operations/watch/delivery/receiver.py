"""The command or the URL that takes events. Neither, nor anything that they say, ever gets into a message."""

import os
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from seml_like.model.outcome import describe_exit
from seml_like.util.post import no_answer, post_json

_DEFAULT_TIMEOUT_SECONDS = 20


class Receiver:
    def __init__(self, setting: Mapping[str, Any]) -> None:
        self.timeout: float = setting.get("TIMEOUT", _DEFAULT_TIMEOUT_SECONDS)
        self._url: str | None = setting.get("URL")
        self._command: Sequence[str] = [os.path.expanduser(word) for word in setting.get("COMMAND", ())]
        self._process: subprocess.Popen[bytes] | None = None

    def send(self, body: bytes) -> str | None:
        """Hands the event over. Returns what went wrong, or None once the receiver has taken it."""
        if self._url:
            return post_json(self._url, body, self.timeout)
        try:
            return self._run(body)
        except (OSError, ValueError) as error:
            return f"its command cannot be run: {getattr(error, 'strerror', None) or type(error).__name__}"

    def abort(self) -> None:
        """Ends a command that is under way, with its children. Any thread may call this."""
        if (process := self._process) and process.poll() is None:
            with suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)

    def _run(self, body: bytes) -> str | None:
        # From a file, the command reads the whole event even if we are killed.
        with tempfile.TemporaryFile() as event:
            event.write(body + b"\n")
            event.seek(0)
            self._process = subprocess.Popen(
                self._command, stdin=event, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True
            )
        try:
            code = self._process.wait(self.timeout)
        except subprocess.TimeoutExpired:
            self.abort()
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(1)
            return no_answer(self.timeout)
        return describe_exit(max(code, 0) or None, max(-code, 0) or None) if code else None
