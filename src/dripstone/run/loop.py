"""The run: call the model, then run its tools, ask for a correction, or accept the answer."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from dripstone.errors import DripstoneError, InvalidOutputError, RefusalError, TruncatedError
from dripstone.events import Reset, ResetReason
from dripstone.messages import Message, ToolCall
from dripstone.model import ModelResponse, RunContext
from dripstone.output.repair import RepairPlan, listed, plan_repair, whole_feedback
from dripstone.parsing.parser import Reading
from dripstone.providers.choose import require_supported_media
from dripstone.results import Problem, RunResult, clip
from dripstone.run.asking import Ask
from dripstone.run.caller import Caller
from dripstone.run.items import ItemReader
from dripstone.run.options import Options
from dripstone.run.plan import Plan
from dripstone.run.previews import ObjectReader, TextReader
from dripstone.run.reader import Reader, Rejected, Setting
from dripstone.run.telemetry import log, span
from dripstone.run.tools import ToolRound
from dripstone.run.work import Work

if TYPE_CHECKING:
    from dripstone.agent import Agent


class Run(Work):
    def __init__(
        self, agent: "Agent[Any]", plan: Plan, messages: list[Message], options: Options
    ) -> None:
        super().__init__(agent.limits.max_queue, options.timeout)
        self._agent, self._plan, self._options = agent, plan, options
        self._asking = plan.many if options.many else plan.one
        self._reading = Reading(agent.limits)
        self._messages, self._prompt = messages, messages[-1]
        self._caller = Caller(plan, agent.limits, options)
        self._attempts = self._caller.attempts
        self.data: Any = None
        """The JSON that the accepted output was validated from."""

    async def produce(self) -> RunResult[Any]:
        require_supported_media(self._messages, self._plan.capabilities, self._agent.model)
        with span("invoke_agent", self._agent.name) as traced:
            traced.agent(self._agent.name, self._plan.vendor, self._plan.model)
            try:
                return await self._converse(self._reader())
            finally:
                traced.usage(self._caller.usage)

    def annotate(self, error: BaseException) -> None:
        log.info("Run of %s ended with %s", self._agent.name or "an agent", type(error).__name__)
        if isinstance(error, DripstoneError):
            error.attempts, error.usage = list(self._attempts), self._caller.usage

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
            response, text = await self._caller.ask(self, self._messages, ask, reader, repair)
            self._messages.append(_turn(response, text))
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
                return RunResult(output, self._caller.usage, self._attempts, self._messages)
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

    async def _run_tools(self, calls: tuple[ToolCall, ...], output_tool: str | None) -> None:
        tools = ToolRound(
            self._plan.tools,
            self._asking.tool_nulls,
            RunContext(self._options.deps, len(self._attempts), self._agent.limits),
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
            ask = self._asking.repair(repair)
            feedback = repair.feedback(self._prompt.text, ask.reminder)
        log.info(
            "Asking again for %s", f"{len(repair.sites)} values" if repair else "the whole answer"
        )
        replies = [Message("tool", feedback, answers=call, is_error=True) for call in calls]
        self._messages += replies or [Message("user", feedback)]
        return ask, repair

    async def _reset(self, reason: ResetReason) -> None:
        await self.channel.put(Reset(len(self._attempts), reason))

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


def _turn(response: ModelResponse, text: str) -> Message:
    calls = response.tool_calls
    said = response.text if calls else response.text or text
    said = said if calls or said.strip() else "(no reply)"  # servers refuse an empty turn
    return Message("assistant", said, calls, replay=response.replay)
