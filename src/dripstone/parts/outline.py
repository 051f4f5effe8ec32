"""What a part needs of the text before it: its table's header, its headings, and the title."""

import re
from functools import cached_property

from dripstone.evidence.distances import PARAGRAPH, form_of, is_wrapped
from dripstone.evidence.rows import cells_of
from dripstone.evidence.texts import Place
from dripstone.parts.headings import Headings, Paragraph, latest
from dripstone.sources.source import Source
from dripstone.sources.stretches import Stretch

_LONGEST_OPENING, _LONGEST_HEADER = 300, 2000
_FIGURE = re.compile(r"(?<![^\W_])(?!(?:19|20)\d\d\s*$)\d").search


class Outline:
    def __init__(self, source: Source) -> None:
        self._source, self._text = source, source.reading.text

    def before(self, offset: int, only_headers: bool) -> list[Stretch]:
        """For a part that begins here. They may overlap each other."""
        headings, headers = self._marks
        wanted = [] if only_headers else [self._opening, *headings.in_force(offset)]
        # The part may begin with a page's footer, and go on with the table.
        widths = {
            len(cells_of(line)) for line in self._text[offset : offset + 2000].split("\n")[:8]
        }
        for width in widths - {1}:
            wanted += latest(headers.get(width, []), offset)
        return [Stretch(self._source, a, min(b, offset)) for a, b in wanted if a < min(b, offset)]

    @cached_property
    def _opening(self) -> Place:
        """The first paragraph if it is short, since a document's own date and name are there."""
        first = PARAGRAPH.search(self._text, 0, 10 * _LONGEST_OPENING)
        return first.span() if first and len(first[0]) <= _LONGEST_OPENING else (0, 0)

    @cached_property
    def _marks(self) -> tuple[Headings, dict[int, list[Place]]]:
        found = (each for each in PARAGRAPH.finditer(self._text) if not is_wrapped(each[0]))
        paragraphs = [Paragraph(each[0], each.start()) for each in found]
        return Headings(self._text, paragraphs), self._headers_in(paragraphs)

    def _headers_in(self, paragraphs: list[Paragraph]) -> dict[int, list[Place]]:
        """Of the tables, by their number of columns."""
        reading, headers = self._source.reading, {}
        seen: set[int] = set()  # the widths of the rows so far
        for number, page_start in zip(reading.numbers, reading.starts, strict=False):
            for table in reading.pages[number].tables:
                if table.start < table.header_end <= table.start + _LONGEST_HEADER:
                    headers[page_start + table.start] = page_start + table.header_end
        for paragraph in paragraphs:
            lines, widths = paragraph.lines, paragraph.widths
            for at, width in enumerate(widths):
                if width > 1 and _is_header(lines, widths, at, width not in seen):
                    headers.setdefault(*paragraph.place_of(at))
                seen.add(width)
        by_width: dict[int, list[Place]] = {}
        for start, end in sorted(headers.items()):
            width = len(cells_of(self._text[start:end].rpartition("\n")[2]))
            by_width.setdefault(width, []).append((start, end))
        return by_width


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
