"""A time limit that is fair to the model: it counts only the time in which we were listening."""

import asyncio
from collections.abc import Callable

TICKS = 16  # in the shortest limit, which is therefore kept to within a sixteenth


class Countdown:
    """Counts ticks of the event loop, and not the clock.

    While other code blocks the loop, a reply may be waiting unread. However long that lasts, it
    costs one tick. Setting `left` is also far cheaper than a new timer for each fragment.
    """

    def __init__(self, seconds: float, shortest: float, expire: Callable[[], object]) -> None:
        self.left = seconds
        self.is_paused = False
        self._step, self._expire = shortest / TICKS, expire
        self._timer = asyncio.get_running_loop().call_later(self._step, self._tick)

    def stop(self) -> None:
        self._timer.cancel()

    def _tick(self) -> None:
        if not self.is_paused:
            self.left -= self._step
        if self.left < -self._step / 2:  # one tick more, since the first may have been part of one
            self._expire()
        else:
            self._timer = asyncio.get_running_loop().call_later(self._step, self._tick)
