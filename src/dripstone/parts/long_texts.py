"""Reads a long text again that runs up to a cut, since the cut may have shortened it.

A record that is no longer than the overlap is whole in the next part. A clause or a letter may be
much longer, and its first half is a valid value with a place, so nothing else would notice.
"""

from collections.abc import Awaitable, Callable, Sequence

from dripstone.attempts import Path
from dripstone.evidence.texts import skeleton
from dripstone.parts.cutting import around, lines_of
from dripstone.parts.pieces import Draft, Piece
from dripstone.sources.span import Span
from dripstone.sources.stretches import Stretch

_LONG_TEXT = 100  # characters
_EDGE = 20  # characters between a text and the cut, which may be its closing marks


async def with_whole_texts(
    draft: Draft, read: Callable[[Sequence[Stretch]], Awaitable[Draft]]
) -> None:
    """Replaces such a record, or such a plain value, by what a longer view of it gives."""
    part, members = draft.part, draft.members
    if draft.settled is None:
        return
    items = ((path, item) for path, items in members.lists.items() for item in items[-2:])
    for path, piece in (*members.plain.items(), *items):
        view, further = part, max(part.size // 3, _LONG_TEXT)
        while text := _text_at_the_end(piece, view):
            start = min(span.start for span in piece.spans.values() if part.holds(span))
            if start >= draft.settled:
                break
            view = part._replace(start=start, end=view.end + further)
            view = lines_of(view._replace(end=start))._replace(end=around(view, 100).end)
            further *= 2
            if longer := _longer_view_of(text, path, await read([view])):
                piece.data, piece.spans, piece.is_placed = (
                    longer.data,
                    longer.spans,
                    longer.is_placed,
                )
                piece.end = max(piece.end, longer.end)


def _text_at_the_end(piece: Piece, view: Stretch) -> Span | None:
    source = view.source.reading.text
    for span in piece.spans.values() if view.end < len(source) else ():
        is_at_the_end = view.holds(span) and view.end - span.end <= _EDGE
        if is_at_the_end and len(span.text) >= _LONG_TEXT:
            return None if span.derived or skeleton(source[span.end : view.end]) else span
    return None


def _longer_view_of(text: Span, path: Path, draft: Draft) -> Piece | None:
    """The item or the value at this path in which the text goes on, if there is one."""
    plain = draft.members.plain.get(path)
    for piece in [plain] if plain else draft.members.lists.get(path, ()):
        if any(span.start < text.end < span.end for span in piece.spans.values()):
            return piece
    return None
