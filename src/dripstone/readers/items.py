"""The reader of a list stream. Each item is validated once, when it closes."""

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from dripstone.corrections.draft import Answer, Judgement
from dripstone.corrections.requests import MAX_SITES
from dripstone.events import Delta, Item
from dripstone.model import RunContext
from dripstone.output.conform import Conformer
from dripstone.output.output_type import OutputType
from dripstone.parsing.expected import Expected
from dripstone.parsing.values import Json
from dripstone.readers.judge import as_one_list
from dripstone.readers.loops import LoopWatch
from dripstone.readers.reader import ReaderSetup, ReplyReader
from dripstone.results import Evidence


class ItemReader(ReplyReader):
    def __init__(self, setup: ReaderSetup, item: OutputType, is_small_model: bool) -> None:
        super().__init__(setup)
        self._item, self._is_small_model = item.shape, is_small_model
        self._judged: list[Judgement] = []  # one for each item of the list that is being read
        self._passed: dict[str, deque[Judgement]] = defaultdict(deque)  # of earlier lists, by value

    async def begin(self, context: RunContext, expected: Expected, kept: Json) -> None:
        await super().begin(context, expected, kept)
        self._shown: list[Judgement] = []
        # A reply that can only mend the list has no items of its own to show.
        self._follows_reply = kept is None
        if self._follows_reply:
            self._start_over(None)
            self._passed.clear()  # the consumer has had those objects, and may have changed them
        else:
            await self._deliver()

    def _start_over(self, source: list[Json] | None) -> None:
        """Read another list, in which items that have passed need not be validated again."""
        for judgement in reversed(self._judged):
            if not judgement.problems:
                self._passed[repr(judgement.data)].appendleft(judgement)
        self._source = source
        self._judged = []
        self._failures = 0
        examiner = self._rules.examiner if self._follows_reply else None
        self._watch = examiner and LoopWatch(examiner, self._item, self._is_small_model)
        self._rules.start_over()

    async def restart(self) -> None:
        await super().restart()
        await self.feed((), "")

    async def feed(self, fragments: Sequence[str], text: str) -> None:
        self._finder.feed(text)
        if not self._follows_reply:
            return
        source, closed = self._finder.items() or (None, 0)
        if source is not self._source:
            if self._judged and self._shown:
                await self._withdraw()
            self._start_over(source)
        if source is not None and closed > len(self._judged):
            await self._read(source, closed, MAX_SITES)

    async def _read(self, source: list[Json], count: int, most_failures: int) -> None:
        limits, judged = self._parsing.limits, self._judged
        if count > limits.max_items:
            raise limits.exceeded("max_items", "The number of items")
        conformer = Conformer(self._parsing, self._expected.nulls_omit)
        while (index := len(judged)) < count and self._failures <= most_failures:
            conformer.needs_audit = False
            data = conformer.conform(source[index], self._item)
            if self._passed and (equal := self._passed.get(repr(data))):
                judgement = equal.popleft()
                if (again := self._rules.examined(judgement)).evidence != judgement.evidence:
                    judgement = again  # an item before it has changed, and so have the free places
            else:
                judgement = await self._rules.judge(data, self._context, conformer.needs_audit)
            judged.append(judgement)
            if self._watch:
                self._watch.see(data)
            self._failures += len(judgement.problems) > len(judgement.misses or ())
            if index < len(self._shown) and self._shown[index] is not judgement:
                await self._withdraw()
            await self._deliver()

    async def _deliver(self) -> None:
        """Show the items up to the first that has failed."""
        judged, shown = self._judged, self._shown
        while len(shown) < len(judged) and not (item := judged[len(shown)]).problems:
            shown.append(item)
            if self._channel.wanted:
                told = Item(len(shown) - 1, item.output, item.evidence or Evidence())
                await self._channel.put(Delta(self._context.attempt, told))

    async def _withdraw(self) -> None:
        self._shown = []
        await self._abandon()

    @property
    def before_the_loop(self) -> list[Json] | None:
        return self._watch.before_the_loop if self._watch and self._follows_reply else None

    @property
    def hopeless(self) -> bool:
        has_failed = self._follows_reply and self._failures > MAX_SITES
        return has_failed or self.before_the_loop is not None or super().hopeless

    @property
    def valid_items(self) -> list[Any]:
        return [item.output for item in self._judged if not item.problems]

    def answer(self, text: str, cut: bool) -> Answer:
        answer = self._answer_in(self._finder, text, cut, self._item)
        if not self._follows_reply or (type(answer.data) is list and not answer.fault):
            return answer
        if type(answer.data) is not list:
            fault = answer.fault or 'The answer must be {"items": [...]}, with an array.'
            return Answer(None, "disputed", fault)
        return replace(answer, problems=as_one_list(self._judged).problems)

    async def judge(self, data: Json) -> Judgement:
        if data is not self._source:
            self._start_over(data)
        await self._read(data, len(data), len(data))
        if len(self._shown) > len(data):
            await self._withdraw()
            await self._deliver()
        return as_one_list(self._judged)
