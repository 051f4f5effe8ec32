"""Finds a table's header: the row that names the columns, below any titles and notes."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from dripstone.attempts import clip
from dripstone.cli.exits import FileError

HEADER_WITHIN = 50  # rows


class NoSuchColumn(FileError):
    """No row names the columns that were asked for."""


class Header(NamedTuple):
    """A row that may be the header, with what is needed to weigh it against others."""

    row: int
    """Counting from 1, as a spreadsheet does."""
    delimiter: str
    cells: list[str]
    place: int
    """The index of the cell that names the first column that was asked for."""
    widest_below: int
    """The most cells that a row below it has."""
    after_gap: bool
    """Whether the row above it is blank."""

    @property
    def width(self) -> int:
        return max(at for at, cell in enumerate(self.cells, 1) if cell.strip())

    @property
    def names(self) -> set[str]:
        return {_folded(cell) for cell in self.cells if cell.strip()}


def find_header(
    readings: dict[str, list[list[str]]], columns: Sequence[str], stated: int | None
) -> Header:
    """The row that names all the `columns`. `stated` is its number, if --header-row gave one.

    `readings` has the first rows as each possible delimiter splits them, the likeliest first. Of
    several such rows, the top one is taken that is not a title or a legend. If a later one could be
    the header too, this raises rather than guesses.
    """
    wanted = [*map(_folded, columns)]
    found: dict[int, Header] = {}
    for delimiter, rows in readings.items():
        for number, row in enumerate(rows, 1):
            names = [*map(_folded, row)]
            if stated in (None, number) and set(wanted) <= set(names):
                below = max((len(each) for each in rows[number:] if not is_blank(each)), default=0)
                after_gap = number > 1 and is_blank(rows[number - 2])
                header = Header(number, delimiter, row, names.index(wanted[0]), below, after_gap)
                found.setdefault(number, header)
    if not found:
        delimiter, rows = next(iter(readings.items()))
        start = next((row for row in rows[(stated or 1) - 1 :] if not is_blank(row)), [])
        raise NoSuchColumn(
            f"It has no column {' beside '.join(map(repr, columns))}. "
            f"{f'From row {stated}, it' if stated else 'It'} begins: "
            f"{clip(delimiter.join(start), 200)}"
        )
    header, *later = sorted(found.values())
    while later and (lower := next((e for e in later if _is_note(header, e)), None)):
        header, later = lower, [each for each in later if each.row > lower.row]
    later = [each for each in later if each.names != header.names or each.place != header.place]
    # A word that keeps turning up in one column is a value, such as "text" under "kind".
    times = Counter(each.place for each in later)
    for other in later:
        has_numbers = any(re.fullmatch(r"[\d\W]*\d[\d\W]*", cell) for cell in other.cells)
        is_data = times[other.place] > 1 or has_numbers or not other.widest_below
        if not is_data or (other.after_gap and other.place != header.place):
            raise FileError(
                f"Rows {header.row} and {other.row} could each be the header, as both name "
                f"{columns[0]!r}.",
                "say which with --header-row",
                "give each table a file",
            )
    return header


def first_row(readings: dict[str, list[list[str]]]) -> Header:
    """The first row that is not blank, split by the delimiter that gives it the most cells."""
    firsts = (
        next(
            Header(at, each, row, 0, 0, False)
            for at, row in enumerate(rows, 1)
            if not is_blank(row)
        )
        for each, rows in readings.items()
        if not all(map(is_blank, rows))
    )
    if (header := max(firsts, key=lambda each: each.width, default=None)) is None:
        raise NoSuchColumn(f"Its first {HEADER_WITHIN} rows are blank.")
    return header


def _is_note(upper: Header, lower: Header) -> bool:
    """Whether the upper row is only a title or a legend for a table that the lower one heads.

    A title is narrower than its table. A legend has a label, and then the table's names.
    """
    is_title = min(lower.width, lower.widest_below) > upper.width
    return is_title or (len(lower.names) > 1 and lower.names < upper.names)


def place_of(column: str, cells: Sequence[str]) -> int:
    """The index of a column. Case and spacing are ignored, unless that makes two of them match."""
    places = [at for at, name in enumerate(cells) if _folded(name) == _folded(column)]
    places = [at for at in places if cells[at].strip() == column] or places
    if len(places) > 1:
        raise FileError(f"It has {len(places)} columns named {column!r}.", "rename all but one")
    return places[0]


def is_blank(cells: Sequence[str]) -> bool:
    return not any(map(str.strip, cells))


def _folded(name: str) -> str:
    return " ".join(name.casefold().split())
