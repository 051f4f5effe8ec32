"""The model calls of one run: sent again after transport faults, and each put on the record."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import partial

from dripstone.attempts import Attempt, ToolCall, Usage, clip
from dripstone.errors import DripstoneError, ProviderError
from dripstone.events import Reset, ResetReason, Started
from dripstone.limits import Limits
from dripstone.messages import Message, new_call_id
from dripstone.model import ModelRequest, ModelResponse, ProviderContext, RunContext
from dripstone.parsing.values import Json
from dripstone.prices import dollars
from dripstone.readers.reader import ReplyReader
from dripstone.run.modes import RequestForm
from dripstone.run.options import RunOptions
from dripstone.run.prepared import PreparedAgent
from dripstone.run.receiver import BYTES_PER_TOKEN, Hopeless, ReplyReceiver, tokens_in
from dripstone.run.retries import Pacing, Ticket, Tries
from dripstone.run.traces import log, span
from dripstone.streams.countdown import Countdown
from dripstone.streams.producer import Producer

PING_TOKENS = 16  # the least that OpenAI allows
UNREPORTED = Usage(unreported=True)
MAX_ECHO = 20_000  # characters of an abandoned reply that go back to the model


@dataclass(frozen=True, slots=True)
class Question:
    """All that one model call needs."""

    agent: PreparedAgent
    pacing: Pacing
    form: RequestForm
    messages: list[Message]
    kept: Json
    """The draft that the reply can only mend, if there is one."""
    has_fallback: bool


class RequestSender:
    """Sends the requests of one run, within its budgets, and keeps its `attempts`."""

    def __init__(
        self, limits: Limits, options: RunOptions, context: Callable[[int], RunContext]
    ) -> None:
        """`context` gives that of an attempt, by its number."""
        self._limits, self._options, self._context = limits, options, context
        self.attempts: list[Attempt] = []
        self.usage = Usage()
        self.deadline: Countdown | None = None
        """The `timeout` of a run in a batch, which stands still while it waits for its turn."""
        self._spent = 0  # with an estimate for each call that reported nothing
        self._guessed = Usage()  # those calls alone, for their cost
        self.last_started = 0
        """The number of the last attempt that the consumer was told of."""
        self.results: tuple[Message, ...] = ()
        """What tools have returned since then."""

    async def send(
        self, producer: Producer, question: Question, reader: ReplyReader
    ) -> tuple[ModelResponse, str]:
        """One answer from the model, and the text that `reader` was given."""
        channel, limits, agent = producer.channel, self._limits, question.agent
        pacing, budget = question.pacing, limits.max_total_tokens
        tries = Tries(partial(self._ping, question), question.has_fallback)
        while True:
            self._require_budget(for_more=True)
            left = None if budget is None else budget - self._spent
            attempt = len(self.attempts) + 1
            context = self._context(attempt)
            receiver = ReplyReceiver(context, reader, left)
            if attempt > self.last_started:
                self.last_started = attempt
                results, self.results = self.results, ()
                await channel.put(Started(attempt, results))
                await reader.begin(context, question.form.expected, question.kept)
            else:
                reader.expect(question.form.expected)
            is_watched = channel.wanted or self._options.many
            request = question.form.request(
                question.messages, is_watched and agent.capabilities.streaming
            )
            ticket = await self._off_the_clock(pacing.admit(request, tries))
            try:
                response = await self._make(producer, question, receiver, request, ticket)
            except ProviderError as error:
                if error is receiver.failure:
                    raise
                tries.failures += 1
                deciding = pacing.retry_in(error, tries, limits, producer.time_left)
                if (wait := await self._off_the_clock(deciding)) is None:
                    raise
                log.info("Retrying in %.1f s after %s", wait, error.status or error.code)
                await self.void_failed_attempt(producer)
                await asyncio.sleep(wait)
                continue
            self._require_budget(for_more=False)
            return response, receiver.reply

    async def void_failed_attempt(self, producer: Producer) -> None:
        """A request that brought nothing is not on the record, and stays the same attempt."""
        if len(self.attempts) == self.last_started:
            await producer.channel.put(Reset(self.last_started, ResetReason("connection")))

    async def _make(
        self,
        producer: Producer,
        question: Question,
        receiver: ReplyReceiver,
        request: ModelRequest,
        ticket: Ticket,
    ) -> ModelResponse:
        """Send one request, and record it however it ends."""
        agent, usage, failure = question.agent, UNREPORTED, None
        calls: tuple[ToolCall, ...] = ()
        with span("chat", agent.model) as traced:
            traced.request(agent.vendor, request, getattr(agent.provider, "host", None))
            try:
                try:
                    abort = None if question.has_fallback else producer.abort
                    response = await receiver.make(agent.provider, request, abort)
                except Hopeless:
                    response = ModelResponse(clip(receiver.reply, MAX_ECHO))
                usage, calls = response.usage or UNREPORTED, _distinct(response.tool_calls)
                traced.response(response, receiver.reply)
                return replace(response, tool_calls=calls) if calls else response
            except BaseException as error:
                failure = error
                if isinstance(error, DripstoneError) and receiver.failure is None:
                    counted = error.usage.total or not receiver.size
                    usage = error.usage if counted else UNREPORTED
                raise
            finally:
                usage = usage.at(agent.pricing)
                traced.usage(usage)
                self.usage += usage
                charged, written = usage, receiver.size // BYTES_PER_TOKEN
                if usage.unreported and not usage.total:  # a budget must not take it for free
                    charged = Usage(tokens_in(request), written, unreported=True).at(agent.pricing)
                    self._guessed += charged
                question.pacing.settle(ticket, charged, failure)
                self._spent += max(usage.total, written * usage.unreported)
                if receiver.size or usage.total or not isinstance(failure, DripstoneError):
                    model = agent.settings.model
                    attempt = Attempt(receiver.attempt, receiver.reply, usage, (), (), calls, model)
                    self.attempts.append(attempt)
                log.debug("Call %d to %s used %s", receiver.attempt, agent.model, usage)

    async def _off_the_clock[Result](self, wait: Awaitable[Result]) -> Result:
        if self.deadline is None:
            return await wait
        self.deadline.is_paused = True
        try:
            return await wait
        finally:
            self.deadline.is_paused = False

    async def _ping(self, question: Question) -> None:
        agent, messages = question.agent, (Message("user", "Say OK."),)
        request = ModelRequest(
            model=agent.model, messages=messages, max_tokens=PING_TOKENS, stream=False
        )
        context = ProviderContext(self._options.deps, limits=self._limits)
        response = await agent.provider.complete(request, context)
        usage = (response.usage or UNREPORTED).at(agent.pricing)
        question.pacing.count(usage)
        self.usage += usage

    def _require_budget(self, for_more: bool) -> None:
        require_budget(self._limits, self._spent, self.usage, for_more, self._guessed)


def require_budget(
    limits: Limits, tokens: int, usage: Usage, for_more: bool, guessed: Usage | None = None
) -> None:
    """An answer may use up a budget exactly, but no further call may then be made."""
    if limits.max_total_tokens is not None and tokens + for_more > limits.max_total_tokens:
        raise limits.exceeded("max_total_tokens", f"The run, at {tokens} tokens,")
    if for_more and limits.max_cost is not None:
        cost = (usage + guessed if guessed else usage).cost
        if cost and cost >= Decimal(str(limits.max_cost)):
            raise limits.exceeded("max_cost", f"The run, at {dollars(cost)},")


def _distinct(calls: tuple[ToolCall, ...]) -> tuple[ToolCall, ...]:
    """Each call once, with an id of its own."""
    by_id: dict[str, ToolCall] = {}
    for call in calls:
        if not call.id or by_id.get(call.id, call) != call:
            call = replace(call, id=new_call_id())
        by_id[call.id] = call
    return tuple(by_id.values())
