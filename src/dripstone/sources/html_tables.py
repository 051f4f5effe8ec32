"""Lays out a web page's text and tables, and tells tables of data from those used for layout."""

import re
from itertools import groupby, takewhile
from typing import NamedTuple

from dripstone.sources.cells import is_amount, on_one_line, repeated
from dripstone.sources.file import File

_LONGEST_VALUE = 300
"""A cell with several lines and more characters than this is a part of the page, not a value."""
_CELL_BYTES = 100
"""What a cell counts toward the limit on unpacked size, since a short tag can span thousands."""


class Paragraph(NamedTuple):
    text: str
    gap: str


class Grid(NamedTuple):
    rows: list[list[str]]
    header_rows: int


class Flow:
    """The content of a page or a cell: finished `blocks`, and the paragraph being written."""

    def __init__(self) -> None:
        self.blocks: list[Paragraph | Grid] = []
        self.marker = ""
        """A list item's number or bullet, which waits for the item's first text."""
        self.before_digit = ""
        """Set to "^" inside a superscript. It is written if the next text starts with a digit or a
        minus."""
        self.is_at_edge = False
        """Whether an element that stands apart has just begun or ended, so that a space is due."""
        self._is_struck = False
        self._pieces: list[str] = []
        self._gap = "\n"

    @property
    def last_character(self) -> str:
        return self._pieces[-1][-1] if self._pieces else "\n"

    @property
    def text(self) -> str:
        return "\n".join(
            "\n".join(map(" ".join, each.rows)) if isinstance(each, Grid) else each.text
            for each in self.blocks
        )

    def add(self, text: str, keeps_spaces: bool = False, is_struck: bool = False) -> None:
        text = re.sub("[\xad\u200b\ufeff]", "", text)  # these are not seen, but would split a word
        if text.strip():
            self._strike(is_struck)
        # A price's symbol and decimals may each have a box of their own.
        if self.is_at_edge and text and text[0] not in ".,;:!?)%":
            text = text if self.last_character in "$€£¥( \n" or self.before_digit else f" {text}"
        if not keeps_spaces:
            text = re.sub(r"\s+", " ", text)
            text = text.lstrip() if self.last_character.isspace() else text
        if text:
            if self.before_digit and text[0] in "0123456789-\u2212":
                text = self.before_digit + text
            self._pieces.append(text)
            self.before_digit, self.is_at_edge = "", False

    def _strike(self, is_struck: bool) -> None:
        """Opens or closes the brackets around text that is struck out."""
        if is_struck and not self._is_struck:
            self._pieces.append(
                "[struck out: " if self.last_character.isspace() else " [struck out: "
            )
        elif self._is_struck and not is_struck:
            spaces = ""
            while self._pieces[-1].isspace():
                spaces = self._pieces.pop() + spaces
            self._pieces[-1] = f"{self._pieces[-1].rstrip()}]{spaces or ' '}"
        self._is_struck = is_struck

    def end_block(self, gap: str = "\n") -> None:
        """End the paragraph. The next is set off by `gap`, or a wider gap that is already due."""
        self._strike(False)
        lines = "".join(self._pieces).split("\n")
        self._pieces = []
        if text := "\n".join(line.rstrip() for line in lines).strip("\n"):
            self.blocks.append(Paragraph(self.marker + text, self._gap))
            self.marker, self._gap = "", gap
        self._gap = max(self._gap, gap)

    def end_item(self) -> None:
        self.end_block()
        self.marker = ""  # an empty item must not give its number to the text after it


class Cell(NamedTuple):
    content: Flow
    across: int
    down: int
    is_header: bool
    is_right_aligned: bool


def add_table(rows: list[list[Cell]], flow: Flow, file: File) -> None:
    """Rows of values become a grid. The cells of other rows follow one another, as prose does."""
    flow.end_block()
    has_header = _count_headers(rows) > 0 and sum(map(_filled, rows)) > _filled(rows[0]) > 1
    keeps_rows = has_header and not _is_layout(rows[0])
    for is_layout, group in groupby(rows, lambda row: not keeps_rows and _is_layout(row)):
        run = list(group)
        grid = None if is_layout else _grid(run, file)
        if grid and grid.rows and len(grid.rows[0]) > 1:
            flow.blocks.append(grid)
        else:
            flow.blocks += [block for row in run for cell in row for block in cell.content.blocks]


def _filled(row: list[Cell]) -> int:
    return sum(bool(cell.content.blocks) for cell in row)


def _is_layout(row: list[Cell]) -> bool:
    """Whether the row arranges parts of the page: it holds another table, or long prose."""
    for cell in row:
        grids = [block for block in cell.content.blocks if isinstance(block, Grid)]
        if grids and (_filled(row) == 1 or any(len(grid.rows) > 1 for grid in grids)):
            return True
        if len(text := cell.content.text) > _LONGEST_VALUE and "\n" in text:
            return True
    return False


def _count_headers(rows: list[list[Cell]]) -> int:
    def is_header(row: list[Cell]) -> bool:
        return all(cell.is_header or not cell.content.blocks for cell in row)

    return len([*takewhile(is_header, filter(_filled, rows))])


def _grid(rows: list[list[Cell]], file: File) -> Grid:
    """A merged label is repeated in each of its rows, and a heading above each of its columns.
    A merged amount is given once, on the side where it is shown."""
    header_rows = _count_headers(rows)
    body_start = [*(at for at, row in enumerate(rows) if _filled(row)), 0][header_rows]
    places: list[dict[int, str]] = [{} for _ in rows]
    used = set[int]()  # the other columns are only there for spacing
    for top, row in enumerate(rows):
        left = 0
        for cell in row:
            while left in places[top]:
                left += 1
            text, across = on_one_line(cell.content.text), min(max(cell.across, 1), 1000)
            spanned = places[top : top + cell.down] if cell.down > 0 else places[top:]
            file.count_unpacked((across * len(spanned) - 1) * (_CELL_BYTES + len(text)))
            is_value = across * len(spanned) > 1 and top >= body_start and is_amount(text)
            column = left + across - 1 if is_value and cell.is_right_aligned else left
            beside = text if cell.is_header and not is_value else ""
            below = repeated(text, starts_row=left == 0) if is_value else text
            for place in spanned:
                place |= dict.fromkeys(range(left, left + across), beside)
                place[column] = text if place is places[top] else below
            used |= {column} if text else set()
            left += across
    file.count_unpacked(len(used) * len(rows) * 8)
    columns = sorted(used)
    lines = [[place.get(at, "") for at in columns] for place in places if any(place.values())]
    if not any(cell.is_header for row in rows for cell in row) and len(lines) > 1:
        # Many pages write headings as plain cells. A row with a gap or a figure is not one.
        header_rows = int(all(lines[0]) and not re.search(r"\d", "".join(lines[0])))
    return Grid(lines, header_rows if header_rows < len(lines) else 0)
