"""The run: call the model, then run its tools, ask for a correction, or accept the answer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from dripstone.attempts import Path, ToolCall, Usage, clip
from dripstone.corrections.corrector import Corrector, Ruling
from dripstone.corrections.draft import Answer
from dripstone.corrections.edits import droppable_item
from dripstone.corrections.requests import RepairRequest, listed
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
from dripstone.messages import Message
from dripstone.model import ModelResponse
from dripstone.output.declared import declared
from dripstone.output.serialise import as_json_text
from dripstone.parsing.parser import ParserContext
from dripstone.parsing.values import Json
from dripstone.prompts import Conversation
from dripstone.providers.choose import require_supported_media
from dripstone.readers.items import ItemReader
from dripstone.readers.judge import Rules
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
from dripstone.sources.span import Span
from dripstone.streams.countdown import Countdown
from dripstone.streams.producer import Producer, timed_out

if TYPE_CHECKING:
    from dripstone.evidence.examiner import Examiner, Quotation
    from dripstone.evidence.known import Known


@dataclass(frozen=True, slots=True)
class Seed:
    """An answer that a run starts from, in place of its first call, and what was found for it."""

    data: Json
    known: Known
    quotations: Sequence[Quotation] = ()


class Run(Producer):
    """Takes one prompt to an accepted result or an error, in up to `max_iter` model calls."""

    _repairs_only = False

    def __init__(
        self,
        prepared: PreparedAgent,
        conversation: Conversation,
        options: RunOptions,
        seed: Seed | None = None,
        producer: Producer | None = None,
    ) -> None:
        """With a `producer`, that one calls `produce`, and has the events and the errors."""
        self._settings = settings = prepared.settings
        super().__init__(settings.limits.max_queue, None if options.pacings else options.timeout)
        self._prepared, self._conversation, self._options = prepared, conversation, options
        self._seed, self._producer = seed, producer
        if producer:
            self.channel = producer.channel
        self._output = output = prepared.strategy(options).output
        self.shape = output.shape if output else None
        as_written = output is not None and output.shape.traits.is_plain_data
        self._parsing = ParserContext(settings.limits, as_written)
        self._context = partial(prepared.context, conversation, options)
        self._sender = RequestSender(settings.limits, options, self._context)
        self._most_calls = settings.max_iter
        self.examiner: Examiner | None = None
        self.attempts = self._sender.attempts
        self.data: Json = None
        """The JSON that the accepted output was validated from."""
        self.draft: Json = None
        """The whole answer that is being corrected."""
        self.remains: Json = None
        """What had been read of a first answer that was cut off."""
        self.before_the_loop: list[Json] | None = None
        """If it was cut off because the model kept repeating items, those that came first."""

    @property
    def usage(self) -> Usage:
        return self._sender.usage

    @property
    def last_started(self) -> int:
        return self._sender.last_started

    @property
    def quotations(self) -> list[Quotation]:
        """The words that the model gave for those of its values that a search does not find."""
        return self.examiner.quotations if self.examiner else []

    @property
    def spans(self) -> dict[Path, Span]:
        """Of the last answer that was judged, by its JSON paths."""
        return self.examiner.spans(self._options.many) if self.examiner else {}

    async def produce(self) -> RunResult[Any]:
        prepared, seed = self._prepared, self._seed
        self._messages = await self._opening()
        self._prompt = self._messages[-1]
        found = (seed.known, seed.quotations) if seed else ()
        rules = prepared.rules(self._conversation, self._options, *found)
        self.examiner = rules.examiner
        self._corrector = Corrector(self._output, self._parsing, rules.examiner, self._repairs_only)
        self._lineup = Lineup(prepared, self._messages, self._options.pacings)
        require_supported_media(self._messages, prepared.capabilities, self._settings.model)
        with span("invoke_agent", self._settings.name) as traced:
            traced.agent(self._settings.name, prepared.vendor, prepared.model)
            if (seconds := self._options.timeout) and self._options.pacings:
                abort = (self._producer or self).abort
                self._sender.deadline = Countdown(
                    seconds, seconds, lambda: abort(timed_out(seconds))
                )
            try:
                return await self._converse(self._reader(rules))
            finally:
                if self._sender.deadline:
                    self._sender.deadline.stop()
                traced.usage(self.usage)

    async def _opening(self) -> list[Message]:
        return await self._prepared.messages_of(self._conversation)

    def annotate(self, error: BaseException) -> None:
        log.info("Run of %s ended with %s", self._settings.name or "an agent", type(error).__name__)
        if isinstance(error, DripstoneError):
            error.attempts, error.usage = list(self.attempts), self.usage

    def _reader(self, rules: Rules) -> ReplyReader:
        options, output = self._options, self._prepared.output
        setup = ReaderSetup(self.channel, self._parsing, rules, options.min_interval)
        if output is None:
            return TextReader(setup)
        if not options.many:
            return ObjectReader(setup, output)
        return ItemReader(setup, output, self._prepared.is_small_model)

    async def _converse(self, reader: ReplyReader) -> RunResult[Any]:
        correction: Correction | None = None
        for calls_left in reversed(range(self._most_calls)):
            calls: tuple[ToolCall, ...] = ()
            if self._seed and not correction:
                ruling = await self._rule_on_seed(reader, self._seed.data, not calls_left)
            else:
                response, text, form = await self._ask(reader, correction)
                self._messages.append(assistant_turn(response, text))
                correction = correction and replace(correction, is_told=True)
                if response.finish == "refusal":
                    raise _refused(response.refusal or text)
                calls, output_tool = response.tool_calls, form.template.output_tool
                if response.finish == "pause" or any(call.name != output_tool for call in calls):
                    if response.finish == "length":
                        raise self._truncated(text, reader)
                    if not calls_left:
                        raise self._out_of_calls("it was still calling tools.", reader)
                    await self._run_tools(calls, output_tool)
                    continue
                is_cut = response.finish == "length" or reader.before_the_loop is not None
                ruling = await self._rule(reader, text, is_cut, not calls_left)
            if not ruling.problems:
                self._messages += [Message("tool", "Accepted.", answers=call) for call in calls]
                self.data, evidence = ruling.data, ruling.evidence or Evidence()
                evidence = declared(evidence, self._prepared.output, self._options.many)
                return RunResult(ruling.output, self.usage, self.attempts, self._messages, evidence)
            await self._reset(ResetReason("validation", ruling.problems))
            correction = Correction(
                ruling.problems, self._next_request(ruling, reader, calls_left), calls
            )
        raise AssertionError("the last turn returns or raises")

    def _next_request(
        self, ruling: Ruling, reader: ReplyReader, calls_left: int
    ) -> RepairRequest | None:
        """Raises if there is no use in asking, or no call left."""
        self.draft = self._corrector.kept
        is_stuck = bool(calls_left) and (ruling.unmendable or self._corrector.last_call_failed)
        is_handed_over = is_stuck and self._lineup.hand_over("could not correct its answer")
        if ruling.unmendable and not is_handed_over:
            raise _unmendable(ruling, reader)
        if not calls_left:
            why = f"its last answer was rejected:\n{listed(ruling.problems)}"
            raise self._out_of_calls(why, reader)
        repair = self._corrector.next_request(is_new_model=bool(is_handed_over))
        log.info(
            "Asking again for %s", f"{len(repair.sites)} values" if repair else "the whole answer"
        )
        return repair

    async def _rule_on_seed(self, reader: ReplyReader, data: Json, is_last: bool) -> Ruling:
        form = self._prepared.strategy(self._options).first
        await reader.begin(self._context(1), form.expected, None)
        self._messages.append(self._seed_turn())
        return await self._corrector.rule(
            Answer(data), reader.judge, self._may_drop(is_last), is_last
        )

    def _seed_turn(self) -> Message:
        assert self._seed is not None
        key = self._prepared.strategy(self._options).first.expected.envelope
        return Message(
            "assistant", as_json_text({key: self._seed.data} if key else self._seed.data)
        )

    def _may_drop(self, is_last: bool) -> bool:
        """An item is given up only once no other model is left to try."""
        return self._settings.drop_invalid and (is_last or not self._lineup.has_next)

    async def _ask(
        self, reader: ReplyReader, correction: Correction | None
    ) -> tuple[ModelResponse, str, RequestForm]:
        """Get one reply, from whichever model and in whichever form it can be had."""
        lineup = self._lineup
        while True:
            strategy, messages = lineup.current.strategy(self._options), self._messages
            form = correction.form(strategy) if correction else strategy.first
            if correction and not correction.is_told:
                messages = messages + correction.turns(self._prompt.text, form.reminder)
            if correction and form.template.output_tool is None:
                messages = as_plain_turns(messages)
            question = Question(
                lineup.current, lineup.pacing, form, messages, self._corrector.kept, lineup.has_next
            )
            try:
                response, text = await self._sender.send(self._producer or self, question, reader)
            except (ProviderError, DeadlineError) as error:
                if not lineup.recovers_from(error, form.template):
                    raise
                await self._sender.void_failed_attempt(self._producer or self)
            else:
                lineup.answered(is_repair=bool(correction and correction.repair))
                self._messages = messages
                return response, text, form

    async def _rule(self, reader: ReplyReader, text: str, cut: bool, is_last: bool) -> Ruling:
        try:
            answer = reader.answer(text, cut)
            if cut and answer.fault:
                self.remains = answer.data if answer.state == "broken" else None
                self.before_the_loop = reader.before_the_loop
                raise self._truncated(text, reader)
            ruling = await self._corrector.rule(
                answer, reader.judge, self._may_drop(is_last), is_last
            )
        finally:
            reader.pause()
        if ruling.problems or ruling.repairs:
            last = self.attempts[-1]
            self.attempts[-1] = replace(last, errors=ruling.problems, repairs=ruling.repairs)
        return ruling

    async def _run_tools(self, calls: tuple[ToolCall, ...], output_tool: str | None) -> None:
        shown = tuple(call for call in calls if call.name != output_tool)
        await self._reset(ResetReason("tool", calls=shown))
        tools = ToolRound(
            self._prepared.tools,
            self._lineup.current.strategy(self._options).tool_nulls,
            self._context(len(self.attempts)),
            self._lineup.current.capabilities,
            self._parsing,
            self._options.validation_context,
        )
        results = await tools.answer(calls, output_tool)
        self._messages += results
        self._lineup.require_media(self._messages)
        self._sender.results = tuple(each for each in results if each.answers in shown)

    async def _reset(self, reason: ResetReason) -> None:
        await self.channel.put(Reset(len(self.attempts), reason))

    def _out_of_calls(self, why: str, reader: ReplyReader) -> InvalidOutputError:
        return InvalidOutputError(
            f"The model used all of its {self._most_calls} calls, and {why}",
            "clarify the prompt or the field descriptions",
            Use("max_iter"),
            items=reader.valid_items,
        )

    def _truncated(self, text: str, reader: ReplyReader) -> TruncatedError:
        cap = self._settings.max_tokens
        if reader.before_the_loop is not None:
            cause = "The model kept repeating items, and was stopped."
            return TruncatedError(cause, "use a larger model", text=text, items=reader.valid_items)
        return TruncatedError(
            f"The reply was cut off at {f'{cap} tokens' if cap else 'the token limit'} before "
            "it was whole.",
            Use("max_tokens"),
            "ask for less"
            if self._conversation.sources
            else "pass the text as a Source, which is split",
            text=text,
            items=reader.valid_items,
        )


def _refused(said: str) -> RefusalError:
    cause = f"The model refused: {clip(said, 500) or 'it gave no reason'}"
    return RefusalError(cause, "change the prompt or the input", refusal=said)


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
