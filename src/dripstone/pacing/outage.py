"""Tells whether a batch's provider is down, and when to try it again.

Three failures in a row begin an outage. While it lasts, requests go one at a time, further and
further apart. We call those probes. The first one that is answered ends the outage.
"""

import math
from collections.abc import Callable

from dripstone.errors import ProviderError
from dripstone.run.retries import back_off

FAILURES_IN_A_ROW = 3
PROBE_LIFETIME = 2.0  # seconds. A probe that is still under way by then does not hold up the next.
LONGEST_HINT = 60.0  # seconds. A provider often comes back sooner than its Retry-After says.


def may_pass(error: ProviderError) -> bool:
    """A reply in the wrong protocol counts, since a proxy's maintenance page looks like that."""
    return error.retryable or error.code == "malformed"


class Outage:
    def __init__(self, on_pause: Callable[[str | None], object]) -> None:
        """`on_pause` is told why an outage began, and then None when it ends."""
        self.began: float | None = None
        self.next_probe = 0.0
        self.was_reached = False
        """Whether the provider has ever replied. If not, its address is probably wrong."""
        self.last_up = -math.inf
        """When the latest request that got an answer was sent."""
        self._on_pause = on_pause
        self._in_a_row = self._waits = 0

    def sent(self, now: float) -> None:
        if self.began is not None:
            self.next_probe = now + PROBE_LIFETIME

    def answered(self, sent_at: float) -> None:
        self.was_reached = True
        self.last_up = max(self.last_up, sent_at)
        if self.began is not None:
            if sent_at < self.began:
                return  # a slow reply from before the outage says nothing about the present
            self._on_pause(None)
        self.began, self.next_probe = None, 0
        self._in_a_row = self._waits = 0

    def failed(self, now: float, sent_at: float, error: ProviderError, reply_began: bool) -> None:
        self.was_reached |= reply_began if error.code == "connection" else error.retryable
        self._in_a_row += error.status != 429  # a few of those are normal, and only slow us down
        if self.began is not None and sent_at >= self.began:
            self._schedule_probe(now, error)
        elif self._in_a_row >= FAILURES_IN_A_ROW:
            self.begin(now, error)

    def begin(self, now: float, error: ProviderError) -> None:
        if self.began is None and self.was_reached:
            self.began = now
            self._on_pause(error.cause)
            self._schedule_probe(now, error)

    def _schedule_probe(self, now: float, error: ProviderError) -> None:
        self._waits += 1
        hint = min(error.retry_after or 0, LONGEST_HINT)
        self.next_probe = now + max(back_off(self._waits), hint)
