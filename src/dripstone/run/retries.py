"""When to send the same request again."""

import random
from typing import NamedTuple

from dripstone.attempts import Usage
from dripstone.errors import ProviderError
from dripstone.limits import Limits
from dripstone.model import ModelRequest

FIRST_WAIT = 0.5
LONGEST_WAIT = 8.0
LONGEST_HINT = 120.0  # with no deadline of the caller's, a longer wait is theirs to decide on


class Ticket(NamedTuple):
    """When a request was let through, the tokens of its text, and those set aside for it."""

    time: float = 0
    text: int = 0
    reserved: int = 0


class Pacing:
    """The policy of a run on its own. A batch has one that all its runs share."""

    async def admit(self, request: ModelRequest) -> Ticket:
        """Wait for a request's turn."""
        return Ticket()

    def settle(self, ticket: Ticket, usage: Usage, error: BaseException | None) -> None:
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
