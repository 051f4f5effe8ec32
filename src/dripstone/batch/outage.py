"""Tells a provider that is down from a request that fails, and when to try the provider again."""

from dripstone.errors import ProviderError
from dripstone.run.retries import back_off

FAILURES_IN_A_ROW = 3
PROBE_LIFETIME = 2.0  # seconds. A probe that is still under way by then does not hold up the next.
LONGEST_HINT = 60.0


class Outage:
    """While one lasts, requests go one at a time, as probes, and their failures are not theirs."""

    def __init__(self) -> None:
        self.began: float | None = None
        self.next_probe = 0.0
        self.has_answered = False
        """Whether the provider has ever been reached. If not, its address is probably wrong."""
        self._in_a_row = self._failed_probes = 0

    def sent(self, now: float) -> None:
        if self.began is not None:
            self.next_probe = now + PROBE_LIFETIME

    def answered(self, sent_at: float) -> None:
        self.has_answered = True
        # A slow reply that was begun before the outage says nothing about the present.
        if self.began is None or sent_at >= self.began:
            self.began, self.next_probe = None, 0
            self._in_a_row = self._failed_probes = 0

    def failed(self, now: float, sent_at: float, error: ProviderError) -> None:
        self.has_answered |= error.status is not None
        self._in_a_row += 1
        if self.began is None:
            if self._in_a_row >= FAILURES_IN_A_ROW:
                self.declare(now, error)
        elif sent_at >= self.began:
            self._schedule_probe(now, error)

    def declare(self, now: float, error: ProviderError) -> None:
        if self.began is None and self.has_answered:
            self.began = now
            self._schedule_probe(now, error)

    @property
    def may_have_begun(self) -> bool:
        return self._in_a_row > 0

    def _schedule_probe(self, now: float, error: ProviderError) -> None:
        self._failed_probes += 1
        hint = min(error.retry_after or 0, LONGEST_HINT)
        self.next_probe = now + max(back_off(self._failed_probes), hint)
