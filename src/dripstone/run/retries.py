"""When to send the same request again."""

import random

from dripstone.errors import ProviderError
from dripstone.limits import Limits
from dripstone.model import ModelRequest
from dripstone.results import Usage

FIRST_WAIT = 0.5
LONGEST_WAIT = 8.0
LONGEST_HINT = 120.0  # with no deadline of the caller's, a longer wait is theirs to decide on


class Pacing:
    """The policy of a run on its own. A batch has one that all its runs share."""

    async def admit(self, request: ModelRequest) -> int:
        """Wait for a request's turn, and return the tokens set aside for it."""
        return 0

    def settle(self, reserved: int, usage: Usage, error: BaseException | None) -> None:
        """A request has ended."""

    def retry_in(
        self, error: ProviderError, failures: int, limits: Limits, time_left: float | None
    ) -> float | None:
        """Seconds to wait after this many failures in a row, or None to give up."""
        if not error.retryable or failures > limits.max_retries:
            return None
        wait = min(FIRST_WAIT * 2 ** min(failures - 1, 8), LONGEST_WAIT) * random.uniform(0.5, 1)
        hint = error.retry_after
        if hint is not None and not (error.code == "connection" and failures > 1):
            wait = hint * random.uniform(1, 1.1)
        return wait if wait < (LONGEST_HINT * 1.1 if time_left is None else time_left) else None
