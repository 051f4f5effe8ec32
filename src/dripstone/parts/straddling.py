"""Reads a part's last record again, with what follows it, if the cut may have shortened it.

A record that is no longer than the overlap is whole in the next part. A clause, a letter or an
order may be much longer. Its first half is a valid record with a place, and the next part may
make nothing of its second half, so nothing else would notice.
"""

from collections.abc import Awaitable, Callable, Sequence
from itertools import pairwise

from dripstone.attempts import Path
from dripstone.evidence.texts import skeleton
from dripstone.parsing.values import is_empty, members
from dripstone.parts.cutting import around, lines_of
from dripstone.parts.pieces import Draft, Piece, own_spans
from dripstone.sources.stretches import Stretch

type Read = Callable[[Sequence[Stretch]], Awaitable[Draft]]

_LONG_TEXT = 100  # characters
_EDGE = 20  # characters between a value and the cut, which may be its closing marks


async def complete_last_records(draft: Draft, read: Read) -> None:
    """Changes the draft's last items, and its plain values, in place."""
    if draft.settled is None:
        return
    for path, piece in draft.members.plain.items():
        await _complete(piece, [], path, draft, read)
    for path, items in draft.members.lists.items():
        if items:
            await _complete(items[-1], items[:-1], path, draft, read)


async def _complete(
    piece: Piece, earlier: list[Piece], path: Path, draft: Draft, read: Read
) -> None:
    part = view = draft.part
    own = own_spans(each.spans.values() for each in (*earlier[-1:], piece))[-1]
    start = min((span.start for span in own if part.holds(span)), default=part.end)
    if draft.settled is None or start >= draft.settled:
        return
    further = max((b.start - a.start for a, b in pairwise([*earlier, piece])), default=part.size)
    # The halves of a record with a longer list than this are joined by the items that they share.
    has_a_short_list = 2 * further < part.size and any(int in map(type, at) for at in piece.spans)
    lacks_values = part.end - start < 2 * further and _lacks_what_most_have(piece, earlier)
    further = max(min(further, part.size // 2), _LONG_TEXT)
    while lacks_values or _runs_up_to(view, piece, 1 if has_a_short_list else _LONG_TEXT):
        first = lines_of(part._replace(start=start, end=start)).start
        view = part._replace(start=first, end=around(view, further).end)
        if longer := _longer_view_of(piece, path, await read([view])):
            piece.data, piece.spans, piece.is_placed = longer.data, longer.spans, longer.is_placed
            piece.end = max(piece.end, longer.end)
        lacks_values, further = False, 2 * further
        has_a_short_list &= view.size < part.size // 2


def _lacks_what_most_have(piece: Piece, others: list[Piece]) -> bool:
    def filled(each: Piece) -> set[str | int]:
        return {key for key, value in members(each.data) if not is_empty(value)}

    theirs = [filled(each) for each in others]
    lacking = set[str | int]().union(*theirs) - filled(piece)
    return any(2 * sum(key in keys for keys in theirs) > len(theirs) for key in lacking)


def _runs_up_to(view: Stretch, piece: Piece, shortest: int) -> bool:
    """Whether the view ends with one of the piece's values, of at least this length."""
    text = view.source.reading.text
    return view.end < len(text) and any(
        view.holds(span)
        and view.end - span.end <= _EDGE
        and len(span.text) >= shortest
        and not (span.derived or skeleton(text[span.end : view.end]))
        for span in piece.spans.values()
    )


def _longer_view_of(piece: Piece, path: Path, draft: Draft) -> Piece | None:
    """The item or the value at this path that has the piece's places, if it has more too."""

    def shared(other: Piece) -> int:
        both = (at for at in piece.spans if at in other.spans)
        return sum(Stretch.of_span(piece.spans[at]).holds(other.spans[at]) for at in both)

    def length(each: Piece) -> int:
        return sum(span.end - span.start for span in each.spans.values())

    plain = draft.members.plain.get(path)
    best = max([plain] if plain else draft.members.lists.get(path, ()), key=shared, default=None)
    is_the_same = best is not None and 2 * shared(best) > len(piece.spans)
    return best if best and is_the_same and length(best) > length(piece) else None
