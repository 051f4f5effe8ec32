"""Splits CSV and its relatives into rows, so that a stray quote never merges two of them.

In CSV, a cell that begins with a quote runs to the next quote, even over many lines. But many
programs write tab-separated text with no quoting at all, and people type quotes into cells. So
where the lines within two quotes look like rows of the table, the quotes are doubted: between
tabs they are read as text, and elsewhere the user is asked.
"""

import csv
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from dripstone.cli.exits import FileError


@dataclass
class Splitter:
    lines: list[str]
    delimiter: str
    at: int = 0
    """The index of the next line."""

    def top(self, count: int) -> Iterator[list[str]]:
        """The next rows, read leniently, since titles and notes follow no rules."""
        for _ in range(count):
            if self.at < len(self.lines):
                cells, used = self._quoted(spaced=True) or (self._plain(), 1)
                self.at += used
                yield cells

    def body(
        self, width: int, trust_quotes: bool, note: Callable[[str], object]
    ) -> Iterator[list[str]]:
        """The rows below a header of this many cells, which has just been read."""
        spaced = f"{self.delimiter} " in self.lines[self.at - 1]  # as in `id, text`
        may_warn = width == 1 and not trust_quotes  # with one column, any line looks like a row
        while self.at < len(self.lines):
            line, where = self.lines[self.at], f"line {self.at + 1}"
            row = self._quoted(spaced or f'{self.delimiter} "' in line)
            if row and row[1] > 1 and not trust_quotes and self._are_rows(row[1], width, spaced):
                doubt = f"The quote at {where} would merge {row[1]} lines that look like rows"
                if self.delimiter != "\t":
                    raise FileError(
                        f"{doubt}, so the table is not read from there on.",
                        "remove the quote",
                        "pass --trust-quotes if they are one cell",
                    )
                note(f"{doubt}, so it is read as text. If they are one cell, pass --trust-quotes.")
                row = self._plain(), 1
            elif row and row[1] > 1 and may_warn:
                note(f"Lines within quotes are read as one cell, first at {where}.")
                may_warn = False
            if row is None:
                row = self._plain(), 1
                # `"Great" value` is plain enough, but a quote left open may be a cell cut short.
                if self.delimiter != "\t" and (line.count('"') % 2 or len(row[0]) != width):
                    raise FileError(
                        f"The row at {where} has broken quotes, so the table is not read from "
                        "there on.",
                        "mend them",
                    )
            self.at += row[1]
            yield row[0]

    def _quoted(self, spaced: bool) -> tuple[list[str], int] | None:
        """The next row by the rules of CSV, and how many lines it takes. None if it breaks them."""
        rest = (f"{self.lines[at]}\n" for at in range(self.at, len(self.lines)))
        reader = csv.reader(rest, delimiter=self.delimiter, strict=True, skipinitialspace=spaced)
        try:
            return next(reader), reader.line_num
        except csv.Error:
            return None

    def _plain(self) -> list[str]:
        return self.lines[self.at].split(self.delimiter)

    def _are_rows(self, count: int, width: int, spaced: bool) -> bool:
        """Whether the next `count` lines look like rows of `width` cells, and not like one cell."""
        # A comma with a space after it is prose, unless the whole table is written that way.
        is_prose = "" if spaced or self.delimiter == "\t" else "(?! )"
        between = re.compile(re.escape(self.delimiter) + is_prose)
        first, *others = (
            len(between.split(line)) for line in self.lines[self.at : self.at + count] if line
        )
        whole = others.count(width)
        if self.delimiter == "\t":  # ordinary text holds no tabs, so one whole row is enough
            return first > 1 and whole > 0
        return first >= width > 1 and whole > len(others) / 2
