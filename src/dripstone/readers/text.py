"""The reader of an agent that has no output type."""

from collections.abc import Sequence

from dripstone.corrections.draft import Answer, Judgement
from dripstone.model import RunContext
from dripstone.output.preview import PreviewBase
from dripstone.output.shapes import Shapes
from dripstone.parsing.expected import Expected
from dripstone.parsing.marks import (
    SLOT,
    LongText,
    closed_mark,
    extend,
)
from dripstone.parsing.reasoning import ReasoningFilter, unopened_closer
from dripstone.parsing.values import Json
from dripstone.readers.previews import PreviewingReader
from dripstone.readers.reader import ReaderSetup

_TEXT = Shapes({"type": "str"}).root


class TextReader(PreviewingReader):
    """Some servers put reasoning in front of the text. That is left out."""

    def __init__(self, setup: ReaderSetup) -> None:
        super().__init__(setup, _TEXT)

    async def begin(self, context: RunContext, expected: Expected, kept: Json) -> None:
        await super().begin(context, expected, kept)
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

    def answer(self, text: str, cut: bool) -> Answer:
        if cut or self._filter.thinking:
            return Answer(None, "broken", "The reply ends before its answer does.")
        if rest := self._filter.close():
            self._add(rest)
        shown = str(self._text)
        if self._filter.has_skipped or (start := unopened_closer(shown)) is None:
            return Answer(shown)
        reasoning = ReasoningFilter(self._parsing.limits)
        answer = reasoning.feed(shown[start:])
        if reasoning.thinking:
            return Answer(None, "broken", "The reply ends before its answer does.")
        return Answer(answer + reasoning.close())

    async def judge(self, data: Json) -> Judgement:
        if data != str(self._text):  # what was shown began with reasoning
            await self.show(data)
        return await self._rules.judge(data, self._context)
