"""The pace that all runs of a batch share: stated caps, a learned limit, and a token budget."""

import asyncio
import math
import time

from dripstone.attempts import Usage
from dripstone.batch.options import MapOptions
from dripstone.batch.rate import LearnedRate
from dripstone.errors import DripstoneError, LimitError, ProviderError
from dripstone.limits import Limits
from dripstone.model import ModelRequest
from dripstone.run.receiver import BYTES_PER_TOKEN
from dripstone.run.retries import Pacing, Ticket

MOST_REFUSALS = 30  # of one request, while others get through
MOST_FRUITLESS_PAUSES = 12  # about two minutes, where the provider names no wait
LONGEST_WAIT = 900.0


class SharedPacing(Pacing):
    def __init__(self, options: MapOptions) -> None:
        self.doom: DripstoneError | None = None
        """Why no further request can be made."""
        self._request_interval = 60 / (options.get("requests_per_minute") or math.inf)
        self._token_interval = 60 / (options.get("tokens_per_minute") or math.inf)
        self._budget = options.get("max_total_tokens")
        self._learned = LearnedRate()
        self._turn = asyncio.Lock()
        self._settled = asyncio.Event()
        self._next_request = self._next_token = 0.0
        self._spent = self._reserved = 0
        self._overhead: int | None = None  # the most that a request has used beyond its text

    async def admit(self, request: ModelRequest) -> Ticket:
        async with self._turn:
            text = sum(len(message.text) for message in request.messages) // BYTES_PER_TOKEN + 1
            if self._budget is not None:
                await self._within_budget(self._budget, text)
            now = time.monotonic()
            while now < (
                due := max(self._next_request, self._next_token, self._learned.paused_until)
            ):
                await asyncio.sleep(min(due - now, 0.25))  # counts may come in and bring it closer
                now = time.monotonic()
            ticket = Ticket(now, text, text + (self._overhead or 0))
            learned = self._learned.interval(now)
            # Waking late must not slow the learned rate, but a stated cap is never made up for.
            self._next_request = max(
                now + self._request_interval, max(due, now - learned / 2) + learned
            )
            self._next_token = now + ticket.reserved * self._token_interval
            self._reserved += ticket.reserved
            self._learned.sent(now)
            return ticket

    async def _within_budget(self, budget: int, text: int) -> None:
        """Near the end of the budget, and until a cost is known, requests go one at a time."""
        while self._reserved and (
            self._overhead is None or self._spent + self._reserved + text + self._overhead > budget
        ):
            self._settled.clear()
            await self._settled.wait()
        if self._spent >= budget:
            self.doom = self.doom or LimitError(
                f"The batch has used {self._spent} tokens of max_total_tokens={budget}. "
                "Raise it; with a journal, the same call then carries on.",
                limit="max_total_tokens",
            )
            raise self.doom

    def settle(self, ticket: Ticket, usage: Usage, error: BaseException | None) -> None:
        used = max(usage.total, ticket.reserved * usage.unreported)
        self._reserved -= ticket.reserved
        self._spent += used
        self._next_token += (used - ticket.reserved) * self._token_interval
        self._settled.set()
        if error is None:
            self._learned.succeeded()
            self._overhead = max(used - ticket.text, int((self._overhead or 0) * 0.9))
        elif _is_rate_limit(error):
            assert isinstance(error, ProviderError)
            self._learned.refused(time.monotonic(), ticket.time, error.retry_after)
            if (
                self._learned.fruitless > MOST_FRUITLESS_PAUSES
                or (error.retry_after or 0) > LONGEST_WAIT
            ):
                self.doom = error

    def retry_in(
        self, error: ProviderError, failures: int, limits: Limits, time_left: float | None
    ) -> float | None:
        if not _is_rate_limit(error):
            return super().retry_in(error, failures, limits, time_left)
        return None if self.doom or failures > MOST_REFUSALS else 0  # `admit` does the waiting


def _is_rate_limit(error: BaseException) -> bool:
    return isinstance(error, ProviderError) and error.status == 429 and error.retryable
