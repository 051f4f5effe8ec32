"""Pages and tables: what the reader of every format produces."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from dripstone.media import Image

CELL_SEPARATOR = " | "

Edges = tuple[float, float, float, float]


class Box(NamedTuple):
    """A rectangle on a page as it is shown, in fractions of its size, from the top left."""

    page: int
    left: float
    top: float
    right: float
    bottom: float


@dataclass(frozen=True, slots=True)
class Table:
    """Offsets in its page's text. Each row is one line, and the header rows come first."""

    start: int
    header_end: int
    """Equal to `start` if it has no header on this page."""
    end: int


@dataclass(frozen=True, slots=True)
class Page:
    """A page, a slide, a sheet, a mail's body or a page of its attachment; or all of a text."""

    text: str
    tables: Sequence[Table] = ()
    label: str = ""
    """How a person would name it, such as "slide 3". Empty for a file that is one page."""
    scan: Callable[[], Image] | None = None
    """Set if the page's content is a picture, which this returns. `text` then has only what was
    typed on top of it."""
    locate: Callable[[int, int], list[Edges]] | None = None
    """For a PDF or a scan: takes two offsets in `text`, and gives a rectangle for each line."""
    draw: Callable[[], Image] | None = None
    """Draws the page on which `locate` gives places."""


class PageWriter:
    """Writes a page's text block by block, so that every format's tables look alike."""

    def __init__(self) -> None:
        self._blocks: list[str] = []
        self._length = 0
        self._tables: list[Table] = []

    def paragraph(self, text: str, gap: str = "\n\n") -> None:
        """Add a block of text, with `gap` between it and the block before."""
        if text and not text.isspace():
            self._add(text, gap)

    def table(self, rows: Iterable[Sequence[str]], header_rows: int = 1) -> None:
        """An empty cell keeps its place, and a row with no text is left out."""
        lines = [line_of(row) for row in rows if any(row)]
        if lines:
            start = self._add("\n".join(lines), "\n\n")
            header = "\n".join(lines[:header_rows])
            self._tables.append(Table(start, start + len(header), self._length))

    def page(self, label: str = "", scan: Callable[[], Image] | None = None) -> Page:
        return Page("".join(self._blocks), self._tables, label, scan)

    def _add(self, text: str, gap: str) -> int:
        block = gap + text if self._blocks else text
        self._blocks.append(block)
        self._length += len(block)
        return self._length - len(text)


def line_of(cells: Sequence[str]) -> str:
    """A table's row as one line of text."""
    line = CELL_SEPARATOR.join(cells)
    if "\n" in line or "\r" in line or line.count("|") >= len(cells):
        # A break or a bar inside a cell would read as another row or column.
        line = CELL_SEPARATOR.join(" ".join(cell.split()).replace("|", "\u00a6") for cell in cells)
    return line
