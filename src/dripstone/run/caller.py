"""The model calls of one run: sent again after transport faults, and each put on the record."""

import asyncio
from collections import Counter
from dataclasses import replace

from dripstone.errors import DripstoneError, LimitError, ProviderError
from dripstone.events import Reset, ResetReason, Started
from dripstone.limits import Limits
from dripstone.messages import Message, ToolCall, new_call_id
from dripstone.model import ModelRequest, ModelResponse, RunContext
from dripstone.output.repair import RepairPlan
from dripstone.results import Attempt, Usage, clip
from dripstone.run.asking import Ask
from dripstone.run.call import BYTES_PER_TOKEN, Call
from dripstone.run.options import Options
from dripstone.run.plan import Plan
from dripstone.run.reader import Hopeless, Reader
from dripstone.run.telemetry import log, span
from dripstone.run.work import Work

UNREPORTED = Usage(unreported=True)
MAX_ECHO = 20_000  # characters of an abandoned reply that go back to the model


class Caller:
    def __init__(self, plan: Plan, limits: Limits, options: Options) -> None:
        self._plan, self._limits, self._options = plan, limits, options
        self.attempts: list[Attempt] = []
        self.usage = Usage()
        self._spent = 0  # with an estimate for each call that reported nothing

    async def ask(
        self,
        work: Work,
        messages: list[Message],
        ask: Ask,
        reader: Reader,
        repair: RepairPlan | None,
    ) -> tuple[ModelResponse, str]:
        """One answer from the model, and the text that `reader` was given."""
        channel, limits, deps = work.channel, self._limits, self._options.deps
        failures: Counter[bool] = Counter()  # 429s apart, since a batch waits them out
        budget, started = limits.max_total_tokens, 0
        while True:
            if budget is not None and self._spent >= budget:
                raise self._over_budget()
            left = None if budget is None else budget - self._spent
            call = Call(deps, len(self.attempts) + 1, limits, reader, left)
            if call.attempt > started:
                started = call.attempt
                await channel.put(Started(started))
                await reader.begin(RunContext(deps, started, limits), ask, repair)
            watched = channel.wanted or self._options.many
            request = ask.request(messages, stream=watched and self._plan.capabilities.streaming)
            try:
                response = await self._make(work, call, request)
            except ProviderError as error:
                failures[error.status == 429] += 1
                count = failures[error.status == 429]
                wait = self._options.pacing.retry_in(error, count, limits, work.time_left)
                if wait is None or error is call.failure:
                    raise
                log.info("Retrying in %.1f s after %s", wait, error.status or error.code)
                # A request that brought nothing is not on the record, and stays the same attempt.
                if len(self.attempts) == started:
                    await channel.put(Reset(started, ResetReason("connection")))
                await asyncio.sleep(wait)
                continue
            if budget is not None and self._spent > budget:
                raise self._over_budget()
            return response, call.text

    async def _make(self, work: Work, call: Call, request: ModelRequest) -> ModelResponse:
        """Send one request, and record it however it ends."""
        plan, pacing = self._plan, self._options.pacing
        ticket = await pacing.admit(request)
        usage, failure = UNREPORTED, None
        calls: tuple[ToolCall, ...] = ()
        with span("chat", plan.model) as traced:
            traced.request(plan.vendor, request)
            try:
                try:
                    response = await call.make(plan.provider, request, work.abort)
                except Hopeless:
                    response = ModelResponse(clip(call.text, MAX_ECHO))
                usage, calls = response.usage or UNREPORTED, _distinct(response.tool_calls)
                traced.response(response, call.text)
                return replace(response, tool_calls=calls) if calls else response
            except BaseException as error:
                failure = error
                if isinstance(error, DripstoneError) and call.failure is None:
                    counted = error.usage.total or not call.size
                    usage = error.usage if counted else UNREPORTED
                raise
            finally:
                traced.usage(usage)
                pacing.settle(ticket, usage, failure)
                self.usage += usage
                self._spent += max(usage.total, call.size // BYTES_PER_TOKEN * usage.unreported)
                if call.size or usage.total or not isinstance(failure, DripstoneError):
                    self.attempts.append(Attempt(call.attempt, call.text, usage, tool_calls=calls))
                log.debug("Call %d to %s used %s", call.attempt, plan.model, usage)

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
