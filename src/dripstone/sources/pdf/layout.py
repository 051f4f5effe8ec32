"""Writes positioned words as paragraphs and tables."""

import re
from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, product

from dripstone.sources.content import PageWriter, line_of
from dripstone.sources.pdf.columns import regions_of
from dripstone.sources.pdf.lines import Box, Cell, Line, Rules, Word, join_justified, lines_of
from dripstone.sources.pdf.places import Written
from dripstone.sources.pdf.tables import Column, columns_of, lines_up, rows_of, table_end

_FIGURE = re.compile(r"(?<![^\W_])\d").search
_MOST_REMEMBERED = 20  # tables


@dataclass(slots=True)
class _Table:
    """What is remembered of a table, to recognise its continuation."""

    edges: Sequence[float]
    """The left and the right of each column in turn."""
    header: list[str]
    page: int


@dataclass(slots=True)
class Layout:
    """Takes a document's pages in order, since a table may go on after a break of any length.

    A shallow copy that is made before a page can later write that page again, exactly.
    """

    written: Written | None = None
    """If it is a list, the words are added to it as they are written."""
    _tables: tuple[_Table, ...] = ()  # the latest first
    _page: int = 0

    def write(self, writer: PageWriter, words: Sequence[Word], ruled: Sequence[Box] = ()) -> None:
        rules = Rules(ruled)
        self._page += 1
        for lines in regions_of(lines_of(words, rules), rules):
            join_justified(lines)
            at = 0
            above: Line | None = None
            while at < len(lines):
                line = lines[at]
                end = table_end(lines, at) if len(line.cells) > 1 else at + 1
                if len(line.cells) > 1 and self._table(writer, lines[at:end], rules):
                    at, above = end, None
                    continue
                is_close = above and line.base - above.base < 1.7 * min(line.size, above.size)
                texts = [cell.text for cell in line.cells]
                text = line_of(texts) if len(texts) > 1 else texts[0]
                writer.paragraph(text, "\n" if is_close else "\n\n")
                if self.written is not None:
                    self.written += _words(line, line.cells)
                at, above = at + 1, line

    def _table(self, writer: PageWriter, lines: list[Line], rules: Rules) -> bool:
        """Writes the lines as a table, unless they are too few to be one."""
        columns, header = columns_of(lines), None
        # A page's end cuts any table. After any other break, it takes more to show that one goes
        # on: figures with no header of their own, and every column in line.
        has_figures = any(_FIGURE(cell.text) for cell in lines[0].cells)
        for known in self._tables:
            is_cut = known.page == self._page - 1
            if not (is_cut or (has_figures and known.header and len(columns) > 2)):
                continue
            if continued := _continued(columns, known.edges, lines[0].size, 0.6 if is_cut else 1):
                columns, header = continued, known.header
                break
        if header is None and sum(len(line.cells) > 1 for line in lines) < 2:
            return False
        by_line = rows_of(lines, columns, rules)
        rows = [*by_line.values()]
        header_rows = _header_rows(rows)
        if header is not None:
            # A new table in the same place shows itself by having names above its figures.
            is_named = header_rows and any(_FIGURE(c) for row in rows for c in row)
            header_rows = header_rows if is_named else int(rows[0] == header)
        edges = array("d", [edge for column in columns for edge in (column.left, column.right)])
        table = _Table(edges, rows[0] if header_rows else header or [], self._page)
        self._tables = (table, *self._tables[: _MOST_REMEMBERED - 1])
        writer.table(rows, header_rows)
        if self.written is not None:
            for first, end in pairwise((*by_line, len(lines))):
                for column, at in product(columns, range(first, end)):
                    self.written += _words(lines[at], column.cells.get(at, []))
        return True


def _words(line: Line, cells: list[Cell]) -> Written:
    """A line is known by its first word, which lasts as long as the list that holds it."""
    return [(id(line.cells[0].words[0]), word) for cell in cells for word in cell.as_read]


def _header_rows(rows: list[list[str]]) -> int:
    """How many rows are the header: 0, 1 or 2.

    A header has names or years, and may be under a sparser row that groups its columns.
    """

    def has_figures(row: list[str]) -> bool:
        return any(_FIGURE(c) and not re.fullmatch(r"(.*\s)?(19|20)\d\d", c) for c in row)

    if len(rows) < 2 or has_figures(rows[0]):
        return 0
    is_grouped = 2 * sum(map(bool, rows[0])) <= sum(map(bool, rows[1]))
    return 2 if is_grouped and len(rows) > 2 and not has_figures(rows[1]) else 1


def _continued(
    columns: list[Column], edges: Sequence[float], size: float, share: float
) -> list[Column] | None:
    """These columns fitted into those of an earlier table, or None if they do not continue it.

    At least this `share` of them must line up. Columns that are empty here keep their places.
    """
    known, result = ([*map(Column, edges[::2], edges[1::2])] for _ in range(2))
    aligned = 0
    for column in columns:
        overlaps = [min(column.right, k.right) - max(column.left, k.left) for k in known]
        place = result[overlaps.index(max(overlaps))]
        if sum(overlap > 0 for overlap in overlaps) > 1 or place.cells.keys() & column.cells:
            return None
        aligned += max(overlaps) > column.right - column.left - 1 or lines_up(column, place, size)
        place.cells |= column.cells
        place.widen_to(column)
    return result if aligned >= share * len(columns) and 2 * len(columns) >= len(known) else None
