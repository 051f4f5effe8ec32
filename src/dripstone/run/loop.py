"""The run: call the model, then run its tools, ask for a correction, or accept the answer."""

import asyncio
import time
from collections import Counter
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from dripstone.errors import (
    DripstoneError,
    InvalidOutputError,
    LimitError,
    ProviderError,
    RefusalError,
    TruncatedError,
)
from dripstone.events import Reset, ResetReason, Started
from dripstone.messages import Message, ToolCall, new_call_id
from dripstone.model import ModelResponse, RunContext
from dripstone.output.repair import RepairPlan, listed, plan_repair, whole_feedback
from dripstone.parsing.parser import Reading
from dripstone.providers.choose import require_supported_media
from dripstone.results import Attempt, Problem, RunResult, Usage, clip
from dripstone.run.asking import Ask
from dripstone.run.call import BYTES_PER_TOKEN, Call
from dripstone.run.items import ItemReader
from dripstone.run.plan import Plan
from dripstone.run.previews import ObjectReader, TextReader
from dripstone.run.reader import Hopeless, Reader, Rejected, Setting
from dripstone.run.retries import Pacing
from dripstone.run.telemetry import log, span
from dripstone.run.tools import ToolRound
from dripstone.run.work import Work

if TYPE_CHECKING:
    from dripstone.agent import Agent

UNREPORTED = Usage(unreported=True)
MAX_ECHO = 20_000  # characters of an abandoned reply that go back to the model


@dataclass(frozen=True, slots=True, kw_only=True)
class Options:
    many: bool = False
    deps: Any = None
    timeout: float | None = None
    validation_context: Any = None
    min_interval: float | None = None
    pacing: Pacing = Pacing()  # noqa: RUF009 (it has no state)


class Run(Work):
    def __init__(
        self, agent: "Agent[Any]", plan: Plan, messages: list[Message], options: Options
    ) -> None:
        super().__init__(agent.limits.max_queue, options.timeout)
        self._agent, self._plan, self._options = agent, plan, options
        self._asking = plan.many if options.many else plan.one
        self._limits = agent.limits
        self._reading = Reading(agent.limits)
        self._messages = messages
        self._attempts: list[Attempt] = []
        self._usage = Usage()
        self.data: Any = None
        """The JSON that the accepted output was validated from."""
        self._spent = 0  # with an estimate for each call that reported nothing

    async def produce(self) -> RunResult[Any]:
        self._began = time.monotonic()
        require_supported_media(self._messages, self._plan.capabilities, self._agent.model)
        with span("invoke_agent", self._agent.name) as traced:
            traced.agent(self._agent.name, self._plan.vendor, self._plan.model)
            try:
                return await self._converse(self._reader())
            finally:
                traced.usage(self._usage)

    def annotate(self, error: BaseException) -> None:
        log.info("Run of %s ended with %s", self._agent.name or "an agent", type(error).__name__)
        if isinstance(error, DripstoneError):
            error.attempts, error.usage = list(self._attempts), self._usage

    def _reader(self) -> Reader:
        options, output = self._options, self._plan.output
        setting = Setting(
            self.channel,
            self._reading,
            self._plan.checks,
            options.validation_context,
            options.min_interval,
        )
        if output is None:
            return TextReader(setting)
        return ItemReader(setting, output) if options.many else ObjectReader(setting, output)

    async def _converse(self, reader: Reader) -> RunResult[Any]:
        ask, repair = self._asking.first, None
        for calls_left in reversed(range(self._agent.max_iter)):
            response, text = await self._ask(ask, reader, repair)
            if response.finish == "refusal":
                said = response.refusal or text
                raise RefusalError(
                    f"The model refused: {clip(said, 500) or 'it gave no reason'}\n"
                    "Change the prompt or the input.",
                    refusal=said,
                )
            calls, output_tool = response.tool_calls, ask.template.output_tool
            if response.finish == "pause" or any(call.name != output_tool for call in calls):
                if response.finish == "length":
                    raise self._truncated(text, reader)
                if not calls_left:
                    raise self._out_of_calls("it was still calling tools.")
                await self._reset(ResetReason("tool"))
                await self._run_tools(calls, output_tool)
                continue
            try:
                output = await self._judge(reader, response, text)
            except Rejected as rejected:
                await self._reset(ResetReason("validation", rejected.problems))
                if not calls_left:
                    problems = listed(rejected.problems)
                    raise self._out_of_calls(f"its last answer was rejected:\n{problems}") from None
                ask, repair = self._ask_again(rejected, repair, calls)
            else:
                self._messages += [Message("tool", "Accepted.", answers=call) for call in calls]
                self.data = reader.data
                return RunResult(output, self._usage, self._attempts, self._messages)
        raise AssertionError("the last turn returns or raises")

    async def _judge(self, reader: Reader, response: ModelResponse, text: str) -> Any:
        cut = response.finish == "length"
        problems: tuple[Problem, ...] = ()
        try:
            return await reader.finish(text, cut)
        except Rejected as rejected:
            if cut and rejected.data is None:
                raise self._truncated(text, reader) from None
            problems = rejected.problems
            raise
        finally:
            reader.pause()
            if problems or reader.repairs:
                self._attempts[-1] = replace(
                    self._attempts[-1], errors=problems, repairs=reader.repairs
                )

    async def _ask(
        self, ask: Ask, reader: Reader, repair: RepairPlan | None
    ) -> tuple[ModelResponse, str]:
        """One answer from the model, through as many transport faults as are allowed."""
        failures: Counter[bool] = (
            Counter()
        )  # rate limits are counted apart, as a batch waits them out
        started = False
        while True:
            budget = self._limits.max_total_tokens
            if budget is not None and self._spent >= budget:
                raise self._over_budget()
            left = None if budget is None else budget - self._spent
            call = Call(self._options.deps, len(self._attempts) + 1, self._limits, reader, left)
            if not started:
                await self.channel.put(Started(call.attempt))
                await reader.begin(self._context(call.attempt), ask, repair)
            try:
                response = await self._make(call, ask)
            except ProviderError as error:
                failures[error.status == 429] += 1
                timeout = self._options.timeout
                time_left = None if timeout is None else self._began + timeout - time.monotonic()
                count = failures[error.status == 429]
                wait = self._options.pacing.retry_in(error, count, self._limits, time_left)
                if wait is None or error is call.failure:
                    raise
                log.info("Retrying in %.1f s after %s", wait, error.status or error.code)
                # A request that brought nothing is sent again as the same attempt.
                started = len(self._attempts) < call.attempt
                if not started:
                    await self._reset(ResetReason("connection"))
                await asyncio.sleep(wait)
                continue
            if budget is not None and self._spent > budget:
                raise self._over_budget()
            calls = response.tool_calls
            said = response.text if calls else response.text or call.text
            self._messages.append(
                Message(
                    "assistant",
                    said if calls or said.strip() else "(no reply)",
                    calls,
                    replay=response.replay,
                )
            )
            return response, call.text

    async def _make(self, call: Call, ask: Ask) -> ModelResponse:
        """Send one request, and record it however it ends."""
        plan, pacing = self._plan, self._options.pacing
        watched = self.channel.wanted or self._options.many
        request = ask.request(self._messages, stream=watched and plan.capabilities.streaming)
        ticket = await pacing.admit(request)
        usage, failure = UNREPORTED, None
        calls: tuple[ToolCall, ...] = ()
        with span("chat", plan.model) as traced:
            traced.request(plan.vendor, request)
            try:
                try:
                    response = await call.make(plan.provider, request, self.abort)
                except Hopeless:
                    response = ModelResponse(clip(call.text, MAX_ECHO))
                usage, calls = response.usage or UNREPORTED, _distinct(response.tool_calls)
                traced.response(response, call.text)
                return replace(response, tool_calls=calls) if calls else response
            except BaseException as error:
                failure = error
                if isinstance(error, DripstoneError) and call.failure is None:
                    usage = error.usage if error.usage.total or not call.size else UNREPORTED
                raise
            finally:
                traced.usage(usage)
                pacing.settle(ticket, usage, failure)
                self._usage += usage
                self._spent += max(usage.total, call.size // BYTES_PER_TOKEN * usage.unreported)
                if call.size or usage.total or not isinstance(failure, DripstoneError):
                    self._attempts.append(Attempt(call.attempt, call.text, usage, tool_calls=calls))
                log.debug("Call %d to %s used %s", call.attempt, plan.model, usage)

    async def _run_tools(self, calls: tuple[ToolCall, ...], output_tool: str | None) -> None:
        tools = ToolRound(
            self._plan.tools,
            self._asking.tool_nulls,
            self._context(len(self._attempts)),
            self._reading,
            self._options.validation_context,
        )
        self._messages += await tools.answer(calls, output_tool)

    def _ask_again(
        self, rejected: Rejected, last: RepairPlan | None, calls: tuple[ToolCall, ...]
    ) -> tuple[Ask, RepairPlan | None]:
        output, repair = self._asking.output, None
        repaired = bool(self._attempts[-1].repairs)
        failed = last is not None and (not repaired or last.has_failed(rejected.problems))
        if output is not None and rejected.data is not None and not failed:
            repair = plan_repair(output, rejected.data, rejected.problems)
        if repair is None:
            ask, feedback = self._asking.again, whole_feedback(rejected.problems)
        else:
            ask, feedback = self._asking.repair(repair), repair.feedback()
            if ask.reminder:
                feedback += f"\nThis reply follows its own schema: {ask.reminder}"
        log.info(
            "Asking again for %s", f"{len(repair.sites)} values" if repair else "the whole answer"
        )
        replies = [Message("tool", feedback, answers=call, is_error=True) for call in calls]
        self._messages += replies or [Message("user", feedback)]
        return ask, repair

    def _context(self, attempt: int) -> RunContext:
        return RunContext(self._options.deps, attempt, self._limits)

    async def _reset(self, reason: ResetReason) -> None:
        await self.channel.put(Reset(len(self._attempts), reason))

    def _over_budget(self) -> LimitError:
        return self._limits.exceeded("max_total_tokens", f"The run, at {self._spent} tokens,")

    def _out_of_calls(self, why: str) -> InvalidOutputError:
        return InvalidOutputError(
            f"The model used all max_iter={self._agent.max_iter} calls, and {why}\n"
            "See .attempts. Clarify the prompt or the field descriptions, or raise max_iter."
        )

    def _truncated(self, text: str, reader: Reader) -> TruncatedError:
        cap = self._agent.max_tokens
        return TruncatedError(
            f"The reply was cut off at {f'max_tokens={cap}' if cap else 'the token limit'} before "
            "it was whole. Raise max_tokens, or split the input so that each answer is shorter.",
            text=text,
            items=reader.valid_items,
        )


def _distinct(calls: tuple[ToolCall, ...]) -> tuple[ToolCall, ...]:
    """Each call once, with an id of its own."""
    by_id: dict[str, ToolCall] = {}
    for call in calls:
        if not call.id or by_id.get(call.id, call) != call:
            call = replace(call, id=new_call_id())
        by_id[call.id] = call
    return tuple(by_id.values())
