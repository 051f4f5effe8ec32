"""What a part needs of the text before it: its table's header, its headings, and the title."""

import re
from bisect import bisect_left
from collections import Counter
from functools import cached_property

from dripstone.evidence.distances import PARAGRAPH, form_of, is_wrapped
from dripstone.evidence.rows import cells_of
from dripstone.sources.source import Source
from dripstone.sources.stretches import Stretch

_LONGEST_HEADING, _LONGEST_OPENING, _LONGEST_HEADER = 100, 300, 2000
_HEADING_WORDS = 5
_HEADINGS = 2  # the latest, which are likely a section and its chapter
_LONG_PARAGRAPH = 12  # lines. A record of several lines has fewer.
_LIKE_LINES = 4
_PAGE_NUMBER = re.compile(r"\b(?:page|seite|p\.) ?\d|^\W*\d+\W*$|\d (?:of|von) \d", re.I).search
_YEAR = re.compile(r"\W*(?:19|20)\d\d\W*").fullmatch
_ENDS_IN_AN_ABBREVIATION = re.compile(r"\s(?:[A-Z][A-Za-z]{0,3}\.|(?:\w\.){2,})$").search
_SUM = re.compile(
    r"[\W\d]*(?:grand |sub-? ?)?(?:totals?|sum|summe|gesamt)\b\W*(?:\d|$)", re.I
).match
_FIGURE = re.compile(r"(?<![^\W_])(?!(?:19|20)\d\d\s*$)\d").search


def is_a_sum(line: str) -> bool:
    """A row with every cell filled may be of a firm that is called Total."""
    cells = cells_of(line)
    return bool(_SUM(line)) or (not all(map(str.strip, cells)) and any(map(_SUM, cells)))


class Outline:
    def __init__(self, source: Source) -> None:
        self._source, self._text = source, source.reading.text

    def before(self, offset: int, only_headers: bool) -> list[Stretch]:
        """For a part that begins here. They may overlap each other."""
        headings, headers = self._marks
        at = bisect_left(headings, (offset,))
        wanted = [] if only_headers else [self._opening, *headings[max(at - _HEADINGS, 0) : at]]
        # The part may begin with a page's footer, and go on with the table.
        widths = {
            len(cells_of(line)) for line in self._text[offset : offset + 2000].split("\n")[:8]
        }
        for width in widths - {1}:
            known = headers.get(width, [])
            wanted += known[: bisect_left(known, (offset,))][-1:]
        return [Stretch(self._source, a, min(b, offset)) for a, b in wanted if a < min(b, offset)]

    @cached_property
    def _opening(self) -> tuple[int, int]:
        """The first paragraph if it is short, since a document's own date and name are there."""
        first = PARAGRAPH.search(self._text, 0, 10 * _LONGEST_OPENING)
        return first.span() if first and len(first[0]) <= _LONGEST_OPENING else (0, 0)

    @cached_property
    def _marks(self) -> tuple[list[tuple[int, int]], dict[int, list[tuple[int, int]]]]:
        """The headings; and the tables' headers, by their number of columns."""
        reading, headings, headers = self._source.reading, set(), {}
        seen: set[int] = set()  # the widths of the rows so far
        for number, page_start in zip(reading.numbers, reading.starts, strict=False):
            for table in reading.pages[number].tables:
                if table.start < table.header_end <= table.start + _LONGEST_HEADER:
                    headers[page_start + table.start] = page_start + table.header_end
        for paragraph in PARAGRAPH.finditer(self._text):
            if is_wrapped(paragraph[0]):
                continue
            lines, start = paragraph[0].split("\n"), paragraph.start()
            widths = [len(cells_of(line)) for line in lines]
            odd = _odd_ones(lines, widths)
            for at, line in enumerate(lines):
                end = start + len(line)
                stands_out = len(lines) == 1 or at in odd or widths[at + 1 : at + 2] > [1]
                if widths[at] == 1 and stands_out and _may_be_a_heading(line.rstrip()):
                    headings.add((start, end))
                elif widths[at] > 1 and _is_header(lines, widths, at, widths[at] not in seen):
                    headers.setdefault(start, end)
                seen.add(widths[at])
                start = end + 1
        by_width: dict[int, list[tuple[int, int]]] = {}
        for start, end in sorted(headers.items()):
            width = len(cells_of(self._text[start:end].rpartition("\n")[2]))
            by_width.setdefault(width, []).append((start, end))
        if 3 * sum(end - start for start, end in headings) > len(self._text):
            headings.clear()  # they are the records
        return sorted(headings), by_width


def _may_be_a_heading(line: str) -> bool:
    if len(line) > _LONGEST_HEADING or (_PAGE_NUMBER(line) and not _YEAR(line)):
        return False
    if line.startswith("#"):
        return True
    is_a_sentence = line.endswith((".", ",", "!", "?")) and not _ENDS_IN_AN_ABBREVIATION(line)
    return not (is_a_sentence or is_a_sum(line))


def _odd_ones(lines: list[str], widths: list[int]) -> set[int]:
    """The indexes of Markdown's headings, and of the short lines of a long paragraph that are
    unlike most, and stand at its top or above a run of like lines."""
    odd = {at for at, line in enumerate(lines) if line.startswith("#")}
    if len(lines) < _LONG_PARAGRAPH or 1 not in widths:
        return odd
    forms = [form_of(line) if width == 1 else "" for line, width in zip(lines, widths, strict=True)]
    counts = Counter(forms)
    for at, form in enumerate(forms):
        below = forms[at + 1 : at + 1 + (_LIKE_LINES if at else 2 * _LONG_PARAGRAPH)]
        if form not in below and len(lines[at].split()) <= _HEADING_WORDS:
            is_above_a_run = below[1:] == below[:1] * (_LIKE_LINES - 1)
            if not at or (is_above_a_run and _LONG_PARAGRAPH * counts[form] <= len(lines)):
                odd.add(at)
    return odd


def _is_header(lines: list[str], widths: list[int], at: int, is_first: bool) -> bool:
    """Names above figures; or else the first of its width, in a table that is all words."""
    cells = cells_of(lines[at].strip("| "))
    is_amid_rows = at > 0 and widths[at - 1] == widths[at]
    has_figures = re.search(r"\d", lines[at]) if is_amid_rows else any(map(_FIGURE, cells))
    if len(lines[at]) > _LONGEST_HEADER or has_figures:
        return False
    # A heading, or Markdown's rule, may stand between it and the rows.
    rows = [lines[n] for n in range(at + 1, min(at + 4, len(lines))) if widths[n] == widths[at]]
    if rows and re.search(r"\d", lines[at]) and form_of(lines[at]) == form_of(rows[0]):
        return False
    is_named = all(cell.strip() for cell in cells[1:])
    return bool(rows) and (is_first or (is_named and any(map(_FIGURE, rows))))
