"""What `watch` is to do about failures. Followers and searches ask here too, to know whether to wait."""

from collections.abc import Iterable, Iterator
from functools import cache

from seml_like.model.retry.circuit_breaker import CircuitBreaker
from seml_like.model.retry.decisions import Delay, Reason, Retry
from seml_like.model.retry.failure import Failure
from seml_like.model.retry.policy import decide
from seml_like.operations.context import Context
from seml_like.operations.ownership import Ownership
from seml_like.operations.retry.restage import WhyNot, ran_locally
from seml_like.store.failures import load_batch_failures

Decision = Retry | Delay | WhyNot


def decide_each(
    context: Context, failures: Iterable[Failure], ownership: Ownership | None = None
) -> Iterator[tuple[Failure, Decision]]:
    """What the rule makes of each failure, unless its whole batch is failing or the retry is not ours to make.

    Without `ownership`, it is what the `watch` of each one's own user would decide.
    """
    settled_before = context.now() - context.settings.liveness.grace_seconds

    @cache
    def breaker_of(batch_id: int) -> CircuitBreaker:
        return CircuitBreaker(batch_id, *load_batch_failures(context.collection, batch_id))

    for failure in failures:
        experiment = failure.experiment
        decision: Decision = decide(failure, context.settings.retry, settled_before)
        if isinstance(decision, Retry) and ran_locally(experiment):
            decision = Reason.RAN_LOCALLY
        elif isinstance(decision, Retry) and experiment.attempt:
            other_owner = ownership.other_owner(experiment.attempt.launch) if ownership else None
            decision = other_owner or breaker_of(experiment.batch_id or 0).objection(failure) or decision
        yield failure, decision
