"""The pace that all runs of a batch share: stated caps, a learned limit, and outages.

Each request waits for its turn in `admit`, and reports how it went to `settle`. If it failed,
`retry_in` decides whose fault that was.

A prompt that always gets a 500 looks just like a provider that is down. To tell them apart we send
a ping, a request of a few tokens. A request is given up only when it has used all its retries, and
then fails once more between two pings that are both answered.
"""

import asyncio
import math
import time
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import replace
from decimal import Decimal
from typing import Any

from dripstone.attempts import Usage
from dripstone.errors import ProviderError, Use
from dripstone.limits import Limits
from dripstone.model import ModelRequest
from dripstone.pacing.budget import Budget
from dripstone.pacing.outage import LONGEST_HINT, Outage, may_pass
from dripstone.pacing.rate import LearnedRate
from dripstone.prices import Pricing
from dripstone.run.options import Gate, RunOptions
from dripstone.run.prepared import PreparedAgent
from dripstone.run.receiver import tokens_in
from dripstone.run.retries import Pacing, Ticket, Tries, wait_after

MOST_REFUSALS = 30  # of one request, while others get through
MOST_FRUITLESS_PAUSES = 4  # for a rate limit. With no success between them, more are an outage.
LONGEST_WAIT = 900.0  # seconds that a rate limit may ask for
MOST_EXTRA_TRIES = 20
PING_TIMEOUT = 30.0
LONGEST_SLEEP = 0.1


class SharedPacing(Pacing):
    """For one model of a batch. Each fallback has its own, since it has its own limits."""

    def __init__(
        self,
        options: Mapping[str, Any],
        budget: Budget,
        pricing: Pricing | None,
        on_pause: Callable[[str | None], object],
    ) -> None:
        """`on_pause` is told why the batch pauses, and then None when it goes on."""
        self._request_interval = 60 / (options.get("requests_per_minute") or math.inf)
        self._token_interval = 60 / (options.get("tokens_per_minute") or math.inf)
        self._budget = budget
        self._pricing = None if options.get("max_cost") is None else pricing
        self._learned, self._outage = LearnedRate(), Outage(on_pause)
        self._max_outage = options["max_outage"]
        self._needed_a_retry: deque[bool] = deque(maxlen=MOST_EXTRA_TRIES)  # the latest successes
        self._turn = asyncio.Lock()
        self._next_request = self._next_token = 0.0
        self._overhead: int | None = None  # the most that a request has used beyond its text

    async def admit(self, request: ModelRequest, tries: Tries) -> Ticket:
        await self._wait_until(lambda: tries.not_before)
        async with self._turn:
            text = tokens_in(request)
            await self._budget.wait_for_room(
                *self._expected(text), is_size_known=self._overhead is not None
            )
            await self._wait_until(lambda: self._next_turn_for(tries))
            now, due = time.monotonic(), self._next_turn()
            tries.is_probe = self._outage.began is not None
            self._outage.sent(now)
            ticket = Ticket(now, text, *self._expected(text), is_retry=tries.strikes > 0)
            learned = self._learned.interval(now)
            # After waking late, the next request may come sooner so as to hold the learned rate.
            # A cap that the user stated is strict, and gets no such catching up.
            self._next_request = max(
                now + self._request_interval, max(due, now - learned / 2) + learned
            )
            self._next_token = now + ticket.reserved * self._token_interval
            self._budget.reserve(ticket.reserved, ticket.cost)
            self._learned.sent(now)
            return ticket

    def _expected(self, text: int) -> tuple[int, Decimal]:
        """A request's tokens and cost. The overhead is priced as output, the dearer kind."""
        overhead, pricing = self._overhead or 0, self._pricing
        cost = self._budget.cost_of(Usage(text, overhead).at(pricing)) if pricing else Decimal()
        return text + overhead, cost

    def _next_turn(self) -> float:
        paused_until = max(self._learned.paused_until, self._outage.next_probe)
        return max(self._next_request, self._next_token, paused_until)

    def _next_turn_for(self, tries: Tries) -> float:
        """A run that has another model to go to waits out no outage, though it may probe."""
        is_down = self._outage.began is not None
        if tries.has_fallback and is_down and self._next_turn() > time.monotonic():
            raise ProviderError("The provider is down.", code="outage", retryable=True)
        return self._next_turn()

    async def _wait_until(self, due: Callable[[], float]) -> None:
        """In short sleeps, since another request's reply may change the time or end the batch."""
        while self._budget.doom is None and (left := due() - time.monotonic()) > 0:  # noqa: ASYNC110
            await asyncio.sleep(min(left, LONGEST_SLEEP))
        if self._budget.doom:
            raise self._budget.ending()

    def settle(self, ticket: Ticket, usage: Usage, error: BaseException | None) -> None:
        used, now = max(usage.total, ticket.reserved * usage.unreported), time.monotonic()
        self._budget.release(ticket.reserved, ticket.cost)
        self._budget.spend(usage, used)
        self._next_token += (used - ticket.reserved) * self._token_interval
        if error is None:
            self._learned.succeeded()
            self._overhead = max(used - ticket.text, int((self._overhead or 0) * 0.9))
            self._needed_a_retry.append(ticket.is_retry)
            self._outage.answered(ticket.time)
        elif isinstance(error, ProviderError):
            if not may_pass(error):  # a refusal of this one request shows that the provider is up
                self._outage.answered(ticket.time)
                return
            self._outage.failed(now, ticket.time, error, reply_began=used > 0)
            if error.status == 429:
                self._learned.refused(now, ticket.time, error.retry_after)

    def count(self, usage: Usage) -> None:
        self._budget.spend(usage, usage.total)

    async def retry_in(
        self, error: ProviderError, tries: Tries, limits: Limits, time_left: float | None
    ) -> float | None:
        """The wait is always 0, since `admit` does the waiting, off the run's clock."""
        if not may_pass(error):
            return None
        if tries.has_fallback and self._is_out_of_reach(error, tries, limits):
            self._outage.was_reached = True  # so that it is probed, even if it was never there
            self._outage.begin(time.monotonic(), error)
            return None
        if error.status == 429:
            return 0 if self._goes_on_after_refusal(error, tries) else None
        return 0 if await self._goes_on_after_failure(error, tries, limits) else None

    def _is_out_of_reach(self, error: ProviderError, tries: Tries, limits: Limits) -> bool:
        if error.status != 429:
            return tries.is_probe or tries.failures > limits.max_retries
        is_long = (error.retry_after or 0) > LONGEST_HINT
        return is_long or tries.is_probe or self._learned.fruitless > MOST_FRUITLESS_PAUSES

    def _goes_on_after_refusal(self, error: ProviderError, tries: Tries) -> bool:
        if (error.retry_after or 0) > max(LONGEST_WAIT, self._max_outage):
            self._budget.doom = self._budget.doom or error
        elif self._learned.fruitless > MOST_FRUITLESS_PAUSES or tries.is_probe:
            self._found_down(error)
        tries.refusals += self._learned.fruitless <= 1
        return tries.refusals <= MOST_REFUSALS

    async def _goes_on_after_failure(
        self, error: ProviderError, tries: Tries, limits: Limits
    ) -> bool:
        tries.strikes += 1
        # While other requests often need a retry, a long run of failures may be only bad luck.
        is_spent = tries.strikes > limits.max_retries + sum(self._needed_a_retry)
        wait = min(wait_after(error, tries.strikes), LONGEST_HINT)
        if is_spent or tries.is_probe:
            if not await self._is_up(tries):
                tries.strikes, tries.is_last_try = 0, False
                self._found_down(error)
                return True
            if is_spent and tries.is_last_try:
                return False
            tries.is_last_try, wait = is_spent, 0  # the provider may only just have come back
        tries.not_before = time.monotonic() + wait
        return True

    async def _is_up(self, tries: Tries) -> bool:
        """Whether a ping is answered, or another request that is sent while we wait for it."""
        now = time.monotonic()
        self._next_request = max(self._next_request, now) + self._request_interval
        try:
            async with asyncio.timeout(PING_TIMEOUT):
                await tries.ping()
        except Exception as error:  # a complaint about the ping itself is an answer too
            if isinstance(error, OSError) or (isinstance(error, ProviderError) and may_pass(error)):
                return self._outage.last_up >= now
        self._outage.answered(now)
        return True

    def _found_down(self, error: ProviderError) -> None:
        """Pause the batch. End it if the provider was never there, or has been down too long."""
        now, outage = time.monotonic(), self._outage
        outage.begin(now, error)
        if outage.began is None:
            self._budget.doom = self._budget.doom or error
        elif (lasted := now - outage.began) >= self._max_outage:
            self._budget.doom = self._budget.doom or ProviderError(
                f"The provider has been failing for {lasted:.0f} seconds. {error.cause}",
                "try again later",
                Use("max_outage"),
                status=error.status,
                code=error.code,
                retryable=True,
            )


def shared_pace(
    prepared: PreparedAgent,
    run_options: RunOptions,
    options: Mapping[str, Any],
    budget: Budget,
    on_pause: Callable[[str | None], object] = lambda _: None,
) -> RunOptions:
    """For runs that are to share a pace and a cap. `options` are named as those of a batch."""
    # They pause only for the last of the models, since the others hand over their work.
    *earlier, last = prepared, *prepared.fallbacks
    pacings = [SharedPacing(options, budget, each.pricing, lambda _: None) for each in earlier]
    pacings.append(SharedPacing(options, budget, last.pricing, on_pause))
    # A provider that serves few calls at a time would keep the others waiting on their clocks.
    width = min(options["concurrency"], getattr(prepared.provider, "max_concurrency", math.inf))
    return replace(run_options, pacings=pacings, gate=Gate(int(width), lambda: budget.doom))


def with_shared_pace(prepared: PreparedAgent, run_options: RunOptions) -> RunOptions:
    """For the parts of one source, outside a batch."""
    limits = prepared.settings.limits
    options = {name: getattr(limits, name) for name in ("max_total_tokens", "max_cost")}
    options |= {"concurrency": limits.max_concurrent_parts, "max_outage": LONGEST_HINT}
    return shared_pace(prepared, run_options, options, Budget(options, "run"))
