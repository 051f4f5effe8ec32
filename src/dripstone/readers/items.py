"""The reader of a list stream. Each item is validated once, when it closes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from dripstone.attempts import Problem
from dripstone.corrections.repair import MAX_SITES, RepairPlan
from dripstone.events import Delta, Item
from dripstone.model import RunContext
from dripstone.output.output_type import Invalid, OutputType
from dripstone.parsing.expected import Expected
from dripstone.parsing.values import Json
from dripstone.readers.reader import ReaderSetup, Rejected, ReplyReader


@dataclass(slots=True)
class _Entry:
    written: Json
    data: Json
    value: Any = None
    problems: Sequence[Problem] = ()


class ItemReader(ReplyReader):
    def __init__(self, setup: ReaderSetup, item: OutputType) -> None:
        super().__init__(setup)
        self._item = item
        self._entries: list[_Entry] = []
        self._base: list[_Entry] = []  # of the answer that is being repaired

    async def begin(
        self, context: RunContext, expected: Expected, repair: RepairPlan | None
    ) -> None:
        await super().begin(context, expected, repair)
        self._conform = self._conformer().conform
        self._shown: list[_Entry] = []
        self._entries = self._base if repair else []
        await self._deliver()
        self._start_over(None)

    def _start_over(self, source: list[Json] | None) -> None:
        """Read another list, in which items that have passed need not be validated again."""
        self._source = source
        self._earlier = self._entries or (self._base if self._repair else [])
        self._entries = []
        self._failures = 0

    async def restart(self) -> None:
        await super().restart()
        await self.feed((), "")

    async def feed(self, fragments: Sequence[str], text: str) -> None:
        self._finder.feed(text)
        source, closed = self._finder.items() or (None, 0)
        if source is not self._source:
            if self._entries and self._shown:
                await self._withdraw()
            self._start_over(source)
        if source is not None and closed > len(self._entries):
            await self._read(source, closed)

    async def _read(self, source: list[Json], count: int) -> None:
        limits = self._parsing.limits
        if count > limits.max_items:
            raise limits.exceeded("max_items", "The number of items")
        for index in range(len(self._entries), count):
            if self._failures > MAX_SITES:
                break
            await self._add(
                self._passed(index, source[index]) or await self._validate(source[index])
            )

    @property
    def hopeless(self) -> bool:
        return self._failures > MAX_SITES or super().hopeless

    def _passed(self, index: int, written: Json) -> _Entry | None:
        if index < len(self._earlier):
            entry = self._earlier[index]
            if not entry.problems and self._parsing.digits.same(entry.written, written):
                return entry
        return None

    async def _validate(self, written: Json) -> _Entry:
        entry = _Entry(written, self._conform(written, self._item.shape))
        try:
            entry.value = await self._accept(self._item, entry.data)
        except Invalid as invalid:
            entry.problems = invalid.problems
        return entry

    async def _add(self, entry: _Entry) -> None:
        index = len(self._entries)
        self._entries.append(entry)
        self._failures += bool(entry.problems)
        if index < len(self._shown) and self._shown[index] is not entry:
            await self._withdraw()
        await self._deliver()

    async def _deliver(self) -> None:
        """Show the items up to the first that has failed."""
        entries, shown = self._entries, self._shown
        while len(shown) < len(entries) and not (entry := entries[len(shown)]).problems:
            shown.append(entry)
            await self._channel.put(Delta(self._context.attempt, Item(len(shown) - 1, entry.value)))

    async def _withdraw(self) -> None:
        self._shown = []
        await self._abandon()

    @property
    def valid_items(self) -> list[Any]:
        return [entry.value for entry in self._entries or self._earlier if not entry.problems]

    @property
    def problems(self) -> list[Problem]:
        return [
            Problem((index, *problem.path), problem.message)
            for index, entry in enumerate(self._entries)
            for problem in entry.problems
        ]

    async def finish(self, text: str, cut: bool) -> Any:
        if self._failures > MAX_SITES:
            raise Rejected(self.problems)
        try:
            items = self._parsing.unquote(self._answer(self._finder, text, cut))
        except Rejected as rejected:
            raise Rejected([*rejected.problems, *self.problems]) from None
        if type(items) is not list:
            raise Rejected([Problem((), 'The answer must be {"items": [...]}, with an array.')])
        if items is not self._source:
            self._start_over(items)
        if self.repairs:
            kept = {id(entry.data): entry for entry in self._base if not entry.problems}
            for data in items:
                await self._add(kept.get(id(data)) or await self._validate(data))
        await self._read(items, len(items))
        if len(self._entries) < len(items):
            raise Rejected(self.problems)
        if len(self._shown) > len(items):
            await self._withdraw()
            await self._deliver()
        self.data = [entry.data for entry in self._entries]
        if self._failures:
            self._base = self._entries
            raise Rejected(self.problems, self.data)
        return [entry.value for entry in self._entries]
