"""Gets a draft for each part, concurrently and in order, and learns how large a part can be."""

import asyncio
from collections import Counter, deque
from collections.abc import AsyncGenerator, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import accumulate, chain

from dripstone.attempts import Attempt, Path
from dripstone.errors import DripstoneError
from dripstone.evidence.examiner import Examiner, Miss
from dripstone.evidence.known import unit_of
from dripstone.parsing.values import Json, is_empty, leaves
from dripstone.parts.asking import TOO_MUCH, Asker, all_of, label_of, stop
from dripstone.parts.cutting import around, first_part, overlap_for, parts_of
from dripstone.parts.pieces import Draft, Members, Piece, in_order, taken_apart
from dripstone.parts.remains import closed, kept_of_a_cut, kept_of_a_loop
from dripstone.parts.straddling import complete_last_records
from dripstone.run.loop import Run
from dripstone.sources.source import SMALLEST_PART
from dripstone.sources.span import Span
from dripstone.sources.stretches import Stretch

ONE_PART = "This is one part of a longer document."
_ONE_PASSAGE = "This is one passage of a longer document."
_AHEAD = 3  # parts for each worker that may be read while an earlier one is awaited


class Reader:
    def __init__(self, asker: Asker, size: int) -> None:
        self._asker, self.size = asker, size
        self._options = replace(asker.options, is_draft=True)

    async def drafts(self, rests: Sequence[Stretch]) -> AsyncGenerator[Draft]:
        parts, under_way = self._parts(rests), deque[asyncio.Task[list[Draft]]]()
        try:
            while True:
                while len(under_way) < _AHEAD * self._asker.gate.width and (
                    at := next(parts, None)
                ):
                    under_way.append(asyncio.create_task(self._in_turn(*at)))
                if not under_way:
                    return
                drafts = await under_way[0]
                under_way.popleft()
                for draft in drafts:
                    yield draft
        finally:
            await stop(under_way)

    def _parts(self, rests: Sequence[Stretch]) -> Iterator[tuple[Stretch, int | None]]:
        """Each with where the next begins. It is cut late, to the size that is known by then."""
        for whole in rests:
            plan = [*self._plan(whole)]
            # A stretch between two stored parts reaches into both, and perhaps past them.
            earliest = [*accumulate((each.start for each, _ in reversed(plan)), min)][::-1]
            for at, (stretch, is_stored) in enumerate(plan):
                rest: Stretch | None = stretch
                while rest and not self._asker.has_given_up:
                    part, rest = (
                        (rest, None)
                        if is_stored
                        else first_part(rest, self.size, self._asker.overlaps)
                    )
                    later = earliest[at + 1 : at + 2] + ([rest.start] if rest else [])
                    yield part, min(later, default=None)

    def _plan(self, whole: Stretch) -> Iterator[tuple[Stretch, bool]]:
        """The parts that the journal has, as they were cut then, and the stretches between them."""
        journal, covered = self._asker.journal, whole.start
        source = self._asker.conversation.sources.index(whole.source)
        stored = (
            [whole._replace(start=a, end=b) for a, b in journal.parts(source)] if journal else []
        )
        for part in (*stored, whole._replace(start=whole.end)):
            must_overlap = self._asker.overlaps and bool(stored)
            if part.start > covered or (must_overlap and part.start == covered > 0 and part.size):
                gap = whole._replace(start=covered, end=part.start)
                yield around(gap, overlap_for(self.size)) if must_overlap else gap, False
            if part.end > covered and part.size:
                yield part, True
                covered = part.end

    async def _in_turn(self, part: Stretch, settled: int | None) -> list[Draft]:
        drafts = await self.read([part], ONE_PART)
        for draft in reversed(drafts):
            draft.settled = settled
            settled = min(draft.part.start, draft.part.start if settled is None else settled)
        for draft in drafts:
            try:
                await complete_last_records(draft, partial(self.read_once, note=_ONE_PASSAGE))
            except DripstoneError as error:
                self._asker.fail(draft.part, error)
        return drafts

    async def read(self, own: Sequence[Stretch], note: str) -> list[Draft]:
        """One draft; or several, if these stretches turn out to be too much for one call."""
        try:
            return await self._read(own, note)
        except DripstoneError as error:
            self._asker.fail(_hull(own), error)
            return [Draft(_hull(own), Members())]

    async def read_once(self, own: Sequence[Stretch], note: str) -> Draft:
        """For a question that needs all of these stretches together."""
        (draft,) = await self._read(own, note, may_split=False)
        return draft

    async def _read(self, own: Sequence[Stretch], note: str, may_split: bool = True) -> list[Draft]:
        asker, part, journal = self._asker, _hull(own), self._asker.journal
        if journal and (stored := journal.find(label_of(note, own))):
            asker.record(stored.attempts, stored.usage)
            return [self.placed(stored.answer, own)]
        run, data, failure = None, None, None
        async with asker.gate:
            if asker.has_given_up:
                return [Draft(part, Members())]
            # What was learned while it waited for its turn spares it a failure of its own.
            if not may_split or sum(each.size for each in own) <= 1.25 * self.size:
                run = Run(asker.prepared, asker.showing(own, note), self._options)
                try:
                    data = (await asker.finish(run)).output
                except TOO_MUCH as error:
                    if not may_split:
                        raise
                    failure = error
        if run and not failure:
            await self._save(own, note, data, run.attempts)
            return [self.placed(data, own, run.examiner)]
        if len(own) > 1:
            halves = own[: len(own) // 2], own[len(own) // 2 :]
            return [*chain(*await all_of(*(self.read(half, note) for half in halves)))]
        kept, rest = await self.learn_from(failure, run, part, note) if failure else ([], part)
        smaller = parts_of(rest, self.size, asker.overlaps)
        return [*kept, *chain(*await all_of(*(self.read([each], note) for each in smaller)))]

    async def learn_from(
        self, error: DripstoneError, run: Run | None, part: Stretch, note: str
    ) -> tuple[list[Draft], Stretch]:
        """Lower the size. Returns what can be kept of a reply that was cut off, and what is left.

        Such a reply is never continued. But if its items lie in the text's order, those are kept,
        and a fresh part starts at the last one. Raises the error if no part can be smaller.
        """
        unrepeated = run.before_the_loop if run else None
        remains = unrepeated or (closed(run.remains) if run else None)
        draft = None if remains is None else self.placed(remains, [part], keep_order=True)
        items = max(draft.members.lists.values(), key=len, default=[]) if draft else []
        if unrepeated:  # which says nothing of how much fits
            kept, rest = kept_of_a_loop(items, part, self._asker.prepared.is_small_model)
        else:
            kept, rest = kept_of_a_cut(items, part)
            if kept:
                self._lower_size(0.85 * (kept[-1].start - part.start))
        has_progress = not rest.size or rest.start >= part.start + SMALLEST_PART // 4
        if not (run and kept and has_progress and self._options.many):
            if part.size < 2 * SMALLEST_PART:
                raise error
            self._lower_size(part.size * (0.7 if kept else 0.5))
            return [], part
        end = around(part._replace(end=max(item.end for item in kept)), 20).end
        read = part._replace(end=min(end, part.end)) if rest.size else part
        data = [item.data for item in kept]
        await self._save([read], note, data, run.attempts)
        return [self.placed(data, [read])], rest

    def _lower_size(self, size: float) -> None:
        self.size = min(self.size, max(int(size), SMALLEST_PART))

    async def _save(
        self, own: Sequence[Stretch], note: str, data: Json, attempts: Sequence[Attempt]
    ) -> None:
        if journal := self._asker.journal:
            source = self._asker.conversation.sources.index(own[0].source)
            part = (source, *own[0][1:]) if note == ONE_PART else None
            await journal.save(label_of(note, own), data, attempts, part=part)

    def placed(
        self,
        data: Json,
        own: Sequence[Stretch],
        examiner: Examiner | None = None,
        keep_order: bool = False,
    ) -> Draft:
        """Items that lie wholly in the headings that were shown belong to another part. A run's
        `examiner` for these stretches is passed on, since it may have indexed them already."""
        asker, part, many = self._asker, _hull(own), self._options.many
        examiner = examiner or asker.prepared.examiner(asker.showing(own, ""))
        pieces, misses = [], dict[Path, Miss]()
        for value in data if many else [data]:
            _, misses = examiner.examine(value, asker.shape, many) if examiner else (None, {})
            spans = examiner.spans(are_items=False) if examiner else {}
            # An item that repeats another, which the source has only once, has that one's place.
            if spans or not misses or not all(each.claim.is_anothers for each in misses.values()):
                refused = [each.span for each in misses.values() if each.span]
                pieces.append(Piece(value, spans, not misses, refused=refused))
        members = Members({}, {(): pieces}) if many else taken_apart(pieces[0], asker.shape)
        lacking = {unit_of(path) for path in misses}
        for path, items in members.lists.items():
            for at, item in enumerate(() if many else items):
                item.is_placed = (*path, at) not in lacking
            uses = Counter(span for item in items for span in {*item.spans.values()})
            items = [item for item in items if not _is_of_the_headings(item, own, uses)]
            ordered = in_order(items, part)
            members.lists[path] = items if keep_order else ordered
        for each in chain(members.plain.values(), *members.lists.values()):
            if not each.spans and not is_empty(each.data):
                asker.origins.setdefault(repr(each.data), part)
        return Draft(part, members)


def _hull(own: Sequence[Stretch]) -> Stretch:
    return own[0]._replace(end=max(each.end for each in own if each.source is own[0].source))


def _is_of_the_headings(item: Piece, own: Sequence[Stretch], uses: Counter[Span]) -> bool:
    """One that shares a heading with others, and has values besides, is a row under it."""
    spans = item.spans.values()
    if not spans or any(each.holds(span) for span in spans for each in own):
        return False
    return len(spans) == len([*leaves(item.data)]) or any(uses[span] == 1 for span in spans)
