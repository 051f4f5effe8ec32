"""The model calls of one run: sent again after transport faults, and each put on the record."""

import asyncio
from collections.abc import Awaitable
from dataclasses import replace
from functools import partial
from typing import TypeVar

from dripstone.attempts import Attempt, ToolCall, Usage, clip
from dripstone.errors import DripstoneError, LimitError, ProviderError
from dripstone.events import Reset, ResetReason, Started
from dripstone.messages import Message, new_call_id
from dripstone.model import ModelRequest, ModelResponse, RunContext
from dripstone.parsing.values import Json
from dripstone.readers.reader import ReplyReader
from dripstone.run.modes import RequestForm
from dripstone.run.options import RunOptions
from dripstone.run.prepared import PreparedAgent
from dripstone.run.receiver import BYTES_PER_TOKEN, Hopeless, ReplyReceiver
from dripstone.run.retries import Ticket, Tries
from dripstone.run.traces import log, span
from dripstone.streams.countdown import Countdown
from dripstone.streams.producer import Producer

Result = TypeVar("Result")

PING_TOKENS = 16  # the least that OpenAI allows
UNREPORTED = Usage(unreported=True)
MAX_ECHO = 20_000  # characters of an abandoned reply that go back to the model


class RequestSender:
    """Sends the requests of one run, within its token budget, and keeps its `attempts`."""

    def __init__(self, prepared: PreparedAgent, options: RunOptions) -> None:
        self._prepared, self._limits, self._options = prepared, prepared.settings.limits, options
        self.attempts: list[Attempt] = []
        self.usage = Usage()
        self.deadline: Countdown | None = None
        """The `timeout` of a run in a batch, which stands still while it waits for its turn."""
        self._spent = 0  # with an estimate for each call that reported nothing

    async def send(
        self,
        producer: Producer,
        messages: list[Message],
        form: RequestForm,
        reader: ReplyReader,
        kept: Json,
    ) -> tuple[ModelResponse, str]:
        """One answer from the model, and the text that `reader` was given."""
        channel, limits, deps = producer.channel, self._limits, self._options.deps
        tries = Tries(partial(self._ping, form.template))
        budget, started, pacing = limits.max_total_tokens, 0, self._options.pacing
        while True:
            if budget is not None and self._spent >= budget:
                raise self._over_budget()
            left = None if budget is None else budget - self._spent
            receiver = ReplyReceiver(deps, len(self.attempts) + 1, limits, reader, left)
            if receiver.attempt > started:
                started = receiver.attempt
                await channel.put(Started(started))
                await reader.begin(RunContext(deps, started, limits), form.expected, kept)
            watched = channel.wanted or self._options.many
            request = form.request(
                messages, stream=watched and self._prepared.capabilities.streaming
            )
            ticket = await self._off_the_clock(pacing.admit(request, tries))
            try:
                response = await self._make(producer, receiver, request, ticket)
            except ProviderError as error:
                if error is receiver.failure:
                    raise
                tries.failures += 1
                deciding = pacing.retry_in(error, tries, limits, producer.time_left)
                if (wait := await self._off_the_clock(deciding)) is None:
                    raise
                log.info("Retrying in %.1f s after %s", wait, error.status or error.code)
                # A request that brought nothing is not on the record, and stays the same attempt.
                if len(self.attempts) == started:
                    await channel.put(Reset(started, ResetReason("connection")))
                await asyncio.sleep(wait)
                continue
            if budget is not None and self._spent > budget:
                raise self._over_budget()
            return response, receiver.text

    async def _make(
        self, producer: Producer, receiver: ReplyReceiver, request: ModelRequest, ticket: Ticket
    ) -> ModelResponse:
        """Send one request, and record it however it ends."""
        prepared, pacing = self._prepared, self._options.pacing
        usage, failure = UNREPORTED, None
        calls: tuple[ToolCall, ...] = ()
        with span("chat", prepared.model) as traced:
            traced.request(prepared.vendor, request)
            try:
                try:
                    response = await receiver.make(prepared.provider, request, producer.abort)
                except Hopeless:
                    response = ModelResponse(clip(receiver.text, MAX_ECHO))
                usage, calls = response.usage or UNREPORTED, _distinct(response.tool_calls)
                traced.response(response, receiver.text)
                return replace(response, tool_calls=calls) if calls else response
            except BaseException as error:
                failure = error
                if isinstance(error, DripstoneError) and receiver.failure is None:
                    counted = error.usage.total or not receiver.size
                    usage = error.usage if counted else UNREPORTED
                raise
            finally:
                traced.usage(usage)
                pacing.settle(ticket, usage, failure)
                self.usage += usage
                self._spent += max(usage.total, receiver.size // BYTES_PER_TOKEN * usage.unreported)
                if receiver.size or usage.total or not isinstance(failure, DripstoneError):
                    self.attempts.append(
                        Attempt(receiver.attempt, receiver.text, usage, tool_calls=calls)
                    )
                log.debug("Call %d to %s used %s", receiver.attempt, prepared.model, usage)

    async def _off_the_clock(self, wait: Awaitable[Result]) -> Result:
        if self.deadline is None:
            return await wait
        self.deadline.is_paused = True
        try:
            return await wait
        finally:
            self.deadline.is_paused = False

    async def _ping(self, template: ModelRequest) -> None:
        request = ModelRequest(
            model=template.model,
            messages=(Message("user", "Say OK."),),
            max_tokens=PING_TOKENS,
            stream=False,
        )
        context = RunContext(self._options.deps, limits=self._limits)
        response = await self._prepared.provider.complete(request, context)
        self.usage += response.usage or UNREPORTED

    def _over_budget(self) -> LimitError:
        return self._limits.exceeded("max_total_tokens", f"The run, at {self._spent} tokens,")


def _distinct(calls: tuple[ToolCall, ...]) -> tuple[ToolCall, ...]:
    """Each call once, with an id of its own."""
    by_id: dict[str, ToolCall] = {}
    for call in calls:
        if not call.id or by_id.get(call.id, call) != call:
            call = replace(call, id=new_call_id())
        by_id[call.id] = call
    return tuple(by_id.values())
