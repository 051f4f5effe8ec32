"""Puts text that is set in columns into reading order.

A gutter is a strip that no word crosses for several lines. Tables have them too, so one counts
only if what is beside it is prose, or is two blocks whose lines have nothing to do with each other.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from operator import attrgetter
from statistics import median

from dripstone.sources.pdf.lines import ADDED, Line, Rules, lines_of

_MOST_DEPTH = 20


def regions_of(lines: list[Line], rules: Rules, depth: int = 0) -> Iterator[list[Line]]:
    """The parts of the page in reading order, each to be read from top to bottom."""
    starts = Counter(round(cell.left) for line in lines for cell in line.cells)
    margin = min(starts, default=0)
    edges = sorted(x for x, count in starts.items() if count >= 2 and x > margin + 50)
    for x in edges if depth < _MOST_DEPTH else ():
        for start, end in _clear_runs(lines, x - 2, rules):
            # A running header or a page number belongs to neither column.
            start += lines[start + 1].base - lines[start].base > 2.5 * lines[start].size
            last = lines[end - 1]
            end -= len(last.words) < 5 and last.base - lines[end - 2].base > 2 * last.size
            if sides := _sides(lines[start:end], x - 2, rules):
                for part in lines[:start], *sides, lines[end:]:
                    yield from regions_of(part, rules, depth + 1)
                return
    if lines:
        yield lines


def _clear_runs(lines: list[Line], x: float, rules: Rules) -> Iterator[tuple[int, int]]:
    """The runs of lines that leave `x` clear, with no rule or wide space across them."""
    start = 0
    for at, line in enumerate(lines):
        # A line of many cells is a table's row, and skipping those saves most of the work.
        is_crossed = len(line.cells) > 6 or any(c.left < x < c.right for c in line.cells)
        if is_crossed or (
            at > start
            and (
                line.base - lines[at - 1].base > 3.5 * line.size
                or rules.parts(lines[at - 1], line, x)
            )
        ):
            if at - start >= 3:
                yield start, at
            start = at + is_crossed
    if len(lines) - start >= 3:
        yield start, len(lines)


def _sides(lines: list[Line], x: float, rules: Rules) -> tuple[list[Line], list[Line]] | None:
    """The two sides, if they are to be read one after the other."""
    words = [word for line in lines for word in line.words]
    # A table is mostly drawn row by row, and columns one after the other.
    drawn = sorted(words, key=attrgetter("order"))
    crossings = sum((a.left < x) != (b.left < x) for a, b in pairwise(drawn))
    if crossings > 2 + len(lines) / 5 and not _flows([n for n in lines if n.cells[0].left < x]):
        return None  # most tables end here, before the costly step of making lines anew
    west, east = [w for w in words if w.left < x], [w for w in words if w.left >= x]
    if not west or not east:
        return None
    left, right = lines_of(west, rules), lines_of(east, rules)
    if len(left) < 3 or len(right) < 2:
        return None
    is_drawn_apart = drawn[0].order != ADDED and crossings <= 2 + min(len(left), len(right)) / 5
    fills, flows = (_fills(left), _fills(right)), (_flows(left), _flows(right))
    if is_drawn_apart and len(right) >= 3:
        level = sum(any(abs(a.base - b.base) < a.size / 5 for b in left) for a in right)
        is_unrelated = level < 0.6 * min(len(left), len(right))
        is_columns = all(fills) or (fills[0] and flows[0]) or (fills[1] and flows[1])
        return (left, right) if is_unrelated or is_columns else None
    return (left, right) if all(fills) and all(flows) else None


def _fills(lines: list[Line]) -> bool:
    """Whether the lines begin with long text of about one width, as wrapped prose does."""
    cells = [line.cells[0] for line in lines]
    widths = [c.right - c.left for c in cells if len(c.text) >= (20 if c.text.isascii() else 10)]
    usual = median(widths or [0])
    return sum(0.8 * usual < width < 1.25 * usual for width in widths) >= max(2, len(lines) / 2)


def _flows(lines: list[Line]) -> bool:
    """Whether many lines begin in mid-sentence."""
    firsts = [line.cells[0].text[0] for line in lines]
    return sum(first.isalpha() and not first.isupper() for first in firsts) >= len(lines) / 3
