"""The pace that all runs of a batch share: stated caps, a learned limit, a budget, and outages."""

import asyncio
import math
import time
from collections.abc import Callable

from dripstone.attempts import Usage
from dripstone.batch.options import MapOptions
from dripstone.batch.outage import Outage
from dripstone.batch.rate import LearnedRate
from dripstone.errors import DripstoneError, LimitError, ProviderError, Use
from dripstone.limits import Limits
from dripstone.model import ModelRequest
from dripstone.run.receiver import BYTES_PER_TOKEN
from dripstone.run.retries import Pacing, Ticket, Tries

MOST_REFUSALS = 30  # of one request, while others get through
PAUSES_WORTH_SHOWING = 4  # for a rate limit, with no success between them
LONGEST_WAIT = 900.0  # that a rate limit may ask for
PING_TIMEOUT = 30.0


class SharedPacing(Pacing):
    is_shared = True

    def __init__(self, options: MapOptions, on_pause: Callable[[str | None], object]) -> None:
        """`on_pause` is told why the batch pauses, and then None when it goes on."""
        self.doom: DripstoneError | None = None
        """Why no further request can be made."""
        self._request_interval = 60 / (options.get("requests_per_minute") or math.inf)
        self._token_interval = 60 / (options.get("tokens_per_minute") or math.inf)
        self._budget = options.get("max_total_tokens")
        self._learned, self._outage = LearnedRate(), Outage()
        self._max_outage, self._on_pause = options["max_outage"], on_pause
        self._is_paused = False
        self._refused_since: float | None = None
        self._turn = asyncio.Lock()
        self._settled = asyncio.Event()
        self._next_request = self._next_token = 0.0
        self._spent = self._reserved = 0
        self._overhead: int | None = None  # the most that a request has used beyond its text

    @property
    def _next_turn(self) -> float:
        paused_until = max(self._learned.paused_until, self._outage.next_probe)
        return max(self._next_request, self._next_token, paused_until)

    async def admit(self, request: ModelRequest, tries: Tries) -> Ticket:
        if tries.not_before:
            await asyncio.sleep(tries.not_before - time.monotonic())
        async with self._turn:
            text = sum(len(message.text) for message in request.messages) // BYTES_PER_TOKEN + 1
            if self._budget is not None:
                await self._within_budget(self._budget, text)
            now = time.monotonic()
            while self.doom is None and now < (due := self._next_turn):
                await asyncio.sleep(min(due - now, 0.1))  # a reply may come in and bring it closer
                now = time.monotonic()
            if self.doom:
                raise self.doom
            self._outage.sent(now)
            ticket = Ticket(now, text, text + (self._overhead or 0))
            learned = self._learned.interval(now)
            # After waking late, the next request may come sooner so as to hold the learned rate.
            # A cap that the user stated is strict, and gets no such catching up.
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
                f"The batch has used {self._spent} tokens, and its budget is {budget}.",
                Use("max_total_tokens"),
                limit="max_total_tokens",
            )

    def settle(self, ticket: Ticket, usage: Usage, error: BaseException | None) -> None:
        used, now = max(usage.total, ticket.reserved * usage.unreported), time.monotonic()
        self._reserved -= ticket.reserved
        self._spent += used
        self._next_token += (used - ticket.reserved) * self._token_interval
        self._settled.set()
        if error is None:
            self._learned.succeeded()
            self._overhead = max(used - ticket.text, int((self._overhead or 0) * 0.9))
            self._outage.answered(ticket.time)
            self._refused_since = None
        elif isinstance(error, ProviderError):
            self._note_failure(error, ticket.time, now)
        self._report_pause(error, now)

    def _note_failure(self, error: ProviderError, sent_at: float, now: float) -> None:
        if error.retryable and error.status != 429:
            return self._outage.failed(now, sent_at, error)
        self._outage.answered(sent_at)
        if error.retryable:
            self._learned.refused(now, sent_at, error.retry_after)
            self._refused_since = self._refused_since or now
            if (error.retry_after or 0) > max(LONGEST_WAIT, self._max_outage):
                self.doom = self.doom or error
        return None

    def _report_pause(self, error: BaseException | None, now: float) -> None:
        """Say when a pause begins or ends, and give up on one that has lasted too long."""
        is_refused = self._learned.fruitless > PAUSES_WORTH_SHOWING
        since = self._outage.began or (self._refused_since if is_refused else None)
        if since is None:
            if self._is_paused:
                self._on_pause(None)
            self._is_paused = False
        elif isinstance(error, ProviderError):
            if not self._is_paused:
                self._on_pause(error.cause)
            self._is_paused = True
            if now - since >= self._max_outage and self.doom is None:
                self.doom = ProviderError(
                    f"The provider has been failing for {now - since:.0f} seconds. {error.cause}",
                    "try again later",
                    Use("max_outage"),
                    status=error.status,
                    code=error.code,
                    retryable=True,
                )

    async def retry_in(
        self, error: ProviderError, tries: Tries, limits: Limits, time_left: float | None
    ) -> float | None:
        """The wait is always 0, since `admit` does the waiting, off the run's clock."""
        if not error.retryable:
            return None
        if error.status == 429:
            tries.refusals += self._learned.fruitless <= 1
            return None if tries.refusals > MOST_REFUSALS else 0
        outage = self._outage
        if outage.began is None:
            wait = await super().retry_in(error, tries, limits, None)
            if wait is not None:
                tries.not_before = time.monotonic() + wait
                return 0
            if tries.is_at_fault or not (outage.has_answered and outage.may_have_begun):
                return None
            outage.declare(time.monotonic(), error)  # nothing shows yet that the fault is its own
        elif tries.failures > limits.max_retries + 1 and await self._answers_a_ping(tries):
            # The provider is up. Had it only just come back, one more try would succeed.
            tries.held_against, tries.is_at_fault = limits.max_retries, True
        return 0

    async def _answers_a_ping(self, tries: Tries) -> bool:
        """Without this, one document that always fails would look like an outage."""
        now = time.monotonic()
        try:
            async with asyncio.timeout(PING_TIMEOUT):
                await tries.ping()
        except Exception as error:
            if not isinstance(error, ProviderError) or error.retryable:
                return False
        self._outage.answered(now)
        self._report_pause(None, now)
        return True
