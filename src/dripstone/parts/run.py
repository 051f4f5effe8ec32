"""The run of a prompt that has a source: in one call if it can be, and in parts if not."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import replace
from itertools import takewhile
from typing import Any

from dripstone.attempts import Path
from dripstone.errors import ConfigurationError, DripstoneError, PromptTooLongError, TruncatedError
from dripstone.events import Reset, ResetReason
from dripstone.evidence.examiner import Quotation
from dripstone.journal.parts import PartJournal
from dripstone.messages import Message
from dripstone.output.declared import declared
from dripstone.output.serialise import as_json_text
from dripstone.pacing.shared import with_shared_pace
from dripstone.parsing.values import Json
from dripstone.parts.asking import TOO_MUCH, Asker
from dripstone.parts.conflicts import Views
from dripstone.parts.cutting import LONGEST_UNSPLIT, usual_size
from dripstone.parts.gathering import Block, Finish, blocks_of
from dripstone.parts.lists import Acceptor, merged_on, renumber
from dripstone.parts.objects import MergedRun, valid_items_of
from dripstone.parts.pieces import Draft, Members, Piece, as_list, by_item, in_order, taken_apart
from dripstone.parts.reading import ONE_PART, Reader
from dripstone.parts.recovering import passed_over
from dripstone.parts.showing import ItemShow, ObjectShow
from dripstone.parts.skipped import FEWEST
from dripstone.prompts import Conversation
from dripstone.results import Evidence, RunResult
from dripstone.run.loop import Run
from dripstone.run.options import RunOptions
from dripstone.run.prepared import PreparedAgent
from dripstone.sources.source import SMALLEST_PART, Source
from dripstone.sources.span import Span
from dripstone.sources.stretches import Stretch
from dripstone.streams.producer import Producer


def part_size(
    prepared: PreparedAgent, conversation: Conversation, at_a_time: int, many: bool
) -> int | None:
    """The size of a part, if the prompt's sources are to be split before any call is made."""
    length = sum(each.size for each in conversation.stretches)
    if stated := [source.part_size for source in conversation.sources if source.part_size]:
        return min(stated) if length > min(stated) else None
    if many and (most := prepared.capabilities.list_part_size) and length > most:
        return most
    if length <= LONGEST_UNSPLIT and length < prepared.too_long:
        return None
    return int(min(usual_size(length, at_a_time), prepared.too_long // 2))


def run_of(
    prepared: PreparedAgent,
    conversation: Conversation,
    options: RunOptions,
    journal: PartJournal | None = None,
) -> Run | SourceRun:
    if conversation.sources and prepared.output:
        return SourceRun(prepared, conversation, options, journal)
    if options.merge_on:
        raise ConfigurationError("merge_on needs a Source in the prompt.", "pass Source(text=...)")
    return Run(prepared, conversation, options)


class SourceRun(Producer):
    """To its consumer, all the calls of a split source look like one attempt."""

    def __init__(
        self,
        prepared: PreparedAgent,
        conversation: Conversation,
        options: RunOptions,
        journal: PartJournal | None = None,
    ) -> None:
        limits, is_in_batch = prepared.settings.limits, options.gate is not None
        super().__init__(limits.max_queue, None if is_in_batch else options.timeout)
        self._prepared, self._conversation = prepared, conversation
        # On its own, a source that is not split is paced as any prompt is.
        own = options if is_in_batch else replace(options, timeout=None)
        self._whole = Run(prepared, conversation, own, producer=self)
        shared = own if is_in_batch else with_shared_pace(prepared, own)
        self._asker = Asker(prepared, conversation, shared, journal)
        self._valid: list[Any] = []
        self._is_whole_under_way = False
        self._answer: Run | Piece = self._whole
        self.pages: tuple[float, int] | None = None
        """Once it is split: how many pages are done, and how many there are."""

    @property
    def data(self) -> Json:
        return self._answer.data

    @property
    def spans(self) -> dict[Path, Span] | None:
        """By JSON paths, if it was split."""
        return None if self._answer is self._whole else self._answer.spans

    @property
    def quotations(self) -> list[Quotation]:
        return self._asker.quotations

    async def produce(self) -> RunResult[Any]:
        asker, conversation = self._asker, self._conversation
        await self._prepared.read(conversation)
        wholes = [each for each in conversation.stretches if each.size]
        size = part_size(self._prepared, conversation, asker.gate.width, asker.options.many)
        self._reader = Reader(asker, size or sum(each.size for each in wholes))
        if stored := asker.journal and asker.journal.parts(0):
            self._reader.size = min(
                self._reader.size, max(SMALLEST_PART, *(b - a for a, b in stored))
            )
        if wholes and (size or stored or asker.options.merge_on):
            return await self._in_parts([], wholes)
        try:
            result = await self._in_one_call()
        except TOO_MUCH as error:
            return await self._in_parts(*await self._after_too_much(error, wholes))
        return await self._with_skipped_rows(result, wholes)

    def annotate(self, error: BaseException) -> None:
        self._whole.annotate(error)
        if isinstance(error, DripstoneError) and not self._is_whole_under_way:
            error.attempts, error.usage = [*self._asker.attempts], self._asker.usage
            error.items = self._valid or error.items

    async def _in_one_call(self) -> RunResult[Any]:
        self._is_whole_under_way = True
        try:
            async with self._asker.gate:
                return await self._whole.produce()
        finally:
            self._is_whole_under_way = False
            self._asker.record(self._whole.attempts, self._whole.usage)
            self._asker.quotations += self._whole.quotations

    async def _after_too_much(
        self, error: DripstoneError, wholes: list[Stretch]
    ) -> tuple[list[Draft], list[Stretch]]:
        """What can be kept of the one call, and what is left to read. Raises if that is no use."""
        run, length = self._whole, sum(each.size for each in wholes)
        may_list = self._asker.options.many or self._asker.shape.traits.has_lists
        is_too_short = length < 2 * SMALLEST_PART and run.before_the_loop is None
        if is_too_short or (isinstance(error, TruncatedError) and not may_list):
            raise error
        if len(wholes) > 1:
            self._reader.size = length // 2
            return [], wholes
        if run.draft is not None:  # only its correction was too much
            return [self._reader.placed(run.draft, wholes)], []
        if isinstance(error, PromptTooLongError) and not self._conversation.has_history:
            self._prepared.too_long = min(self._prepared.too_long, length)
        kept, rest = await self._reader.learn_from(error, run, wholes[0], ONE_PART)
        self._reader.size = min(self._reader.size, usual_size(length, 1))
        for draft in kept:
            draft.settled = rest.start if rest.size else None
        return kept, [rest] if rest.size else []

    async def _with_skipped_rows(
        self, result: RunResult[Any], wholes: list[Stretch]
    ) -> RunResult[Any]:
        asker = self._asker
        if len(result.evidence) < FEWEST:
            return result
        members = taken_apart(Piece(self._whole.data, self._whole.spans), self._whole.shape)
        if asker.options.many:
            outputs = zip(result.output, by_item(result.evidence, len(result.output)), strict=True)
            for item, (output, evidence) in zip(members.lists[()], outputs, strict=True):
                item.accepted = output, Evidence(evidence)
        drafts, has_grown = _for_each_source(members, wholes), False
        for draft in drafts:
            for path, items in draft.members.lists.items():
                found = await passed_over(self._reader, draft.part, path, items, with_tail=False)
                items[:] = sorted([*items, *found], key=lambda item: item.start)
                has_grown |= bool(found)
        if has_grown or asker.failures:
            return await self._in_parts(drafts, [])
        return replace(result, usage=asker.usage, attempts=asker.attempts)

    async def _in_parts(self, kept: list[Draft], rests: Sequence[Stretch]) -> RunResult[Any]:
        asker, attempt = self._asker, self._whole.last_started
        if attempt:
            await self.channel.put(Reset(attempt, ResetReason("abandoned")))

        async def drafts() -> AsyncGenerator[Draft]:
            for draft in kept:
                yield draft
            async with aclosing(self._reader.drafts(rests)) as others:
                async for draft in others:
                    yield draft

        make = self._as_list if asker.options.many else self._as_object
        output, evidence = await make(drafts(), attempt + 1)
        history = await self._prepared.messages_of(self._conversation)
        history.append(Message("assistant", as_json_text(self._answer.data)))
        evidence = declared(evidence, self._prepared.output, asker.options.many)
        return RunResult(output, asker.usage, asker.attempts, history, evidence)

    async def _blocks(
        self, drafts: AsyncGenerator[Draft], finish: Finish | None
    ) -> AsyncGenerator[Block]:
        pages = {source: len(source.reading.pages) for source in self._conversation.sources}
        self._report(0, sum(pages.values()))
        async with aclosing(blocks_of(drafts, self._reader, self._asker, finish)) as blocks:
            async for block in blocks:
                yield block
                self._report(_pages_done(block.region, pages), sum(pages.values()))

    def _report(self, done: float, total: int) -> None:
        self.pages = done, total
        if self._asker.options.on_progress:
            self._asker.options.on_progress(done, total)

    async def _as_list(
        self, drafts: AsyncGenerator[Draft], attempt: int
    ) -> tuple[list[Any], Evidence]:
        asker, acceptor, items = self._asker, Acceptor(self._asker), list[Piece]()
        show = await ItemShow.start(self.channel, attempt)
        finish = None if asker.options.merge_on else acceptor.accept
        async with aclosing(self._blocks(drafts, finish)) as blocks:
            async for block in blocks:
                renumber(asker.attempts, block, len(items))
                items += (found := block.members.lists.get((), []))
                self._valid += [item.accepted[0] for item in found if item.accepted]
                # After a part that has failed, an item's index would be wrong.
                if finish and not asker.failed_before(block.region):
                    await show.add(found)
        if asker.options.merge_on:  # a later mention may add to any item, so none is shown sooner
            whole = self._conversation.stretches[0]
            merged = Members({}, {(): await merged_on(items, asker, self._reader, whole)})
            block = await acceptor.accept(Block(whole, merged, Draft(whole, merged)))
            renumber(asker.attempts, block, 0)
            items = block.members.lists[()]
            self._valid = [item.accepted[0] for item in items if item.accepted]
            if not asker.failures:
                await show.add(items)
        if failure := asker.first_failure():
            raise failure
        self._answer = as_list(items)
        spans = (each.accepted[1].items() for each in items if each.accepted)
        evidence = Evidence(((at, *p), span) for at, each in enumerate(spans) for p, span in each)
        return self._valid, evidence

    async def _as_object(self, drafts: AsyncGenerator[Draft], attempt: int) -> tuple[Any, Evidence]:
        asker, views, parts = self._asker, Views(self._asker, self._reader), 0
        assert self._prepared.output is not None
        show = await ObjectShow.start(self.channel, attempt, self._prepared, asker.options)
        async with aclosing(self._blocks(drafts, None)) as blocks:
            async for block in blocks:
                views.add(block.members, block.draft.part, block.draft.members)
                parts += 1
                if not asker.failures:
                    await show.add(block.members.lists)
        if failure := asker.first_failure():
            self._valid = valid_items_of(views.lists, asker)
            raise failure
        self._answer = run = MergedRun(asker, await views.as_one(), parts)
        async with asker.gate:
            result = await asker.finish(run)
        asker.quotations = run.quotations
        await show.close(run.data)
        return result.output, result.evidence


def _pages_done(region: Stretch, pages: dict[Source, int]) -> float:
    """By the share of the text, so that a text of one page has progress too."""
    earlier = sum(pages[source] for source in takewhile(lambda s: s is not region.source, pages))
    return earlier + pages[region.source] * region.end / len(region.source.reading.text)


def _for_each_source(members: Members, wholes: list[Stretch]) -> list[Draft]:
    """An item belongs to the source of its last value, or else to that of the item before it."""
    drafts = {whole.source: Draft(whole, Members(), is_complete=True) for whole in wholes}
    drafts[wholes[0].source].members.plain = members.plain
    for path, items in members.lists.items():
        source, lists = wholes[0].source, {each: list[Piece]() for each in drafts}
        for item in items:
            source = [source, *(span.source for span in item.spans.values())][-1]
            lists[source].append(item)
        for source, draft in drafts.items():
            draft.members.lists[path] = in_order(lists[source], draft.part)
    return [*drafts.values()]
