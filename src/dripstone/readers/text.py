"""The reader of an agent that has no output type."""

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
from dripstone.parsing.reasoning import ReasoningFilter
from dripstone.readers.previews import PreviewingReader
from dripstone.readers.reader import ReaderSetup, Rejected


class TextReader(PreviewingReader):
    """Some servers put reasoning in front of the text. That is left out."""

    def __init__(self, setup: ReaderSetup) -> None:
        super().__init__(setup, Shapes({"type": "str"}).root)

    async def begin(
        self, context: RunContext, expected: Expected, repair: RepairPlan | None
    ) -> None:
        await super().begin(context, expected, repair)
        self._text: str | LongText = ""
        self._filter = ReasoningFilter(self._parsing.limits)

    async def feed(self, fragments: Sequence[str], text: str) -> None:
        channel, reasoning = self._channel, self._filter
        for fragment in fragments if channel.wanted else (text,):
            if fragment := fragment if reasoning.done else reasoning.feed(fragment):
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

    async def finish(self, text: str, cut: bool) -> Any:
        if cut or self._filter.thinking:
            raise Rejected([Problem((), "The reply ends before its answer does.")])
        if rest := self._filter.close():
            self._add(rest)
        self.data = str(self._text)
        try:
            return await self._checked(Message("assistant", self.data))
        except Invalid as invalid:
            raise Rejected(invalid.problems) from None
