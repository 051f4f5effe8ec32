"""Lines, and the cells of a table's row, as our readers, CSV or Markdown write one."""

import re
from collections import Counter
from functools import cached_property

_LONGEST_LINE = 1000
# One that is in no sentence and in no number.
_HAS_BARE_COMMA = re.compile(
    r',(?:(?<=[^\W\d],)\w|(?<=\w,)[^\W\d]|(?<=",)\d|,|(?:\d|\d{4,}),\d)'
).search
_IN_QUOTES = re.compile(r'(?<![\w.])"[^"]*("?)')  # a mark after a word is an inch, or closes a cell
_IN_BRACKETS = re.compile(r"(?:[\w\"]: ?|[=,\[] ?|^)\[[-0-9.,]*\Z").search
_SUM = re.compile(
    r"[\W\d]*(?:grand |sub-? ?)?(?:totals?|sum|summe|gesamt)\b\W*(?:\d|$)", re.I
).match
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


def cell_in(line: str, column: int) -> str:
    """As it is written, but for quotes around it."""
    cells = cells_of(line)
    start = sum(len(cell) + 1 for cell in cells[:column])
    return line[start : start + len(cells[column])].strip().removeprefix('"').removesuffix('"')


def is_a_sum(line: str) -> bool:
    """A row with every cell filled may be of a firm that is called Total."""
    cells = cells_of(line)
    return bool(_SUM(line)) or (not all(map(str.strip, cells)) and any(map(_SUM, cells)))


class CsvRows:
    """Tells where a comma between digits stands between two cells, and not within a number."""

    def __init__(self, text: str) -> None:
        self._text = text

    @cached_property
    def may_occur(self) -> bool:
        return bool(_HAS_BARE_COMMA(self._text)) or "[" in self._text

    def hold(self, start: int, end: int) -> bool:
        """Whether this is in a row or an array, and not in quotes. A row has a bare comma, or as
        many commas as most lines have, of which some have a bare one."""
        text, (first, last) = self._text, lines_around(self._text, start, end)
        if text.find("|", first, last) >= 0 or "" in _IN_QUOTES.findall(text, first, start):
            return False
        if _HAS_BARE_COMMA(text, first, last) or _IN_BRACKETS(text[first:start]):
            return True
        return _commas_in(text[first:last]) == self._usual_commas

    @cached_property
    def _usual_commas(self) -> int | None:
        lines = [*filter(str.strip, self._text.split("\n"))] if _HAS_BARE_COMMA(self._text) else []
        for commas, count in Counter(map(_commas_in, lines)).most_common(1):
            rows = (line for line in lines if _commas_in(line) == commas)
            if commas and 2 * count > len(lines) and any(map(_HAS_BARE_COMMA, rows)):
                return commas
        return None


def _commas_in(line: str) -> int:
    """Outside quotes; and 0 for a line that is written as a sentence, or has other separators."""
    bare = _QUOTED.sub("", line)
    return 0 if ", " in bare or "|" in bare else bare.count(",")
