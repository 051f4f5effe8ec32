"""Learns a provider's rate limit from its 429s.

A 429 pauses every request. Afterwards they are spaced to a little under the rate that was being
accepted, and speed up again so as to find a limit that has risen. The longer a pause costs, the
slower they do. The first 429 may only show the size of a burst, so the climb after it is fast.
"""

from collections import deque

HEADROOM = 0.94
FIRST_DOUBLING = 0.6  # seconds
DOUBLING_PER_PAUSE = 45  # so that probing for the limit wastes under a tenth of the time
SHORTEST_PAUSE = 0.05
LONGEST_PAUSE = 30.0  # when the provider names no wait


class LearnedRate:
    def __init__(self) -> None:
        self.paused_until = 0.0
        self.fruitless = 0
        """Pauses since a request last succeeded."""
        self._sent: deque[float] = deque(maxlen=2000)  # of those that were not refused
        self._paused_at = 0.0
        self._pauses = 0
        self._base: float | None = None

    def sent(self, now: float) -> None:
        self._sent.append(now)

    def succeeded(self) -> None:
        self.fruitless = 0

    def refused(self, now: float, sent_at: float, hint: float | None) -> None:
        if sent_at in self._sent:
            self._sent.remove(sent_at)
        if sent_at >= self.paused_until:  # the rest were already under way: it is one event
            self._paused_at, self._base = now, None
            self._pauses += 1
            self.fruitless += 1
        elif hint is None:
            return
        back_off = min(SHORTEST_PAUSE * 2 ** min(max(self.fruitless - 1, 0), 10), LONGEST_PAUSE)
        self.paused_until = max(self.paused_until, now + max(hint or 0, back_off))

    def interval(self, now: float) -> float:
        """The seconds to leave before the next request."""
        if not self._pauses:
            return 0
        if self._base is None:
            self._base = HEADROOM * self._accepted_rate()
        elapsed = now - self.paused_until
        if self._pauses == 1:
            return 1 / (self._base * 2 ** min(elapsed / FIRST_DOUBLING, 30))
        doubling = min(DOUBLING_PER_PAUSE * (self.paused_until - self._paused_at), 120)
        return 1 / (self._base * (1 + (elapsed / doubling) ** 2))

    def _accepted_rate(self) -> float:
        """Over the second before the pause, or the last ten requests if they took longer."""
        if not self._sent:
            return 5
        start = min(self._sent[-1] - 1, self._sent[-min(10, len(self._sent))])
        return sum(at >= start for at in self._sent) / (self._sent[-1] - start)
