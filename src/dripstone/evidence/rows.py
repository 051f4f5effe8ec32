"""Lines, and the cells of a table's row, as our readers, CSV or Markdown write one."""

import re
from functools import cached_property

_LONGEST_LINE = 1000
_HAS_BARE_COMMA = re.compile(r",(?:(?<=[^\W\d],)\w|(?<=\w,)[^\W\d]|,)").search
_CSV_HEADER = re.compile(r"^(?:[^\s,][^\n,]{0,60})?(?:,[^\s\d,][^\n,]{0,60})+$", re.MULTILINE)
_QUOTED = re.compile(r'"[^"\n]*"')


def lines_around(text: str, start: int, end: int) -> tuple[int, int]:
    """The stretch widened to whole lines, unless those are very long."""
    first, last = max(start - _LONGEST_LINE, 0), end + _LONGEST_LINE
    after = text.find("\n", end, last)
    return text.rfind("\n", first, start) + 1 or first, min(last, len(text)) if after < 0 else after


def cells_of(line: str) -> list[str]:
    """A line that is no row is one cell. A separator within quotes becomes a hyphen."""
    for separator in ("|", "\t"):
        if separator in line:
            return line.split(separator)
    bare = line
    if '"' in line:
        bare = _QUOTED.sub(lambda quoted: re.sub("[,;]", "-", quoted[0]), line)
    for separator in (";", ","):
        if separator in bare and f"{separator} " not in bare:
            cells = bare.split(separator)
            # In a sentence, such commas are all within numbers.
            if " " not in bare or (len(cells) > 2 and re.search(r"\D[,;]|[,;]\D", bare)):
                return cells
    return [line]


def column_at(line: str, offset: int) -> int:
    """Of an offset in the line, counting from 0."""
    cells, end = cells_of(line), -1
    for column, cell in enumerate(cells):
        if offset <= (end := end + 1 + len(cell)):
            return column
    return len(cells) - 1


class CsvRows:
    """Tells where a comma between digits stands between two cells, and not within a number."""

    def __init__(self, text: str) -> None:
        self._text = text

    @cached_property
    def may_occur(self) -> bool:
        return bool(_HAS_BARE_COMMA(self._text) or self._widths)

    def hold(self, start: int, end: int) -> bool:
        """Whether this is in a row, and not in quotes. A row has a comma with no space after it
        beside a word, or as many commas as a header has."""
        text, (first, last) = self._text, lines_around(self._text, start, end)
        if text.count('"', first, start) % 2:
            return False
        if _HAS_BARE_COMMA(text, first, last):
            return True
        line = _QUOTED.sub("", text[first:last])
        return line.count(",") in self._widths and ", " not in line and "|" not in line

    @cached_property
    def _widths(self) -> set[int]:
        """Of the headers, in commas."""
        has_one = re.search(r",[^\s\d,]", self._text)
        return {line.count(",") for line in _CSV_HEADER.findall(self._text)} if has_one else set()
