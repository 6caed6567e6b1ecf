"""Follows the metric that a running script logs, and decides at each rung whether it goes on.

The runners of a group publish their values for each other, so this needs neither the database nor `watch`.
"""

import math
from contextlib import suppress

from seml_like.journal.folder import Journal
from seml_like.journal.rungs import Contestant, Decision, Rungs
from seml_like.journal.stream import Line, read_events
from seml_like.model.early_stopping import EarlyStop, EarlyStopping, judge


class EarlyStopper:
    def __init__(
        self,
        rule: EarlyStopping,
        output_dir: str,
        journal: Journal,
        experiment_id: int,
        lineage: str,
        code_version: str | None = None,
    ) -> None:
        self.stop: EarlyStop | None = None  # set once the script is to be ended
        self._rule, self._journal = rule, journal
        self._run = Contestant(experiment_id, lineage, code_version or "")
        self._rungs = Rungs(output_dir, rule.group)
        self._next_rung = 0
        self._offset = 0
        self._last_step: float | None = None  # the total that the script's progress names
        self._was_stopped_before = False

    def poll(self, may_stop: bool) -> None:
        """Judges what has been logged since the last call. Without `may_stop` the values are only published."""
        with suppress(OSError):  # a file system that does not answer stops nothing, and the point is read again
            for end, event in read_events(self._journal.script_stream, self._offset):
                if self.stop:
                    return
                self._take(event, may_stop)
                self._offset = end

    def _take(self, event: Line, may_stop: bool) -> None:
        if event["event"] == "progress" and _is_number(event.get("total")):
            self._last_step = event["total"]
        if event["event"] != "metric" or event.get("name") != self._rule.metric:
            return
        if not (_is_number(event.get("step")) and math.isfinite(event["step"]) and _is_number(event.get("value"))):
            return
        step, value = event["step"], float(event["value"])
        reached = self._rule.rungs_up_to(step)
        for rung in range(self._next_rung, reached):
            decisions = self._rungs.decisions(rung)
            # One point is judged once, at the highest rung that it reaches. Else sparse logging would stop nearly all.
            if not self._recall(rung, decisions) and rung == reached - 1:
                self._decide(rung, decisions, step, value, may_stop and step != self._last_step)
            self._next_rung = rung + 1

    def _recall(self, rung: int, decisions: list[Decision]) -> bool:
        """Takes up an earlier attempt's decision, which stands whatever this one logs. Says if there is one."""
        for earlier in decisions:
            if earlier.run.experiment_id != self._run.experiment_id:
                continue
            if earlier.run.lineage == self._run.lineage:
                self._was_stopped_before |= earlier.stops
                return True
            self._rungs.remove(rung, earlier)  # left by a `reset` that could not reach this folder
        return False

    def _decide(self, rung: int, decisions: list[Decision], step: float, value: float, may_stop: bool) -> None:
        """Judges the run at one rung, among those of its own code. One that was stopped and retried runs on."""
        others = [
            each.value
            for each in decisions
            if each.run.experiment_id != self._run.experiment_id and each.run.code_version == self._run.code_version
        ]
        stop = judge(self._rule, step, value, others) if may_stop and not self._was_stopped_before else None
        self._rungs.add(rung, Decision(self._run, stop is not None, value))
        self.stop = stop


def _is_number(value: object) -> bool:
    return type(value) is float or (type(value) is int and abs(value) < 2**63)
