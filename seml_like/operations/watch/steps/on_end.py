"""The notice that hands final outcomes to the sender of `ON_END`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from seml_like.model.problems import OutcomeNotTaken
from seml_like.operations.inspect.overview import Overview
from seml_like.operations.watch.step import ExperimentEvent, Report, Snapshot

if TYPE_CHECKING:
    from seml_like.operations.watch.delivery.sender import Sender


@dataclass(frozen=True)
class Delivered(ExperimentEvent):
    """`ON_END` has taken its outcome."""


def deliver_outcomes(snapshot: Snapshot, report: Report, overview: Overview) -> Report:
    """Offers what is due. `watch` goes on for an outcome that is not final yet, but not for a receiver."""
    if snapshot.sender is None:
        return Report()
    from seml_like.operations.watch.delivery.finality import find_due

    due = find_due(snapshot, report, overview)
    snapshot.sender.offer(snapshot.context, due.final)
    return Report(work_is_due=bool(due.unsettled))


def sender_report(sender: "Sender") -> Report:
    """What the sender has done since it was last asked."""
    news = sender.take_news()
    return Report(
        list(map(Delivered, news.delivered)), warnings=[OutcomeNotTaken(news.problem)] if news.problem else []
    )
