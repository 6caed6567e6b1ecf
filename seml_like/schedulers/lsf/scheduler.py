"""The LSF back end: which commands to run, and in what order."""

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from seml_like.model.errors import ConfigError, SchedulerError, SchedulerUnavailableError
from seml_like.model.replies import Job, Reply, TaskReport
from seml_like.model.settings import Options, Settings
from seml_like.schedulers.base import Accepted, ArrayRequest, Description, OwnTask, Refused, Targets, Unsure
from seml_like.schedulers.batch import Action, BatchScheduler, task_lists
from seml_like.schedulers.lsf import bhist, bjobs, bsub, report
from seml_like.schedulers.lsf.translation import translate
from seml_like.schedulers.registry import LSF
from seml_like.schedulers.rows import Asker, Row, live_first, mark_covered, match_rows, record_rows, specific_first

_ACTIONS = {"cancel": "bkill", "hold": "bstop", "release": "bresume"}
_NEEDLESS = re.compile(r"already|No matching job found|is not found|not suspended|in progress|is being|Please wait")
_DEFAULT_ARRAY_SIZE = 1000
_UNLIMITED = 2**31 - 1


class Lsf(BatchScheduler):
    name = LSF.name
    first_index = 1

    def __init__(self, settings: Settings) -> None:
        super().__init__(LSF, settings)
        self._known_site: str | None = None
        self._fields: Sequence[str] = bjobs.ALL_FIELDS

    def queue(self, jobs: Sequence[Job]) -> Reply:
        if not jobs:
            return Reply()
        finished = self._commands.run("bjobs", bjobs.arguments(jobs, self._fields))
        if bjobs.lacks_a_field(finished) and self._fields != bjobs.BASIC_FIELDS:
            self._fields = bjobs.BASIC_FIELDS
            return self.queue(jobs)
        listing = bjobs.parse(finished, self._fields, jobs, self._settings)
        return self._reply(jobs, live_first(listing.trusted_rows()), listing.problem)

    def accounting(self, jobs: Sequence[Job], queue: Reply | None = None) -> Reply:
        if not self._commands.find("bhist"):
            return Reply(disabled=True)
        rows: list[Row] = []
        for arguments in bhist.queries(jobs):
            listing = bhist.parse(self._commands.run("bhist", arguments), jobs)
            if listing.problem:
                return Reply([listing.problem])
            rows += listing.rows
        return self._reply(jobs, specific_first(live_first(rows)), None)

    def read_log(self, text: str) -> TaskReport | None:
        return report.read_report(text)

    def site(self) -> str:
        if not self._known_site:
            self._commands.require("lsid")
            finished = self._commands.run("lsid", [])
            names = re.search(r"My cluster name is (\S+)\nMy \w[\w ]* name is (\S+)\n", finished.stdout)
            if not names:
                raise SchedulerUnavailableError(finished.problem("no cluster name" if finished.code == 0 else ""))
            self._known_site = f"{names[1]}@{self._first_master() or names[2]}"
            self._commands.remember_cluster(names[1])
        return self._known_site

    def array_limit(self) -> int:
        return self._capped(self._number("MAX_JOB_ARRAY_SIZE") or _DEFAULT_ARRAY_SIZE)

    def check(self, options: Options, own_options: Options | None = None) -> None:
        self._commands.require("bsub")
        translate(options, self._bsub_options(own_options))

    def submit(self, request: ArrayRequest) -> Accepted | Refused | Unsure:
        reserves = (self._parameters.get(f"RESOURCE_RESERVE_PER_{unit}", "") for unit in ("TASK", "SLOT"))
        try:
            translated = translate(
                request.options, self._bsub_options(request.own_options), "Y" in map(str.upper, reserves)
            )
        except ConfigError as error:
            return Refused(str(error))
        return bsub.objection(request) or bsub.read_reply(
            self._commands.run("bsub", bsub.arguments(request, translated), bsub.environment(request.environment))
        )

    def _bsub_options(self, of_the_sweep: Options | None) -> Options:
        return {**self._settings.bsub_options, **(of_the_sweep or {})}

    def own_task(self, environment: Mapping[str, str]) -> OwnTask | None:
        job_id, index = environment.get("LSB_JOBID"), environment.get("LSB_JOBINDEX", "")
        # Outside an array the index is 0.
        if not job_id or not index.isdecimal() or not int(index):
            return None
        return OwnTask(job_id, int(index), [*environment.get("LSB_MCPU_HOSTS", "").split(), os.uname().nodename][0])

    def requeue(self, task: OwnTask) -> None:
        finished = self._commands.run("brequeue", [f"{task.job_id}[{task.index}]"])
        # LSF may signal the job, and this command with it, before the command has ended.
        if finished.code is None or finished.code > 0:
            raise SchedulerError(finished.problem(finished.stdout))

    def describe(self) -> Description:
        banner = self._commands.run("bsub", ["-V"])
        version = re.search(r"[0-9]+(\.[0-9]+)+", banner.stdout + banner.stderr) if not banner.failure else None
        description = Description(self._commands.folder(), version[0] if version else None)
        try:
            description = replace(description, site=self.site(), array_limit=self.array_limit())
        except SchedulerError as error:
            return replace(description, problems=(str(error),))
        history = self.accounting([Job("probe", "1", "", self.site(), 0)])
        unreadable = tuple(problem for problem in history.problems if "bhist" in problem)
        accounting = None if unreadable else not history.disabled
        return replace(
            description, accounting=accounting, submit_limit=self._number("MAX_PEND_JOBS"), problems=unreadable
        )

    def _reply(self, jobs: Sequence[Job], rows: Sequence[Row], problem: str | None) -> Reply:
        reply = Reply([problem] if problem else [])
        record_rows(reply, match_rows(jobs, rows))
        if not problem:
            # SECURE_JOB_INFO_LEVEL can hide other users' jobs.
            mark_covered(reply, jobs, rows, Asker(self.site, sees_every_user=lambda: False))
        return reply

    def _first_master(self) -> str | None:
        """The first master host in lsf.conf. lsid names the one in charge now, which changes with every failover."""
        with suppress(OSError):
            text = Path(self._commands.locators().get("LSF_ENVDIR", "/etc"), "lsf.conf").read_text(errors="replace")
            if hosts := re.search(r"^LSF_MASTER_LIST\s*=\s*\"?\s*([^\s\"]+)", text, re.MULTILINE):
                return hosts[1]
        return None

    @cached_property
    def _parameters(self) -> dict[str, str]:
        """The cluster's parameters. Empty if LSF cannot be asked: each one that we read has a default."""
        return dict(re.findall(r"^\s*(\w+) *= *(\S+)\s*\n", self._commands.run("bparams", ["-a"]).stdout, re.MULTILINE))

    def _number(self, parameter: str) -> int | None:
        value = self._parameters.get(parameter, "")
        return int(value) if value.isdecimal() and int(value) < _UNLIMITED else None

    def _send(self, action: Action, targets: Targets) -> None:
        for group in task_lists(targets, "{}[{}]"):
            finished = self._commands.run(_ACTIONS[action], group)
            if finished.failure:
                raise SchedulerUnavailableError(finished.problem())
            lines = finished.complaints()
            if finished.code != 0 and not (lines and all(_NEEDLESS.search(line) for line in lines)):
                raise SchedulerError(finished.problem())
