"""Where to cut: at a page or a paragraph if one is near, else at a line, a sentence or a word."""

import math
import re

from dripstone.evidence.rows import lines_around
from dripstone.sources.stretches import Stretch

LONGEST_UNSPLIT = 40_000  # characters. Up to here, one call sees more than two would.
_USUAL = range(4_000, 12_001)  # less repeats the instructions too often; more loses rows
_OVERLAP = range(300, 1_501)
_BOUNDARIES = [re.compile(each) for each in (r"\n\s*\n", r"\n", r"[.!?] +|\u3002", r"\s")]


def usual_size(length: int, at_a_time: int) -> int:
    """So that all the workers have a part, and in the last round too."""
    rounds = math.ceil(length / (at_a_time * _USUAL[-1]))
    # Parts overlap, and end a little early, at a boundary.
    return max(int(1.17 * length / (at_a_time * rounds)), _USUAL[0])


def overlap_for(size: int) -> int:
    """A record of up to this length is whole in some part."""
    return min(max(size // 14, _OVERLAP[0]), _OVERLAP[-1], size // 3)


def first_part(rest: Stretch, size: int, overlaps: bool = True) -> tuple[Stretch, Stretch | None]:
    """A part of at most `size` characters, and what remains, which begins before that ends."""
    if rest.size <= size:
        return rest, None
    text, limit = rest.source.reading.text, rest.start + size
    overlap = overlap_for(size)
    end = _boundary(text, limit, max(size // 12, min(200, size // 4)))
    start = _boundary(text, end - overlap, min(overlap // 2 + 100, size // 4)) if overlaps else end
    return rest._replace(end=end), rest._replace(start=max(start, rest.start + 1))


def parts_of(stretch: Stretch, size: int, overlaps: bool = True) -> list[Stretch]:
    parts, rest = [], stretch if stretch.size else None
    while rest:
        part, rest = first_part(rest, size, overlaps)
        parts.append(part)
    return parts


def _boundary(text: str, latest: int, reach: int) -> int:
    """The last of the strongest kind that is within reach."""
    for pattern in _BOUNDARIES:
        if ends := [found.end() for found in pattern.finditer(text, latest - reach, latest)]:
            return ends[-1]
    return latest


def around(stretch: Stretch, margin: int) -> Stretch:
    """With about this many characters on each side, in whole lines or words."""
    text = stretch.source.reading.text
    start, end = stretch.start - margin, stretch.end + margin
    return stretch._replace(
        start=_boundary(text, start, min(start, margin)) if start > 0 else 0,
        end=_boundary(text, end + margin, margin) if end + margin < len(text) else len(text),
    )


def lines_of(stretch: Stretch) -> Stretch:
    return Stretch(stretch.source, *lines_around(stretch.source.reading.text, *stretch[1:]))
