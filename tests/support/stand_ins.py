"""Faulty commands in front of the real ones, for the faults that a real scheduler cannot be made to show.

A test module gets the fixture with `from tests.support.stand_ins import stand_ins`.
"""

import os
import shlex
import shutil
from pathlib import Path

import pytest


class StandIns:
    """Put `folder` first on PATH. Every stand-in records its calls, in whatever process they are made."""

    def __init__(self, folder):
        self.folder = Path(folder)

    def script(self, command, body):
        """Runs the bash code `body` instead. In it `real` runs the real command, and `$call` counts from 1."""
        others = [folder for folder in os.environ["PATH"].split(os.pathsep) if folder != str(self.folder)]
        real = shutil.which(command, path=os.pathsep.join(others)) or f"/no/such/{command}"
        log = shlex.quote(str(self._log(command)))
        draft = self.folder / f".{command}"
        draft.write_text(
            f"#!/bin/bash\nPATH=${{PATH:-{os.defpath}}}\n"
            f'real() {{ {shlex.quote(real)} "$@"; }}\n'
            f"printf -v words '%s\\036' \"$@\"; printf '%s\\0' \"$words\" >> {log}\n"
            f"call=$(tr -cd '\\0' < {log} | wc -c)\n{body}\n"
        )
        draft.chmod(0o755)
        draft.replace(self.folder / command)

    def watch(self, *commands):
        """Only counts."""
        for command in commands:
            self.script(command, 'real "$@"')

    def reply(self, command, stdout="", stderr="", code=0):
        for stream, text in (("stdout", stdout), ("stderr", stderr)):
            (self.folder / f"{command}.{stream}").write_bytes(os.fsencode(text))
        stem = shlex.quote(str(self.folder / command))
        self.script(command, f"cat {stem}.stdout; cat {stem}.stderr >&2; exit {code}")

    def hang(self, command, after_running=False):
        """With `after_running`, the command does its work and only its answer is lost."""
        self.script(command, ('real "$@" >/dev/null 2>&1; ' if after_running else "") + "sleep 600")

    def pipe(self, command, through):
        """Passes the real output through a shell command, such as `head -c 20`."""
        self.script(command, f'real "$@" | {through}')

    def remove(self, command):
        """The real command is in force again, and its calls are forgotten."""
        (self.folder / command).unlink()
        self._log(command).unlink(missing_ok=True)

    def calls(self, command):
        """The arguments of each call so far."""
        log = self._log(command)
        records = os.fsdecode(log.read_bytes()).split("\0")[:-1] if log.exists() else []
        return [record.split("\036")[:-1] for record in records]

    def _log(self, command):
        return self.folder / f"{command}.calls"


@pytest.fixture
def stand_ins(tmp_path_factory, monkeypatch):
    """With `lsf`, list this fixture after it, so that the stand-ins come first on PATH."""
    fakes = StandIns(tmp_path_factory.mktemp("stand-ins"))
    monkeypatch.setenv("PATH", str(fakes.folder), prepend=os.pathsep)
    return fakes
