"""The run: call the model, then run its tools, ask for a correction, or accept the answer."""

from dataclasses import replace
from typing import Any

from dripstone.attempts import ToolCall, clip
from dripstone.corrections.corrector import Corrector, Ruling
from dripstone.corrections.edits import droppable_item
from dripstone.corrections.requests import listed
from dripstone.errors import (
    DeadlineError,
    DripstoneError,
    InvalidOutputError,
    ProviderError,
    RefusalError,
    TruncatedError,
    Use,
)
from dripstone.events import Reset, ResetReason
from dripstone.evidence.examiner import Quotation
from dripstone.messages import Message
from dripstone.model import ModelResponse, RunContext
from dripstone.parsing.parser import ParserContext
from dripstone.prompts import Conversation
from dripstone.providers.choose import require_supported_media
from dripstone.readers.items import ItemReader
from dripstone.readers.objects import ObjectReader
from dripstone.readers.reader import ReaderSetup, ReplyReader
from dripstone.readers.text import TextReader
from dripstone.results import Evidence, RunResult
from dripstone.run.lineup import Lineup
from dripstone.run.modes import RequestForm
from dripstone.run.options import RunOptions
from dripstone.run.prepared import PreparedAgent
from dripstone.run.sender import Question, RequestSender
from dripstone.run.tools import ToolRound
from dripstone.run.traces import log, span
from dripstone.run.turns import Correction, as_plain_turns, assistant_turn
from dripstone.streams.countdown import Countdown
from dripstone.streams.producer import Producer, timed_out


class Run(Producer):
    """Takes one prompt to an accepted result or an error, in up to `max_iter` model calls."""

    def __init__(
        self, prepared: PreparedAgent, conversation: Conversation, options: RunOptions
    ) -> None:
        self._settings = settings = prepared.settings
        super().__init__(settings.limits.max_queue, None if options.pacings else options.timeout)
        self._prepared, self._options = prepared, options
        output = prepared.strategy(options.many).output
        as_written = output is not None and output.shape.traits.is_plain_data
        self._parsing = ParserContext(settings.limits, as_written)
        self._conversation = conversation
        self._sender = RequestSender(settings.limits, options)
        self._attempts = self._sender.attempts
        self._output = output
        self.data: Any = None
        """The JSON that the accepted output was validated from."""
        self.quotations: list[Quotation] = []
        """The words that the model gave for those of its values that a search does not find."""

    async def produce(self) -> RunResult[Any]:
        self._messages = await self._prepared.messages_of(self._conversation)
        self._prompt = self._messages[-1]
        self._rules = self._prepared.rules(self._conversation, self._options)
        self._corrector = Corrector(self._output, self._parsing, self._rules.examiner)
        self._lineup = Lineup(self._prepared, self._messages, self._options.pacings)
        require_supported_media(self._messages, self._prepared.capabilities, self._settings.model)
        with span("invoke_agent", self._settings.name) as traced:
            traced.agent(self._settings.name, self._prepared.vendor, self._prepared.model)
            if (seconds := self._options.timeout) and self._options.pacings:
                deadline = Countdown(seconds, seconds, lambda: self.abort(timed_out(seconds)))
                self._sender.deadline = deadline
            try:
                return await self._converse(self._reader())
            finally:
                if self._sender.deadline:
                    self._sender.deadline.stop()
                traced.usage(self._sender.usage)

    def annotate(self, error: BaseException) -> None:
        log.info("Run of %s ended with %s", self._settings.name or "an agent", type(error).__name__)
        if isinstance(error, DripstoneError):
            error.attempts, error.usage = list(self._attempts), self._sender.usage

    def _reader(self) -> ReplyReader:
        options, output = self._options, self._prepared.output
        setup = ReaderSetup(self.channel, self._parsing, self._rules, options.min_interval)
        if output is None:
            return TextReader(setup)
        return ItemReader(setup, output) if options.many else ObjectReader(setup, output)

    async def _converse(self, reader: ReplyReader) -> RunResult[Any]:
        correction: Correction | None = None
        for calls_left in reversed(range(self._settings.max_iter)):
            response, text, form = await self._ask(reader, correction)
            self._messages.append(assistant_turn(response, text))
            correction = correction and replace(correction, is_told=True)
            if response.finish == "refusal":
                said = response.refusal or text
                raise RefusalError(
                    f"The model refused: {clip(said, 500) or 'it gave no reason'}",
                    "change the prompt or the input",
                    refusal=said,
                )
            calls, output_tool = response.tool_calls, form.template.output_tool
            if response.finish == "pause" or any(call.name != output_tool for call in calls):
                if response.finish == "length":
                    raise self._truncated(text, reader)
                if not calls_left:
                    raise self._out_of_calls("it was still calling tools.", reader)
                await self._reset(ResetReason("tool"))
                await self._run_tools(calls, output_tool)
                continue
            ruling = await self._rule(reader, text, response.finish == "length", not calls_left)
            if not ruling.problems:
                self._messages += [Message("tool", "Accepted.", answers=call) for call in calls]
                return self._result(ruling)
            await self._reset(ResetReason("validation", ruling.problems))
            is_stuck = bool(calls_left) and (ruling.unmendable or self._corrector.last_call_failed)
            is_handed_over = is_stuck and self._lineup.hand_over("could not correct its answer")
            if ruling.unmendable and not is_handed_over:
                raise _unmendable(ruling, reader)
            if not calls_left:
                why = f"its last answer was rejected:\n{listed(ruling.problems)}"
                raise self._out_of_calls(why, reader)
            repair = self._corrector.next_request(is_new_model=bool(is_handed_over))
            correction = Correction(ruling.problems, repair, calls)
            wanted = f"{len(repair.sites)} values" if repair else "the whole answer"
            log.info("Asking again for %s", wanted)
        raise AssertionError("the last turn returns or raises")

    def _result(self, ruling: Ruling) -> RunResult[Any]:
        self.data, evidence = ruling.data, ruling.evidence or Evidence()
        if self._rules.examiner:
            self.quotations = self._rules.examiner.quotations
        return RunResult(
            ruling.output, self._sender.usage, self._attempts, self._messages, evidence
        )

    async def _ask(
        self, reader: ReplyReader, correction: Correction | None
    ) -> tuple[ModelResponse, str, RequestForm]:
        """Get one reply, from whichever model and in whichever form it can be had."""
        lineup = self._lineup
        while True:
            strategy, messages = lineup.current.strategy(self._options.many), self._messages
            form = correction.form(strategy) if correction else strategy.first
            if correction and not correction.is_told:
                messages = messages + correction.turns(self._prompt.text, form.reminder)
            if correction and form.template.output_tool is None:
                messages = as_plain_turns(messages)
            question = Question(
                lineup.current, lineup.pacing, form, messages, self._corrector.kept, lineup.has_next
            )
            try:
                response, text = await self._sender.send(self, question, reader)
            except (ProviderError, DeadlineError) as error:
                if not lineup.recovers_from(error, form.template):
                    raise
                await self._sender.void_failed_attempt(self)
            else:
                lineup.answered(is_repair=bool(correction and correction.repair))
                self._messages = messages
                return response, text, form

    async def _rule(self, reader: ReplyReader, text: str, cut: bool, is_last: bool) -> Ruling:
        # An item is given up only once no other model is left to try.
        may_drop = self._settings.drop_invalid and (is_last or not self._lineup.has_next)
        try:
            answer = reader.answer(text, cut)
            if cut and answer.fault:
                raise self._truncated(text, reader)
            ruling = await self._corrector.rule(answer, reader.judge, may_drop, is_last)
        finally:
            reader.pause()
        if ruling.problems or ruling.repairs:
            last = self._attempts[-1]
            self._attempts[-1] = replace(last, errors=ruling.problems, repairs=ruling.repairs)
        return ruling

    async def _run_tools(self, calls: tuple[ToolCall, ...], output_tool: str | None) -> None:
        tools = ToolRound(
            self._prepared.tools,
            self._lineup.current.strategy(self._options.many).tool_nulls,
            RunContext(self._options.deps, len(self._attempts), self._settings.limits),
            self._parsing,
            self._options.validation_context,
        )
        self._messages += await tools.answer(calls, output_tool)

    async def _reset(self, reason: ResetReason) -> None:
        await self.channel.put(Reset(len(self._attempts), reason))

    def _out_of_calls(self, why: str, reader: ReplyReader) -> InvalidOutputError:
        return InvalidOutputError(
            f"The model used all of its {self._settings.max_iter} calls, and {why}",
            "clarify the prompt or the field descriptions",
            Use("max_iter"),
            items=reader.valid_items,
        )

    def _truncated(self, text: str, reader: ReplyReader) -> TruncatedError:
        cap = self._settings.max_tokens
        return TruncatedError(
            f"The reply was cut off at {f'{cap} tokens' if cap else 'the token limit'} before "
            "it was whole.",
            Use("max_tokens"),
            "split the input so that each answer is shorter",
            text=text,
            items=reader.valid_items,
        )


def _unmendable(ruling: Ruling, reader: ReplyReader) -> InvalidOutputError:
    problems = ruling.unmendable
    in_list = all(droppable_item(problem.path) for problem in problems)
    drop = Use("drop_invalid=True", "pass {} to accept the list without such items")
    cause = "The model says that the source has no valid value"
    remedies: list[str | Use] = ["loosen its rule"]
    if ruling.lacks_evidence:
        cause = "The model has shown no words of the source"
        remedies = [
            Use("Inferred", "mark the field {}"),
            Use("Source(checked=False)", "turn the check off with {}"),
        ]
    return InvalidOutputError(
        f"{cause} for:\n{listed(problems)}",
        "make the field optional",
        *remedies,
        *([drop] if in_list else []),
        items=reader.valid_items,
    )
