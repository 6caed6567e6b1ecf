"""Splits a command line into its collection and its chain of commands."""

import os
import re
from dataclasses import dataclass, field

from seml_like.cli.parsing.arguments import Arguments
from seml_like.cli.parsing.grammar import LITERAL, Grammar, grammar_of
from seml_like.cli.registry import ABOUT_A_COLLECTION, COMMANDS, GENERAL
from seml_like.model.errors import UsageError, did_you_mean
from seml_like.model.states import State

GENERAL_OPTIONS = ("--cluster", "--collection", "--remote", "--verbose", "--version", "--help")
# seml migrates a collection before it reads it. We never do, so its switches for that have nothing to turn off.
_IGNORED = ("--migration-skip", "--migration-backup")
_SEML_COMMANDS = {
    "--show-completion": ["completion"],
    "--install-completion": ["completion", "--install"],
    "jupyter": ["start-jupyter"],
}
# The commands of release 0.1.0; never add one. The name of any later command was an ordinary word then, and stays one
# wherever a line worked with it: as a collection, a sweep file or a field.
_FIRST_COMMANDS = frozenset(
    {
        *("add", "start", "watch", "retry", "launch-worker", "cancel", "hold", "release", "status", "why"),
        *("detect-killed", "print-output", "print-fail-trace", "results", "diff", "usage", "report"),
        *("print-experiment", "print-command", "detect-duplicates", "reset", "delete", "description"),
        *("reload-sources", "download-sources", "update-working-dir", "list", "queue", "configure", "doctor", "db"),
        *("drop", "clean-db", "project", "start-jupyter", "completion"),
    }
)
_SETTING = r"[\w+][\w.+-]*=.*"
# Older seml took several words after one option. A word that matches is one more value, unless it names a command.
_FURTHER_VALUES = {
    "--filter-states": rf"[A-Z]+|(?i:{'|'.join(State.__members__)})",
    "--batch-id": r"[0-9]+",
    "--projection": r"\w[\w.+-]*",
    "--over": r"\w[\w.+-]*",
    "--overwrite-params": _SETTING,
    "--set": _SETTING,
}


@dataclass
class CommandLine:
    collection: str | None = None
    cluster: str | None = None
    remote: str | None = None
    verbose: bool = False
    version: bool = False
    help: bool = False
    help_topic: str | None = None
    chain: list[tuple[str, Arguments]] = field(default_factory=list)


def parse_command_line(argv: list[str]) -> CommandLine:
    """Checks the whole chain, so that a typo in its last command stops the first from running."""
    line = CommandLine()
    words = list(argv or ["--help"])
    take_opening(line, words)
    while words:
        if not _take_general_option(line, words):
            _take_command(line, words)
    if line.help or line.version:
        return line
    if not line.chain:
        name = line.collection or "<collection>"
        raise UsageError(
            f"No command was given.{did_you_mean(name, GENERAL) or f' Try `seml-like {name} status`.'} "
            "`seml-like --help` lists the commands."
        )
    if line.collection is None and (command := line.chain[0][0]) in ABOUT_A_COLLECTION:
        raise UsageError(f"{command} needs a collection: `seml-like <collection> {command}`.")
    return line


def take_opening(line: CommandLine, words: list[str]) -> None:
    """Removes from `words` the general options and the collection that stand before the first command."""
    while words and _take_general_option(line, words):
        pass
    if words and words[0] in _SEML_COMMANDS and not _precedes_command(words):
        words[:1] = _SEML_COMMANDS[words[0]]
    if words and line.collection is None and _is_collection(words):
        line.collection = words.pop(0)
    # An unset shell variable must not turn `seml-like "$name" drop` into a command about every collection.
    if line.collection == "":
        raise UsageError("The collection's name is empty; give one. `seml-like list` shows them.")


def _precedes_command(words: list[str]) -> bool:
    return len(words) > 1 and words[1] in COMMANDS


def _is_collection(words: list[str]) -> bool:
    """Whether the first word is a collection. It may be `results`, unless the next word is that command's own."""
    if words[0] not in COMMANDS:
        return not words[0].startswith("-")
    if words[0] not in _FIRST_COMMANDS:
        rest = words[1:]
        while rest and _take_general_option(CommandLine(), rest):
            pass
        return bool(rest) and rest[0] in COMMANDS
    if not _precedes_command(words):
        return False
    if words[1] not in _FIRST_COMMANDS and any(word.partition("=")[0] == "--collection" for word in words):
        return False  # `download-sources export --collection=mnist`
    return words[0] not in ("list", "drop", "db") and words[:2] != ["description", "list"]


def _take_general_option(line: CommandLine, words: list[str]) -> bool:
    name, equals, value = words[0].partition("=")
    if name in ("--cluster", "--collection", "--remote"):
        value = value if equals else _value_after(words)
        if not value:
            raise UsageError(f"{name} needs a value.")
        if name == "--collection" and line.collection not in (None, value):
            raise UsageError(f"Two collections are named, '{line.collection}' and '{value}'; drop one.")
        setattr(line, name.removeprefix("--"), value)
    elif name in ("-v", "--verbose"):
        line.verbose = True
    elif name in ("-V", "--version"):
        line.version = True
    elif name in ("-h", "--help"):
        line.help = True
    elif name not in _IGNORED:
        return False
    del words[0]
    return True


def _value_after(words: list[str]) -> str:
    if len(words) < 2:
        raise UsageError(f"{words[0]} needs a value.")
    return words.pop(1)


def _take_command(line: CommandLine, words: list[str]) -> None:
    command = words.pop(0)
    if command.startswith("-"):
        hint = did_you_mean(command, GENERAL_OPTIONS) or " A command's options go after the command."
        raise UsageError(f"There is no general option {command}.{hint}")
    if command not in COMMANDS:
        hint = did_you_mean(command, COMMANDS) or did_you_mean(line.collection or "", GENERAL)
        raise UsageError(f"There is no command '{command}'.{hint} `seml-like --help` lists the commands.")
    grammar = grammar_of(command)
    own = take_own_words(line, grammar, words)
    if line.help:
        line.help_topic = command
        words.clear()
        return
    arguments = grammar.parse(own)
    if arguments is None:
        said = " ".join([command, *own]).replace(LITERAL, "")
        raise UsageError(f"`{said}` does not fit the usage.{_hint(grammar, own)}\n{grammar.usage}")
    line.chain.append((command, arguments))


def _hint(grammar: Grammar, own: list[str]) -> str:
    strays = [word for word in own if not word.startswith("-") and word not in grammar.actions]
    return next(filter(None, (did_you_mean(word, (*grammar.actions, *COMMANDS)) for word in strays)), "")


def take_own_words(line: CommandLine, grammar: Grammar, words: list[str]) -> list[str]:
    """Removes a command's arguments from `words`, and returns them as `Grammar.parse` needs them."""
    own: list[str] = []
    while words and not _starts_next_command(words[0], grammar, own):
        if words[0] == "--":
            own += [LITERAL + word for word in words[1:]]
            words.clear()
        elif _is_head_option(grammar, words) or not _take_general_option(line, words):
            is_option = re.match(r"--?[A-Za-z]", words[0])
            own += _take_option(grammar, words) if is_option else [re.sub("^(?=-)", LITERAL, words.pop(0))]
    return own


def _starts_next_command(word: str, grammar: Grammar, own: list[str]) -> bool:
    """Whether the word is the next command. This one must be complete first: `description list` is one command."""
    if grammar.command in GENERAL or word not in COMMANDS:
        return False
    is_sweep_file = grammar.command == "add" and word not in _FIRST_COMMANDS and os.path.isfile(word)
    return not is_sweep_file and grammar.parse(own) is not None


def _is_head_option(grammar: Grammar, words: list[str]) -> bool:
    """Whether the next word means --head, as in seml's `print-output -h 5`."""
    return "-h" in grammar.long_names and re.match(r"-h[ =][0-9]", " ".join(words[:2])) is not None


def _take_option(grammar: Grammar, words: list[str]) -> list[str]:
    spelling, equals, value = words[0].partition("=")
    if spelling not in grammar.long_names and re.fullmatch(r"-\w\d+", words[0]):
        spelling, equals, value = spelling[:2], "=", spelling[2:]
    name = grammar.long_name(spelling)
    if name not in grammar.takes_value:
        if equals:
            raise UsageError(f"{spelling} takes no value; leave out ={value}.")
        del words[0]
        return [name]
    values = [value if equals else _value_after(words)]
    del words[0]
    further = _FURTHER_VALUES.get(name)
    commands = _FIRST_COMMANDS if name == "--projection" else COMMANDS
    while further and words and words[0] not in commands and re.fullmatch(further, words[0], re.DOTALL):
        values.append(words.pop(0))
    return [f"{name}={value}" for value in (values if grammar.repeats(name) else [",".join(values)])]
