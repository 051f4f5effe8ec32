"""Readers that show one answer as it grows: JSON for a type, or plain text."""

import asyncio
import re
import time
from collections.abc import Sequence
from typing import Any

from dripstone.events import Delta
from dripstone.messages import Message
from dripstone.model import RunContext
from dripstone.output.output_type import Invalid, OutputType
from dripstone.output.preview import Preview, Source
from dripstone.output.repair import RepairPlan
from dripstone.output.shapes import Shape, Shapes
from dripstone.parsing.finder import Finder
from dripstone.parsing.marks import LongText, Mark, Slot, closed_mark, extend, open_slots, step_of
from dripstone.parsing.parser import Parser
from dripstone.parsing.values import Json
from dripstone.results import Problem
from dripstone.run.asking import Ask
from dripstone.run.reader import Reader, Rejected, Setting

_THOUGHT = re.compile(r"\s*<think>")
_MAY_BE_THOUGHT = re.compile(r"\s*(<(t(h(i(n(k)?)?)?)?)?)?").fullmatch


class _Previewing(Reader):
    def __init__(self, setting: Setting, shape: Shape) -> None:
        super().__init__(setting)
        self._shape = shape
        self._interval = setting.min_interval
        self._timer: asyncio.TimerHandle | None = None
        self._due = 0.0

    async def begin(self, context: RunContext, ask: Ask, repair: RepairPlan | None) -> None:
        await super().begin(context, ask, repair)
        self._attempt = context.attempt
        self._clear()

    def _clear(self) -> None:
        self._source: Any = None
        self._latest: Mark | None = None
        self._sent: Mark | None = None

    async def _withdraw(self) -> None:
        sent = self._sent
        self._clear()
        if sent is not None:
            await self._abandon()

    def _show(self, mark: Mark) -> None:
        self._latest = mark
        if self._interval is None:
            self._channel.events.append(
                Delta(self._attempt, Preview(self._source, mark, self._sent))
            )
            self._sent = mark
        elif self._timer is None:
            wait = self._due - time.monotonic()
            if wait > 0:
                self._timer = asyncio.get_running_loop().call_later(wait, self.pause)
            else:
                self.pause()

    def pause(self) -> None:
        """Send what `min_interval` was holding back."""
        if self._timer:
            self._timer.cancel()
            self._timer = None
        latest = self._latest
        if latest is not self._sent and latest is not None and self._channel.wanted:
            self._channel.events.append(
                Delta(self._attempt, Preview(self._source, latest, self._sent))
            )
            self._channel.notify()
            self._sent, self._due = latest, time.monotonic() + (self._interval or 0)

    async def _show_whole(self, value: Json) -> None:
        await self._withdraw()
        mark = closed_mark(value)
        self._source = Source([mark[0]], mark[0], self._shape, self._reading)
        self._latest = mark
        self.pause()


class ObjectReader(_Previewing):
    def __init__(self, setting: Setting, output: OutputType) -> None:
        super().__init__(setting, output.shape)
        self._output = output

    def _clear(self) -> None:
        super()._clear()
        self._parser: Parser | None = None
        self._in_envelope = False

    async def restart(self) -> None:
        await super().restart()
        await self._withdraw()

    async def feed(self, fragments: Sequence[str], text: str) -> None:
        finder, channel = self._finder, self._channel
        if not channel.wanted:
            return finder.feed(text)
        events, capacity = channel.events, channel.capacity
        for fragment in fragments:
            finder.feed(fragment)
            parser = finder.live
            if parser is not self._parser:
                await self._withdraw()
                self._parser = parser
            if parser is None:
                continue
            mark = parser.mark if self._source and not self._in_envelope else self._locate(parser)
            if mark is not self._latest and mark is not None:
                self._show(mark)
                if len(events) >= capacity:
                    await channel.drain()
        return channel.notify()

    def _locate(self, parser: Parser) -> Mark | None:
        """The mark of the answer itself, which may sit in an envelope."""
        mark, key = parser.mark, self._ask.expected.envelope
        assert mark is not None
        if self._source is None:
            top: Slot | None = parser.slots[0]
            if self._ask.expected.is_envelope(parser.value):
                self._in_envelope = True
                members = (s for s in parser.slots if s[0] is parser.value and s[2] == key)
                top = next(members, None) or closed_mark(parser.value[key])[0]
            elif key and parser.value == {}:
                return None
            assert top is not None
            self._source = Source(parser.slots, top, self._shape, self._reading)
        top = self._source.top
        if not self._in_envelope or any(slot is top for slot in open_slots(mark)):
            return mark
        if self._latest and self._latest[0] is top and self._latest[2]:
            return self._latest
        return top, top[0][step_of(top)], True, mark[3]

    async def finish(self, text: str, cut: bool) -> Any:
        finder = self._finder
        shown = self._latest
        if shown is not None:
            # The consumer has been handed these containers, and may have changed them.
            finder = Finder(self._ask.expected, self._reading)
            finder.feed(text)
        answer = self._answer(finder, text, cut)
        conformer = self._conformer()
        data = self.data = conformer.conform(answer, self._shape)
        try:
            output = await self._accept(self._output, data)
        except Invalid as invalid:
            raise Rejected(invalid.problems, data) from None
        if self._channel.wanted and (
            shown is None or conformer.reshaped or self.repairs or not self._showed(answer)
        ):
            await self._show_whole(data if conformer.reshaped else answer)
        return output

    def _showed(self, answer: Json) -> bool:
        assert self._latest is not None
        slot, value, closed, _ = self._latest
        return closed and slot is self._source.top and bool(value == answer)


class TextReader(_Previewing):
    """Some servers put reasoning in front of the text, in a <think> block. That is left out."""

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting, Shapes({"type": "str"}).root)

    async def begin(self, context: RunContext, ask: Ask, repair: RepairPlan | None) -> None:
        await super().begin(context, ask, repair)
        self._text: str | LongText = ""
        self._lead: str | None = ""  # held until it is clear that it is the answer
        self._thinking = self._thought = False

    async def feed(self, fragments: Sequence[str], text: str) -> None:
        channel = self._channel
        for fragment in fragments if channel.wanted else (text,):
            if fragment := fragment if self._lead is None else self._after_thought(fragment):
                self._add(fragment)
                if len(channel.events) >= channel.capacity:
                    await channel.drain()
        channel.notify()

    def _add(self, fragment: str) -> None:
        self._text = extend(self._text, fragment)
        if self._channel.wanted:
            if self._source is None:
                slot = closed_mark("")[0]
                self._source = Source([slot], slot, self._shape, self._reading)
            self._show((self._source.top, self._text, False, 1))

    def _after_thought(self, fragment: str) -> str:
        lead = (self._lead or "") + fragment
        if not self._thought and (opening := _THOUGHT.match(lead)):
            self._thinking = self._thought = True
            lead = lead[opening.end() :]
        if self._thinking:
            before, end, lead = lead.partition("</think>")
            if not end:
                self._lead = before[-len("</think>") :]
                return ""
            self._thinking = False
        limits = self._reading.limits
        if len(lead) - len(lead.lstrip()) > limits.max_whitespace:
            raise limits.exceeded("max_whitespace", "A run of whitespace")
        undecided = not lead.strip() if self._thought else _MAY_BE_THOUGHT(lead)
        self._lead = lead if undecided else None
        return "" if undecided else lead.lstrip() if self._thought else lead

    async def finish(self, text: str, cut: bool) -> Any:
        if cut or self._thinking:
            raise Rejected([Problem((), "The reply ends before its answer does.")])
        if self._lead and not self._thought:
            self._add(self._lead)
        self.data = str(self._text)
        try:
            return await self._checked(Message("assistant", self.data))
        except Invalid as invalid:
            raise Rejected(invalid.problems) from None
