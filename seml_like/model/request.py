"""What a sweep asks for: the program, its code, and the resources. These are the `seml` and `slurm` blocks."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import field
from typing import Any

from seml_like.model.documents import Document
from seml_like.model.early_stopping import EarlyStopping
from seml_like.model.settings import Options
from seml_like.util.quick import dataclass

# For each frozen file, its path relative to the working directory and its id in the database.
SourceFiles = Sequence[Sequence[Any]]


def code_version(files: SourceFiles) -> str:
    """The hash that names this set of files."""
    listing = "".join(f"{name}\0{file_id}\0" for name, file_id in files)
    return hashlib.sha256(listing.encode()).hexdigest()[:16]


@dataclass(frozen=True, slots=True)
class Code:
    """One version of a project's code."""

    version: str | None  # the hash of `files`; None if nothing was frozen
    files: SourceFiles | None = field(default=None, repr=False)  # None if not on record here
    commit: str | None = None


@dataclass(frozen=True, slots=True)
class Container:
    image: str
    options: Sequence[str] = ()
    python: str | None = None

    @classmethod
    def read(cls, stored: Document) -> "Container":
        return cls(str(stored["image"]), [str(word) for word in stored.get("options") or ()], stored.get("python"))

    def stored(self) -> Document:
        return {"image": self.image, "options": list(self.options), **_without_none({"python": self.python})}


@dataclass(frozen=True, slots=True)
class After:
    """The batches that must complete first."""

    batches: tuple[int, ...]
    collection: str | None = None  # None for the experiment's own
    each: bool = False  # every experiment waits only for its own parent in them

    @classmethod
    def read(cls, stored: Document) -> "After":
        return cls(tuple(stored["batches"]), stored.get("collection"), stored.get("each") is True)

    def stored(self) -> Document:
        if_set = {"collection": self.collection, "each": self.each or None}
        return {"batches": list(self.batches), **_without_none(if_set)}


@dataclass(frozen=True, slots=True)
class Program:
    """The `seml` block: what runs, where, and under which rules."""

    executable: str  # relative to `working_dir`; of a command or function, its main file if known, or else empty
    working_dir: str
    output_dir: str
    has_project_root: bool = False
    name: str | None = None
    description: str | None = None

    # With neither `command` nor `function`, it is a Sacred script.
    command: Sequence[str] | None = None
    arguments: str | None = None  # the style in which a command gets the config
    function: str | None = None  # as `module:name`
    metric_patterns: Mapping[str, str] | None = None

    python: str | None = None
    python_from_shell: bool = False  # `python` is just the interpreter that ran `add`
    conda_environment: str | None = None
    container: Container | None = None
    environment_file: str | None = None  # owner-only, with the variables of `add`
    cluster: str | None = None  # the entry of CLUSTERS in force at `add`

    code_version: str | None = None
    source_files: SourceFiles | None = field(default=None, repr=False)
    is_frozen: bool | None = None  # None where seml did not say
    stash_all_py_files: bool | None = None
    freeze: Sequence[str] | None = None  # patterns of further files
    packages: str | None = None  # the hash of the stored list of its environment's packages

    retry: Mapping[str, Any] | None = None
    reschedule_timeout: int | None = None
    stall_timeout: float | None = None
    early_stopping: EarlyStopping | None = None
    after: After | None = None
    preload: bool = False

    # seml kept the variables of `add` in the document. They hold secrets, and are never written again.
    seml_variables: Mapping[str, str] = field(default_factory=dict, repr=False)

    @property
    def is_sacred(self) -> bool:
        return not (self.command or self.function)

    @property
    def takes_drawn_seed(self) -> bool:
        """Whether it would use a seed that its config lacks."""
        return self.is_sacred or any("${config.seed}" in word for word in self.command or ())

    @classmethod
    def read(cls, stored: Document) -> "Program":
        """Reads the block. Raises KeyError or TypeError if it names no script, or is damaged."""
        return cls(
            executable=stored["executable"],
            working_dir=stored["working_dir"],
            output_dir=stored.get("output_dir") or stored["working_dir"],
            has_project_root=bool(stored.get("has_project_root")),
            name=stored.get("name"),
            description=stored.get("description"),
            command=stored["command"] if isinstance(stored.get("command"), list) else None,  # seml kept a line here
            arguments=stored.get("arguments"),
            function=stored.get("function"),
            metric_patterns=dict(stored["metric_patterns"]) if stored.get("metric_patterns") else None,
            freeze=stored.get("freeze"),
            packages=stored.get("packages"),
            python=stored.get("python"),
            python_from_shell=bool(stored.get("python_from_shell")),
            conda_environment=stored.get("conda_environment"),
            container=Container.read(stored["container"]) if stored.get("container") else None,
            environment_file=stored.get("environment_file"),
            cluster=stored.get("cluster"),
            code_version=stored.get("code"),
            source_files=stored.get("source_files"),
            is_frozen=stored.get("use_uploaded_sources"),
            stash_all_py_files=stored.get("stash_all_py_files"),
            retry=stored.get("retry"),
            reschedule_timeout=stored.get("reschedule_timeout"),
            stall_timeout=stored.get("stall_timeout"),
            early_stopping=EarlyStopping.read(stored["early_stopping"]) if stored.get("early_stopping") else None,
            after=After.read(stored["after"]) if stored.get("after") else None,
            preload=stored.get("preload") is True,
            seml_variables=stored.get("env") or {},
        )

    def stored(self) -> Document:
        if_set = {
            "name": self.name,
            "description": self.description,
            "command": self.command and list(self.command),
            "arguments": self.arguments,
            "function": self.function,
            # As pairs, because a metric's name may have a dot.
            "metric_patterns": self.metric_patterns and [list(pair) for pair in self.metric_patterns.items()],
            "freeze": self.freeze and list(self.freeze),
            "packages": self.packages,
            "python": self.python,
            "python_from_shell": self.python_from_shell or None,
            "conda_environment": self.conda_environment,
            "container": self.container and self.container.stored(),
            "environment_file": self.environment_file,
            "code": self.code_version,
            "source_files": self.source_files,
            "use_uploaded_sources": self.is_frozen,
            "stash_all_py_files": self.stash_all_py_files,
            "retry": self.retry,
            "reschedule_timeout": self.reschedule_timeout,
            "stall_timeout": self.stall_timeout,
            "early_stopping": self.early_stopping and self.early_stopping.stored(),
            "after": self.after and self.after.stored(),
            "preload": self.preload or None,
        }
        return {
            "executable": self.executable,
            "working_dir": self.working_dir,
            "output_dir": self.output_dir,
            "has_project_root": self.has_project_root,
            "cluster": self.cluster,
            **_without_none(if_set),
        }


@dataclass(frozen=True, slots=True)
class Alternative:
    """One entry of the `slurm` block, laid over a cluster's defaults: resources that the experiment can run with."""

    options: Options  # sbatch options, by long name
    experiments_per_job: int = 1
    max_simultaneous_jobs: int | None = None
    template: str | None = None
    own_options: Options | None = None  # for a scheduler that has others than sbatch's
    requested: Document | None = None  # the entry as the sweep file gave it; None in seml's documents
    cluster: str | None = None  # the entry of CLUSTERS whose defaults are in `options`
    avoided: Sequence[str] | None = None  # the nodes that a retry rule has added to `exclude`
    site_defaults: Mapping[str, str] | None = None  # variables such as SBATCH_ACCOUNT, from the shell that submitted
    experiments_in_a_row: int = 1
    preload: bool | None = None  # from `--set`, which overrides `seml.preload`

    @classmethod
    def read(cls, stored: Document) -> "Alternative":
        return cls(
            options=stored.get("sbatch_options", {}),
            experiments_per_job=stored.get("experiments_per_job") or 1,
            max_simultaneous_jobs=stored.get("max_simultaneous_jobs"),
            template=stored.get("sbatch_options_template"),
            own_options=stored.get("bsub_options"),
            requested=stored.get("requested"),
            cluster=stored.get("cluster"),
            avoided=stored.get("avoided"),
            site_defaults=stored.get("site_defaults"),
            experiments_in_a_row=max(1, stored.get("experiments_in_a_row") or 1),
            preload=stored.get("preload"),
        )

    def stored(self) -> Document:
        """The entry of `slurm`, without `array_id`, which belongs to one launch."""
        if_set = {
            "max_simultaneous_jobs": self.max_simultaneous_jobs,
            "sbatch_options_template": self.template,
            "bsub_options": self.own_options,
            "avoided": self.avoided,
            "site_defaults": self.site_defaults,
            "experiments_in_a_row": self.experiments_in_a_row if self.experiments_in_a_row > 1 else None,
            "preload": self.preload,
        }
        origin = {} if self.requested is None else {"requested": self.requested, "cluster": self.cluster}
        always = {"experiments_per_job": self.experiments_per_job, "sbatch_options": dict(self.options)}
        return always | origin | _without_none(if_set)


Resources = tuple[Alternative, ...]


def read_resources(stored: Sequence[Document] | None) -> Resources:
    """Reads the `slurm` field."""
    return tuple(map(Alternative.read, stored or ()))


def stored_resources(resources: Resources) -> list[Document]:
    return [alternative.stored() for alternative in resources]


def _without_none(fields: Mapping[str, object]) -> Document:
    return {name: value for name, value in fields.items() if value is not None}
