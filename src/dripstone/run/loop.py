"""The run: call the model, then run its tools, ask for a correction, or accept the answer."""

from dataclasses import replace
from typing import Any

from dripstone.attempts import Problem, ToolCall, clip
from dripstone.corrections.repair import RepairPlan, listed, plan_repair, whole_feedback
from dripstone.errors import DripstoneError, InvalidOutputError, RefusalError, TruncatedError
from dripstone.events import Reset, ResetReason
from dripstone.messages import Message
from dripstone.model import ModelResponse, RunContext
from dripstone.parsing.parser import ParserContext
from dripstone.providers.choose import require_supported_media
from dripstone.readers.items import ItemReader
from dripstone.readers.objects import ObjectReader
from dripstone.readers.reader import ReaderSetup, Rejected, ReplyReader
from dripstone.readers.text import TextReader
from dripstone.results import RunResult
from dripstone.run.modes import RequestForm
from dripstone.run.options import RunOptions
from dripstone.run.prepared import PreparedAgent
from dripstone.run.sender import RequestSender
from dripstone.run.tools import ToolRound
from dripstone.run.traces import log, span
from dripstone.streams.producer import Producer


class Run(Producer):
    """Takes one prompt to an accepted result or an error, in up to `max_iter` model calls."""

    def __init__(
        self, prepared: PreparedAgent, messages: list[Message], options: RunOptions
    ) -> None:
        self._settings = settings = prepared.settings
        super().__init__(settings.limits.max_queue, options.timeout)
        self._prepared, self._options = prepared, options
        self._strategy = prepared.many if options.many else prepared.one
        self._parsing = ParserContext(settings.limits)
        self._messages, self._prompt = messages, messages[-1]
        self._sender = RequestSender(prepared, options)
        self._attempts = self._sender.attempts
        self.data: Any = None
        """The JSON that the accepted output was validated from."""

    async def produce(self) -> RunResult[Any]:
        require_supported_media(self._messages, self._prepared.capabilities, self._settings.model)
        with span("invoke_agent", self._settings.name) as traced:
            traced.agent(self._settings.name, self._prepared.vendor, self._prepared.model)
            try:
                return await self._converse(self._reader())
            finally:
                traced.usage(self._sender.usage)

    def annotate(self, error: BaseException) -> None:
        log.info("Run of %s ended with %s", self._settings.name or "an agent", type(error).__name__)
        if isinstance(error, DripstoneError):
            error.attempts, error.usage = list(self._attempts), self._sender.usage

    def _reader(self) -> ReplyReader:
        options, output = self._options, self._prepared.output
        setup = ReaderSetup(
            self.channel,
            self._parsing,
            self._prepared.checks,
            options.validation_context,
            options.min_interval,
        )
        if output is None:
            return TextReader(setup)
        return ItemReader(setup, output) if options.many else ObjectReader(setup, output)

    async def _converse(self, reader: ReplyReader) -> RunResult[Any]:
        form, repair = self._strategy.first, None
        for calls_left in reversed(range(self._settings.max_iter)):
            response, text = await self._sender.send(self, self._messages, form, reader, repair)
            self._messages.append(_turn(response, text))
            if response.finish == "refusal":
                said = response.refusal or text
                raise RefusalError(
                    f"The model refused: {clip(said, 500) or 'it gave no reason'}\n"
                    "Change the prompt or the input.",
                    refusal=said,
                )
            calls, output_tool = response.tool_calls, form.template.output_tool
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
                form, repair = self._ask_again(rejected, repair, calls)
            else:
                self._messages += [Message("tool", "Accepted.", answers=call) for call in calls]
                self.data = reader.data
                return RunResult(output, self._sender.usage, self._attempts, self._messages)
        raise AssertionError("the last turn returns or raises")

    async def _judge(self, reader: ReplyReader, response: ModelResponse, text: str) -> Any:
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
            self._prepared.tools,
            self._strategy.tool_nulls,
            RunContext(self._options.deps, len(self._attempts), self._settings.limits),
            self._parsing,
            self._options.validation_context,
        )
        self._messages += await tools.answer(calls, output_tool)

    def _ask_again(
        self, rejected: Rejected, last: RepairPlan | None, calls: tuple[ToolCall, ...]
    ) -> tuple[RequestForm, RepairPlan | None]:
        output, repair = self._strategy.output, None
        repaired = bool(self._attempts[-1].repairs)
        failed = last is not None and (not repaired or last.has_failed(rejected.problems))
        if output is not None and rejected.data is not None and not failed:
            repair = plan_repair(output, rejected.data, rejected.problems)
        if repair is None:
            form, feedback = self._strategy.again, whole_feedback(rejected.problems)
        else:
            form = self._strategy.repair(repair)
            feedback = repair.feedback(self._prompt.text, form.reminder)
        log.info(
            "Asking again for %s",
            f"{len(repair.sites)} values" if repair else "the whole answer",
        )
        replies = [Message("tool", feedback, answers=call, is_error=True) for call in calls]
        self._messages += replies or [Message("user", feedback)]
        return form, repair

    async def _reset(self, reason: ResetReason) -> None:
        await self.channel.put(Reset(len(self._attempts), reason))

    def _out_of_calls(self, why: str) -> InvalidOutputError:
        return InvalidOutputError(
            f"The model used all max_iter={self._settings.max_iter} calls, and {why}\n"
            "See .attempts. Clarify the prompt or the field descriptions, or raise max_iter."
        )

    def _truncated(self, text: str, reader: ReplyReader) -> TruncatedError:
        cap = self._settings.max_tokens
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
