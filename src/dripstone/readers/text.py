"""The reader of an agent that has no output type."""

import re
from collections.abc import Sequence
from typing import Any

from dripstone.attempts import Problem
from dripstone.corrections.repair import RepairPlan
from dripstone.messages import Message
from dripstone.model import RunContext
from dripstone.output.output_type import Invalid
from dripstone.output.preview import PreviewBase
from dripstone.output.shapes import Shapes
from dripstone.parsing.expected import Expected
from dripstone.parsing.marks import (
    SLOT,
    LongText,
    closed_mark,
    extend,
)
from dripstone.readers.previews import PreviewingReader
from dripstone.readers.reader import ReaderSetup, Rejected

_THOUGHT = re.compile(r"\s*<think>")
_MAY_BE_THOUGHT = re.compile(r"\s*(<(t(h(i(n(k)?)?)?)?)?)?").fullmatch


class TextReader(PreviewingReader):
    """Some servers put reasoning in front of the text, in a <think> block. That is left out."""

    def __init__(self, setup: ReaderSetup) -> None:
        super().__init__(setup, Shapes({"type": "str"}).root)

    async def begin(
        self, context: RunContext, expected: Expected, repair: RepairPlan | None
    ) -> None:
        await super().begin(context, expected, repair)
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
                slot = closed_mark("")[SLOT]
                self._source = PreviewBase([slot], slot, self._shape, self._parsing)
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
        limits = self._parsing.limits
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
