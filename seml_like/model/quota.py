"""How much to ask of a scheduler that has no room. It never says how many tasks would fit."""

from dataclasses import field

from seml_like.model.request import Resources
from seml_like.util.quick import dataclass

# In one round of `watch`.
MOST_REFUSED_CALLS = 2
# Requests that differ in one of these may count against different limits.
_SCOPE_OPTIONS = ("account", "partition", "qos", "clusters")


class ArraySizes:
    """The number of tasks for each array of one group.

    `start` halves a refused array until it fits, which fills the quota. `watch` comes back again and again, so it
    feels its way up from one task instead, and stops at the first refusal.
    """

    def __init__(self, largest: int, at_once: int, unattended: bool, was_full: bool) -> None:
        """Starts large unless the quota `was_full`. With `at_once`, arrays take turns, so small ones are slow."""
        self._largest, self._takes_turns, self._unattended = largest, bool(at_once), unattended
        self._has_sent = False
        self.tasks = min(largest, at_once or 1) if was_full else largest

    def accepted(self) -> None:
        self._has_sent = True
        if self._unattended:
            self.tasks = min(self._largest, 2 * self.tasks)

    def shrink(self, refused_tasks: int) -> bool:
        """Chooses the size that follows a refusal. False if there is none worth trying."""
        if refused_tasks == 1 or (self._has_sent and (self._unattended or self._takes_turns)):
            return False
        self.tasks = 1 if self._unattended else refused_tasks // 2
        return True


@dataclass
class QuotaTracker:
    """What the scheduler's replies so far mean for the rest of one `start`, or of one round of `watch`."""

    unattended: bool
    # A controller at its MaxJobCount makes every sbatch wait for its time-out, so one unanswered call is enough.
    unanswered: bool = False
    _refused_calls: int = 0
    _last_words: str = ""
    _full: dict[str, str] = field(default_factory=dict)

    def note_refusal(self, resources: Resources, words: str, is_final: bool) -> None:
        self._refused_calls += len(resources)
        self._last_words = words
        if is_final:
            self._full[_scope(resources)] = words

    def full_quota(self, resources: Resources) -> str | None:
        """The scheduler's words, if this request is to wait without asking again."""
        if self.unattended and self._refused_calls and self._refused_calls + len(resources) > MOST_REFUSED_CALLS:
            return self._full.get(_scope(resources), self._last_words)
        return self._full.get(_scope(resources))


def _scope(resources: Resources) -> str:
    scopes = [
        (alternative.site_defaults, [alternative.options.get(name) for name in _SCOPE_OPTIONS])
        for alternative in resources
    ]
    return repr(scopes)
