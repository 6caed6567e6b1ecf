"""Splits a command line into its collection and its chain of commands."""

import re
from dataclasses import dataclass, field

from seml_like.cli.arguments import Arguments
from seml_like.cli.grammar import Grammar, grammar_of
from seml_like.cli.registry import ABOUT_A_COLLECTION, COMMANDS, GENERAL
from seml_like.model.errors import UsageError, did_you_mean

# seml migrates a collection before it reads it. We never do, so its switches for that have nothing to turn off.
_IGNORED = ("--migration-skip", "--migration-backup")
_COMPLETION_FLAGS = {"--show-completion": ["completion"], "--install-completion": ["completion", "--install"]}


@dataclass
class CommandLine:
    collection: str | None = None
    cluster: str | None = None
    verbose: bool = False
    version: bool = False
    help: bool = False
    help_topic: str | None = None
    chain: list[tuple[str, Arguments]] = field(default_factory=list)


def parse_command_line(argv: list[str]) -> CommandLine:
    """Checks the whole chain, so that a typo in its last command stops the first from running."""
    line = CommandLine()
    words = list(_COMPLETION_FLAGS.get(argv[0], argv) if argv else ["--help"])
    while words and _take_general_option(line, words):
        pass
    if words and not words[0].startswith("-") and _is_collection(words):
        line.collection = words.pop(0)
    while words:
        if not _take_general_option(line, words):
            _take_command(line, words)
    if not (line.chain or line.help or line.version):
        name = line.collection or ""
        raise UsageError(
            f"No command was given.{did_you_mean(name, GENERAL) or f' Try `seml-like {name} status`.'} "
            "`seml-like --help` lists the commands."
        )
    return line


def _is_collection(words: list[str]) -> bool:
    """A collection may be called `results` or `report`, as long as a command follows it."""
    if words[0] in GENERAL:
        return False
    return words[0] not in COMMANDS or (len(words) > 1 and words[1] in COMMANDS and words[0] != "description")


def _take_general_option(line: CommandLine, words: list[str]) -> bool:
    name, equals, value = words[0].partition("=")
    if name == "--cluster":
        line.cluster = value if equals else _value_after(words)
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
    if command not in COMMANDS:
        hint = did_you_mean(command, COMMANDS) or did_you_mean(line.collection or "", GENERAL)
        raise UsageError(f"There is no command '{command}'.{hint} `seml-like --help` lists the commands.")
    grammar = grammar_of(command)
    own: list[str] = []
    # A command's name starts the next command only once this one is complete: `description list` is one command.
    while words and not (command not in GENERAL and words[0] in COMMANDS and grammar.parse(own) is not None):
        if not _take_general_option(line, words):
            own.append(_take_word(grammar, words))
    if line.help:
        line.help_topic = command
        words.clear()
        return
    if command in ABOUT_A_COLLECTION and line.collection is None:
        raise UsageError(f"{command} needs a collection: `seml-like <collection> {command}`.")
    arguments = grammar.parse(own)
    if arguments is None:
        hint = did_you_mean(own[-1], COMMANDS) if own and not own[-1].startswith("-") else ""
        raise UsageError(f"`{' '.join([command, *own])}` does not fit the usage.{hint}\n{grammar.usage}")
    line.chain.append((command, arguments))


def _take_word(grammar: Grammar, words: list[str]) -> str:
    word = words[0]
    if re.match(r"--?[A-Za-z]", word):
        spelling, equals, value = word.partition("=")
        if spelling not in grammar.long_names and re.fullmatch(r"-\w\d+", word):
            spelling, equals, value = word[:2], "=", word[2:]
        word = grammar.long_name(spelling)
        if equals or word in grammar.takes_value:
            word += "=" + (value if equals else _value_after(words))
    del words[0]
    return word
