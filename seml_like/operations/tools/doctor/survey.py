"""What one process can find out without a job. Nothing here raises, so a broken part hides no other."""

import os
import shutil
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from seml_like.model.errors import SemlLikeError
from seml_like.model.replies import Job
from seml_like.model.resources import alternative_from
from seml_like.model.settings import Options, Settings
from seml_like.operations.tools.configure import DatabaseStatus, database_status
from seml_like.schedulers.base import Description
from seml_like.schedulers.registry import SCHEDULERS, Backend, backend, get_scheduler
from seml_like.settings.file import read_settings_file
from seml_like.settings.load import load_settings, merged_values
from seml_like.settings.origins import Origin, setting_origins
from seml_like.util.identity import user_name


@dataclass(frozen=True)
class SchedulerSurvey:
    description: Description
    missing_commands: list[str]
    installed: Backend | None  # the first scheduler on PATH, whatever the settings choose
    queue_problems: Sequence[str]  # in the scheduler's words
    options: Options  # the default ones
    options_error: str | None


@dataclass(frozen=True)
class Survey:
    settings: Settings  # the defaults, if the file is broken
    settings_error: str | None
    origins: list[Origin]
    clusters: list[str]  # the entries of CLUSTERS
    database: DatabaseStatus
    scheduler: SchedulerSurvey
    # What must be the same from cron, secrets included. None is what could not be found out.
    findings: dict[str, str | None] = field(repr=False)


def survey(cluster: str | None) -> Survey:
    try:
        file, settings, origins = read_settings_file(), load_settings(cluster), setting_origins(cluster)
        clusters, values, settings_error = list(file.clusters), merged_values(file, settings.cluster), None
    except SemlLikeError as error:
        settings, origins, clusters, values, settings_error = Settings(), [], [], {}, str(error)
    try:
        database = database_status(settings)
    except (SemlLikeError, OSError) as error:
        database = DatabaseStatus("unusable", embedded=False, problem=str(error))
    scheduler = survey_scheduler(settings)
    findings = {
        # A list of names may come from a set, whose order differs from process to process.
        **{
            f"setting {key}": repr(sorted(value) if isinstance(value, tuple) else value)
            for key, value in values.items()
        },
        "database": None if database.problem else database.folder or database.address,
        "cluster": scheduler.description.site,
    }
    return Survey(settings, settings_error, origins, clusters, database, scheduler, findings)


def survey_scheduler(settings: Settings) -> SchedulerSurvey:
    scheduler = get_scheduler(settings)
    description = scheduler.describe()
    path = os.pathsep.join([str(description.folder), *os.get_exec_path()])
    missing = [command for command in backend(settings.scheduler).commands if not shutil.which(command, path=path)]
    installed = next((other for other in SCHEDULERS.values() if shutil.which(other.commands[0])), None)
    queue_problems: Sequence[str] = description.problems
    if description.site is not None:
        # As `status` asks. With a reply that does not count, no dead job would ever be found.
        nobodys = Job("seml-like-doctor", None, user_name(), description.site, time.time())
        queue_problems = scheduler.queue([nobodys]).problems
    try:
        options, options_error = alternative_from({}, settings).options, None
        scheduler.check(options)
    except SemlLikeError as error:
        options, options_error = {}, str(error)
    return SchedulerSurvey(description, missing, installed, queue_problems, options, options_error)
