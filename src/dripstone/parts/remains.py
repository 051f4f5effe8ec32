"""What can be kept of a reply that did not reach its end, and where a fresh part must start."""

import re
from itertools import pairwise
from statistics import median

from dripstone.evidence.rows import cells_of, is_a_sum
from dripstone.parsing.values import Json
from dripstone.parts.cutting import around, lines_of
from dripstone.parts.pieces import Piece
from dripstone.sources.stretches import Stretch

_LONGEST_STEP = 5  # times the usual distance between records. A longer one has passed over some.
_FIGURES = re.compile(r"\d[\d.,/:-]*").findall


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


def kept_of_a_loop(
    items: list[Piece], part: Stretch, is_small_model: bool
) -> tuple[list[Piece], Stretch]:
    """The same, for a model that began to repeat itself. A small one does so at the end of a list,
    in place of closing it. So if the rest cannot hold a record, nothing is left for it to read."""
    if not (placed := [item for item in items if item.has_own_place and item.is_placed]):
        return [], part
    last = _furthest(placed)
    forward = placed[: placed.index(last) + 1]
    if _steps_back(forward) > len(forward) / 4:
        return [], part
    # What follows the furthest item and fails its evidence is how the loop began.
    kept = [item for at, item in enumerate(items) if item.is_placed or at < items.index(last)]
    if _may_have_more(part, forward):
        return (kept, _from_the_last(forward, part)) if len(forward) > 1 else ([], part)
    gaps = [b.start - a.start for a, b in pairwise(forward)] or [0]
    has_leapt = max(gaps) > _LONGEST_STEP * median(gaps)
    return ([], part) if has_leapt or not is_small_model else (kept, part._replace(start=part.end))


def _may_have_more(part: Stretch, items: list[Piece]) -> bool:
    """Whether there is a row after the last item, or a line with as many figures as that has."""
    last = items[-1]
    line = lines_of(part._replace(start=last.start, end=last.start))
    if len(cells_of(line.text)) == 1 or last.end > line.end:
        half_a_record = (last.end - items[0].start) / len(items) / 2
        return part.end - min(line.end, last.end + half_a_record) > half_a_record
    figures = sum(bool(_FIGURES(span.text)) for span in last.spans.values())
    later = (each for each in part._replace(start=line.end).text.split("\n") if not is_a_sum(each))
    return any(len(cells_of(each)) > 1 or 0 < figures <= len(_FIGURES(each)) for each in later)


def _furthest(items: list[Piece]) -> Piece:
    return max(reversed(items), key=lambda item: item.start)


def _steps_back(items: list[Piece]) -> int:
    return sum(a.start > b.start for a, b in pairwise(items))


def _from_the_last(items: list[Piece], part: Stretch) -> Stretch:
    first_value = min(span.start for span in items[-1].spans.values())
    restart = around(part._replace(start=max(first_value, items[-2].start)), 100).start
    return part._replace(start=max(restart, part.start))
