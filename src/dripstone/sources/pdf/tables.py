"""Finds where a table ends, which column each cell is in, and which lines make one row.

Columns come from the fullest lines first, so a title that spans several cannot merge them, and a
sparse line finds its columns waiting. Ruled lines help where they are, but none are needed.
"""

import re
from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field
from itertools import accumulate, combinations, pairwise
from statistics import median

from dripstone.sources.pdf.lines import ADDED, AMOUNT, Cell, Line, Rules

_LEADER = re.compile(r"(?:\. ?){5}\s*\d+$").search  # an entry in a table of contents
_DIGIT = re.compile(r"\d").search
_MOST_LINES_IN_A_ROW = 12


@dataclass(slots=True)
class Column:
    left: float
    right: float
    cells: dict[int, list[Cell]] = field(default_factory=dict)
    """By the number of the line."""

    def widen_to(self, other: Cell | Column) -> None:
        self.left, self.right = min(self.left, other.left), max(self.right, other.right)


def table_end(lines: list[Line], start: int) -> int:
    """The index after the last line of the table that begins at `start`.

    Lines are taken while their cells line up with the `fullest` line so far. `step` is the distance
    from the line above in units of type size, and `pitch` is the largest step within the table. The
    more a line is set off, the more of its cells must line up.
    """
    fullest, end, pitch = lines[start], start + 1, 0.0
    for at in range(start + 1, len(lines)):
        above, line = lines[at - 1], lines[at]
        step = (line.base - above.base) / min(line.size, above.size)
        is_in_grid = len(line.walls) > len(fullest.cells) and line.walls == above.walls
        if is_in_grid and at == end and step < 2.5:
            end, pitch = at + 1, max(step, pitch)
            fullest = max(fullest, line, key=lambda each: len(each.cells))
            continue
        spans = _spans(line, fullest)
        if len(line.cells) == 1:
            is_wrapped = step < 1.35 or line.cells[0].left > fullest.cells[0].right
            is_label = (
                line.cells[0].text.endswith(":") and line.cells[0].left < fullest.cells[0].right
            )
            if step > max(3.0, pitch + 0.5) or (spans and at > end) or is_label:
                break
            if at == end and is_wrapped and not spans and step < max(1.7, pitch + 0.1):
                end = at + 1
            continue
        known = fullest.cells + lines[end - 1].cells
        aligned = sum(any(lines_up(c, k, line.size) for k in known) for c in line.cells)
        is_set_off = step > (pitch + 0.7 if pitch else 2.5) or at > end
        if spans or _spans(fullest, line):
            needed = 0.75 if is_set_off else 0.5 if pitch and step > 1.5 else 0
        else:
            needed = 0.5 if (is_set_off or step > 3) and (pitch or step > 4.5) else 0
        is_new_header = (
            step > 1.8
            and len(line.cells) > len(fullest.cells)
            and any(_DIGIT(cell.text) for cell in fullest.cells)
            and not any(_DIGIT(cell.text) for cell in line.cells)
        )
        if step > max(6.0, pitch + 1) or aligned < needed * len(line.cells) or is_new_header:
            break
        end, pitch = at + 1, max(step, pitch)
        if len(line.cells) >= len(fullest.cells):
            fullest = line
    return end


def lines_up(one: Cell | Column, other: Cell | Column, size: float) -> bool:
    """Whether they share a left edge, a right edge or a middle."""
    left, right = one.left - other.left, one.right - other.right
    return min(abs(left), abs(right), abs(left + right) / 2) < size / 2


def _spans(line: Line, other: Line) -> bool:
    """Whether a cell of the line reaches over two cells of the other."""
    lefts, rights = [c.left for c in other.cells], [c.right for c in other.cells]
    for cell in line.cells:
        under = other.cells[bisect_right(rights, cell.left) : bisect_left(lefts, cell.right)]
        if len(under) > 2 or (
            len(under) == 2 and not (len(line.cells) > 1 and _halves(cell, *under))
        ):
            return True
    return False


def columns_of(lines: list[Line]) -> list[Column]:
    """The table's columns from left to right, with every cell put in one."""
    columns: list[Column] = []
    for at in sorted(range(len(lines)), key=lambda at: -len(lines[at].cells)):
        cells = lines[at].cells[::-1]
        while cells:
            cell = cells.pop()
            first = bisect_right(columns, cell.left, key=lambda column: column.right)
            last = bisect_left(columns, cell.right, key=lambda column: column.left)
            if first < last and last > 1 and (halves := _overhang(cell, columns[last - 1])):
                cells += halves[::-1]
                continue
            if last - first == 2 and _bridges(cell, *columns[first:last]):
                other = columns.pop(first + 1)
                columns[first].right = other.right
                columns[first].cells |= other.cells
                last -= 1
            if first >= last:
                columns.insert(first, Column(cell.left, cell.right))
            elif last - first == 1 and len(lines[at].cells) > 1:
                columns[first].widen_to(cell)
            elif last - first > 1 and (halves := _halves(cell, columns[first], columns[first + 1])):
                cells += halves[::-1]
                continue
            columns[first].cells.setdefault(at, []).append(cell)
    return _under_headers(columns, lines)


def _bridges(cell: Cell, one: Column, other: Column) -> bool:
    """Whether a long number shows that short ones, set to the right, belong to the header."""
    is_flush = abs(cell.right - other.right) < 1
    return is_flush and bool(AMOUNT(cell.text)) and not one.cells.keys() & other.cells


def _overhang(cell: Cell, column: Cell | Column) -> list[Cell]:
    """Split a cell that is a right-aligned number and the next column's text. Else empty."""
    left, right = cell.left - column.left, cell.right - column.right
    if left < -1 and min(abs(right), abs(left + right)) > 0.5:  # not set right, nor centred
        for at, word in enumerate(cell.words[1:], 1):
            if abs(word.left - column.left) < 0.3 and AMOUNT(Cell(cell.words[:at]).text):
                return [Cell(cell.words[:at]), Cell(cell.words[at:])]
    return []


def _halves(cell: Cell, one: Cell | Column, other: Cell | Column) -> list[Cell]:
    """Split a cell that is really two, set so close that only the columns show it. Empty if not."""
    for at, (before, word) in enumerate(pairwise(cell.words), 1):
        if max(before.right - other.left, one.right - word.left) < word.size / 3:
            halves = [Cell(cell.words[:at]), Cell(cell.words[at:])]
            is_wide = word.left - before.right > 0.4 * word.size
            if lines_up(halves[0], one, word.size) and (
                is_wide or lines_up(halves[1], other, word.size)
            ):
                return halves
    return _overhang(cell, other)


def _under_headers(columns: list[Column], lines: list[Line]) -> list[Column]:
    """Joins a header to its values where, being aligned differently, they do not overlap."""
    amounts = (at for at, line in enumerate(lines[:5]) if any(AMOUNT(c.text) for c in line.cells))
    body = next(amounts, 1) or 1  # the first line below the header
    bare = sum(min(column.cells) >= body for column in columns)
    lone = [column for column in columns if max(column.cells) < body]
    for column in lone:
        at, last = columns.index(column), max(column.cells)
        # The first column may hold the rows' names, which need no header.
        for near in (at - 1, at + 1) if at > 1 or bare == len(lone) else (at + 1, at - 1):
            if not 0 <= near < len(columns):
                continue
            other = columns[near]
            left, right = min(column.left, other.left), max(column.right, other.right)
            is_free = min(other.cells) > last or (last == body - 1 and last not in other.cells)
            if near == 0 and at + 1 < len(columns):
                is_free &= column.left - other.right < 2 * (columns[at + 1].left - column.right)
            if (
                is_free
                and not other.cells.keys() & column.cells
                and not any(left + 2 < wall < right - 2 for wall in lines[last].walls)
            ):
                other.left, other.right = left, right
                other.cells |= column.cells
                del columns[at]
                break
    return columns


def rows_of(lines: list[Line], columns: list[Column], rules: Rules) -> dict[int, list[str]]:
    """The texts of each row's cells, by the index of the row's first line.

    A line is either a new row or the wrapped remainder of the one above. The strongest sign
    decides: a rule or amounts in both lines, then the order of drawing, then spacing, and last the
    words.
    """
    texts = [[""] * len(columns) for _ in lines]
    for n, column in enumerate(columns):
        for at, held in column.cells.items():
            texts[at][n] = held[0].text if len(held) == 1 else " ".join(c.text for c in held)
    steps = [(b.base - a.base) / max(a.size, b.size) for a, b in pairwise(lines)]
    ruled = [rules.parts(a, b, b.cells[0].left + 1) for a, b in pairwise(lines)]
    unruled = [pair for pair, is_ruled in zip(pairwise(texts), ruled, strict=True) if not is_ruled]
    # Rules may part every row, or only the header, the total or groups of rows.
    rules_part_rows = (
        any(ruled)
        and not any(_clash(*pair) for pair in unruled)
        and (sum(ruled) > 2 or not any(a[0] and b[0] and any(b[1:]) for a, b in unruled))
    )
    full = [step for step, row in zip(steps, texts[1:], strict=True) if row[0] and any(row[1:])]
    pitch = median(full or steps or [0])
    rows, first = {0: texts[0]}, 0
    starts = _tall_rows(lines, texts)
    for at, cells in enumerate(texts[1:]):
        row, step = rows[first], steps[at]
        filled = [n for n, text in enumerate(cells) if text]
        is_remainder = len(filled) < sum(map(bool, row)) and all(row[n] for n in filled)
        is_nearer_next = at + 1 < len(steps) and steps[at + 1] < 0.8 * step
        is_boxed = len(lines[at + 1].walls) > 2
        is_complete = any(map(_LEADER, row)) or (row[0].endswith(":") and cells[0].endswith(":"))
        if ruled[at] or _clash(row, cells) or step > 2.5 or is_complete:
            is_wrapped = False
        elif at + 1 in starts:
            is_wrapped = starts[at + 1] <= at
        elif step < 0.9 or (rules_part_rows and is_boxed):
            is_wrapped = True
        elif at and not row[0] and step < 0.8 * steps[at - 1] and sum(map(bool, row)) < len(filled):
            is_wrapped = True  # a tall cell began above the others, which are centred beside it
        elif rules_part_rows and sum(ruled) > 2 and step < 1.7:
            is_wrapped = is_remainder or not any(AMOUNT(cells[n]) and row[n] for n in filled)
        elif step < min(1.5, 0.85 * pitch):
            is_wrapped = is_remainder or not any(map(_DIGIT, row + cells))
        else:
            is_more = not cells[0] or (len(filled) == 1 and cells[0][0].islower())
            is_wrapped = (
                is_remainder
                and is_more
                and not is_nearer_next
                and (len(filled) == 1 or step < 1.35)
                and not any(AMOUNT(row[n]) for n in filled)
            )
        if is_wrapped:
            rows[first] = [f"{a} {b}".strip() for a, b in zip(row, cells, strict=True)]
        else:
            first = at + 1
            rows[first] = cells
    return rows


def _tall_rows(lines: list[Line], texts: list[list[str]]) -> dict[int, int]:
    """For each line of a row in which a tall cell begins above the others, the row's first line.

    Spacing may not show such a row, but the order of drawing does: a table is mostly drawn cell
    by cell, so the lines of one row are drawn in among each other.
    """
    orders = [[c.words[0].order for c in line.cells] for line in lines]
    if any(ADDED in each for each in orders):
        return {}
    latest = [*accumulate(map(max, orders), max)]
    earliest = [*accumulate(map(min, orders[::-1]), min)][::-1]
    cuts = [at for at in range(1, len(lines)) if latest[at - 1] < earliest[at]]
    starts: dict[int, int] = {}
    for start, end in pairwise((0, *cuts, len(lines))) if cuts else ():
        block = texts[start:end]
        if 1 < len(block) <= _MOST_LINES_IN_A_ROW:
            is_short = (
                not cells[0] and sum(map(bool, cells)) == 1 for cells in zip(*block, strict=True)
            )
            if any(is_short) and not any(_clash(*pair) for pair in combinations(block, 2)):
                starts |= dict.fromkeys(range(start, end), start)
    return starts


def _clash(one: list[str], other: list[str]) -> bool:
    """Whether both have amounts of their own, which makes them two rows."""
    if sum(map(bool, other)) > 1 and all(any(map(AMOUNT, row[1:])) for row in (one, other)):
        return True
    return any(AMOUNT(a) and AMOUNT(b) for a, b in zip(one, other, strict=True))
