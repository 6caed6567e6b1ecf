"""Completes configs with a program's own defaults, in the interpreter that will run it."""

import json
import os
import pickle
import re
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from seml_like.experiment.replies import REPLY_MARK
from seml_like.journal.order import PYTHON_VARIABLE
from seml_like.model.documents import Config
from seml_like.model.errors import ConfigError
from seml_like.model.request import Program
from seml_like.model.settings import Settings
from seml_like.programs.arguments import arguments as spelled
from seml_like.programs.arguments import hydra_overrides, split_hydra_words
from seml_like.programs.command import check_parent_references
from seml_like.programs.main_file import has_hydra_main, is_python, main_file
from seml_like.programs.secrets import without_secrets
from seml_like.runner.interpreter import script_command
from seml_like.runner.invocation import filled_command, program_word
from seml_like.sweep.named import split_named_configs
from seml_like.util.nesting import flatten
from seml_like.values.encode import encode

# Importing a large framework from a cold network file system, or fetching an image, can take minutes.
SILENCE_SECONDS = 1800

_CONFIGS_IN_A_REQUEST = 500
_OUTPUT_BYTES = 2000
_PYTHON_LAUNCHERS = ("torchrun", "accelerate", "deepspeed")


@dataclass(frozen=True)
class Resolution:
    configs: list[Config]  # storable, in the order given
    # Both are relative to the working directory.
    sources: list[str]
    import_roots: list[str]


class RefusedConfigError(ConfigError):
    """The script does not take a config, or cannot be loaded."""

    parameter: str | None = None  # the one at fault


def resolve_configs(
    program: Program,
    settings: Settings,
    configs: Sequence[Config],
    *,
    check: bool = True,
    progress: Callable[[int], None] = lambda count: None,
    source_dir: str | None = None,
    environment: Mapping[str, str] | None = None,
) -> Resolution:
    """Completes the configs, and learns which files the program is made of. That is all that `add` asks of a program.

    `progress` gets the number of configs resolved so far. `source_dir` is a frozen copy to ask in place of the project,
    and `environment` replaces this process's variables.
    """
    source_dir = source_dir or program.working_dir
    environment = os.environ if environment is None else environment
    question = _question(program, source_dir, environment)
    if question is None:
        resolution = Resolution([_as_plain_data(config) for config in configs], [], [])
    else:
        with closing(_Resolver(question, settings, environment)) as resolver:
            resolution = resolver.resolve(configs, check, progress)
        if program.command:
            resolution = replace(
                resolution, configs=list(map(partial(_on_record, program), resolution.configs, configs))
            )
    if program.command:
        _check_command_lines(program, resolution.configs, configs)
    return resolution


@dataclass(frozen=True)
class _Question:
    """How our boot file is to ask a program for its configs."""

    program: Program  # with the interpreter to ask in
    arguments: list[str]
    cwd: str
    as_request: Callable[[Config], object]


def _question(program: Program, source_dir: str, environment: Mapping[str, str]) -> _Question | None:
    """How to ask the program for its configs. None for a plain command, which could only be run."""
    place = [program.working_dir, source_dir]
    if program.function:
        return _Question(program, ["signature", *place, program.function], source_dir, dict)
    if not program.command:
        return _Question(program, ["resolve", source_dir, program.executable], source_dir, split_named_configs)
    written = program.command
    words = [word.replace(program.working_dir + os.sep, "") for word in written]
    main = main_file(words, source_dir) if program.arguments == "hydra" else None
    if main is None or not has_hydra_main(Path(source_dir, main.path)):
        return None
    if not (is_python(words[0]) or main.position == 0 or os.path.basename(words[0]) in _PYTHON_LAUNCHERS):
        return None  # only its launcher knows the interpreter
    if is_python(words[0]):
        python = program_word(program, written[0], environment)
        container = program.container and replace(program.container, python=python)
        program = replace(program, python=python, container=container)
    flags, own = split_hydra_words(written[main.position + 1 :])

    def overrides(config: Config) -> list[str]:
        # A word with a reference is filled in from the config that is only now being composed.
        known = [word for word in own if not re.search(r"\$\{(config\.|parent\.|folder\})", word)]
        return [*known, *spelled(hydra_overrides(config), "hydra")]

    return _Question(program, ["compose", *place, main.path, main.module, *flags], source_dir, overrides)


def _on_record(program: Program, composed: Config, given: Config) -> Config:
    """The config to store: without secrets, unless they go on the command line. Each run composes it again."""
    referred_to = re.findall(r"\$\{config\.([^{}]*)\}", " ".join(program.command or ()))
    return without_secrets(composed, kept={*referred_to, *(str(name).lstrip("+") for name in flatten(given))})


def _as_plain_data(config: Config) -> Config:
    """The config as the program finds it in $SEML_LIKE_CONFIG."""
    return dict(json.loads(json.dumps(config, default=str)))


def _check_command_lines(program: Program, resolved: Sequence[Config], given: Sequence[Config]) -> None:
    check_parent_references(program.command or (), is_follower=bool(program.after and program.after.each))
    for config, unresolved in zip(resolved, given, strict=True):
        with_seed = {"seed": 0} | config
        try:
            filled_command(program, list(program.command or ()), with_seed, encode(unresolved), "FOLDER")
        except ConfigError as error:
            raise RefusedConfigError(str(error)) from None


class _Resolver:
    """A child process that imports the script, and resolves one list of configs."""

    def __init__(self, question: _Question, settings: Settings, environment: Mapping[str, str]) -> None:
        program = question.program
        self._executable, self._as_request = program.function or program.executable, question.as_request
        command = script_command(program, settings, question.arguments, [question.cwd], question.cwd)
        self._output = tempfile.TemporaryFile()  # noqa: SIM115 (`close` does)
        self._timed_out = False
        try:
            self._process = subprocess.Popen(
                command,
                cwd=question.cwd,
                env={**environment, PYTHON_VARIABLE: sys.executable},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._output,
                start_new_session=True,
            )
        except OSError as error:
            self._output.close()
            raise ConfigError(
                f"{command[0]} cannot be started in {program.working_dir}: {error.strerror}. "
                "Correct seml.python, seml.project_root_dir or the CONTAINER_COMMAND setting."
            ) from None

    def close(self) -> None:
        self._kill()
        self._process.wait()
        for file in (self._process.stdin, self._process.stdout, self._output):
            with suppress(OSError):
                assert file is not None
                file.close()

    def resolve(self, configs: Sequence[Config], check: bool, progress: Callable[[int], None]) -> Resolution:
        problems: list[Exception] = []
        # From a thread, because the child answers before it has read everything.
        threading.Thread(target=self._send, args=(configs, check, problems), daemon=True).start()
        resolved: list[Config] = []
        for reply in self._replies():
            if problems:
                raise problems[0]
            if "error" in reply:
                error = RefusedConfigError(reply["error"])
                error.parameter = reply["parameter"]
                raise error
            if "sources" in reply:
                return Resolution(resolved, reply["sources"], reply["import_roots"])
            resolved += reply["configs"]
            progress(len(resolved))
        raise problems[0] if problems else self._unexpected_end()

    def _send(self, configs: Sequence[Config], check: bool, problems: list[Exception]) -> None:
        requests = self._process.stdin
        assert requests is not None
        # If the child has gone, its reply or its output says why.
        with suppress(OSError, ValueError), requests:
            for start in range(0, len(configs), _CONFIGS_IN_A_REQUEST):
                try:
                    part = [self._as_request(config) for config in configs[start : start + _CONFIGS_IN_A_REQUEST]]
                    request = pickle.dumps((check, part), protocol=4)
                except Exception as problem:
                    problems.append(problem)
                    return
                requests.write(request)

    def _replies(self) -> Iterator[dict[str, Any]]:
        assert self._process.stdout is not None
        while True:
            watchdog = threading.Timer(SILENCE_SECONDS, self._time_out)
            watchdog.start()
            try:
                line = next((line for line in self._process.stdout if line.startswith(REPLY_MARK)), b"")
            finally:
                watchdog.cancel()
            if not line.endswith(b"\n"):
                return
            yield json.loads(line[len(REPLY_MARK) :])

    def _time_out(self) -> None:
        self._timed_out = True
        self._kill()

    def _kill(self) -> None:
        if self._process.returncode is None:
            with suppress(OSError):
                os.killpg(self._process.pid, signal.SIGKILL)

    def _unexpected_end(self) -> ConfigError:
        if self._timed_out:
            return ConfigError(
                f"{self._executable} was still loading after {SILENCE_SECONDS} s. "
                "Move its long work from the top level into its main function."
            )
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(timeout=10)
        code = self._process.returncode or 0
        ending = f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"
        self._output.seek(max(0, self._output.seek(0, os.SEEK_END) - _OUTPUT_BYTES))
        output = self._output.read().decode(errors="replace").strip() or "It printed nothing. Try the script by hand."
        return ConfigError(f"{self._executable} could not be loaded: its interpreter {ending}.\n{output}")
