"""Asks about the rows that a model passed over, and takes only what is truly new."""

from collections import Counter
from collections.abc import Sequence

from dripstone.attempts import Path
from dripstone.parts.cutting import lines_of
from dripstone.parts.joining import joined
from dripstone.parts.pieces import Piece
from dripstone.parts.reading import Reader
from dripstone.parts.skipped import FEWEST, skipped_in
from dripstone.sources.stretches import Stretch, united

PASSED_OVER = "These lines of a longer document may have been passed over."
LOOK_BACK = 2000  # characters before a region, whose items show what its rows look like


async def passed_over(
    reader: Reader, region: Stretch, path: Path, known: list[Piece], with_tail: bool
) -> list[Piece]:
    """The items that the region's unclaimed rows add to those `known`."""
    wider, since = region._replace(start=max(region.start - LOOK_BACK, 0)), region.start
    added: list[Piece] = []
    while rows := skipped_in(wider, [i.spans.values() for i in (*known, *added)], with_tail, since):
        found = await _new_in(reader, rows, path, [*known, *added])
        added += await _confirmed(reader, found, rows, path, [*known, *added])
        # Each row is asked about once, unless the model broke off again before it came to that.
        reached = max((item.end for item in found), default=region.end)
        if not with_tail or len(found) < FEWEST or not since < reached < rows[-1].end:
            break
        since = reached
    return added


async def _items_in(reader: Reader, rows: Sequence[Stretch], path: Path) -> list[Piece]:
    items: list[Piece] = []
    for draft in await reader.read(rows, PASSED_OVER):
        # An item with no place cannot be told from one that is known.
        found = [item for item in draft.members.lists.get(path, ()) if item.has_own_place]
        items = joined(items, found, draft.part, None, keeps_left=True)
    return items


async def _new_in(
    reader: Reader, rows: list[Stretch], path: Path, known: list[Piece]
) -> list[Piece]:
    found, hull = await _items_in(reader, rows, path), rows[0]._replace(end=rows[-1].end)
    was_known = set(known)
    return [
        each for each in joined(known, found, hull, None, keeps_left=True) if each not in was_known
    ]


async def _confirmed(
    reader: Reader, found: list[Piece], rows: list[Stretch], path: Path, known: list[Piece]
) -> list[Piece]:
    """An item that equals a known one may be a true duplicate. Or it may be that one itself, which
    was placed on the wrong line. Shown both lines, the model gives it as often as it is there."""
    have = Counter(repr(item.data) for item in known)
    doubtful = {repr(item.data) for item in found} & have.keys()
    if not doubtful:
        return found
    twins = [item for item in (*known, *found) if repr(item.data) in doubtful]
    spans = (
        span for item in twins for span in item.spans.values() if span.source is rows[0].source
    )
    lines = united(lines_of(Stretch.of_span(span)) for span in spans)
    there = Counter(repr(item.data) for item in await _items_in(reader, lines, path))
    confirmed = []
    for item in found:
        key = repr(item.data)
        if key not in doubtful or have[key] < there[key]:
            have[key] += 1
            confirmed.append(item)
    return confirmed
