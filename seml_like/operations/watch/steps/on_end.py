"""The notice that hands final outcomes to the courier of `ON_END`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from seml_like.model.problems import OutcomeNotTaken
from seml_like.operations.inspect.overview import Overview
from seml_like.operations.watch.step import ExperimentEvent, Report, Snapshot

if TYPE_CHECKING:
    from seml_like.operations.watch.delivery.courier import Courier


@dataclass(frozen=True)
class Delivered(ExperimentEvent):
    """`ON_END` has taken its outcome."""


def deliver_outcomes(snapshot: Snapshot, report: Report, overview: Overview) -> Report:
    """`watch` goes on for an outcome that is not final yet, but not for a receiver that is down."""
    if snapshot.courier is None:
        return Report()
    from seml_like.operations.watch.delivery.finality import find_due

    due = find_due(snapshot, report, overview)
    snapshot.courier.offer(snapshot.context, due.final)
    return Report(work_is_due=bool(due.unsettled))


def courier_report(courier: "Courier") -> Report:
    """What the courier has done since it was last asked."""
    news = courier.take_news()
    return Report(
        list(map(Delivered, news.delivered)), warnings=[OutcomeNotTaken(news.problem)] if news.problem else []
    )
