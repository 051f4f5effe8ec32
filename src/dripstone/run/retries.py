"""When to send the same request again."""

import random
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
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


@dataclass(slots=True)
class Tries:
    """How one request has fared so far."""

    ping: Callable[[], Awaitable[object]]
    """Sends the smallest request there is to the same provider."""
    failures: int = 0
    """In all. In a batch, only some of them are `held_against` this request."""
    held_against: int = 0
    refusals: int = 0
    """By a rate limit, in a batch, while other requests got through."""
    is_at_fault: bool = False
    """Whether it has failed while the provider was known to be up."""
    not_before: float = 0


class Pacing:
    """The policy of a run on its own. A batch has one that all its runs share."""

    is_shared = False
    """Whether a run may be kept waiting for the sake of others."""

    async def admit(self, request: ModelRequest, tries: Tries) -> Ticket:
        """Wait for a request's turn."""
        return Ticket()

    def settle(self, ticket: Ticket, usage: Usage, error: BaseException | None) -> None:
        """A request has ended."""

    async def retry_in(
        self, error: ProviderError, tries: Tries, limits: Limits, time_left: float | None
    ) -> float | None:
        """Seconds to wait after one more failure, or None to give up."""
        tries.held_against += 1
        failures = tries.held_against
        if not error.retryable or failures > limits.max_retries:
            return None
        wait = back_off(failures)
        hint = error.retry_after
        if hint is not None and not (error.code == "connection" and failures > 1):
            wait = hint * random.uniform(1, 1.1)
        return wait if wait < (LONGEST_HINT * 1.1 if time_left is None else time_left) else None


def back_off(failures: int) -> float:
    return min(FIRST_WAIT * 2.0 ** min(failures - 1, 16), LONGEST_WAIT) * random.uniform(0.5, 1)
