"""Validates the items of a split list, and has the wrong ones corrected beside their passages."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

from dripstone.attempts import Attempt
from dripstone.errors import DripstoneError
from dripstone.evidence.claims import claims_in
from dripstone.evidence.known import Known
from dripstone.output.conform import Conformer
from dripstone.parsing.parser import ParserContext
from dripstone.parts.asking import TOO_MUCH, Asker, all_of, label_of
from dripstone.parts.conflicts import Views, each_name_once, meaning
from dripstone.parts.cutting import around, lines_of
from dripstone.parts.gathering import Block
from dripstone.parts.pieces import Piece, as_list, by_item, taken_apart
from dripstone.parts.reading import ONE_PART, Reader
from dripstone.readers.judge import Rules
from dripstone.results import Evidence
from dripstone.run.loop import Run, Seed
from dripstone.sources.stretches import Stretch, united

_MARGIN = 200  # characters shown on each side of a wrong item's values


class Acceptor:
    def __init__(self, asker: Asker) -> None:
        prepared, options = asker.prepared, asker.options
        self._asker = asker
        self._rules = Rules(prepared.output, prepared.checks, options.validation_context)
        self._parsing = ParserContext(prepared.settings.limits)
        self._context = prepared.context(asker.conversation, options)

    async def accept(self, block: Block) -> Block:
        """With only accepted items. One that cannot be mended is among the asker's failures."""
        items = block.members.lists.get((), [])
        wrong = [item for item in items if not (item.accepted or await self._passes(item))]
        if wrong:
            good = [item for item in items if item.accepted]
            mended = await self._mended(wrong, block)
            # The two halves of a long record may each have been completed to the whole of it.
            seen = {_identity(item) for item in good}
            for item in mended:
                if not item.spans or _identity(item) not in seen:
                    seen.add(_identity(item))
                    good.append(item)
            block.members.lists[()] = sorted(good, key=lambda item: item.start)
        return block

    async def _passes(self, item: Piece) -> bool:
        if not item.is_placed:
            return False
        shape, conformer = self._asker.shape, Conformer(self._parsing)
        data, evidence = conformer.conform(item.data, shape), Evidence(item.spans)
        if shape.traits.has_aliases:
            claims = claims_in(data, shape, None).all_claims()
            evidence = Evidence(
                (c.names, item.spans[c.path]) for c in claims if c.path in item.spans
            )
        judgement = await self._rules.judge(data, self._context, conformer.needs_audit, evidence)
        if not judgement.problems:
            item.accepted = judgement.output, judgement.evidence or Evidence()
        return not judgement.problems

    async def _mended(self, items: list[Piece], block: Block) -> list[Piece]:
        asker, journal, whole = self._asker, self._asker.journal, as_list(items)
        passages = united(chain(*(self._passages_of(item, block.region) for item in items)))
        label, seed = (
            label_of("mend", passages, whole.data),
            Seed(whole.data, Known(whole.data, whole.spans)),
        )
        starts = [item.start for item in items]
        if journal and (stored := journal.find(label)):
            asker.record(stored.attempts, stored.usage)
            starts = _note(stored.attempts, len(asker.attempts), starts, block)
            spans = stored.spans_in(asker.conversation.sources)
            seed = Seed(stored.answer, Known(stored.answer, spans), stored.quotations)
        run = Run(asker.prepared, asker.showing(passages, ONE_PART), asker.options, seed)
        try:
            async with asker.gate:
                result = await asker.finish(run)
        except DripstoneError as error:
            if isinstance(error, TOO_MUCH) and len(items) > 1:
                halves = items[: len(items) // 2], items[len(items) // 2 :]
                return [*chain(*await all_of(*(self._mended(half, block) for half in halves)))]
            asker.fail(passages[0]._replace(end=passages[-1].end), error)
            return []
        starts = _note(run.attempts, len(asker.attempts), starts, block)
        asker.quotations += run.quotations
        if journal and run.attempts:
            await journal.save(label, run.data, run.attempts, run.spans, run.quotations)
        count, mended = len(run.data), []
        for at, (spans, evidence) in enumerate(
            zip(by_item(run.spans, count), by_item(result.evidence, count), strict=True)
        ):
            start = starts[min(at, len(starts) - 1)]
            accepted = result.output[at], Evidence(evidence)
            mended.append(Piece(run.data[at], spans, True, start, start, True, accepted))
        return mended

    def _passages_of(self, item: Piece, region: Stretch) -> list[Stretch]:
        """An item with no place may come from anywhere in its part."""
        if not item.spans:
            return [self._asker.origins.get(repr(item.data), region)]
        own = [around(Stretch.of_span(span), _MARGIN) for span in item.spans.values()]
        # From the other row, it can be told which of its own cells is meant.
        return own + [lines_of(Stretch.of_span(span)) for span in item.refused]


def _note(attempts: Sequence[Attempt], end: int, starts: list[int], block: Block) -> list[int]:
    """Note the items of each attempt, the last of which is before `end`. Returns those kept."""
    for index, attempt in enumerate(attempts, end - len(attempts)):
        block.corrections.append((index, starts))
        gone = {r.path[0] for r in attempt.repairs if r.kind == "withdrawn" and len(r.path) == 1}
        starts = [start for at, start in enumerate(starts) if at not in gone] or starts
    return starts


def renumber(attempts: list[Attempt], block: Block, first: int) -> None:
    """A correction counted only the items that it was shown. Give its paths the list's indexes."""
    kept = [item.start for item in block.members.lists.get((), ())]

    def moved(change: Any, starts: list[int]) -> Any:
        if not change.path or change.path[0] >= len(starts):
            return change
        index = first + bisect_left(kept, starts[change.path[0]])
        return replace(change, path=(index, *change.path[1:]))

    for at, starts in block.corrections:
        errors, repairs = (
            tuple(moved(each, starts) for each in changes)
            for changes in (attempts[at].errors, attempts[at].repairs)
        )
        attempts[at] = replace(attempts[at], errors=errors, repairs=repairs)


def _passage_of(item: Piece) -> Stretch | None:
    spans = [*item.spans.values()]
    return Stretch(spans[0].source, spans[0].start, spans[0].end) if spans else None


def _identity(item: Piece) -> object:
    return repr(item.data), frozenset(span.start for span in item.spans.values())


async def merged_on(
    items: list[Piece], asker: Asker, reader: Reader, whole: Stretch
) -> list[Piece]:
    """With the items that agree in all the `merge_on` fields made one, at the first one's place."""
    groups: dict[object, list[Piece]] = {}
    for item in items:
        key = [
            item.data.get(name) if type(item.data) is dict else None
            for name in asker.options.merge_on
        ]
        groups.setdefault(item if None in key else (*map(meaning, key),), []).append(item)

    async def as_one(mentions: list[Piece]) -> Piece:
        views = Views(asker, reader)
        for mention in mentions:
            where = lines_of(_passage_of(mention) or whole._replace(end=0))
            views.add(taken_apart(mention, asker.shape), where)
        # Each mention may repeat a nickname. Equal amounts in different places are all kept.
        views.lists = {path: each_name_once(inner) for path, inner in views.lists.items()}
        piece = await views.as_one()
        return replace(piece, is_placed=all(each.is_placed for each in mentions))

    merged = await all_of(*map(as_one, groups.values()))
    for order, piece in enumerate(merged):
        piece.start = order
    return merged
