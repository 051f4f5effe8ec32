"""Finds rows that a model passed over: the rest of a run of like lines, most of them claimed."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import median_low

from dripstone.evidence.distances import PARAGRAPH, form_of, is_wrapped
from dripstone.evidence.rows import cells_of, is_a_sum
from dripstone.parts.pieces import own_spans
from dripstone.sources.span import Span
from dripstone.sources.stretches import Stretch, united

FEWEST = 4  # records, from which it can be told what their lines look like
_LINE = re.compile(r"^[^\S\n]*\S.*", re.MULTILINE)
_WORDS = re.compile(r"[^\W\d_]+").findall
_HAS_DIGIT = re.compile(r"\d").search


@dataclass(slots=True)
class _Line:
    start: int
    end: int
    text: str
    is_claimed: bool = False
    rest: str | None = None
    """If a record begins on it: the line without that record's values."""


def skipped_in(
    region: Stretch, items: Sequence[Collection[Span]], with_tail: bool, since: int
) -> list[Stretch]:
    """`items` has the spans of each. `with_tail` asks about a run of which the model gave only a
    solid stretch. Lines before the offset `since` have been dealt with."""
    prose = (each for each in PARAGRAPH.findall(region.text) if is_wrapped(each))
    if 2 * sum(map(len, prose)) > region.size:
        return []  # its lines end wherever the margin is
    lines = _lines(region, items)
    firsts = [at for at, line in enumerate(lines) if line.rest is not None]
    if len(firsts) < FEWEST or all(line.is_claimed for line in lines):
        return []
    look = _Look([lines[at] for at in firsts])
    length = median_low(b - a for a, b in pairwise(firsts))  # of a record, in lines
    alike = [
        at
        for at, line in enumerate(lines)
        if line.rest is not None or (not line.is_claimed and look.fits(line.text))
    ]
    found = []
    for run in _runs(alike, 2 * length - 1):
        if not lines[run[0]].is_claimed and look.may_be_header(lines[run[0]].text) and length == 1:
            del run[0]
        taken = [n for n, at in enumerate(run) if lines[at].is_claimed]
        in_a_row = sum(b - a == 1 for a, b in pairwise(taken))
        broke_off = with_tail and in_a_row >= max(FEWEST - 1, 0.75 * len(taken))
        if 2 * len(taken) >= len(run) or broke_off:
            found += [
                _record_at(lines, at, length)
                for at in run
                if not lines[at].is_claimed and lines[at].start >= since
            ]
    # One free line of a record that has several is only a value that was placed elsewhere.
    records = (record for record in found if 2 * len(record) > length)
    return united(Stretch(region.source, each[0].start, each[-1].end) for each in records)


def _lines(region: Stretch, items: Sequence[Collection[Span]]) -> list[_Line]:
    """Those that begin in the region, and are not blank."""
    text = region.source.reading.text
    start = region.start and (text.find("\n", region.start - 1, region.end) + 1 or region.end)
    end = text.find("\n", max(region.end - 1, 0)) + 1 or len(text)
    lines = [_Line(*found.span(), found[0]) for found in _LINE.finditer(text, start, end)]
    spans = [
        (span.start, span.end, span is first)
        for own, every in zip(own_spans(items), items, strict=True)
        if (first := min(own or every, key=lambda span: span.start, default=None))
        for span in every
        if span.source is region.source
    ]
    spans.sort(reverse=True)
    reach = 0
    for line in lines:
        rest, begins = line.text, False
        while spans and spans[-1][0] < line.end:
            left, right, is_first = spans.pop()
            reach = max(reach, right)
            if left >= line.start:
                rest, begins = rest.replace(text[left:right], " ", 1), begins or is_first
        line.is_claimed, line.rest = reach > line.start, rest if begins else None
    return lines


def _runs(indexes: list[int], most_apart: int) -> Iterator[list[int]]:
    run: list[int] = []
    for at in indexes:
        if run and at - run[-1] > most_apart:
            yield run
            run = []
        run.append(at)
    yield run


def _record_at(lines: list[_Line], at: int, length: int) -> list[_Line]:
    """The line, and the unclaimed ones around it that a record of this length may have."""
    first = last = at
    while first > max(at - length + 1, 0) and not lines[first - 1].is_claimed:
        first -= 1
    while last < min(at + 2 * length - 2, len(lines) - 1) and not lines[last + 1].is_claimed:
        last += 1
    return lines[first : last + 1]


class _Look:
    """What the lines on which records begin have in common."""

    def __init__(self, lines: list[_Line]) -> None:
        nearly_all = len(lines) - len(lines) // 20
        rows = [cells_of(line.text) for line in lines]
        self._width, count = Counter(map(len, rows)).most_common(1)[0]
        if count < 0.6 * len(rows):
            self._width = 1
        with_digits = Counter(at for row in rows for at, cell in enumerate(row) if _HAS_DIGIT(cell))
        self._figures = [
            at for at, n in with_digits.items() if n >= nearly_all and at < self._width
        ]
        self._forms: set[str] = set()
        self._words: set[str] = set()
        if self._width == 1:
            words = Counter(word for line in lines for word in {*_WORDS(line.rest or "")})
            self._words = {word for word, n in words.items() if n >= nearly_all}
            # Wrapped prose has neither fixed words, nor lines that are mostly values.
            are_values = sum(2 * len(line.rest or "") <= len(line.text) + 4 for line in lines)
            if self._words or are_values >= nearly_all:
                self._forms = {form_of(line.text) for line in lines}

    def fits(self, line: str) -> bool:
        if is_a_sum(line):
            return False
        if self._width == 1:
            is_told_by_words = len(self._words) > 2 or form_of(line) in self._forms
            return is_told_by_words and self._words.issubset(_WORDS(line))
        cells = cells_of(line)
        has_figures = len(cells) == self._width and all(_HAS_DIGIT(cells[n]) for n in self._figures)
        return has_figures and bool(_WORDS(line) or _HAS_DIGIT(line))

    def may_be_header(self, line: str) -> bool:
        return not self._words and not _HAS_DIGIT(line)
