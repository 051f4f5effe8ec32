"""The cells of a table's row, as our readers, CSV or Markdown write one."""

import re

_QUOTED = re.compile(r'"[^"\n]*"')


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
