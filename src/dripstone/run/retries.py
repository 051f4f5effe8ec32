"""When to send the same request again."""

import random
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from decimal import Decimal
from typing import NamedTuple

from dripstone.attempts import Usage
from dripstone.errors import ProviderError
from dripstone.limits import Limits
from dripstone.model import ModelRequest

FIRST_WAIT = 0.5
LONGEST_WAIT = 8.0
LONGEST_HINT = 120.0  # with no deadline of the caller's, a longer wait is theirs to decide on


class Ticket(NamedTuple):
    """When a request was let through, the tokens of its text, and what is set aside for it."""

    time: float = 0
    text: int = 0
    reserved: int = 0
    cost: Decimal = Decimal()
    is_retry: bool = False


@dataclass(slots=True)
class Tries:
    """How one request has fared so far."""

    ping: Callable[[], Awaitable[object]]
    """Sends the smallest request there is to the same provider."""
    has_fallback: bool = False
    failures: int = 0
    # The rest are kept only in a batch.
    strikes: int = 0
    """Failures since the provider was last found to be down, other than 429s."""
    refusals: int = 0
    """By a rate limit, while other requests got through."""
    is_probe: bool = False
    """Whether it was last sent during an outage."""
    is_last_try: bool = False
    not_before: float = 0


class Pacing:
    """The policy of a run on its own. A batch has one that all its runs share."""

    async def admit(self, request: ModelRequest, tries: Tries) -> Ticket:
        """Wait for a request's turn."""
        return Ticket()

    def settle(self, ticket: Ticket, usage: Usage, error: BaseException | None) -> None:
        """A request has ended. `usage` is an estimate if it is `unreported`."""

    def count(self, usage: Usage) -> None:
        """A ping was answered."""

    async def retry_in(
        self, error: ProviderError, tries: Tries, limits: Limits, time_left: float | None
    ) -> float | None:
        """Seconds to wait after one more failure, or None to give up."""
        if not error.retryable or tries.failures > limits.max_retries:
            return None
        wait = wait_after(error, tries.failures)
        return wait if wait < (LONGEST_HINT * 1.1 if time_left is None else time_left) else None


def wait_after(error: ProviderError, failures: int) -> float:
    # A lost connection asks for no wait in case it was only stale, which can be so just once.
    if error.retry_after is None or (error.code == "connection" and failures > 1):
        return back_off(failures)
    return error.retry_after * random.uniform(1, 1.1)


def back_off(failures: int) -> float:
    return min(FIRST_WAIT * 2.0 ** min(failures - 1, 16), LONGEST_WAIT) * random.uniform(0.5, 1)
