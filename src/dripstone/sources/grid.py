"""A sheet's cells, whichever kind of workbook they came from, and how they are set out as text."""

import re
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, field

from dripstone.media import Image
from dripstone.sources.cells import is_amount, repeated, with_numbers_apart
from dripstone.sources.content import Page, PageWriter

MAX_ROWS, MAX_COLUMNS = 1_048_576, 16_384  # Excel's own
_DIGIT = re.compile(r"\d").search


@dataclass
class Grid:
    name: str
    spend: Callable[[int], object]
    """Told the length of text that is about to be made; raises if it is too much."""
    rows: dict[int, list[str]] = field(default_factory=dict)
    """Only those with text, by index from 0. Each ends at its last cell with text."""
    merged: list[tuple[int, int, int, int]] = field(default_factory=list)
    """Top, left, bottom and right, inclusive."""
    remarks: list[str] = field(default_factory=list)
    """Comments, text boxes and whatever else is not in a cell."""
    has_hidden_cells: bool = False
    scan: Callable[[], Image] | None = None

    def fill_merged(self) -> None:
        """Repeat the label of a cell that spans rows in each of those rows."""
        indexes = sorted(self.rows)
        for top, left, bottom, _ in self.merged:
            first = self.rows.get(top, [])
            text = repeated("".join(first[left : left + 1]), starts_row=not any(first[:left]))
            below = indexes[bisect_left(indexes, top + 1) : bisect_left(indexes, bottom + 1)]
            self.spend(len(below) * (len(text) + left + 20))
            for at in below if text else ():
                row = self.rows[at]
                row += [""] * (left + 1 - len(row))
                row[left] = text

    def page(self) -> Page:
        writer = PageWriter()
        writer.paragraph(f"Sheet: {self.name}")
        tables = [*map(_split_title, self._tables())]
        # All tables leave out the same columns. What looks like a new one may only be a section
        # of the one above, and its cells must stay under that one's header.
        used = {at for _, rows in tables for row in rows for at, cell in enumerate(row) if cell}
        columns = sorted(used)
        for title, rows in tables:
            for row in title:
                writer.paragraph("".join(row), "\n")
            writer.table(map(_with_numbers_apart, self._in_columns(rows, columns)))
        for remark in self.remarks:
            writer.paragraph(remark)
        return writer.page(f"sheet {self.name}", self.scan)

    def _tables(self) -> list[list[list[str]]]:
        """The sheet's rows, grouped into tables.

        A blank row ends a table only if a new header follows, perhaps under a title. A header is a
        row much wider than those before, or one with words above each figure of the next row.
        """
        tables: list[list[list[str]]] = []
        widest = 0
        for at in sorted(self.rows):
            follows_gap = widest > 1 and at - 1 not in self.rows
            if not tables or (follows_gap and self._starts_table(at, widest)):
                tables.append([])
                widest = 0
            tables[-1].append(self.rows[at])
            widest = max(widest, _filled(self.rows[at]))
        return tables

    def _starts_table(self, at: int, widest: int) -> bool:
        at += _filled(self.rows[at]) == 1 and not is_amount(self.rows[at][-1])
        header, first = self.rows.get(at, []), self.rows.get(at + 1, [])
        is_words = _filled(header) > 1 and not any(map(_DIGIT, header))
        figures = [column for column, cell in enumerate(first) if _DIGIT(cell)]
        # The corner above the rows' own labels is often empty.
        is_headed = all(any(header[n : n + 1]) or not any(first[:n]) for n in figures)
        return _filled(header) > widest + 1 or (is_words and bool(figures) and is_headed)

    def _in_columns(self, rows: list[list[str]], columns: list[int]) -> list[list[str]]:
        """The rows with only these columns, padded to one width."""
        used = columns[: bisect_left(columns, max(map(len, rows)))]
        self.spend(len(used) * len(rows))
        if len(used) == used[-1] + 1:
            return [row + [""] * (len(used) - len(row)) for row in rows]
        return [[row[at] if at < len(row) else "" for at in used] for row in rows]


def column_name(index: int) -> str:
    return (column_name(index // 26 - 1) if index >= 26 else "") + chr(65 + index % 26)


def _split_title(rows: list[list[str]]) -> tuple[list[list[str]], list[list[str]]]:
    """Rows with one cell, above the first with more, are a title and not the header."""
    start = next((at for at, row in enumerate(rows) if _filled(row) > 1), 0)
    return rows[:start], rows[start:]


def _with_numbers_apart(row: list[str]) -> list[str]:
    return [*map(with_numbers_apart, row)] if "\n" in "".join(row) else row


def _filled(row: list[str]) -> int:
    return len(row) - row.count("")
