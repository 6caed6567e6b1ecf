"""A command's help text and the grammar that docopt reads from it."""

import re
from dataclasses import dataclass
from functools import cache

from docopt import DocoptExit, docopt

from seml_like.cli.parsing.arguments import Arguments
from seml_like.cli.registry import read_help
from seml_like.model.errors import UsageError, did_you_mean
from seml_like.util.nesting import map_scalars

_VARIABLES = """\
  -wg, --worker-gpus=<ids>      Set CUDA_VISIBLE_DEVICES.
  -wc, --worker-cpus=<n>        Set OMP_NUM_THREADS.
  -we, --worker-env=<dict>      Set more variables: '{"NAME": "value"}'."""
# A line such as `{filters}` among a command's options stands for one of these.
_SHARED_OPTIONS = {
    "filters": """\
  -id, --sacred-id=<id>         Only this experiment, or these: 3,5-9.
  -b, --batch-id=<id>           Only this batch, or these: 1,3.
  --tag=<tag>                   Only those with this tag, or with any of these: paper,baseline.
  -fd, --filter-dict=<query>    Only those that match a MongoDB query: '{"config.lr": 0.1}'.""",
    "yes": """\
  -y, --yes                     Do not ask first.""",
    "json": """\
  --json                        Print one JSON value and nothing else.""",
    "debug": """\
  -d, --debug                   Run one experiment on this terminal, record nothing, and open pdb if it fails.
  -ds, --debug-server           The same, but wait for a debugpy client, such as VS Code.""",
    "variables": _VARIABLES,
    "worker": f"""\
  --workers=<n>                 Run this many at a time on this machine [default: 1].
  -ss, --steal-slurm            Also take experiments that wait in the scheduler's queue, held or not.
  -o, --output-to-console       Copy each script's output to the terminal.
  -nf, --no-file-output         Write no output file.
  -pm, --post-mortem            Open pdb when a script fails.
{_VARIABLES}""",
}
# What some version of seml calls an option. These work wherever the option exists, and help leaves them out.
_SEML_SPELLINGS = {
    "-keep-old": "--keep-old",
    "--batch-ids": "--batch-id",
    "--num-exps": "--num-experiments",
    "--worker-environment-vars": "--worker-env",
}
# Put before a word, it keeps docopt from reading the word as an option. No argument of a process can hold it.
LITERAL = "\0"
_OPTION_LINE = re.compile(r"^ +(?:(-\w+), )?(--[\w-]+)(=<)?", re.MULTILINE)


@dataclass(frozen=True)
class Grammar:
    command: str
    help: str
    long_names: dict[str, str]  # every spelling of every option
    takes_value: frozenset[str]

    def long_name(self, spelling: str) -> str:
        if spelling not in self.long_names:
            raise UsageError(
                f"{self.command} has no option {spelling}.{did_you_mean(spelling, self.long_names)} "
                f"See `seml-like {self.command} --help`."
            )
        return self.long_names[spelling]

    def parse(self, words: list[str]) -> Arguments | None:
        """Reads words that spell every option as `--name` or `--name=value`. None if they do not fit the usage."""
        # docopt would read seml's `-id` as `-i -d`, so it is shown the long names only.
        text = re.sub(r"^( +)-\w+, (?=--)", r"\1", self.help, flags=re.MULTILINE)
        text = re.sub(r"seml-like \[?<collection>\]?", "seml-like", text.partition("\nExample")[0])
        try:
            parsed = docopt(text, [self.command, *words], default_help=False)
        except DocoptExit:
            return None
        return Arguments(map_scalars(_unmarked, parsed))

    def repeats(self, option: str) -> bool:
        return re.search(rf"\[{option}=<\w+>\]\.\.\.", self.usage) is not None

    @property
    def actions(self) -> list[str]:
        """The fixed words that can follow the command, such as `set` after `description`."""
        choices = re.findall(rf"^ +seml-like \S* ?{self.command} \[?([a-z][a-z |-]*)", self.usage, re.MULTILINE)
        return [word for word in " ".join(choices).split() if word not in ("|", "options") and word[0] != "-"]

    @property
    def summary(self) -> str:
        return self.help.partition("\n")[0]

    @property
    def usage(self) -> str:
        return "Usage:" + self.help.partition("Usage:")[2].partition("\n\n")[0]


def _unmarked(value: object) -> object:
    return value.removeprefix(LITERAL) if isinstance(value, str) else value


@cache
def grammar_of(command: str) -> Grammar:
    text = re.sub(r"^ *\{(\w+)\}$", lambda line: _SHARED_OPTIONS[line[1]], read_help(command), flags=re.MULTILINE)
    options = _OPTION_LINE.findall(text)
    long_names = {spelling: long for short, long, _ in options for spelling in (short, long) if spelling}
    long_names |= {spelling: long for spelling, long in _SEML_SPELLINGS.items() if long in long_names}
    return Grammar(command, text.strip(), long_names, frozenset(long for _, long, value in options if value))
