"""The one way to run a scheduler's command."""

import os
import shlex
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto

_DRAIN_SECONDS = 1


class Failure(Enum):
    NOT_STARTED = auto()
    TIMED_OUT = auto()


@dataclass(frozen=True)
class Finished:
    argv: Sequence[str]
    code: int | None = None  # None if there is a `failure`
    stdout: str = ""
    stderr: str = ""
    failure: Failure | None = None

    def problem(self, remark: str = "") -> str:
        """A few lines at most, however long the command and its output are."""
        if self.failure:
            ending = "timed out" if self.failure is Failure.TIMED_OUT else "could not be run"
        else:
            ending = f"ended with exit code {self.code}"
        words = [os.path.basename(self.argv[0]), *(_shorten(_printable(word), 60) for word in self.argv[1:])]
        said = _shorten(_printable(self.stderr), 600)
        text = f"`{_shorten(shlex.join(words), 200)}` {ending}"
        return text + (f" and {_shorten(_printable(remark), 200)}" if remark else "") + (f": {said}" if said else "")


def run_command(argv: Sequence[str], environment: Mapping[str, str], timeout: float) -> Finished:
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
        return Finished(argv, stderr=str(error), failure=Failure.NOT_STARTED)
    try:
        stdout, stderr = process.communicate(timeout=timeout)
    except subprocess.TimeoutExpired as expired:
        _abandon(process)
        return Finished(argv, None, _text(expired.stdout), _text(expired.stderr), Failure.TIMED_OUT)
    except BaseException:
        _abandon(process)
        raise
    return Finished(argv, process.returncode, _text(stdout), _text(stderr))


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
