"""Runs steps on the cluster, from the laptop."""

import hashlib
import json
import os
import posixpath
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from seml_like.model.errors import ConfigError, SemlLikeError
from seml_like.remote.channel import CHUNK, Frame, Kind
from seml_like.remote.codec import pack, unpack
from seml_like.remote.connection import Connection, connect
from seml_like.remote.console import Console
from seml_like.remote.project import Project
from seml_like.remote.receipts import token_for
from seml_like.remote.step import Listing, Outcome, Request, Step
from seml_like.remote.target import ConnectionLostError, LoginError, Remote, RemoteError, SetupError
from seml_like.remote.transfer import Transfer
from seml_like.util.backoff import pauses

_LONGEST_PAUSE = 60
# The step gets this many interrupts, to stop gently and then at once. The next one is for us.
_INTERRUPTS_PASSED_ON = 2


class Client:
    """One connection at a time, which is opened for the first step."""

    def __init__(self, remote: Remote, console: Console, token: str | None, stack: ExitStack) -> None:
        self.remote, self.console, self._token, self._stack = remote, console, token, stack
        self._connection: Connection | None = None
        self._steps_done = 0

    def connection(self, step: Step) -> Connection:
        if not self._connection:
            with _checking_answers(self.remote):
                opening = connect(self.remote, self.console.may_prompt, step.needs_the_database_host)
                self._connection = self._stack.enter_context(opening)
        return self._connection

    def run(self, step: Step, console: Console | None = None) -> Outcome:
        """Runs the step there, and raises its error as if it had run here. `console` stands in for the usual one."""
        self.connection(step)
        usual, self.console = self.console, console or self.console
        try:
            outcome = self._watch(step) if step.is_watch else self._run_once(step)
        finally:
            self.console = usual
        self._steps_done += 1
        if outcome.error:
            raise outcome.error
        return outcome

    def _watch(self, step: Step) -> Outcome:
        """Connects again and again, as a watch keeps all that it knows in the database."""
        began, waits = time.monotonic(), pauses(1, _LONGEST_PAUSE)
        timeout, patience, lost_at = step.get("timeout"), step.get("give-up-after"), None
        while True:
            try:
                self.connection(step)
                lost_at = None
                return self._run_once(step)
            except (LoginError, SetupError):
                raise
            except RemoteError as error:
                self._stack.close()
                self._connection = None
                if lost_at is None:
                    lost_at, waits = time.monotonic(), pauses(1, _LONGEST_PAUSE)
                    self.console.tell(f"The connection to {self.remote.host} was lost. The jobs go on; reconnecting.")
                pause = next(waits)
                if patience and time.monotonic() - lost_at >= float(patience):
                    raise
                if timeout is not None:
                    if (left := began + timeout - time.monotonic() - pause) <= 0:
                        raise TimeoutError(f"No answer within {timeout} s. The jobs go on. {error.cause}") from None
                    step = replace(step, arguments={**step.arguments, "timeout": left})
            time.sleep(pause)

    def _run_once(self, step: Step) -> Outcome:
        connection = self.connection(step)
        folder = connection.hello.folder
        with ExitStack() as stack:
            if step.reads_the_project:
                stack.callback(connection.send, Frame(Kind.UNLOCK))
                step, folder = self._copy_project(step, connection)
            transfer = Transfer(step, connection.hello.scratch, stack)
            sent = hashlib.sha256()  # the same words with another sweep on stdin are no repeat
            for frame in transfer.uploads(self.console):
                connection.send(frame)
                sent.update(frame.content)
            receipt = None if step.is_repeatable else f"{self._token}-{self._steps_done}-{sent.hexdigest()[:16]}"
            request = Request(transfer.step, folder, self.console.terminals, self.console.variables(), receipt)
            connection.send(Frame(Kind.RUN, pack(request)))
            stack.callback(self.console.set_echo, True)
            outcome = self._follow(connection, transfer)
            transfer.deliver(self.console)
        return outcome

    def _copy_project(self, step: Step, connection: Connection) -> tuple[Step, str]:
        """Returns the step with the copy's paths, and its working directory. The copy stays locked."""
        hello, key = connection.hello, step.sweeps_key
        given = list(step.arguments[key]) if key else []
        sweeps = {
            position: _sweep_path(sweep)
            for position, sweep in enumerate(given)
            if isinstance(sweep, str | os.PathLike) and sweep != "-"
        }
        project = Project.around(list(sweeps.values()))
        names = sorted({*project.files(), *(str(path.relative_to(project.root)) for path in sweeps.values())})
        if hello.folder_problem or not hello.rsync:
            raise SemlLikeError(
                hello.folder_problem or f"rsync is not on PATH on {self.remote.host}. Install it there."
            )
        connection.send(Frame(Kind.LOCK, pack(Listing(hello.folder, str(project.root), names))))
        if error := self._follow(connection, None).error:
            raise error
        project.copy(names, connection.login, hello.folder, hello.rsync, lambda: connection.send(Frame(Kind.COPYING)))
        for position, path in sweeps.items():
            given[position] = os.path.relpath(path, project.root / project.here)
        copied = replace(step, arguments={**step.arguments, key: given}) if key else step
        return copied, posixpath.join(hello.folder, project.here)

    def _follow(self, connection: Connection, transfer: Transfer | None) -> Outcome:
        """Passes output, typing and Ctrl-C through until the answer comes."""
        interrupts = 0
        while True:
            try:
                with _checking_answers(self.remote):
                    if outcome := self._pass_one(connection, transfer):
                        return outcome
            except KeyboardInterrupt:
                interrupts += 1
                if transfer is None or interrupts > _INTERRUPTS_PASSED_ON:
                    raise
                connection.send(Frame(Kind.INTERRUPT))
            except ConnectionLostError:
                self.console.restore()
                if interrupts:
                    raise KeyboardInterrupt from None
                raise

    def _pass_one(self, connection: Connection, transfer: Transfer | None) -> Outcome | None:
        keyboard = self.console.keyboard() if transfer else None
        frame = connection.receive(or_input_on=keyboard)
        if frame is None:
            if keyboard is not None and self.console.keyboard() is not None:
                connection.send(Frame(Kind.TYPED, content=os.read(keyboard, CHUNK)))
            return None
        content = frame.content
        if transfer and frame.kind is not Kind.FILE:
            is_json = frame.kind is Kind.DONE or (frame.value == 1 and bool(transfer.step.get("json")))
            content = transfer.with_own_paths(content, is_json)
        if frame.kind is Kind.OUTPUT:
            self.console.write(frame.value, content)
        elif frame.kind is Kind.ECHO:
            self.console.set_echo(bool(frame.value))
        elif frame.kind is Kind.FILE and transfer:
            transfer.receive(frame)
        elif frame.kind is Kind.DONE and isinstance(outcome := unpack(json.loads(content)), Outcome):
            return outcome
        else:
            raise ValueError(f"its {frame.kind.value} makes no sense here")
        return None


@contextmanager
def open_client(remote: Remote, steps: Sequence[Step], console: Console) -> Iterator[Client]:
    """A client that runs these steps in turn."""
    with token_for(remote, steps) as token, ExitStack() as stack:
        yield Client(remote, console, token, stack)


@contextmanager
def _checking_answers(remote: Remote) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, LookupError, RecursionError) as error:
        raise SetupError(
            f"The answer of {remote.host} is refused: {error}.", "Install the same seml-like on both machines."
        ) from error


def _sweep_path(given: str | os.PathLike[str]) -> Path:
    path = Path(given).expanduser()
    if not path.is_file():
        raise ConfigError(f"There is no sweep file {path} on this machine.")
    return path.parent.resolve() / path.name
