"""The one way to run a scheduler's command."""

import os
import shlex
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto

from seml_like.schedulers.notices import is_notice

_DRAIN_SECONDS = 1


class CommandFailure(Enum):
    NOT_STARTED = auto()
    TIMED_OUT = auto()


@dataclass(frozen=True)
class Finished:
    argv: Sequence[str]
    code: int | None = None  # None if there is a `failure`
    stdout: str = ""
    stderr: str = ""
    failure: CommandFailure | None = None
    notices: Sequence[str] = ()  # the setting SCHEDULER_NOTICES

    def complaints(self) -> list[str]:
        """The lines of stderr that are not known to be harmless."""
        return [line for line in self.stderr.splitlines() if line.strip() and not is_notice(line, self.notices)]

    def problem(self, remark: str = "") -> str:
        """What went wrong, in a few lines at most, however long the command and its output are."""
        if self.failure:
            ending = "timed out" if self.failure is CommandFailure.TIMED_OUT else "could not be run"
        else:
            ending = f"ended with exit code {self.code}"
        words = [os.path.basename(self.argv[0]), *(_shorten(_printable(word), 60) for word in self.argv[1:])]
        said = _shorten(_printable(self.stderr), 600)
        text = f"`{_shorten(shlex.join(words), 200)}` {ending}"
        return text + (f" and {_shorten(_printable(remark), 200)}" if remark else "") + (f": {said}" if said else "")


# The seconds that a command gets beyond its time-out, given its stderr so far.
Overtime = Callable[[str], float]


def run_command(
    argv: Sequence[str], environment: Mapping[str, str], timeout: float, overtime: Overtime | None = None
) -> Finished:
    try:
        process = subprocess.Popen(
            argv,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            # Sites wrap these commands in scripts, whose children must end with them.
            start_new_session=True,
        )
    except (OSError, ValueError) as error:
        return Finished(argv, stderr=str(error), failure=CommandFailure.NOT_STARTED)
    try:
        stdout, stderr = _wait(process, timeout, overtime)
    except subprocess.TimeoutExpired as expired:
        _abandon(process)
        return Finished(argv, None, _text(expired.stdout), _text(expired.stderr), CommandFailure.TIMED_OUT)
    except BaseException:
        _abandon(process)
        raise
    return Finished(argv, process.returncode, _text(stdout), _text(stderr))


def _wait(process: "subprocess.Popen[bytes]", timeout: float, overtime: Overtime | None) -> tuple[bytes, bytes]:
    try:
        return process.communicate(timeout=timeout)
    except subprocess.TimeoutExpired as expired:
        if overtime and (seconds := overtime(_text(expired.stderr))):
            return process.communicate(timeout=seconds)
        raise


def _abandon(process: "subprocess.Popen[bytes]") -> None:
    with suppress(OSError):
        os.killpg(process.pid, signal.SIGKILL)
    for pipe in filter(None, (process.stdout, process.stderr)):
        pipe.close()
    # A process that is stuck on a network file system outlives even SIGKILL.
    with suppress(subprocess.TimeoutExpired):
        process.wait(_DRAIN_SECONDS)


def _text(output: bytes | None) -> str:
    # Decoded as paths are, so that a script path with odd bytes still equals ours.
    return os.fsdecode(output or b"")


def _printable(text: str) -> str:
    return " ".join("".join(letter if letter.isprintable() else " " for letter in text).split())


def _shorten(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most // 2]}...{text[-most // 2 :]}"
