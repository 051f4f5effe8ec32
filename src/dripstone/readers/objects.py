"""The reader of one typed answer. It is previewed as it grows, and validated at its end."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from dripstone.corrections.draft import Answer, Judgement
from dripstone.corrections.sites import site_at
from dripstone.output.conform import Conformer
from dripstone.output.output_type import OutputType
from dripstone.output.preview import PreviewBase
from dripstone.output.validation import validate_part
from dripstone.parsing.finder import Finder
from dripstone.parsing.marks import (
    CLOSED,
    CONTAINER,
    NAME,
    SLOT,
    SLOT_COUNT,
    Mark,
    Slot,
    closed_mark,
    open_slots,
    step_of,
)
from dripstone.parsing.parser import Parser
from dripstone.parsing.values import Json
from dripstone.readers.previews import PreviewingReader
from dripstone.readers.reader import ReaderSetup


class ObjectReader(PreviewingReader):
    def __init__(self, setup: ReaderSetup, output: OutputType) -> None:
        super().__init__(setup, output.shape)
        self._rejected: Judgement | None = None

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
        mark, key = parser.mark, self._expected.envelope
        assert mark is not None
        if self._source is None:
            top: Slot | None = parser.slots[0]
            if self._expected.is_envelope(parser.value):
                self._in_envelope = True
                members = (
                    s for s in parser.slots if s[CONTAINER] is parser.value and s[NAME] == key
                )
                top = next(members, None) or closed_mark(parser.value[key])[SLOT]
            elif key and parser.value == {}:
                return None
            assert top is not None
            self._source = PreviewBase(parser.slots, top, self._shape, self._parsing)
        top = self._source.top
        if not self._in_envelope or any(slot is top for slot in open_slots(mark)):
            return mark
        if self._latest and self._latest[SLOT] is top and self._latest[CLOSED]:
            return self._latest
        return top, top[CONTAINER][step_of(top)], True, mark[SLOT_COUNT]

    def answer(self, text: str, cut: bool) -> Answer:
        finder = self._finder
        if self._latest is not None:
            # The consumer has been handed these containers, and may have changed them.
            finder = Finder(self._expected, self._parsing)
            finder.feed(text)
        item = self._shape.child(0) if self._expected.envelope == "items" else None
        return self._answer_in(finder, text, cut, item)

    async def judge(self, data: Json) -> Judgement:
        conformer = Conformer(self._parsing, self._expected.nulls_omit)
        conformed = conformer.conform(data, self._shape)
        self._rules.start_over()
        judgement = await self._rules.judge(conformed, self._context, conformer.needs_audit)
        if judgement.problems:
            self._rejected = judgement
        elif self._channel.wanted and (
            self._latest is None or conformer.reshaped or not self._showed(data)
        ):
            await self.show(conformed if conformer.reshaped else data)
        return judgement

    @property
    def valid_items(self) -> list[Any]:
        """Those of the outermost list in which the last answer went wrong."""
        rejected = self._rejected
        wrong = [problem.path for problem in rejected.problems] if rejected else []
        lists = (path[:n] for path in wrong for n, step in enumerate(path) if type(step) is int)
        path = next(lists, None)
        site = rejected and path is not None and site_at(path, rejected.data, self._shape)
        if not site or (array := site.shape.narrow(site.before)) is None:
            return []
        failed = {each[: len(site.path) + 1] for each in wrong}
        items = []
        for at, item in enumerate(site.before):
            if (*site.path, at) not in failed and (shape := array.child(at)):
                with suppress(Exception):  # the user's validators, away from their model
                    items.append(validate_part(shape, item, self._rules.validation_context))
        return items

    def _showed(self, answer: Json) -> bool:
        assert self._latest is not None
        slot, value, closed, _ = self._latest
        return closed and slot is self._source.top and bool(value == answer)
