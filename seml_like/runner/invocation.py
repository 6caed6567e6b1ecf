"""How a program of any kind is started for one attempt: its words, its working directory and its variables."""

import json
import os
import shutil
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from seml_like.experiment.frozen_configs import FREEZE_VARIABLE
from seml_like.journal.folder import Journal
from seml_like.journal.order import CONFIG_VARIABLE, FOLDER_VARIABLE, ORDER_VARIABLE, ScriptOrder
from seml_like.model.documents import Config, Document
from seml_like.model.request import Program
from seml_like.model.settings import Settings
from seml_like.programs.main_file import is_python
from seml_like.runner.interpreter import BOOT_FILE, entering, in_environment, script_command
from seml_like.util.quick import dataclass

HYDRA_VARIABLE = "SEML_LIKE_HYDRA"  # tells our sitecustomize to adjust Hydra
# With these, a Python's output comes as it is written, and its crash or exception is printed whole.
_PYTHON_DEFAULTS = {"PYTHONUNBUFFERED": "1", "PYTHONFAULTHANDLER": "1", "HYDRA_FULL_ERROR": "1"}


@dataclass(frozen=True)
class Invocation:
    command: list[str]
    working_dir: str
    variables: dict[str, str]  # to lay over the environment


def described(program: Program) -> Document | None:
    """What an order says about the program's kind."""
    if program.is_sacred:
        return None
    return {"function": program.function} if program.function else {"arguments": program.arguments}


def config_file(journal: Journal) -> Path:
    return journal.path / "config.json"


def launch_mark(journal: Journal) -> Path:
    """Exists once a command's container or conda environment is up, and has the program."""
    return journal.path / "launched"


def prepare_invocation(
    program: Program, settings: Settings, order: ScriptOrder, journal: Journal, environment: Mapping[str, str]
) -> Invocation:
    """Writes the order and the config, and makes the experiment's folder."""
    assert order.folder is not None
    Path(order.folder).mkdir(parents=True, exist_ok=True)
    # The folder of `executable` goes on the search path, where the modules of a package would shadow others.
    replace(order, executable=program.function or order.executable).write(journal.order)
    config_file(journal).write_text(json.dumps(order.config))
    variables = {FOLDER_VARIABLE: order.folder, CONFIG_VARIABLE: str(config_file(journal))}
    binds = [program.output_dir]
    if program.is_sacred:
        variables[FREEZE_VARIABLE] = json.dumps(list(program.freeze or ()))
        command = script_command(program, settings, ["run", str(journal.order)], binds)
        return Invocation(command, program.working_dir, variables | _for_container(program, variables))
    # In the frozen copy, a relative path leads to the frozen file.
    if program.function:
        command = script_command(program, settings, ["call", str(journal.order)], binds, order.source_dir)
        return Invocation(command, order.source_dir, variables | _for_container(program, variables))
    variables |= {name: environment.get(name, value) for name, value in _PYTHON_DEFAULTS.items()}
    variables[ORDER_VARIABLE] = str(journal.order)
    if program.arguments == "hydra":
        variables[HYDRA_VARIABLE] = "1"
    frozen = [_frozen_twin(word, order) for word in program.command or ()]
    words = filled_command(program, frozen, order.config, order.config_unresolved, order.folder, order.parent)
    words[0] = program_word(program, words[0], environment)
    if order.debugger:
        words = _under_debugger(words)
    search_path = _search_path(order, environment)
    if program.container or program.conda_environment:
        words = entering(words, search_path, launch_mark(journal))
        command = in_environment(program, settings, words, binds, order.source_dir)
        return Invocation(command, order.source_dir, variables | _for_container(program, variables))
    variables["PYTHONPATH"] = os.pathsep.join(filter(None, (search_path, environment.get("PYTHONPATH"))))
    return Invocation(words, order.source_dir, variables | {"PWD": order.source_dir})


def filled_command(
    program: Program,
    words: list[str],
    config: Config,
    unresolved: Config,
    folder: str,
    parent: Document | None = None,
) -> list[str]:
    """The words, filled in and followed by the parameters that the sweep gave."""
    from seml_like.programs.arguments import DEFAULT_STYLE, hydra_overrides
    from seml_like.programs.command import command_line
    from seml_like.values.decode import decode

    style = program.arguments or DEFAULT_STYLE
    if style == "hydra":
        passed = hydra_overrides(decode(unresolved))
    else:
        passed = {name: value for name, value in config.items() if name != "seed" or name in unresolved}
    of_parent = None
    if parent:
        from seml_like.experiment.parent import Parent

        of_parent = partial(getattr, Parent.read(parent))
    return command_line(words, config, style=style, folder=folder, passed=passed, parent=of_parent)


def program_word(program: Program, word: str, environment: Mapping[str, str]) -> str:
    """What the first word of a command stands for. `python` is the sweep's interpreter, if it names one."""
    if word not in ("python", "python3"):
        return word
    named = (program.container and program.container.python) or program.python
    if program.python_from_shell and shutil.which(word, path=environment.get("PATH")):
        return word
    return named or word


def _under_debugger(words: list[str]) -> list[str]:
    """Has a Python script or module run by our boot file, which starts the order's debugger. Others just run."""
    is_plain = len(words) > 1 and is_python(words[0]) and (words[1] == "-m" or not words[1].startswith("-"))
    return [words[0], "-m", "seml_like.experiment.debugged", *words[1:]] if is_plain else words


def _frozen_twin(word: str, order: ScriptOrder) -> str:
    """The word, or if it is the absolute path of a frozen file, that of its copy."""
    if not os.path.isabs(word) or not Path(word).is_relative_to(order.working_dir):
        return word
    twin = os.path.join(order.source_dir, os.path.relpath(word, order.working_dir))
    is_frozen = os.path.isfile(twin) and Path(twin).resolve().is_relative_to(Path(order.source_dir).resolve())
    return twin if is_frozen else word


def _search_path(order: ScriptOrder, environment: Mapping[str, str]) -> str:
    """What goes before PYTHONPATH, so that the frozen code wins over an editable install of the project."""
    live = [Path(entry) for entry in environment.get("PYTHONPATH", "").split(os.pathsep) if os.path.isabs(entry)]
    inner = [entry.relative_to(order.working_dir) for entry in live if entry.is_relative_to(order.working_dir)]
    folders = [Path(order.source_dir, name) for name in (*inner, Path(), Path("src"))]
    entries = [str(folder) for folder in (BOOT_FILE.parent, *folders) if folder.is_dir()]
    return os.pathsep.join(entry for entry in dict.fromkeys(entries) if os.pathsep not in entry)


def _for_container(program: Program, variables: Mapping[str, str]) -> dict[str, str]:
    """The names under which variables get into a container even with `--cleanenv`."""
    prefixes = ("APPTAINERENV_", "SINGULARITYENV_") if program.container else ()
    return {prefix + name: value for prefix in prefixes for name, value in variables.items()}
