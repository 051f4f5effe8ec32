"""What can be kept of a reply that did not reach its end, and where a fresh part must start."""

from itertools import pairwise

from dripstone.parsing.values import Json
from dripstone.parts.cutting import around, lines_of
from dripstone.parts.outline import cells_of
from dripstone.parts.pieces import Piece
from dripstone.parts.skipped import is_a_sum
from dripstone.sources.stretches import Stretch


def closed(remains: Json) -> Json:
    """Without the value in which the reply was cut off, and the list item around that."""
    if type(remains) is list:
        return remains[:-1]
    if type(remains) is not dict or not remains:
        return None
    *earlier, (key, last) = remains.items()
    return {**dict(earlier), key: closed(last)}


def kept_of_a_cut(items: list[Piece], part: Stretch) -> tuple[list[Piece], Stretch]:
    """The items, if they lie in the text's order, and what is left to read."""
    while items and not items[-1].has_own_place:
        items = items[:-1]
    if len(items) < 3 or items[-1] is not _furthest(items) or _steps_back(items) > len(items) / 20:
        return [], part
    return items, _from_the_last(items, part)


def kept_of_a_loop(items: list[Piece], part: Stretch) -> tuple[list[Piece], Stretch]:
    """The same, for a model that began to repeat itself. Small ones do so at the end of a list, in
    place of closing it. So if no room is left for another record, nothing is left to read."""
    if not (placed := [item for item in items if item.has_own_place and item.is_placed]):
        return [], part
    last = _furthest(placed)
    forward = placed[: placed.index(last) + 1]
    if _steps_back(forward) > len(forward) / 4:
        return [], part
    if not _may_have_more(part, last, (last.end - forward[0].start) / len(forward)):
        return items, part._replace(start=part.end)
    return (items, _from_the_last(forward, part)) if len(forward) > 1 else ([], part)


def _may_have_more(part: Stretch, last: Piece, record_length: float) -> bool:
    line = lines_of(part._replace(start=last.start, end=last.start))
    if len(cells_of(line.text)) > 1 and last.end <= line.end:
        later = part._replace(start=line.end).text.split("\n")
        return any(len(cells_of(each)) > 1 and not is_a_sum(each) for each in later)
    return part.end - min(line.end, last.end + record_length / 2) > record_length / 2


def _furthest(items: list[Piece]) -> Piece:
    return max(reversed(items), key=lambda item: item.start)


def _steps_back(items: list[Piece]) -> int:
    return sum(a.start > b.start for a, b in pairwise(items))


def _from_the_last(items: list[Piece], part: Stretch) -> Stretch:
    first_value = min(span.start for span in items[-1].spans.values())
    restart = around(part._replace(start=max(first_value, items[-2].start)), 100).start
    return part._replace(start=max(restart, part.start))
